"""Workers die, freeze and return."""

import unittest

from harness import HELD, PoolTest, gate, is_alive, pick, until

# Each attempt has a gate of its own.
PER_ATTEMPT = f"echo $$ >>pids; {gate('go-$MUSTER_ATTEMPT')}; echo $MUSTER_ATTEMPT >>ends"


class ShortLease(PoolTest):
    def setUp(self):
        super().setUp()
        self.start_server("--lease", "3s")
        self.first = self.start_worker("w1", "--prefetch", 4)

    def start_on_first(self, *flags, then="true"):
        """Returns the job and its process, with a second worker standing by."""
        job = self.submit(*flags, sh=f"{PER_ATTEMPT}; {then}")
        (pid,) = self.await_lines("pids", 1)
        self.await_counts(job, running=1)
        self.start_worker("w2")
        return job, pid

    def test_a_killed_workers_tasks_move_and_spend_no_retry(self):
        job = self.submit("--array", "1-3", "--retries", 0, sh=HELD)
        self.await_counts(job, running=1, assigned=2)
        self.first.end()
        self.await_worker("w1", state="lost")
        self.open_gate()
        self.start_worker("w2")
        self.muster("wait", job)
        self.assertEqual(
            self.history(f"{job}:1", "worker", "reason"), [("w1", "worker_lost"), ("w2", "")]
        )
        # The two that were only prefetched never started there.
        self.assertEqual([task["attempts"] for task in self.query("tasks", job)], [2, 1, 1])

    def test_a_frozen_workers_old_attempt_is_killed_when_it_returns(self):
        job, old = self.start_on_first()
        self.first.freeze()
        self.await_lines("pids", 2)
        self.first.thaw()
        until("the old attempt is gone", lambda: not is_alive(old))
        self.open_gate("go-1")
        self.open_gate("go-2")
        self.muster("wait", job)
        self.assertEqual(self.lines("ends"), ["2"])
        self.assertEqual(self.history(job, "worker", "reason"), [("w1", "worker_lost"), ("w2", "")])

    def test_a_late_report_changes_nothing(self):
        job, old = self.start_on_first(then="echo $MUSTER_ATTEMPT; [ $MUSTER_ATTEMPT = 1 ]")
        self.first.freeze()
        self.await_lines("pids", 2)
        self.open_gate("go-1")
        until("the old attempt has succeeded", lambda: not is_alive(old))
        self.first.thaw()
        # Its one slot has been through another task, so it has said all that it had to say.
        self.assertEqual(self.muster("run", sh="echo $MUSTER_WORKER").out, "w1\n")
        self.await_counts(job, running=1)

        self.open_gate("go-2")
        self.muster("wait", job, code=1)
        self.assertEqual(
            self.history(job, "worker", "reason"), [("w1", "worker_lost"), ("w2", "exit")]
        )
        self.assertEqual(self.muster("logs", job).out, "2\n")

    def test_once_ends_as_lost_instead_of_starting_again(self):
        job, old = self.start_on_first("--once")
        self.first.freeze()
        self.muster("wait", job, code=1)
        self.first.thaw()
        until("the attempt is gone", lambda: not is_alive(old))
        self.assertEqual(pick(self.task(job), "reason", "attempts"), ("worker_lost", 1))
        self.assertEqual(self.lines("pids"), [old])

    def test_a_name_belongs_to_one_live_worker(self):
        job = self.submit_held()
        self.assertIn("--name", self.muster("worker", "--name", "w1", code=1).err)
        self.open_gate()
        self.muster("wait", job)
        self.assertEqual(self.lines("starts"), ["1"])


class LongLease(PoolTest):
    def test_a_worker_that_returns_frees_its_tasks_until_their_budget_is_spent(self):
        self.start_server("--lease", "1h")
        worker = self.start_worker()
        job = self.submit("--lost-retries", 1, "--retries", 5, sh=HELD)
        for starts in (1, 2):
            self.await_lines("starts", starts)
            worker.end()
            worker = self.start_worker()
        self.muster("wait", job, code=1)
        self.assertEqual(self.history(job, "reason"), [("worker_lost",)] * 2)


if __name__ == "__main__":
    unittest.main()
