"""A full ready queue makes tasks wait, and a full arrival queue refuses them."""

import unittest

from harness import PoolTest
from rpc import Api, grpc, shell


class SmallQueues(PoolTest):
    def setUp(self):
        super().setUp()
        self.start_server("--max-ready", 3, "--max-arrivals", 5)

    def test_tasks_past_the_ready_limit_wait_and_then_run_in_order(self):
        job = self.submit("--array", "1-8", sh="echo {task} >>ran")
        states = [task["state"] for task in self.query("tasks", job)]
        self.assertEqual(states, ["queued"] * 3 + ["waiting"] * 5)
        self.start_worker("w1", "--prefetch", 0)
        self.muster("wait", job)
        self.assertEqual(self.lines("ran"), list("12345678"))

    def test_a_refusal_is_whole_and_says_when_to_return(self):
        first = self.submit("--array", "1-6", sh="true")
        too_many = ("--array", "1-3", "--key", "k")
        (error,) = self.query("submit", *too_many, sh="true", code=75)
        self.assertIn("root.default", error["error"])
        self.assertGreater(error["retry_after_seconds"], 0)
        self.assertEqual(self.job_ids(), [first])

        self.submit("--array", "1-2", sh="true")
        self.muster("run", "--", "true", code=75)
        self.muster("cancel", first)
        self.assertFalse(self.query("submit", *too_many, sh="true")[0]["existing"])

    def test_on_the_wire_it_is_resource_exhausted_with_a_hint(self):
        error = Api(self).refusal("Submit", {"spec": shell("true"), "count": 9})
        self.assertEqual(error.code(), grpc.StatusCode.RESOURCE_EXHAUSTED)
        self.assertGreater(float(dict(error.trailing_metadata())["retry-after"]), 0)

    def test_each_queue_has_its_own_limits_and_a_restart_keeps_them(self):
        self.submit("--queue", "a", "--array", "1-8", sh="true")
        self.restart_server()
        self.muster("submit", "--queue", "a", sh="true", code=75)
        self.submit("--queue", "b", "--array", "1-8", sh="true")


class LongLine(PoolTest):
    def test_more_waiting_jobs_than_memory_holds_survive_a_restart_in_order(self):
        self.start_server("--max-ready", 2, "--max-arrivals", 1198)
        api = Api(self)
        spec = shell(f"echo $MUSTER_JOB >>{self.dir}/ran")
        jobs = [api.submit(spec=spec) for _ in range(1200)]
        self.restart_server()
        states = [job["state"] for job in self.query("jobs")]
        self.assertEqual(states, ["queued"] * 2 + ["waiting"] * 1198)
        self.muster("submit", sh="true", code=75)
        self.muster("cancel", jobs.pop(1150))

        self.start_worker("w1", "--prefetch", 0)
        self.muster("wait", jobs[-1])
        self.assertEqual(list(map(int, self.lines("ran"))), jobs)


if __name__ == "__main__":
    unittest.main()
