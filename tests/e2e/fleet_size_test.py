"""Fleets grow with demand, and shrink so that nodes come free and no task is disturbed."""

import unittest
from collections import Counter

from fleet_harness import FleetTest
from harness import gate, pick, until

BRISK = "200ms"


class Nodes(FleetTest):
    def setUp(self):
        super().setUp()
        self.start_server()

    def nodes(self):
        return Counter(worker["node"] for worker in self.members().values())

    def busy_nodes(self, tasks):
        return Counter(self.worker(self.hold()[1])["node"] for _ in range(tasks))

    def test_six_workers_scaled_to_three_leave_one_node_and_the_task_undisturbed(self):
        self.start_fleet(size=6, provider=self.on_nodes(*"aaabcc"))
        self.assertEqual(self.nodes(), {"a": 3, "b": 1, "c": 2})
        before = set(self.members())
        job, worker = self.hold()

        (fleet,) = self.query("fleet", "scale", "ci", 3, "--wait")
        self.assertEqual(pick(fleet, "desired", "idle", "busy", "nodes"), (3, 2, 1, 1))
        self.assertEqual(self.nodes(), {"a": 3})
        kept = set(self.members())
        self.assertIn(worker, kept)
        self.assertCountEqual(self.lines("stopped"), before - kept)
        until("the others have exited", lambda: self.living() == kept)
        self.open_gate()
        self.assert_undisturbed(job)

    def test_packed_tasks_fill_one_node_before_the_next(self):
        self.start_fleet(size=4, provider=self.on_nodes(*"abab"))
        self.assertEqual(list(self.busy_nodes(2).values()), [2])

    def test_distributed_tasks_spread_over_the_nodes(self):
        self.start_fleet(size=6, scheduling="distributed", provider=self.on_nodes(*"aabbcc"))
        self.assertEqual(self.busy_nodes(3), {"a": 1, "b": 1, "c": 1})

    def test_a_distributed_fleet_loses_its_oldest_idle_worker_first(self):
        self.start_fleet(size=1, scheduling="distributed", provider=self.on_nodes(*"aab"))
        (oldest,) = self.members()
        self.muster("fleet", "scale", "ci", 3, "--wait")
        self.muster("fleet", "scale", "ci", 2, "--wait")
        self.assertEqual(self.lines("stopped"), [oldest])


class FixedSize(FleetTest):
    def setUp(self):
        super().setUp()
        self.start_server()
        self.start_fleet(size=2)
        self.job_id, self.busy = self.hold()

    def test_a_busy_worker_takes_no_more_and_leaves_when_its_work_ends(self):
        self.muster("fleet", "scale", "ci", 0)
        self.await_fleet(desired=0, draining=1)
        self.assertEqual(pick(self.worker(self.busy), "state", "retiring"), ("draining", True))
        later = self.submit(sh="true")
        self.open_gate()
        self.assert_undisturbed(self.job_id)
        self.await_fleet(desired=0, nodes=0)
        until("its process has gone", lambda: not self.living())
        self.assertEqual(self.counts(later), {"queued": 1})

    def test_a_worker_that_was_to_leave_is_taken_back(self):
        self.muster("fleet", "scale", "ci", 0)
        self.await_fleet(draining=1)
        self.muster("fleet", "scale", "ci", 1, "--wait")
        self.assertEqual(list(self.members()), [self.busy])
        self.await_fleet(desired=1, busy=1)

    def test_a_deleted_fleet_goes_with_its_last_worker(self):
        self.assertIn("1 worker", self.muster("fleet", "delete", "ci").out)
        self.await_fleet(deleting=True, draining=1)
        self.open_gate()
        self.assert_undisturbed(self.job_id)
        until("the fleet has gone", lambda: not self.fleet())
        self.assertEqual((self.living(), self.members()), (set(), {}))

    def test_its_workers_are_adopted_after_a_restart(self):
        before = set(self.members())
        self.restart_server()
        for name in before:
            self.await_worker(name, connected=True)
        self.await_fleet(idle=1, busy=1)
        self.assertEqual(self.living(), before)
        self.open_gate()
        self.assert_undisturbed(self.job_id)


class Autoscaling(FleetTest):
    def setUp(self):
        super().setUp()
        self.start_server()

    def test_a_sweep_grows_an_empty_fleet_which_then_returns_to_zero(self):
        fleet = self.start_fleet(autoscale={"max": 3, "cooldown": BRISK})
        self.assertEqual((fleet["desired"], self.living()), (0, set()))
        submitted = self.muster("submit", "--array", "1-20", sh=gate())
        self.assertNotIn("warning", submitted.err)
        self.await_fleet(desired=3, busy=3)
        grown = self.fleet()["reason"]
        self.open_gate()
        self.muster("wait", int(submitted.out))
        self.await_fleet(desired=0, nodes=0)
        self.assertNotIn(self.fleet()["reason"], ("", grown))
        self.assertEqual((self.living(), self.members()), (set(), {}))

    def test_it_orders_only_the_workers_that_the_tasks_fill(self):
        self.start_fleet(worker={"cpu": 4}, autoscale={"max": 10})
        job = self.submit("--array", "1-3", "--cpu", 2, sh=gate())
        self.await_counts(job, running=3)
        self.await_fleet(desired=2, busy=2)

    def test_it_keeps_a_buffer_of_idle_workers(self):
        self.start_fleet(autoscale={"max": 10, "min_idle": 2, "cooldown": BRISK})
        self.await_fleet(desired=2, idle=2)
        self.hold()
        self.await_fleet(desired=3, idle=2, busy=1)
        self.open_gate()
        self.await_fleet(desired=2, idle=2)

    def test_the_fleet_that_fits_best_grows_and_a_gang_counts_whole(self):
        self.start_fleet("small", autoscale={"max": 10})
        self.start_fleet("large", worker={"cpu": 8}, autoscale={"max": 10})
        self.await_counts(self.submit("--gang", 3, sh=gate()), running=3)
        self.await_fleet("small", desired=3, busy=3)
        self.await_fleet("large", desired=0)

    def test_a_size_by_hand_holds_until_the_next_apply(self):
        autoscale = {"max": 3, "cooldown": BRISK}
        self.start_fleet(autoscale=autoscale)
        self.assertIn("does not autoscale", self.muster("fleet", "scale", "ci", 1).err)
        self.submit("--array", "1-3", sh=gate())
        self.await_fleet(size_by_hand=1, desired=1, busy=1)
        self.assertTrue(self.apply_fleet(autoscale=autoscale)["changed"])
        self.await_fleet(size_by_hand=None, desired=3, busy=3)

    def test_a_program_that_serves_handlers_needs_no_flags(self):
        self.start_fleet(
            worker={"handlers": ["factorize"]},
            autoscale={"max": 1, "cooldown": BRISK},
            provider={"process": {"command": ["example-handlers", "serve"]}},
        )
        self.assertEqual(self.call("example-handlers", "submit", 12).out, "12: 2 2 3\n")
        self.await_fleet(desired=0, problem="")


if __name__ == "__main__":
    unittest.main()
