"""Handler tasks, served by the two example workers."""

import sys
import unittest

from harness import ROOT, PoolTest, pick, until
from rpc import STUBS


class CppWorker(PoolTest):
    def setUp(self):
        super().setUp()
        self.start_server()

    def test_the_library_submits_and_awaits_across_a_restart(self):
        producer = self.start("example-handlers", "submit", 12, "twelve", 97)
        until("the job exists", self.job_ids)
        self.restart_server()
        self.start("example-handlers", "serve")
        self.assertEqual(producer.exit_code(), 0)
        self.assertRegex(
            producer.out.read_text(), r"^12: 2 2 3\ntwelve: .*whole number.*\n97: 97\n$"
        )
        self.assertEqual(len(self.job_ids()), 1)

    def test_the_command_line_calls_a_handler(self):
        self.start("example-handlers", "serve")
        call = ("run", "--handler", "factorize", "--payload")
        self.assertEqual(self.muster(*call, 1001).out.strip(), "7 11 13")
        self.assertIn("whole number", self.muster(*call, "x", code=1).err)

    def test_tasks_go_only_to_workers_that_can_run_them(self):
        self.start("example-handlers", "serve")
        command, unserved = self.submit(sh="true"), self.submit("--handler", "other")
        self.muster("run", "--handler", "factorize", "--payload", 4)
        self.assertEqual([self.counts(command), self.counts(unserved)], [{"queued": 1}] * 2)
        self.start_worker()
        self.muster("wait", command)
        self.assertEqual(self.counts(unserved), {"queued": 1})

    def test_a_time_limit_stops_a_handler(self):
        self.start("example-handlers", "serve")
        prime = 2**64 - 59
        self.muster("run", "--handler", "factorize", "--payload", prime, "--time", "10ms", code=124)


class PythonWorker(PoolTest):
    def start_example(self):
        worker = self.start(
            sys.executable, ROOT / "examples/python_worker.py", "py", env={"PYTHONPATH": STUBS}
        )
        return self.await_ready(worker, lambda: self.worker("py"))

    def test_it_serves_a_sweep_once_across_a_restart(self):
        self.start_server()
        worker = self.start_example()
        words = [f"word {number}" for number in range(300)]
        worker.freeze()  # So that the restart finds tasks granted and not reported.
        job = self.submit("--handler", "shout", "--each-line", "-", stdin="\n".join(words).encode())
        self.restart_server()
        worker.thaw()
        self.muster("wait", job)
        self.assertEqual(
            [pick(task, "result", "attempts") for task in self.query("results", job)],
            [(word.upper(), 1) for word in words],
        )

    def test_an_exception_fails_the_task(self):
        self.start_server()
        self.start_example()
        run = self.muster("run", "--handler", "shout", "--payload", b"\xff", code=1)
        self.assertIn("UnicodeDecodeError", run.err)

    def test_it_returns_after_losing_its_lease(self):
        self.start_server("--lease", "2s")
        worker = self.start_example()
        worker.freeze()
        self.await_worker("py", state="lost")
        worker.thaw()
        self.assertEqual(
            self.muster("run", "--handler", "shout", "--payload", "a").out.strip(), "A"
        )


if __name__ == "__main__":
    unittest.main()
