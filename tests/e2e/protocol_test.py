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

    def stream(self, method, first):
        outbox = queue.Queue()
        self.addCleanup(outbox.put, None)
        outbox.put(first)
        return outbox, self.api.open(method, iter(outbox.get, None))

    def join(self, **hello):
        hello |= {"name": "w", "incarnation": 1, "connection": 1, "capacity": {"cpu_millis": 4000}}
        return self.stream("Sync", {"sequence": 1, "hello": hello})

    def test_only_a_worker_that_remembers_specifications_is_spared_them(self):
        for handler in "aabb":
            self.api.submit(spec={"handler": handler})
        _, inbox = self.join(handlers=["a", "b"], remembers_spec=True)
        self.assertEqual(
            [each.spec.handler for each in next(inbox).assignments], ["a", "", "b", ""]
        )

    def test_any_other_gets_each(self):
        for handler in "aa":
            self.api.submit(spec={"handler": handler})
        _, inbox = self.join(handlers=["a"])
        self.assertEqual([each.spec.handler for each in next(inbox).assignments], ["a", "a"])

    def test_what_is_unhurried_is_answered_with_the_next_message(self):
        worker, orders = self.join(handlers=["a"])
        next(orders)
        call = {"job": {"spec": {"handler": "a"}}, "follow": True, "unhurried": True}
        client, answers = self.stream("Session", {"submissions": [call]})
        for sequence, owed in (2, 0), (3, 2):
            order = next(orders)
            self.assertEqual(order.acknowledged, owed)
            report = {"attempt": order.assignments[0].grants[0].attempt}
            worker.put({"sequence": sequence, "finished": [report], "unhurried": True})
            both = next(answers)
            self.assertEqual(both.answers[0].accepted.job, both.progress[0].job)
            client.put({"submissions": [call if owed == 0 else call | {"job": {"queue": "a..b"}}]})
        self.assertTrue(next(answers).answers[0].HasField("refused"))
        worker.put({"sequence": 4})
        self.assertEqual(next(orders).acknowledged, 4)
        worker.put({"sequence": 5, "unhurried": True})
        worker.put(None)
        self.assertEqual(next(orders).acknowledged, 5)

    def test_output_can_be_read_between_its_last_piece_and_the_report(self):
        job = self.api.submit(spec=shell("true"))
        outbox, inbox = self.join(runs_commands=True)
        attempt = next(each for each in inbox if each.assignments).assignments[0].grants[0].attempt
        outbox.put({"sequence": 2, "started": [attempt]})
        self.await_counts(job, running=1)

        piece = {"job": job, "task": 1, "attempt": attempt, "stream": 1, "data": b"said"}
        self.assertTrue(self.api.call("AppendOutput", piece | {"last": True})[0].digest)
        self.assertEqual(self.muster("logs", job).out, "said")


if __name__ == "__main__":
    unittest.main()
