"""Versions come and go, and changes to the routing are guarded."""

import unittest

from harness import pick, until
from rollout_harness import IN_CI, UNVERSIONED, RolloutTest


class Guards(RolloutTest):
    def setUp(self):
        super().setUp()
        self.start_server()
        self.workers = self.start_ci("v1", "v2")

    def test_a_version_goes_from_inactive_to_drained(self):
        self.assertEqual(self.statuses(), {"v1": "current", "v2": "inactive"})
        self.rollout("ramp", "v2", 0)
        self.assertEqual(self.statuses(), {"v1": "current", "v2": "ramping"})
        self.rollout("ramp", "--unversioned", 0)
        self.assertEqual(self.statuses(), {"v1": "current", "v2": "drained"})

    def test_a_version_needs_workers_but_unversioned_only_warns(self):
        plan = ("--steps", 5, "--every", "1h")
        for change in (("current", "v3"), ("ramp", "v3", 5), ("start", "v3", *plan)):
            self.assertRegex(self.refusal(*change), "no worker.*--force")
        self.assertNotIn("v3", self.statuses())
        self.rollout("ramp", "v3", 5, "--force")
        self.assertEqual(self.rollout("ramp", "v3", 10)["percent"], 10)
        self.assertIn("warning", self.muster("rollout", "current", "ci", "--unversioned").err)
        self.assertEqual(self.routing(), (UNVERSIONED, "v3", 10))

    def test_a_version_must_serve_a_handler_that_has_a_backlog(self):
        self.start("example-handlers", "serve", "old")
        self.start_worker("new", "--deployment", "default:new")
        until("all have connected", lambda: len(self.query("workers")) == 4)
        self.muster("rollout", "current", "default", "old")
        (old,) = (each for each in self.query("workers") if each["version"] == "old")
        self.muster("disable", old["name"])
        self.submit("--handler", "factorize", "--payload", 6)
        change = ("rollout", "current", "default", "new")
        self.assertIn("factorize", self.muster(*change, code=1).err)
        self.muster(*change, "--force")

    def test_the_current_version_cannot_ramp(self):
        self.assertIn("current", self.refusal("ramp", "v1", 5, "--force"))

    def test_only_an_unused_version_is_forgotten(self):
        self.assertIn("current", self.refusal("forget", "v1", "--force"))
        self.assertIn("worker", self.refusal("forget", "v2", "--force"))
        self.retire(self.workers["v2"], "v2")
        self.submit("--deployment", "ci:v2", sh="true")
        self.assertIn("pinned", self.refusal("forget", "v2"))
        self.assertTrue(self.rollout("forget", "v2", "--force")["changed"])
        self.assertFalse(self.rollout("forget", "never-seen")["changed"])

    def test_two_operators_cannot_overwrite_each_other_but_each_can_repeat(self):
        seen = self.status()["revision"]
        first = self.rollout("ramp", "v2", 10, "--revision", seen)
        self.assertEqual(pick(first, "changed", "revision"), (True, seen + 1))
        self.assertIn("revision", self.refusal("ramp", "v2", 50, "--revision", seen))
        repeat = self.muster("rollout", "ramp", "ci", "v2", 10, "--revision", seen)
        self.assertIn("nothing changed", repeat.out)
        self.assertEqual(self.kinds(), ["current", "ramp"])

    def test_undo_ends_a_ramp_or_returns_to_the_previous_version_once(self):
        for change in (("ramp", "v2", 10), ("current", "v2")):
            said = self.muster("rollout", change[0], "ci", *change[1:]).out
            last = self.status()["history"][-1]
            self.assertIn(last["sentence"], said)
            self.assertEqual(last["user"], "admin")
            self.assertEqual([self.rollout("undo")["changed"] for _ in "12"], [True, False])
            self.assertEqual(self.routing(), ("v1", None, 0))


class AtTheCap(RolloutTest):
    def setUp(self):
        super().setUp()
        self.start_server("--max-versions", 3)
        self.workers = self.start_ci("v1", "v2", "v3")
        for version in ("v2", "v3"):
            self.rollout("current", version)

    def test_the_oldest_drained_version_makes_room(self):
        for version in ("v2", "v1"):
            self.retire(self.workers[version], version)
        self.start_version("v4")
        self.assertEqual(self.statuses(), {"v2": "drained", "v3": "current", "v4": "inactive"})
        self.assertEqual(self.kinds()[-1], "evict")

    def test_a_worker_is_told_what_holds_each_version(self):
        self.retire(self.workers["v1"], "v1")
        self.submit("--deployment", "ci:v1", sh="true")
        refused = self.start("muster", "worker", "--deployment", "ci:v4")
        refused.await_remark("v3")
        self.assertRegex(refused.err.read_text(), "v1 .*pinned.*v2 .*worker.*v3 .*current")
        self.assertEqual(list(self.statuses()), ["v1", "v2", "v3"])

    def test_a_crash_around_a_forget_leaves_no_version_half_gone(self):
        self.retire(self.workers["v1"], "v1")
        self.server.freeze()
        forget = self.start("muster", "rollout", "forget", "ci", "v1")
        self.server.thaw()
        self.restart_server()
        forget.exit_code()
        self.rollout("forget", "v1")
        self.restart_server()
        self.assertFalse(self.rollout("forget", "v1")["changed"])
        (listed,) = self.query("rollout", "status")
        self.assertEqual([version["name"] for version in listed["versions"]], ["v2", "v3"])
        self.start_version("v4")
        self.assertEqual(list(self.statuses()), ["v2", "v3", "v4"])
        self.assertEqual(self.kinds()[3:], ["forget"])


class Mistakes(RolloutTest):
    def test_wrong_usage_is_refused_before_any_server_is_asked(self):
        start = ("rollout", "start", "ci", "v2")
        for arguments in (
            ("submit", *IN_CI, "--route", "", "--", "true"),
            ("submit", "--route", "k" * 1001, "--", "true"),
            ("run", "--deployment", "ci:", "--", "true"),
            ("worker", "--deployment", ":v1"),
            ("server", "--max-versions", 0),
            ("rollout", "current", "ci"),
            ("rollout", "current", "ci", ""),
            ("rollout", "current", "ci:v1"),
            ("rollout", "current", "ci", "v1", "--unversioned"),
            ("rollout", "ramp", "ci", "v2"),
            ("rollout", "ramp", "ci", 5),
            ("rollout", "ramp", "ci", "v2", 101),
            ("rollout", "ramp", "ci", "v2", "nan"),
            ("rollout", "ramp", "ci", "--unversioned"),
            ("rollout", "ramp", "ci", "--unversioned", "v2", 5),
            ("rollout", "forget", "ci"),
            (*start, "--steps", "5,25"),
            (*start, "--every", "1m"),
            (*start, "--steps", "25,5", "--every", "1m"),
            (*start, "--steps", "5", "--every", "0"),
            (*start, "--steps", "5", "--every", "1m", "--min-sample", 0),
        ):
            with self.subTest(arguments):
                self.muster(*arguments, code=2)

    def test_an_unknown_deployment_has_no_status(self):
        self.start_server()
        (error,) = self.query("rollout", "status", "ci", code=1)
        self.assertEqual(error["code"], "not_found")


if __name__ == "__main__":
    unittest.main()
