"""No process outlives its task."""

import signal
import unittest

from harness import PoolTest, is_alive, pick, until

# Two children that ignore SIGTERM, one of them in a session of its own.
FAMILY = "trap '' TERM; setsid sleep 300 & echo $! >>pids; sleep 300 & echo $! >>pids"
NONE_LEFT = "for pid in $(cat pids); do ! kill -0 $pid || exit 1; done"


class WithCgroupsIfDelegated(PoolTest):
    worker_flags = ()

    def setUp(self):
        super().setUp()
        self.start_server()
        self.only_worker = self.start_worker("w1", *self.worker_flags)

    def start_family(self):
        job = self.submit("--grace", "200ms", sh=f"{FAMILY}; wait")
        pids = self.await_lines("pids", 2)
        self.assertTrue(all(map(is_alive, pids)))
        return job, pids

    def test_a_cancel_ends_them_before_the_slot_is_reused(self):
        job, _ = self.start_family()
        successor = self.submit(sh=NONE_LEFT)
        self.muster("cancel", job)
        self.muster("wait", successor)
        self.await_counts(job, cancelled=1)

    def test_a_timeout_ends_them_before_the_retry_starts(self):
        script = f"[ $MUSTER_ATTEMPT = 1 ] || {{ {NONE_LEFT}; exit; }}; {FAMILY}; wait"
        limits = ("--time", "2s", "--grace", "100ms", "--retries", 1, "--backoff", "0s")
        job = self.submit("--wait", *limits, sh=script)
        self.assertEqual(self.history(job, "reason"), [("timeout",), ("",)])
        self.assertEqual(len(self.lines("pids")), 2)

    def test_they_end_with_the_main_process(self):
        (_, task) = self.query("run", sh=f"{FAMILY}; echo started")
        self.assertEqual(pick(task, "state", "exit_code"), ("succeeded", 0))
        self.assertEqual([is_alive(pid) for pid in self.lines("pids")], [False, False])

    def test_they_end_with_a_killed_worker(self):
        _, pids = self.start_family()
        self.only_worker.end(signal.SIGKILL)
        until("they are gone", lambda: not any(map(is_alive, pids)))


class WithoutCgroups(WithCgroupsIfDelegated):
    worker_flags = ("--no-cgroups",)


if __name__ == "__main__":
    unittest.main()
