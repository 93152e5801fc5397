"""Cancelling tasks, and running failed ones again."""

import signal
import unittest

from harness import HELD, PoolTest, gate, pick


class CancelAndRetry(PoolTest):
    def setUp(self):
        super().setUp()
        self.start_server()
        self.start_worker("w1", "--prefetch", 2, "--mem", "2Gi")

    def test_cancel_reaches_running_prefetched_and_queued_tasks(self):
        job = self.submit("--array", "1-6", "--retries", 3, sh=HELD)
        self.await_lines("starts", 1)
        self.await_counts(job, running=1, assigned=2, queued=3)
        (answer,) = self.query("cancel", job)
        self.assertEqual(pick(answer, "cancelled", "stopping"), (3, 3))
        self.muster("wait", job, code=1)
        self.restart_server()
        self.muster("run", "--", "true")
        self.assertEqual((self.counts(job), self.lines("starts")), ({"cancelled": 6}, ["1"]))

    def test_a_filter_cancels_all_that_match_and_that_the_caller_may(self):
        ann = {"MUSTER_TOKEN": self.muster("token", "create", "--user", "ann").out.strip()}

        def add(branch, env=None):
            return self.submit("--in", "1h", "--tag", f"branch={branch}", sh="true", env=env)

        first, admins, other, last = add("old", ann), add("old"), add("new", ann), add("old", ann)
        old = ("--tag", "branch=old")
        matching = [job["id"] for job in self.query("cancel", *old, "--dry-run")]
        self.assertEqual(matching, [last, admins, first])
        self.assertEqual(len(self.query("jobs", "--unfinished")), 4)
        self.assertIn("left 1 job", self.muster("cancel", *old, env=ann, code=1).err)
        self.assertEqual([job["id"] for job in self.query("jobs", "--unfinished")], [admins, other])
        for wrong in [(), ("--dry-run",), (other, *old), (other, "--dry-run"), ("--user", "")]:
            self.muster("cancel", *wrong, code=2)

    def test_a_list_or_a_range_in_place_of_one_job_or_task_is_told_so(self):
        self.assertIn("one task", self.muster("cancel", "sweep:1-3", code=1).err)
        self.assertIn(
            "once for each", self.muster("submit", "--after", "a,b", sh="true", code=1).err
        )

    def test_cancelling_one_task_spares_the_rest(self):
        job = self.submit("--array", "1-5", sh=f"{gate()}; echo {{task}} >>ran")
        self.muster("cancel", f"{job}:5")
        self.open_gate()
        self.muster("wait", job, code=1)
        self.assertCountEqual(self.lines("ran"), "1234")

    def test_cancelling_a_finished_job_changes_nothing(self):
        job = self.submit("--wait", sh="true")
        self.assertEqual(pick(self.query("cancel", job)[0], "cancelled", "stopping"), (0, 0))
        self.assertEqual(self.counts(job), {"succeeded": 1})

    def test_ctrl_c_cancels_a_run(self):
        run = self.start("muster", "run", "--", "sh", "-c", HELD)
        self.await_lines("starts", 1)
        self.assertEqual(run.end(signal.SIGINT), 130)
        self.assertEqual([job["state"] for job in self.query("jobs")], ["cancelled"])

    def test_retry_runs_only_the_failed_tasks_and_keeps_their_history(self):
        script = "echo {task} >>ran; [ -e fixed ] || [ $(({task} % 2)) = 1 ]"
        job = self.submit("--array", "1-4", "--wait", sh=script, code=1)
        self.restart_server()
        self.open_gate("fixed")
        self.assertEqual(self.query("retry", job, "--failed")[0]["retried"], 2)
        self.muster("wait", job)
        self.assertCountEqual(self.lines("ran"), "123424")
        self.assertEqual(
            self.history(f"{job}:2", "run", "state"), [(1, "failed"), (2, "succeeded")]
        )

    def test_retry_with_more_memory(self):
        hog = f"head -c 100M /dev/zero | tail | {{ {gate()}; }}"
        job = self.submit("--mem", "32Mi", "--wait", sh=hog, code=1)
        self.muster("retry", job, "--failed", "--mem", "1Gi")
        self.await_counts(job, running=1)
        self.assertEqual(self.worker("w1")["used"]["memory_bytes"], 1 << 30)
        self.open_gate()
        self.muster("wait", job)
        self.assertEqual(self.history(job, "reason"), [("out_of_memory",), ("",)])

    def test_failures_are_grouped_by_cause(self):
        script = "echo trouble in {task} >&2; [ {task} = 4 ] && kill -TERM $$; exit 3"
        job = self.submit("--array", "1-4", sh=script)
        summary = self.muster("wait", job, code=1).err
        self.assertRegex(
            summary, r"(?s)3 tasks: exit 3.*trouble in 1.*1 task: signal 15.*trouble in 4"
        )
        groups = self.query("tasks", job, "--group")
        self.assertEqual([pick(group, "count", "task") for group in groups], [(3, 1), (1, 4)])


if __name__ == "__main__":
    unittest.main()
