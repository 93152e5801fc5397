"""Running out of memory is told apart from other deaths."""

import unittest

from harness import PoolTest, pick

# Only `tail`, a child, is at fault. It holds all that it has read until the sleep is over.
HOG = "head -c 300M /dev/zero | tail | sleep 300"


class WithCgroupsIfDelegated(PoolTest):
    worker_flags = ()
    enforcements = ("cgroup", "watch")

    def setUp(self):
        super().setUp()
        self.start_server()
        self.start_worker("w1", "--mem", "2Gi", *self.worker_flags)

    def test_a_child_over_the_limit_reads_as_out_of_memory(self):
        run = self.muster("run", "--name", "hog", "--mem", "64M", sh=HOG, code=137)
        self.assertRegex(run.err, r"out of memory: limit 64M, peak \d")
        task = self.task("hog")
        self.assertEqual(task["reason"], "out_of_memory")
        self.assertGreater(task["peak_memory_bytes"], 60e6)

    def test_any_other_sigkill_reads_as_a_signal(self):
        run = self.muster("run", "--name", "shot", "--mem", "64M", sh="kill -9 $$", code=137)
        self.assertIn("signal 9", run.err)
        self.assertNotIn("memory", run.err)
        self.assertEqual(pick(self.task("shot"), "reason", "signal"), ("signal", 9))

    def test_a_task_within_its_limit_is_left_alone(self):
        run = self.muster("run", "--mem", "256M", sh="head -c 20M /dev/zero | tail | wc -c")
        self.assertEqual(int(run.out), 20 << 20)

    def test_the_worker_says_how_it_enforces_limits(self):
        self.assertIn(self.worker("w1")["memory_enforcement"], self.enforcements)


class WithoutCgroups(WithCgroupsIfDelegated):
    worker_flags = ("--no-cgroups",)
    enforcements = ("watch",)


if __name__ == "__main__":
    unittest.main()
