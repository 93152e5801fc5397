"""Tasks follow their deployment's ramp, unless they are pinned."""

import csv
import sys
import unittest

from harness import ROOT, gate, pick, until
from rollout_harness import IN_CI, UNVERSIONED, RolloutTest
from rpc import STUBS

KEYS = [f"tenant-{number}" for number in range(100)]


def keys_on(version, sides):
    return {key for key, side in sides.items() if side == version}


class RoutingTest(RolloutTest):
    def setUp(self):
        super().setUp()
        self.start_server()

    def sweep(self):
        return self.sides(self.submit_keys(KEYS))


class Ramps(RoutingTest):
    def test_a_task_runs_only_in_its_own_deployment_and_is_told_its_version(self):
        self.start_ci("v1")
        self.start_worker()
        say = "echo $MUSTER_WORKER/$MUSTER_VERSION"
        self.assertEqual(self.muster("run", *IN_CI, sh=say).out, "v1/v1\n")
        self.assertEqual(self.muster("run", sh=say).out, "w1/\n")

    def test_a_backlog_queued_at_10_percent_follows_60(self):
        self.start_ci("v1", "v2")
        self.rollout("ramp", "v2", 10)
        at_10 = keys_on("v2", self.sweep())
        for worker in ("v1", "v2"):
            self.muster("disable", worker)
        backlog = self.submit_keys(KEYS)
        self.assertEqual(self.version("v2")["backlog"], len(at_10))

        self.rollout("ramp", "v2", "60%")
        for worker in ("v1", "v2"):
            self.muster("enable", worker)
        at_60 = keys_on("v2", self.sides(backlog))
        self.assertEqual(at_60, keys_on("v2", self.sweep()))
        self.assertLess(at_10, at_60)
        self.assertAlmostEqual(len(at_60), 60, delta=15)

    def test_into_versioning_and_back_out(self):
        self.start_ci(UNVERSIONED, "v1")
        self.assertEqual(keys_on("v1", self.sweep()), set())
        self.rollout("ramp", "v1", 33.3)
        self.assertEqual(self.routing(), (UNVERSIONED, "v1", 33.3))
        first = keys_on("v1", self.sweep())
        self.assertAlmostEqual(len(first), 33, delta=15)
        self.rollout("current", "v1")
        self.assertEqual(self.routing(), ("v1", None, 0))
        self.assertEqual(keys_on(UNVERSIONED, self.sweep()), set())

        self.rollout("ramp", "--unversioned", 33.3)
        self.assertEqual(self.routing(), ("v1", UNVERSIONED, 33.3))
        self.assertEqual(keys_on(UNVERSIONED, self.sweep()), first)
        self.rollout("current", "--unversioned")
        self.assertEqual(keys_on("v1", self.sweep()), set())
        self.assertEqual(self.statuses(), {"v1": "drained"})

    def test_prefetched_tasks_follow_a_change_while_a_running_one_stays(self):
        self.start_version("v1", "--prefetch", 16, cpu=1)
        self.start_version("v2")
        self.rollout("current", "v1")
        long = self.submit_held(*IN_CI)
        short = self.submit(*IN_CI, "--array", "1-10", sh="true")
        self.await_worker("v1", running=1, prefetched=10)
        self.rollout("current", "v2")
        self.assertEqual(self.versions_used(short), {"v2"})
        self.assertEqual(self.statuses()["v1"], "draining")
        self.open_gate()
        self.assertEqual(self.versions_used(long), {"v1"})
        self.assertEqual(self.statuses()["v1"], "drained")

    def test_the_default_key_is_the_job_and_the_task(self):
        self.start_ci("v1", "v2")
        self.rollout("ramp", "v2", 50)
        array = (*IN_CI, "--array", "5-44")
        job = self.submit(*array, sh="true")
        spelled = self.sides(self.submit_keys(f"{job}:{task}" for task in range(5, 45)))
        for each in (job, self.submit(*array, "--route", f"{job}:{{task}}", sh="true")):
            self.muster("wait", each)
            versions = [task["version"] for task in self.query("tasks", each)]
            self.assertEqual(versions, list(spelled.values()))

    def test_handlers_are_routed_by_their_payloads_as_commands_are_by_their_lines(self):
        self.start_ci("v1", "v2")
        self.rollout("ramp", "v2", 50)
        example = ROOT / "examples/python_worker.py"
        for version in ("v1", "v2"):
            name = f"py-{version}"
            self.start(sys.executable, example, name, f"ci:{version}", env={"PYTHONPATH": STUBS})
        sweep = ("--handler", "shout", "--each-line", "-", "--route", "{line}")
        job = self.submit(*IN_CI, *sweep, stdin="\n".join(KEYS).encode())
        self.assertEqual(self.sides(job), self.sweep())

    def test_the_library_serves_as_a_version(self):
        self.start("example-handlers", "serve", "v1")
        job = self.submit("--deployment", "default:v1", "--handler", "factorize", "--payload", 6)
        self.assertEqual(self.versions_used(job), {"v1"})


class Pins(RoutingTest):
    def test_a_named_version_ignores_the_routing(self):
        self.start_ci("v1", "v2")
        job = self.submit("--deployment", "ci:v2", "--array", "1-10", sh="true")
        follower = self.submit(*IN_CI, "--after", job, sh="true")
        self.assertEqual(self.versions_used(job), {"v2"})
        self.assertEqual(self.versions_used(follower), {"v1"})

    def test_a_pin_holds_for_retries_and_dependants_and_keeps_its_version_draining(self):
        self.start_ci("v1", "v2")
        retry = ("--retries", 1, "--backoff", "1ms")
        first = self.submit_held(*IN_CI, "--pin", *retry, then="[ $MUSTER_ATTEMPT = 2 ]")
        second = self.submit(*IN_CI, "--after", first, sh="true")
        third = self.submit(*IN_CI, "--after", second, sh=gate("last"))
        self.assertEqual(pick(self.job(first), "deployment", "pinned", "pin"), ("ci", "v1", True))

        promoted = self.rollout("current", "v2")["versions"]
        self.assertEqual([version["status"] for version in promoted], ["draining", "current"])
        self.restart_server()
        self.open_gate()
        self.await_counts(third, running=1)
        self.assertEqual(pick(self.version("v1"), "status", "pinned_jobs"), ("draining", 1))
        self.assertEqual(self.versions_used(self.submit(*IN_CI, sh="true")), {"v2"})

        self.open_gate("last")
        self.assertEqual([self.versions_used(job) for job in (second, third)], [{"v1"}] * 2)
        self.assertEqual(self.history(first, "version", "exit_code"), [("v1", 1), ("v1", 0)])
        self.assertEqual(self.statuses(), {"v1": "drained", "v2": "current"})

    def test_a_pinned_sweep_and_a_gang_each_stay_together(self):
        self.start_version("v1", cpu=8)
        self.start_version("v2", cpu=8)
        self.rollout("current", "v1")
        self.rollout("ramp", "v2", 50)
        for flags in (("--pin", "--array", "1-30"), ("--gang", 8)):
            self.assertEqual(len(self.versions_used(self.submit(*IN_CI, *flags, sh="true"))), 1)

    def test_the_command_line_overrides_a_job_files_version(self):
        (self.dir / "job.yaml").write_text("deployment: ci:v1\nroute: k\npin: true\ncommand: [ls]")
        for flags, pinned in (((), "v1"), (IN_CI, None)):
            job = self.job(self.submit("-f", "job.yaml", *flags))
            self.assertEqual(pick(job, "pinned", "route", "pin"), (pinned, "k", True))


class Listings(RoutingTest):
    def test_a_task_waits_for_its_own_version_and_says_which(self):
        self.start_ci("v1")
        self.rollout("ramp", "v2", 100, "--force")
        job = self.submit(*IN_CI, sh="true")
        (why,) = self.query("why", job)
        self.assertEqual(pick(why, "cause", "deployment", "version"), ("no_fit", "ci", "v2"))
        self.assertIn("v2", why["sentence"])
        (demand,) = self.query("workers", "--summary")[0]["demand"]
        self.assertEqual(pick(demand, "deployment", "version", "tasks"), ("ci", "v2", 1))
        self.start_version("v2")
        self.assertEqual(self.versions_used(job), {"v2"})

    def test_the_queue_tree_has_the_deployments_of_unfinished_jobs(self):
        def in_use():
            return {queue["path"]: queue["deployments"] for queue in self.query("queue", "tree")}

        self.start_ci("v1", "v2")
        self.rollout("ramp", "v2", 12.5)
        job = self.submit_held("-q", "web", *IN_CI)
        ci = {"name": "ci", "current": "v1", "ramping": "v2", "percent": 12.5}
        self.assertEqual(pick(in_use(), "root", "root.web"), ([ci], [ci]))
        self.open_gate()
        self.muster("wait", job)
        until("none is in use", lambda: in_use()["root"] == [])

    def test_workers_jobs_and_tasks_show_their_versions(self):
        self.start_version("r1", "--deployment", "ci:image:7")
        self.assertEqual(pick(self.worker("r1"), "deployment", "version"), ("ci", "image:7"))
        job = self.submit("--deployment", "ci:image:7", "--wait", sh="true")
        for listing in (["workers"], ["jobs"], ["tasks", job]):
            self.assertIn("image:7", self.muster(*listing).out)
        (row,) = csv.DictReader(self.muster("tasks", job, "--csv").out.splitlines())
        self.assertEqual(row["version"], "image:7")

    def test_status_counts_each_versions_attempts(self):
        self.start_ci("v1")
        self.muster("run", *IN_CI, "--array", "1-4", sh="[ {task} != 4 ]", code=1)
        v1 = self.version("v1")
        self.assertEqual(pick(v1, "attempts", "failures", "failure_rate"), (4, 1, 0.25))
        self.assertGreater(v1["mean_seconds"], 0)
        self.assertRegex(self.muster("rollout", "status", "ci").out, r"v1 +current .* 1 of 4")
        self.assertRegex(self.muster("rollout", "status").out, r"(?m)^ci +1 +v1 ")
        self.assertIn(self.status(), self.query("rollout", "status"))

    def test_a_placeholder_that_stays_in_the_key_is_pointed_out(self):
        for flags in (("--array", "1-2", "--route", "{line}"), ("--route", "{task}")):
            self.assertIn("--route", self.muster("submit", *flags, sh="true").err)


if __name__ == "__main__":
    unittest.main()
