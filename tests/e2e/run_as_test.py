"""--run-as keeps a user's task from every token. It needs root, and uses the account nobody."""

import os
import pwd
import shutil
import signal
import sys
import unittest

from harness import PROGRAMS, is_alive, proc_status, until
from process_tree_test import FAMILY
from queue_harness import QueueTest

SKIPPED = 77
NOBODY = pwd.getpwnam("nobody")
RUN_AS = ("--run-as", "nobody")


class RunAsTest(QueueTest):
    def setUp(self):
        super().setUp()
        # Both are open, so that only Muster's own care stands in a task's way.
        self.dir.chmod(0o1777)
        self.home.mkdir()
        self.home.chmod(0o755)


class WithAWorker(RunAsTest):
    worker_flags = ()

    def setUp(self):
        super().setUp()
        self.start_server()
        self.ana = self.login("ana")
        own = self.login("rack", role="worker")["MUSTER_TOKEN"]
        admin = self.card()["token"]
        self.tokens = own, admin, self.ana["MUSTER_TOKEN"]
        (self.dir / "private").mkdir(0o700)
        env = {"COPY": own, "ADMIN": admin, "PATH": f"{self.dir}/private:{self.env['PATH']}"}
        flags = (*RUN_AS, "--token", own, "--mem", "2Gi", *self.worker_flags)
        self.only_worker = self.start_worker("w1", *flags, env=env)

    def run_script(self, script, *flags, code=0):
        return self.muster("run", *flags, sh=script, env=self.ana, code=code)

    def start_family(self, *flags):
        script = f"echo $$ $PPID >main; {FAMILY}; wait"
        job = self.submit("--grace", "100ms", *flags, sh=script, env=self.ana)
        pids = self.await_lines("pids", 2)
        self.assertTrue(all(map(is_alive, pids)))
        return job, pids

    def test_a_task_is_the_account_and_has_no_way_back(self):
        self.assertTrue(self.worker("w1")["takes_users"])
        self.start_family()
        main, guardian = self.lines("main")[0].split()
        status = proc_status(main)
        self.assertEqual(set(status["Uid"].split()), {str(NOBODY.pw_uid)})
        self.assertEqual(set(status["Gid"].split()), {str(NOBODY.pw_gid)})
        groups = os.getgrouplist("nobody", NOBODY.pw_gid)
        self.assertEqual(set(map(int, status["Groups"].split())), set(groups))
        self.assertEqual((int(status["CapPrm"], 16), status["NoNewPrivs"]), (0, "1"))
        self.assertEqual(set(proc_status(guardian)["Uid"].split()), {"0"})

    def test_a_task_has_its_names_and_can_reopen_its_output(self):
        run = self.run_script("echo $HOME $USER $LOGNAME >/dev/stdout; echo e >/dev/stderr")
        self.assertEqual((run.out, run.err), (f"{NOBODY.pw_dir} nobody nobody\n", "e\n"))
        self.assertEqual(self.run_script("ls /proc/$$/fd; true").out.split(), ["0", "1", "2"])

    def test_a_task_cannot_read_the_servers_files(self):
        self.run_script("echo some output")
        files = [each for each in self.home.rglob("*") if each.is_file() and each.stat().st_size]
        self.assertLessEqual({"server.json", "muster.db"}, {each.name for each in files})
        for file in files:
            with self.subTest(file.name):
                self.assertIn("Permission denied", self.run_script(f"cat {file}", code=1).err)

    def test_a_task_finds_no_token_in_proc_or_its_environment(self):
        worker = f"/proc/{self.only_worker.pid}"
        for place in (worker, "/proc/$PPID"):
            self.run_script(f"cat {place}/environ", code=1)
            self.run_script(f"readlink {place}/fd/0", code=1)
        seen = self.run_script(f"env; cat {worker}/cmdline /proc/$PPID/cmdline").out
        self.assertIn("--token", seen)
        self.assertEqual([token for token in self.tokens if token in seen], [])

    def test_what_the_account_cannot_reach_fails_the_start(self):
        run = self.run_script("true", "--cwd", "private", code=126)
        self.assertRegex(run.err, r"cannot enter .*private: Permission denied.*--run-as")
        self.assertEqual(self.task(self.job_ids()[-1])["reason"], "start_failed")
        self.muster("run", "--", "no-such-program", env=self.ana, code=127)

    def test_a_cancel_ends_every_process(self):
        job, pids = self.start_family()
        self.muster("cancel", job)
        self.await_counts(job, cancelled=1)
        self.assertFalse(any(map(is_alive, pids)))

    def test_a_timeout_ends_every_process(self):
        self.run_script(f"{FAMILY}; wait", "--time", "1s", "--grace", "100ms", code=124)
        self.assertFalse(any(map(is_alive, self.lines("pids"))))

    def test_the_memory_limit_ends_every_process(self):
        hog = "head -c 1G /dev/zero | tail; sleep 300"
        self.run_script(f"{FAMILY}; {hog}", "--mem", "64M", code=137)
        self.assertEqual(self.task(*self.job_ids())["reason"], "out_of_memory")
        self.assertFalse(any(map(is_alive, self.lines("pids"))))

    def test_the_workers_death_ends_every_process(self):
        _, pids = self.start_family()
        self.only_worker.end()
        until("they are gone", lambda: not any(map(is_alive, pids)))

    def test_the_main_process_dies_with_its_guardian(self):
        self.submit(sh="echo $$ $PPID >main; exec sleep 300", env=self.ana)
        main, guardian = self.await_lines("main", 1)[0].split()
        self.only_worker.freeze()
        os.kill(int(guardian), signal.SIGKILL)
        until("it is gone", lambda: not is_alive(main))
        self.only_worker.thaw()


class WithoutCgroups(WithAWorker):
    worker_flags = ("--no-cgroups",)


class Starting(RunAsTest):
    def test_up_takes_users_who_cannot_read_its_token(self):
        self.start_server(*RUN_AS, command="up")
        card = self.home / "server.json"
        run = self.muster("run", sh=f"id -un; cat {card}", env=self.login("ana"), code=1)
        self.assertEqual(run.out, "nobody\n")

    def test_the_account_must_exist_and_not_be_root(self):
        for command in ("worker", "up"):
            self.assertIn("useradd", self.refused_start(command, "--run-as", "no-such-account"))
            for root in ("root", 0):
                self.assertIn("--trust-users", self.refused_start(command, "--run-as", root))

    def test_the_account_must_be_shut_out_of_the_home(self):
        self.start_server()
        (self.home / "server.json").chmod(0o644)
        self.assertIn("chmod 600", self.refused_start("worker", *RUN_AS))
        (self.home / "server.json").chmod(0o600)
        self.home.chmod(0o777)
        self.assertIn("chmod 700", self.refused_start("worker", *RUN_AS))

    def test_the_worker_must_be_root(self):
        program = shutil.copy(PROGRAMS / "muster", self.dir)
        for account, cause in [("daemon", "needs root"), ("nobody", "the worker's token")]:
            words = (program, "worker", "--run-as", account)
            worker = self.start(*words, user=NOBODY.pw_uid)
            self.assertEqual(worker.exit_code(), 1)
            self.assertIn(cause, worker.err.read_text())


if __name__ == "__main__":
    if os.geteuid() != 0:
        print("--run-as needs root")
        sys.exit(SKIPPED)
    unittest.main()
