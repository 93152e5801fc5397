"""Backlogged queues divide a worker as their guarantees say."""

import sys
import unittest

from harness import until
from queue_harness import QueueTest, queue

SAMPLE = 1000


class SixAndTwoCpus(QueueTest):
    def flood(self, name):
        """Returns the place of its first start among all starts."""
        self.submit("-q", name, "--array", "1-100000", sh=f"echo {name} >>starts; sleep 0.05")
        until(f"{name} has started", lambda: name in self.lines("starts"))
        return self.lines("starts").index(name)

    def assert_divided(self, first, second):
        queues = queue("big", guaranteed={"vcore": 6}), queue("small", guaranteed={"vcore": 2})
        self.start_pool(*queues, cpu=8, worker_flags=())
        self.flood(first)
        self.await_lines("starts", 100)
        begin = self.flood(second)
        starts = self.await_lines("starts", begin + SAMPLE)[begin : begin + SAMPLE]
        percent = 100 * starts.count("big") / SAMPLE
        print(f"{percent:.1f}:{100 - percent:.1f} ", end="", file=sys.stderr)
        self.assertAlmostEqual(percent, 75, delta=3)

    def test_when_the_big_queue_floods_first(self):
        self.assert_divided("big", "small")

    def test_when_the_small_queue_floods_first(self):
        self.assert_divided("small", "big")


if __name__ == "__main__":
    unittest.main()
