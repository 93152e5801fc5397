"""Work that is prefetched behind a slow task moves to an idle worker."""

import unittest

from harness import PoolTest, pick

SHORT = "echo {task} $MUSTER_WORKER >>ran"


class Stealing(PoolTest):
    def setUp(self):
        super().setUp()
        # So that no lapsed lease can pass for stealing.
        self.start_server("--lease", "1h")

    def prefetch_behind_a_long_task(self):
        self.first = self.start_worker("w1", "--prefetch", 16)
        long = self.submit_held()
        short = self.submit("--array", "1-10", sh=SHORT)
        self.await_worker("w1", running=1, prefetched=10)
        return long, short

    def test_ten_short_tasks_end_on_a_second_worker_while_the_long_one_runs(self):
        long, short = self.prefetch_behind_a_long_task()
        self.start_worker("w2")
        self.muster("wait", short)
        self.assertEqual(self.counts(long), {"running": 1})
        self.assertEqual({task["attempts"] for task in self.query("tasks", short)}, {1})

        self.open_gate()
        self.muster("wait", long)
        self.await_worker("w1", state="idle")
        self.assertCountEqual(self.lines("ran"), [f"{task} w2" for task in range(1, 11)])

    def test_a_task_moves_only_once_its_holder_has_given_it_back(self):
        _, short = self.prefetch_behind_a_long_task()
        self.first.freeze()
        self.start_worker("w2")
        self.muster("run", "--", "true")
        self.assertEqual((self.counts(short), self.lines("ran")), ({"assigned": 10}, []))

        # Now its own starts race with the recall.
        self.open_gate()
        self.first.thaw()
        self.muster("wait", short)
        self.assertCountEqual([int(line.split()[0]) for line in self.lines("ran")], range(1, 11))

    def test_by_default_nothing_waits_behind_a_long_task(self):
        self.start_worker("w1")
        self.muster("run", "--array", "1-50", "--", "true")
        self.submit_held()
        short = self.submit("--array", "1-10", sh=SHORT)
        self.await_counts(short, queued=10)
        self.assertEqual(pick(self.worker("w1"), "running", "prefetched"), (1, 0))


if __name__ == "__main__":
    unittest.main()
