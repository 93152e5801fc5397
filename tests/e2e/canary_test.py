"""A rollout promotes a good canary and withdraws a bad one, by itself."""

import unittest

from harness import pick, until
from rollout_harness import IN_CI, RolloutTest

FAILS_ON_V2 = '[ "$MUSTER_VERSION" != v2 ]'
SLOW_PLAN = ("--steps", "50,100", "--every", "1h")
QUICK_PLAN = ("--steps", "50,100", "--every", "1ms", "--min-sample", 25)


class Canary(RolloutTest):
    def setUp(self):
        super().setUp()
        self.start_server()
        self.start_ci("v1", "v2")

    def sweep(self, tasks, *flags, sh="true"):
        return self.submit(*IN_CI, "--array", f"1-{tasks}", *flags, "--wait", sh=sh)

    def work_until(self, what, probe):
        def is_done():
            self.sweep(10)
            return probe()

        until(what, is_done)

    def progress(self):
        return pick(self.status()["rollout"], "step", "paused")

    def test_one_that_fails_everything_is_withdrawn_and_costs_no_task(self):
        self.rollout("start", "v2", *SLOW_PLAN)
        job = self.sweep(300, "--retries", 1, "--backoff", "1ms", sh=FAILS_ON_V2)
        self.assertEqual(self.counts(job), {"succeeded": 300})
        paths = {
            tuple(attempt["version"] for attempt in task["history"])
            for task in self.query("tasks", job)
        }
        self.assertEqual(paths, {("v1",), ("v2", "v1")})
        self.assertIn("exit 1 on v2", self.muster("tasks", job).out)

        status = self.status()
        self.assertEqual(pick(status, "current", "ramping", "rollout"), ("v1", None, None))
        self.assertEqual(pick(status["history"][-1], "kind", "user"), ("withdraw", ""))
        self.assertEqual(self.statuses()["v2"], "drained")
        self.assertFalse(self.rollout("undo")["changed"])

    def test_a_good_one_is_promoted_across_a_crash(self):
        self.rollout("start", "v2", *QUICK_PLAN)
        self.work_until("the second step", lambda: self.progress() == (2, False))
        before = self.status()["rollout"]
        self.restart_server()
        self.assertEqual(self.status()["rollout"], before)
        self.work_until("v2 is current", lambda: self.routing() == ("v2", None, 0))
        self.assertEqual(self.kinds(), ["current", "start", "advance", "promote"])
        self.rollout("undo")
        self.assertEqual(self.routing(), ("v1", None, 0))

    def test_a_step_with_too_little_evidence_waits_and_says_so(self):
        self.rollout("start", "v2", "--steps", 100, "--every", "1ms", "--max-failure-rise", "0.1%")
        self.sweep(7)
        rollout = self.status()["rollout"]
        self.assertEqual(pick(rollout, "min_sample", "max_failure_rise_percent"), (20, 0.1))
        self.assertEqual(pick(rollout["canary"], "attempts", "failures"), (7, 0))
        self.assertIn("attempts", rollout["waiting_for"])
        self.assertIn(rollout["waiting_for"], self.muster("rollout", "status", "ci").out)

    def test_a_paused_one_goes_on_only_when_it_is_resumed(self):
        self.rollout("start", "v2", *QUICK_PLAN)
        self.assertEqual([self.rollout("pause")["changed"] for _ in "12"], [True, False])
        self.sweep(120)
        self.restart_server()
        self.assertEqual(self.progress(), (1, True))
        self.rollout("resume")
        until("the second step", lambda: self.progress() == (2, False))
        self.assertIsNone(self.rollout("undo")["rollout"])
        self.assertEqual(self.routing(), ("v1", None, 0))

    def test_a_paused_one_is_still_withdrawn(self):
        self.rollout("start", "v2", *SLOW_PLAN)
        self.rollout("pause")
        self.sweep(200, "--retries", 1, "--backoff", "1ms", sh=FAILS_ON_V2)
        self.assertEqual(self.kinds()[-2:], ["pause", "withdraw"])

    def test_a_start_can_be_repeated_but_not_replaced_and_an_operator_can_take_over(self):
        changes = [self.rollout("start", "v2", *SLOW_PLAN)["changed"] for _ in "12"]
        self.assertEqual(changes, [True, False])
        self.assertIn("under way", self.refusal("start", "v2", *QUICK_PLAN))
        self.assertEqual(pick(self.rollout("ramp", "v2", 7), "percent", "rollout"), (7, None))


if __name__ == "__main__":
    unittest.main()
