"""The exit codes that scripts rely on."""

import subprocess
import unittest

from harness import HELD, PoolTest


class WithAPool(PoolTest):
    def setUp(self):
        super().setUp()
        self.start_server()
        self.start_worker()

    def test_run_exits_as_a_shell_would(self):
        (self.dir / "data").touch()
        for code, arguments in [
            (0, ("--", "true")),
            (42, ("--", "sh", "-c", "exit 42")),
            (143, ("--", "sh", "-c", "kill -TERM $$")),
            (124, ("--time", "50ms", "--", "sleep", 300)),
            (125, ("--cpu", 64, "--start-within", "50ms", "--", "true")),
            (125, ("--after", "absent", "--", "true")),
            (126, ("--", "./data")),
            (126, ("--cwd", "absent", "--", "true")),
            (127, ("--", "no-such-program")),
            (1, ("--array", "1-2", "--", "sh", "-c", "exit $(({task} - 1))")),
        ]:
            with self.subTest(arguments):
                self.muster("run", *arguments, code=code)

    def test_run_exits_130_when_someone_else_cancels(self):
        run = self.start("muster", "run", "--name", "a", "--", "sh", "-c", HELD)
        self.await_lines("starts", 1)
        self.muster("cancel", "a")
        self.assertEqual(run.exit_code(), 130)

    def test_run_cancels_its_job_when_its_output_is_closed(self):
        endless = "while echo more; do sleep 0.02; done"
        run = self.start("muster", "run", "--", "sh", "-c", endless, stdout=subprocess.PIPE)
        run.stdout.close()
        self.assertEqual(run.exit_code(), 141)
        self.await_counts(*self.job_ids(), cancelled=1)

    def test_wait_exits_0_only_if_every_task_succeeded(self):
        self.muster("wait", self.submit("--array", "1-3", sh="true"))
        self.muster("wait", self.submit("--array", "1-3", sh="[ {task} != 2 ]"), code=1)

    def test_a_wait_that_times_out_leaves_the_job_alone(self):
        job = self.submit_held()
        self.muster("wait", job, "--timeout", "100ms", code=1)
        self.open_gate()
        self.muster("wait", job)

    def test_an_unknown_job_is_named(self):
        for command in ("wait", "tasks", "logs", "cancel"):
            self.assertIn("absent", self.muster(command, "absent", code=1).err)


class WithoutAServer(PoolTest):
    def test_wrong_usage_exits_2(self):
        for arguments in [
            ("frobnicate",),
            ("run",),
            ("wait",),
            ("retry", "1"),
            ("submit", "--no-such-flag", "--", "true"),
            ("submit", "--time", "30", "--", "true"),
            ("submit", "--mem", "lots", "--", "true"),
            ("submit", "--array", "5-1", "--", "true"),
            ("submit", "--once", "--retries", "1", "--", "true"),
            ("submit", "--time", "0s", "--", "true"),
            ("submit", "--mem", "512", "--", "true"),
            ("submit", "--max-output", "1023", "--", "true"),
            ("submit", "-n", "123", "--", "true"),
            ("submit", "--resource", "cpu=1", "--", "true"),
            ("retry", "1", "--failed", "--mem", "512"),
            ("server", "--lease", "50ms"),
            ("server", "--store", "x.db"),
            ("server", "--max-ready", "0"),
            ("server", "--listen", "nowhere"),
            ("queue",),
            ("queue", "apply", "queues.yaml", "--removed", "drop"),
            ("usage", "--by", "job"),
            ("token", "create"),
            ("token", "create", "--user", "two words"),
            ("token", "create", "--user", "ana", "--role", "owner"),
        ]:
            with self.subTest(arguments):
                result = self.muster(*arguments, code=2)
                self.assertEqual((result.out, bool(result.err)), ("", True))

    def test_commands_say_how_to_get_one(self):
        commands = {1: ("jobs",), 125: ("run", "--", "true")}
        started = {code: self.start("muster", *words) for code, words in commands.items()}
        for code, process in started.items():
            self.assertEqual(process.exit_code(), code)
            self.assertIn("muster up", process.err.read_text())


if __name__ == "__main__":
    unittest.main()
