"""A changed template replaces a fleet's workers, and no version is left without one too soon."""

import unittest

from fleet_harness import FleetTest
from harness import gate, pick, until
from rollout_harness import IN_CI, RolloutTest

ON_DEMAND = {"max": 2, "cooldown": "200ms"}


def build(number):
    return {"labels": {"build": str(number)}}


class Rolling(FleetTest):
    def setUp(self):
        super().setUp()
        self.start_server()

    def builds(self):
        return sorted(worker["labels"]["build"] for worker in self.members().values())

    def test_idle_workers_are_replaced_and_a_busy_one_once_it_has_finished(self):
        self.start_fleet(size=3, worker=build(1))
        job, busy = self.hold()
        self.apply_fleet(size=3, worker=build(2))
        self.await_worker(busy, retiring=True)
        until("only it is outdated", lambda: self.builds().count("1") == 1)
        self.open_gate()
        self.assert_undisturbed(job)
        self.await_fleet(idle=3, outdated=0)
        self.assertEqual(self.builds(), ["2"] * 3)

    def test_with_none_unavailable_no_worker_goes_until_the_next_has_connected(self):
        update = {"max_surge": 1, "max_unavailable": 0}
        self.start_fleet(size=2, worker=build(1), update=update)
        slow = {"process": {"command": self.write_script("slow", f"{gate()}; exec muster worker")}}
        self.apply_fleet(size=2, worker=build(2), update=update, provider=slow)
        self.await_fleet(starting=1, idle=2, outdated=2)
        self.muster("run", sh="true")
        self.assertEqual(self.builds(), ["1", "1"])
        self.open_gate()
        self.await_fleet(idle=2, outdated=0)
        self.assertEqual(self.builds(), ["2", "2"])

    def test_a_change_of_policy_alone_replaces_nothing(self):
        self.assertTrue(self.start_fleet(size=2)["created"])
        before = set(self.members())
        self.assertEqual(pick(self.start_fleet(size=2), "created", "changed"), (False, False))
        self.assertTrue(self.start_fleet(size=3, scheduling="distributed")["changed"])
        self.assertLess(before, set(self.members()))


class Versions(FleetTest, RolloutTest):
    def setUp(self):
        super().setUp()
        self.start_server()

    def versions(self):
        return sorted(worker["version"] for worker in self.members().values())

    def pin_a_job_and_move_on(self):
        """Returns a job of v1 that waits on another, so that no task keeps a worker busy."""
        self.start_fleet(size=2, worker={"deployment": "ci:v1"})
        self.rollout("current", "v1")
        first = self.submit("--deployment", "elsewhere", sh="true")
        pinned = self.submit("--deployment", "ci:v1", "--after", first, sh="true")
        self.apply_fleet(size=2, worker={"deployment": "ci:v2"})
        self.rollout("current", "v2")
        until("each version has a worker", lambda: self.versions() == ["v1", "v2"])
        self.await_fleet(idle=2, outdated=1)
        return pinned

    def test_a_version_keeps_a_worker_until_its_pinned_job_ends(self):
        pinned = self.pin_a_job_and_move_on()
        self.assertEqual(self.versions_used(self.submit(*IN_CI, sh="true")), {"v2"})
        self.assertEqual(self.statuses()["v1"], "draining")
        self.assertEqual(self.versions(), ["v1", "v2"])
        self.start_worker("w1", "--deployment", "elsewhere")
        self.assertEqual(self.versions_used(pinned), {"v1"})
        until("v1 has gone", lambda: self.versions() == ["v2", "v2"])

    def test_a_size_by_hand_is_not_exceeded_for_a_pinned_job(self):
        self.pin_a_job_and_move_on()
        self.muster("fleet", "scale", "ci", 0, "--wait")
        self.assertEqual(self.versions(), [])

    def test_a_rollout_moves_work_between_two_fleets_that_start_from_zero(self):
        self.start_fleet("blue", worker={"deployment": "ci:v1"}, autoscale=ON_DEMAND)
        self.start_fleet("green", worker={"deployment": "ci:v2"}, autoscale=ON_DEMAND)
        self.rollout("current", "v1")
        self.assertEqual(self.versions_used(self.submit(*IN_CI, sh="true")), {"v1"})
        self.assertEqual(self.fleet("green")["desired"], 0)

        self.rollout("start", "v2", "--steps", "50,100", "--every", "1ms", "--min-sample", 5)

        def is_promoted():
            self.muster("submit", *IN_CI, "--array", "1-40", "--wait", sh="true")
            return self.status()["current"] == "v2"

        until("v2 is current", is_promoted)
        self.hold(*IN_CI)
        self.await_fleet("blue", desired=0)
        self.await_fleet("green", desired=1, busy=1)
        self.assertEqual(self.statuses(), {"v1": "drained", "v2": "current"})


if __name__ == "__main__":
    unittest.main()
