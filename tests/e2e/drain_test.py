"""Taking a worker out of service loses no work."""

import signal
import unittest

from harness import PoolTest, pick


class Drain(PoolTest):
    def setUp(self):
        super().setUp()
        self.start_server()
        self.first = self.start_worker("w1", "--prefetch", 4)

    def assert_drained_then_succeeds_elsewhere(self, job):
        self.await_counts(job, queued=1)
        self.open_gate()
        self.start_worker("w2")
        self.muster("wait", job)
        self.assertEqual(self.history(job, "worker", "reason"), [("w1", "drained"), ("w2", "")])

    def test_a_task_stopped_at_the_deadline_is_queued_again_at_no_cost(self):
        # It exits with 0 when it is stopped, which must not pass for success.
        job = self.submit_held("--retries", 0, "--lost-retries", 0, first="trap 'exit 0' TERM")
        self.muster("drain", "w1", "--deadline", "100ms", "--wait")
        self.assert_drained_then_succeeds_elsewhere(job)

    def test_without_a_deadline_the_running_task_finishes(self):
        running, prefetched = self.submit_held(), self.submit(sh="true")
        self.await_worker("w1", prefetched=1)
        drain = self.start("muster", "drain", "w1", "--wait")
        self.await_worker("w1", state="draining", running=1, prefetched=0)
        self.assertIsNone(drain.poll())
        self.open_gate()
        self.assertEqual(drain.exit_code(), 0)
        self.assertEqual(pick(self.task(running), "state", "attempts"), ("succeeded", 1))
        self.assertEqual(pick(self.task(prefetched), "state", "attempts"), ("queued", 0))

    def test_sigterm_drains_and_then_the_worker_leaves(self):
        running, prefetched = self.submit_held(), self.submit(sh="true")
        self.await_worker("w1", prefetched=1)
        self.first.terminate()
        self.await_counts(prefetched, queued=1)
        self.assertEqual(self.worker("w1")["state"], "draining")
        self.open_gate()
        self.assertEqual(self.first.exit_code(), 0)
        self.assertEqual(pick(self.task(running), "state", "attempts"), ("succeeded", 1))
        self.assertEqual(self.query("workers"), [])

    def test_a_second_sigterm_stops_the_task_at_no_cost(self):
        job = self.submit_held("--retries", 0, "--lost-retries", 0)
        self.first.terminate()
        self.first.await_remark("draining")
        self.assertEqual(self.first.end(signal.SIGTERM), 0)
        self.assert_drained_then_succeeds_elsewhere(job)

    def test_disable_outlasts_restarts_until_enable(self):
        self.muster("disable", "w1")
        self.first.end(signal.SIGTERM)
        self.restart_server()
        self.start_worker("w1")
        job = self.submit(sh="true")
        self.assertEqual(pick(self.worker("w1"), "state", "connected"), ("disabled", True))
        self.assertEqual(self.counts(job), {"queued": 1})
        self.muster("enable", "w1")
        self.muster("wait", job)

    def test_an_unknown_worker_is_refused(self):
        for command in ("drain", "disable", "enable"):
            self.assertIn("no worker is named w9", self.muster(command, "w9", code=1).err)


class Up(PoolTest):
    def test_ctrl_c_finishes_what_runs_and_keeps_the_rest_for_next_time(self):
        up = self.start_server("--cpu", 1, command="up")
        running, queued = self.submit_held(), self.submit(sh="echo >>later")
        up.send_signal(signal.SIGINT)
        up.await_remark("draining")
        self.await_worker(self.task(running)["worker"], state="draining")
        self.open_gate()
        self.assertEqual(up.exit_code(), 0)
        self.assertEqual(self.lines("later"), [])

        self.start_server(command="up")
        self.muster("wait", queued)
        self.assertEqual(pick(self.task(running), "state", "attempts"), ("succeeded", 1))


if __name__ == "__main__":
    unittest.main()
