"""The flags that say what a task runs, when, and how often."""

import unittest
from datetime import datetime, timedelta
from itertools import pairwise

from harness import HELD, PoolTest, pick


class TaskFlags(PoolTest):
    def setUp(self):
        super().setUp()
        self.start_server()
        self.start_worker("w1")

    def test_arguments_arrive_byte_for_byte(self):
        words = [b"two words", b"", b"$HOME *", b"{task}", b"--json", b"--", b"\xff\n"]
        run = self.muster("run", "--", "printf", r"%s\0", *words)
        self.assertEqual(run.stdout.split(b"\0")[:-1], words)

    def test_array_numbers_the_tasks(self):
        run = self.muster("run", "--name", "a", "--array", "0-2", sh="echo {task}-$MUSTER_TASK")
        self.assertEqual(run.out.split(), ["0-0", "1-1", "2-2"])
        self.assertEqual([task["task"] for task in self.query("tasks", "a")], [0, 1, 2])

    def test_the_environment_and_directory(self):
        (self.dir / "sub").mkdir()
        flags = ("--env", "SET=a b", "--env", "PASSED", "--cwd", "sub")
        script = "echo $SET,$PASSED,$PRIVATE,$MUSTER_JOB,$MUSTER_ATTEMPT,$MUSTER_WORKER; pwd -P"
        run = self.muster("run", *flags, sh=script, env={"PASSED": "p", "PRIVATE": "x"})
        (job,) = self.job_ids()
        self.assertEqual(run.out, f"a b,p,,{job},1,w1\n{self.dir}/sub\n")

    def test_higher_priority_goes_first_and_equals_go_in_order(self):
        self.muster("disable", "w1")
        priorities = {"low": -1, "plain": 0, "high": 5, "plain-too": 0}
        for name, priority in priorities.items():
            self.submit(f"--priority={priority}", sh=f"echo {name} >>ran")
        self.muster("enable", "w1")
        self.assertEqual(self.await_lines("ran", 4), ["high", "plain", "plain-too", "low"])

    def test_retries_back_off_and_run_out(self):
        flags = ("--retries", 2, "--backoff", "300ms")
        job = self.submit("--wait", *flags, sh="date +%s%3N >>times; exit 3", code=1)
        self.assertEqual(self.history(job, "attempt", "exit_code"), [(1, 3), (2, 3), (3, 3)])
        first, second = (b - a for a, b in pairwise(map(int, self.lines("times"))))
        self.assertGreaterEqual(first, 300)
        self.assertGreaterEqual(second, 600)

    def test_a_task_that_backs_off_waits_without_its_slot(self):
        job = self.submit("--retries", 1, "--backoff", "10m", sh="false")
        self.await_counts(job, waiting=1)
        self.muster("run", "--", "true")
        self.restart_server()
        self.assertEqual(pick(self.task(job), "state", "attempts"), ("waiting", 1))

    def test_time_sends_sigterm_and_grace_lets_the_task_tidy_up(self):
        script = "trap 'sleep 0.3; echo tidied; exit 0' TERM; sleep 300 & wait"
        run = self.muster("run", "-n", "a", "--time", "2s", "--grace", "1h", sh=script, code=124)
        self.assertEqual(run.out, "tidied\n")
        self.assertEqual(self.task("a")["reason"], "timeout")

    def test_start_within_fails_only_what_has_not_started(self):
        job = self.submit("--array", "1-3", "--start-within", "3s", sh=HELD)
        self.await_counts(job, running=1, failed=2)
        self.open_gate()
        self.muster("wait", job, code=1)
        self.assertEqual(
            [pick(task, "reason", "attempts") for task in self.query("tasks", job)],
            [("", 1), ("not_started_in_time", 0), ("not_started_in_time", 0)],
        )

    def test_a_repeated_key_returns_the_first_job(self):
        first = self.submit("--key", "k", "--wait", sh="echo first >>ran")
        (repeat,) = self.query("submit", "--key", "k", sh="echo repeat >>ran")
        self.assertEqual(pick(repeat, "id", "existing"), (first, True))
        other = self.submit("--key", "other", "--wait", sh="echo other >>ran")
        self.assertEqual((self.job_ids(), self.lines("ran")), ([first, other], ["first", "other"]))

    def test_racing_submissions_with_one_key_make_one_job(self):
        racers = [self.start("muster", "submit", "--key", "k", "--", "true") for _ in range(8)]
        self.assertEqual({racer.exit_code() for racer in racers}, {0})
        (job,) = self.job_ids()
        self.assertEqual({int(racer.out.read_text()) for racer in racers}, {job})

    def test_after_waits_for_success(self):
        self.start_worker("spare")
        build = self.submit_held("--name", "build", then="touch built")
        job = self.submit("--after", "build", sh="test -e built")
        self.assertEqual(pick(self.job(job), "state", "waiting_on"), ("waiting", [build]))
        self.open_gate()
        self.muster("wait", job)

    def test_after_passes_a_failure_down_the_chain(self):
        build = self.submit_held(then="false")
        child = self.submit("--after", build, sh="true")
        grandchild = self.submit("--after", child, sh="true")
        self.open_gate()
        self.muster("wait", grandchild, code=1)
        latecomer = self.submit("--after", build, sh="true")
        for job in (child, grandchild, latecomer):
            ended = pick(self.task(job), "state", "reason", "attempts")
            self.assertEqual(ended, ("failed", "dependency", 0))

    def test_in_delays_the_start(self):
        later = self.submit("--in", "1h", sh="true")
        soon = self.submit("--in", "700ms", "--wait", sh="date --iso-8601=ns >started")
        started = datetime.fromisoformat(self.lines("started")[0])
        submitted = datetime.fromisoformat(self.job(soon)["submitted"])
        self.assertGreaterEqual(started - submitted, timedelta(milliseconds=700))
        self.assertEqual(self.counts(later), {"waiting": 1})

    def test_each_resource_bounds_how_many_run_at_once(self):
        self.muster("disable", "w1")
        self.start_worker("big", "--mem", "1Gi", "--resource", "seat=1", "--prefetch", 0, cpu=8)
        for flags, at_once in [
            (("--cpu", "2.5"), 3),
            (("--mem", "512Mi"), 2),
            (("--resource", "seat=1"), 1),
        ]:
            with self.subTest(flags):
                job = self.submit("--array", "1-5", *flags, sh=HELD)
                self.await_counts(job, running=at_once, queued=5 - at_once)
                self.muster("cancel", job)

    def test_a_task_that_fits_nowhere_is_warned_of_and_blocks_nobody(self):
        self.assertRegex(self.muster("submit", "--cpu", 64, sh="true").err, "warning: .*cpu 64")
        self.muster("run", "--", "true")

    def test_jobs_are_found_by_name_queue_and_tag(self):
        old = self.submit("-n", "twin", "-q", "ci.web", "--wait", sh="echo old")
        new = self.submit("-n", "twin", "--tag", "pr=7", "--wait", sh="echo new")
        self.assertEqual(self.muster("logs", "twin").out, "new\n")
        for flags, job in [(("--queue", "root.ci.web"), old), (("--tag", "pr=7"), new)]:
            self.assertEqual([found["id"] for found in self.query("jobs", *flags)], [job])


if __name__ == "__main__":
    unittest.main()
