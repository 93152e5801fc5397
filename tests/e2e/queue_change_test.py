"""Changing the tree while it is busy harms no job."""

import signal
import unittest

from harness import HELD, pick, until
from queue_harness import QueueTest, queue

TWO_CPUS = {"vcore": 2}


class BusyQueueTest(QueueTest):
    def make_busy(self, path):
        """A job with two tasks running and, below a maximum of TWO_CPUS, two queued."""
        job = self.submit("-q", path, "--array", "1-4", sh=HELD)
        self.await_counts(job, running=2, queued=2)
        return job

    def assert_finishes_unharmed(self, job):
        self.open_gate()
        self.muster("wait", job)
        self.assertEqual((self.attempts(job), self.lines("starts")), ([1] * 4, ["1"] * 4))

    def assert_is_in(self, job, path):
        """With root's totals as they were, and each parent's the sum of its children's."""
        self.assertEqual(self.job(job)["queue"], path)
        for each in self.tree().values():
            holds = f"{path}.".startswith(each["path"] + ".")
            totals = (*pick(each, "running", "queued"), each["used"].get("cpu", 0))
            self.assertEqual(totals, (2, 2, 2) if holds else (0, 0, 0), each["path"])


class Reshaping(BusyQueueTest):
    def test_a_busy_leaf_becomes_a_parent(self):
        self.start_pool(queue("a", max=TWO_CPUS), cpu=4)
        job = self.make_busy("a")
        change = self.apply(queue("a", queue("spark")))["preserve", "root.a"]
        moved = pick(change, "moved_to", "jobs", "running", "queued")
        self.assertEqual(moved, ("root.preserved.a", 1, 2, 2))
        self.muster("run", "-q", "a.spark", "--", "true")
        self.assert_is_in(job, "root.preserved.a")
        self.assert_finishes_unharmed(job)
        self.await_gone("root.preserved")

    def test_a_parent_with_a_busy_dynamic_child_becomes_a_leaf(self):
        rules = [{"name": "provided", "create": True}]
        self.start_pool(queue("a", parent=True, max=TWO_CPUS), rules=rules, cpu=4)
        job = self.make_busy("root.a.made")
        self.apply(queue("a"), rules=rules)
        self.muster("run", "-q", "a", "--", "true")
        self.assert_is_in(job, "root.preserved.a.made")
        self.assert_finishes_unharmed(job)

    def test_an_oversized_maximum_halts_nobody(self):
        self.start_pool(queue("a"), queue("b"), cpu=100)
        job = self.submit("-q", "b", "--cpu", 50, "--array", "1-4", sh=HELD)
        self.await_counts(job, running=2, queued=2)
        self.apply(queue("a", max={"vcore": 200}), queue("b"))
        before = self.tree()
        self.assertEqual(before["root.a"]["max"], {"cpu": 200})

        too_big = queue("a", queue("x", max={"vcore": 300}), max={"vcore": 200})
        refusal = self.muster("queue", "apply", self.write_tree(too_big, queue("b")), code=1)
        self.assertRegex(refusal.err, r"queues\.yaml:\d+: root\.a\.x: ")
        self.assertEqual(self.tree(), before)
        self.assert_finishes_unharmed(job)


class WithABusyQueue(BusyQueueTest):
    def setUp(self):
        super().setUp()
        self.a, self.b = queue("a", max=TWO_CPUS), queue("b", max=TWO_CPUS)
        self.start_pool(self.a, self.b, cpu=4)
        self.busy = self.make_busy("a")

    def test_a_dry_run_prints_the_plan_and_changes_nothing(self):
        before = self.tree()
        file = self.write_tree(queue("c"))
        plan = self.muster("queue", "apply", file, "--dry-run").out
        for row in (r"drain +root\.a +1 job \(2 running, 2 queued\)", r"remove +root\.b", "add "):
            self.assertRegex(plan, row)
        self.assertEqual(self.tree(), before)
        self.assertEqual(self.muster("queue", "apply", file).out, plan)
        self.assertEqual(self.muster("queue", "apply", file).out, "nothing changes\n")

    def test_an_empty_pipe_is_not_taken_for_an_empty_tree(self):
        self.assertIn("stdin is empty", self.muster("queue", "apply", "-", code=1).err)

    def test_a_removed_queue_drains(self):
        self.assertIn(("drain", "root.a"), self.apply(self.b))
        self.assertEqual(self.tree()["root.a"]["state"], "draining")
        self.muster("submit", "-q", "a", sh="true", code=1)
        self.assert_is_in(self.busy, "root.a")
        self.assert_finishes_unharmed(self.busy)
        self.await_gone("root.a")

    def test_a_draining_queue_can_be_restored(self):
        self.apply(self.b)
        self.assertIn(("restore", "root.a"), self.apply(self.a, self.b))
        self.assertEqual(self.tree()["root.a"]["state"], "active")
        self.submit("-q", "a", sh="true")

    def test_a_removed_queue_can_be_preserved(self):
        self.apply(self.b, flags=("--removed", "preserve"))
        self.assertNotIn("root.a", self.tree())
        self.assertRegex(self.muster("queue", "tree").out, r"root\.preserved\.a .* preserved")
        self.muster("submit", "-q", "root.preserved.a", sh="true", code=1)
        self.assert_is_in(self.busy, "root.preserved.a")
        self.assert_finishes_unharmed(self.busy)
        self.await_gone("root.preserved")

    def test_a_job_is_moved_by_hand(self):
        for wrong in ("root", "absent"):
            self.muster("queue", "move", self.busy, wrong, code=1)
        (moved,) = self.query("queue", "move", self.busy, "b")
        self.assertEqual(moved, {"id": self.busy, "from": "root.a", "to": "root.b"})
        self.assert_is_in(self.busy, "root.b")
        self.assert_finishes_unharmed(self.busy)

    def test_the_tree_and_a_move_survive_a_crash(self):
        self.apply(queue("c", guaranteed=TWO_CPUS), flags=("--removed", "preserve"))
        before = self.tree()
        self.server.end()
        self.start_server()
        self.await_worker("w1", connected=True)
        self.assertEqual(self.tree(), before)
        self.assert_is_in(self.busy, "root.preserved.a")
        self.assert_finishes_unharmed(self.busy)

    def test_the_file_is_applied_again_at_each_start(self):
        self.write_tree(queue("c"))
        self.restart_server()
        states = {path: each["state"] for path, each in self.tree().items()}
        self.assertEqual(states, {"root": "active", "root.a": "draining", "root.c": "active"})
        self.assert_finishes_unharmed(self.busy)


class Hangup(QueueTest):
    command = "server"

    def test_it_applies_the_file_again_unless_that_is_bad(self):
        self.start_server("--queues", self.write_tree(queue("a")), command=self.command)
        self.write_tree(queue("b"), queue("no spaces"))
        self.server.send_signal(signal.SIGHUP)
        self.server.await_remark("no spaces")
        self.assertEqual(list(self.tree()), ["root", "root.a"])
        self.write_tree(queue("b"))
        self.server.send_signal(signal.SIGHUP)
        until("it is applied", lambda: list(self.tree()) == ["root", "root.b"])

    def test_without_a_file_it_says_so_and_goes_on(self):
        self.start_server(command=self.command)
        self.server.send_signal(signal.SIGHUP)
        self.server.await_remark("nothing to reload")
        self.submit("--in", "1h", sh="true")
        self.assertEqual(self.server.end(signal.SIGTERM), 0)

    def test_a_bad_file_stops_the_start(self):
        file = self.write_tree(queue("no spaces"))
        self.assertRegex(self.refused_start(self.command, "--queues", file), r"queues\.yaml:\d+")


class HangupOfUp(Hangup):
    command = "up"


if __name__ == "__main__":
    unittest.main()
