"""Which worker a task goes to, and what is said when there is none."""

import unittest

from harness import HELD, gate
from queue_harness import QueueTest, partition, queue
from rpc import Api, grpc, shell


class Placement(QueueTest):
    def place(self, *flags):
        return self.muster("run", *flags, sh="echo $MUSTER_WORKER").out.strip()

    def test_size_comes_first_then_the_fit_then_the_generation(self):
        self.start_server()
        self.start_worker("old", "--mem", "1Gi", "--generation", "v9", cpu=2)
        self.start_worker("new", "--mem", "1Gi", "--generation", "v10", cpu=2)
        self.start_worker("big", "--mem", "8Gi", "--generation", "v11", "--size", "Large", cpu=16)
        self.assertEqual(self.place(), "new")
        self.assertEqual(self.place("--size", "LARGE"), "big")
        self.assertEqual(self.place("--cpu", 3), "big")
        shown = self.worker("big")
        self.assertEqual((shown["size"], shown["generation"]), ("Large", "v11"))

    def test_where_matches_labels_in_any_case_with_defaults_for_either_side(self):
        self.start_server("--label-default", "OS=Linux")
        self.start_worker("bsd", "--label", "os=BSD", "--label", "Disk=SSD")
        self.start_worker("unlabelled", cpu=8)
        self.assertEqual(self.place(), "unlabelled")
        self.assertEqual(self.place("--where", "os=linux"), "unlabelled")
        self.assertEqual(self.place("--where", "OS=mac|bsd"), "bsd")
        self.assertEqual(self.place("--where", "os=linux|bsd", "--where", "disk=ssd"), "bsd")

    def test_an_exclusive_task_waits_for_a_whole_worker_and_keeps_it(self):
        self.start_server()
        self.start_worker(cpu=4)
        self.submit_held()
        alone = self.submit("--exclusive", sh=gate("leave"))
        self.await_counts(alone, queued=1)
        self.open_gate()
        self.await_counts(alone, running=1)
        later = self.submit(sh="true")
        self.await_counts(later, queued=1)
        self.open_gate("leave")
        self.muster("wait", later)

    def workers_used_under(self, sort):
        tree = partition(queue("default")) | {"nodesortpolicy": {"type": sort}}
        self.start_server("--queues", self.write_partitions(tree))
        for name in ("w1", "w2"):
            self.start_worker(name, "--prefetch", 0, cpu=4)
        job = self.submit("--array", "1-2", sh=HELD)
        self.await_counts(job, running=2)
        return len({task["worker"] for task in self.query("tasks", job)})

    def test_the_node_sort_policy_fair_spreads(self):
        self.assertEqual(self.workers_used_under("fair"), 2)

    def test_the_node_sort_policy_binpacking_packs(self):
        self.assertEqual(self.workers_used_under("binpacking"), 1)

    def test_what_can_never_fit_draws_a_warning_holds_nothing_and_waits(self):
        self.start_server("--reservation-delay", "0s")
        self.start_worker(cpu=2)
        misfits = [(("--gpu", 1), "gpu"), (("--where", "os=bsd"), "bsd"), (("--gang", 3), "3")]
        for flags, words in misfits:
            with self.subTest(flags):
                said = self.muster("submit", *flags, sh="true").err
                self.assertRegex(said, f"(?i)warning: .*{words}.*waits")
        waiting = self.job_ids()
        self.assertEqual(self.muster("submit", "--gang", 2, sh="true").err, "")
        self.assertEqual(self.place("--cpu", 2), "w1")
        self.start_worker("w2", "--gpu", 1, "--label", "os=bsd")
        for job in waiting:
            self.muster("wait", job)

    def test_bad_flags_are_refused_with_their_cure(self):
        for flags, cure in [
            (("--gpu", "1.5"), "ask for 1 or 2"),
            (("--gpu", "many"), "1, 8 or 0.25"),
            (("--where", "os"), "NAME=VALUE"),
            (("--where", "os!=bsd"), "list the values"),
            (("--gang", 0), "from 1 to 10000"),
            (("--gang", 2, "--array", "1-2"), "not a sweep"),
            (("--gang", 2, "--spread", "rack"), "write node"),
            (("--same", "rack"), "need --gang"),
        ]:
            with self.subTest(flags):
                self.assertIn(cure, self.muster("submit", *flags, sh="true", code=2).err)
        self.assertIn("from 0 to 64", self.muster("worker", "--gpu", "0.5", code=2).err)

    def test_the_server_checks_what_the_command_line_would_not_send(self):
        self.start_server()
        spec = shell("true")
        for request, cure in [
            ({"spec": spec | {"resources": {"gpu_millis": 1500}}}, "ask for 1 or 2"),
            ({"spec": spec | {"resources": {"gpu_millis": -1}}}, "must be from 0"),
            ({"spec": spec | {"constraints": {"where": {"os": "bsd|"}}}}, "stray |"),
            ({"spec": spec | {"constraints": {"where": {"os": "a", "OS": "b"}}}}, "twice"),
            ({"spec": spec, "gang": {}, "count": 10_001}, "at most 10000"),
            ({"gang": {}, "members": [{"spec": spec, "count": 2**31}] * 2}, "at most 10000"),
            ({"gang": {}, "members": [{"spec": spec}] * 65}, "at most 64"),
            ({"members": [{"spec": spec}]}, "needs `gang`"),
        ]:
            with self.subTest(cure):
                refusal = Api(self).refusal("Submit", request)
                self.assertEqual(refusal.code(), grpc.StatusCode.INVALID_ARGUMENT)
                self.assertIn(cure, refusal.details())
        self.assertEqual(self.job_ids(), [])
        self.assertIn("no port", self.muster("worker", "--address", "w1:80", code=1).err)


if __name__ == "__main__":
    unittest.main()
