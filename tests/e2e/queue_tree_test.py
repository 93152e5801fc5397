"""What `queue tree` and `usage` report."""

import unittest

from harness import pick
from queue_harness import ENDLESS, QueueTest, partition, queue


class Tree(QueueTest):
    def test_it_shows_what_is_guaranteed_used_borrowed_and_waiting(self):
        web = queue("web", guaranteed={"vcore": 2}, max={"vcore": 6})
        self.start_pool(queue("ci", web), queue("idle"), cpu=8)
        job = self.submit("-q", "ci.web", "--array", "1-10", sh=ENDLESS)
        self.await_counts(job, running=6, queued=4)

        tree = self.tree()
        self.assertEqual(list(tree), ["root", "root.ci", "root.ci.web", "root.idle"])
        for path in ("root.ci", "root.ci.web"):
            fields = pick(tree[path], "partition", "state", "running", "queued")
            self.assertEqual(fields, ("default", "active", 6, 4))
            shares = {"guaranteed": 0.25, "used": 0.75, "borrowed": 0.5}
            self.assertEqual(tree[path]["shares"], shares)
            self.assertEqual(tree[path]["borrowed"]["cpu"], 4)
        text = self.muster("queue", "tree").out
        self.assertRegex(text, r"(?m)^    root\.ci\.web +cpu 2 +cpu 6 +cpu 6 +cpu 4 +6 +4 ")

    def test_with_no_file_a_queue_is_made_on_demand_and_goes_with_its_jobs(self):
        self.start_server()
        (made,) = self.query("submit", "-q", "Team", sh="true")
        self.assertEqual(made["queue"], "root.team")
        self.assertRegex(self.muster("queue", "tree").out, r"root\.team .* dynamic")
        self.muster("cancel", made["id"])
        self.await_gone("root.team")
        self.assertEqual(self.query("submit", sh="true")[0]["queue"], "root.default")

    def test_it_shows_every_partition_unless_one_is_named(self):
        file = self.write_partitions(partition(queue("a")), partition(queue("b"), name="gpu"))
        self.start_server("--queues", file)

        def leaves(*flags, **options):
            queues = self.query("queue", "tree", *flags, **options)
            return [pick(each, "partition", "path") for each in queues if not each["is_parent"]]

        self.assertEqual(leaves(), [("default", "root.a"), ("gpu", "root.b")])
        self.assertEqual(leaves("--partition", "default"), [("default", "root.a")])
        self.assertEqual(leaves(env={"MUSTER_PARTITION": "gpu"}), [("gpu", "root.b")])
        self.muster("queue", "tree", "--partition", "absent", code=1)


class Usage(QueueTest):
    def test_it_adds_up_attempts_by_queue_and_user(self):
        self.start_pool(queue("a"), queue("b"), cpu=2, worker_flags=("--trust-users",))
        self.assertEqual(self.query("usage"), [])
        ana, bo = self.login("ana"), self.login("bo")
        self.submit("--wait", "-q", "a", "--array", "1-3", "--cpu", 2, sh="sleep 0.05", env=ana)
        self.submit("--wait", "-q", "b", sh="true", env=ana)
        self.submit("--wait", "-q", "b", sh="false", env=bo, code=1)
        self.restart_server()

        def rows(*flags):
            return [pick(row, "queue", "user", "attempts") for row in self.query("usage", *flags)]

        self.assertEqual(rows(), [("root.a", "ana", 3), ("root.b", "ana", 1), ("root.b", "bo", 1)])
        self.assertEqual(rows("--by", "queue"), [("root.a", "", 3), ("root.b", "", 2)])
        self.assertEqual(rows("--by", "user", "--since", "7d"), [("", "ana", 4), ("", "bo", 1)])
        first = self.query("usage")[0]
        self.assertGreater(first["task_seconds"], 0)
        self.assertAlmostEqual(first["cpu_seconds"], 2 * first["task_seconds"], delta=0.01)
        self.assertRegex(self.muster("usage").out, r"root\.a +ana +3 ")


if __name__ == "__main__":
    unittest.main()
