"""Sequences of calls that only a program would make."""

import queue
import unittest

from harness import PoolTest
from rpc import Api, shell


class Protocol(PoolTest):
    def setUp(self):
        super().setUp()
        self.start_server()
        self.api = Api(self)

    def test_after_means_the_job_of_that_name_that_was_sent_just_before(self):
        self.api.submit(name="build", spec=shell("true"))
        jobs = [{"name": "build"}, {"after": ["build"]}]
        submissions = [{"job": job | {"spec": shell("true")}} for job in jobs]
        self.api.call("Session", {"submissions": submissions})
        self.assertEqual(self.job(3)["waiting_on"], [2])

    def test_output_can_be_read_between_its_last_piece_and_the_report(self):
        job = self.api.submit(spec=shell("true"))
        hello = {"name": "w", "incarnation": 1, "connection": 1, "runs_commands": True}
        outbox = queue.Queue()
        self.addCleanup(outbox.put, None)
        outbox.put({"sequence": 1, "hello": hello | {"capacity": {"cpu_millis": 1000}}})
        inbox = self.api.open("Sync", iter(outbox.get, None))
        attempt = next(each for each in inbox if each.assignments).assignments[0].grants[0].attempt
        outbox.put({"sequence": 2, "started": [attempt]})
        self.await_counts(job, running=1)

        piece = {"job": job, "task": 1, "attempt": attempt, "stream": 1, "data": b"said"}
        self.assertTrue(self.api.call("AppendOutput", piece | {"last": True})[0].digest)
        self.assertEqual(self.muster("logs", job).out, "said")


if __name__ == "__main__":
    unittest.main()
