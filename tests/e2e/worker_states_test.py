"""Disabling workers by name or label, for a time or for good, and the overview of the pool."""

import unittest

from harness import PoolTest, gate, pick, until
from rpc import Api, grpc


class StatesTest(PoolTest):
    def setUp(self):
        super().setUp()
        self.start_server()

    def states(self):
        return {worker["name"]: worker["state"] for worker in self.query("workers")}

    def overview(self):
        (pool,) = self.query("workers", "--summary")
        return pool


class Disabling(StatesTest):
    def test_a_rule_outlasts_a_restart_and_catches_a_worker_that_joins_later(self):
        self.start_worker("old", "--label", "Rack=A7", "--label", "os=linux")
        self.start_worker("other", "--label", "rack=a7", "--label", "os=mac")
        rule = ("--label", "RACK=a7", "--label", "os=Linux")
        self.assertEqual([worker["name"] for worker in self.query("disable", *rule)], ["old"])
        self.restart_server()
        self.start_worker("new", "--label", "rack=a7", "--label", "os=linux")
        self.assertEqual(self.states(), {"old": "disabled", "new": "disabled", "other": "idle"})

        stored = {"labels": {"os": "linux", "rack": "a7"}, "until": None}
        self.assertEqual(self.worker("new")["disabled_by"], stored)
        self.assertEqual(self.overview()["label_rules"], [stored])
        self.assertIn("disabled by the rule os=linux rack=a7", self.muster("workers").out)

        job = self.submit("--where", "os=linux", sh="true")
        self.assertEqual(self.counts(job), {"queued": 1})
        self.muster("enable", *rule)
        self.muster("wait", job)
        self.assertEqual(self.overview()["label_rules"], [])

    def test_a_name_and_a_rule_are_lifted_apart(self):
        self.start_worker("w1", "--label", "rack=7")
        self.muster("disable", "--label", "rack=7")
        self.assertIn("`muster enable --label rack=7`", self.muster("enable", "w1").out)
        self.muster("disable", "w1")
        self.muster("enable", "--label", "rack=7")
        self.assertEqual(pick(self.worker("w1"), "state", "disabled_by"), ("disabled", None))

    def test_what_runs_is_left_to_finish(self):
        self.start_worker("w1", "--label", "rack=7")
        job = self.submit_held()
        (worker,) = self.query("disable", "--label", "rack=7")
        self.assertEqual(worker["state"], "draining")
        self.open_gate()
        self.muster("wait", job)
        self.await_worker("w1", state="disabled")

    def test_both_kinds_expire(self):
        self.start_worker("w1", "--label", "rack=7")
        for target in (("w1",), ("--label", "rack=7")):
            with self.subTest(target):
                self.muster("disable", *target, "--for", "1h")
                self.restart_server()
                worker = self.worker("w1")
                self.assertTrue(worker["disabled_until"] or worker["disabled_by"]["until"])
                self.assertRegex(self.muster("workers").out, r"disabled.* for another (1h|5\dm)")
                job = self.submit(sh="true")
                self.assertEqual(self.counts(job), {"queued": 1})
                self.muster("disable", *target, "--for", "200ms")
                self.muster("wait", job)
                after = pick(self.worker("w1"), "state", "disabled_until", "disabled_by")
                self.assertEqual(after, ("idle", None, None))

    def test_mistakes_are_refused(self):
        for arguments in [
            ("disable",),
            ("enable", "w1", "--label", "a=b"),
            ("disable", "--label", "rack"),
            ("disable", "--label", "rack=1", "--label", "rack=2"),
            ("disable", "w1", "--for", "0s"),
            ("enable", "w1", "--for", "1h"),
        ]:
            self.muster(*arguments, code=2)
        self.muster("enable", "--label", "no=rule", code=1)
        for request in [
            {"change": "CHANGE_DISABLE"},
            {"change": "CHANGE_DRAIN", "labels": {"a": "b"}},
            {"change": "CHANGE_DISABLE", "labels": {"a": "b", "A": "c"}},
            {"change": "CHANGE_DISABLE", "labels": {"a": "b"}, "expiry_ms": -1},
            {"change": "CHANGE_ENABLE", "labels": {"a": "b"}, "expiry_ms": 1},
        ]:
            error = Api(self).refusal("ChangeLabelRule", request)
            self.assertEqual(error.code(), grpc.StatusCode.INVALID_ARGUMENT, request)
        self.assertEqual(self.overview()["label_rules"], [])


class Overview(StatesTest):
    COUNTS = ("registered", "idle", "assigned", "busy", "disabled", "lost")

    def await_overview(self, *counts):
        until(f"the pool has {counts}", lambda: pick(self.overview(), *self.COUNTS) == counts)

    def test_each_worker_counts_once(self):
        workers = {name: self.start_worker(name, "--label", f"is={name}") for name in "abcd"}
        self.submit_held("--where", "is=a")
        self.muster("disable", "b")
        workers["c"].freeze()
        self.submit("--where", "is=c", sh="true")
        self.await_overview(4, 1, 1, 1, 1, 0)
        summary = self.muster("workers", "--summary").out
        self.assertIn("4 workers registered: 1 idle, 1 assigned, 1 busy, 1 disabled", summary)

    def test_a_lost_worker_is_not_registered_until_it_returns(self):
        self.server.end()
        self.start_server("--lease", "1s")
        self.start_worker("w1").end()
        self.await_overview(0, 0, 0, 0, 0, 1)
        self.start_worker("w1")
        self.await_overview(1, 1, 0, 0, 0, 0)

    def test_unmet_demand_is_by_class_and_counts_a_gang_whole(self):
        self.start_worker("w1", "--size", "small", "--prefetch", 0, cpu=2)
        self.submit_held("--cpu", 2)
        gang = self.submit("--gang", 2, sh=gate())
        sweep = self.submit("--array", "1-3", sh=gate())
        huge = self.submit("--cpu", 64, "--where", "os=mac", sh="true")

        unsuited, small = sorted(self.overview()["demand"], key=lambda each: each["workers"])
        self.assertEqual(pick(small, "size", "workers", "tasks"), ("small", 1, 5))
        self.assertEqual((small["capacity"]["cpu"], small["wanted"]["cpu"]), (2, 5))
        self.assertEqual(pick(unsuited, "labels", "workers", "tasks"), ({"os": "mac"}, 0, 1))
        summary = self.muster("workers", "--summary").out
        self.assertRegex(summary, r"(?m)^1 +cpu 64 +none suits +default +cpu 64, os=mac$")

        for job in (gang, sweep, huge):
            self.muster("cancel", job)
        self.assertEqual(self.overview()["demand"], [])


if __name__ == "__main__":
    unittest.main()
