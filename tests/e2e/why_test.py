"""`why` names what a job waits for, and a large job is not starved by small ones."""

import unittest

from harness import gate, pick, until
from queue_harness import ENDLESS, QueueTest, queue
from rpc import Api, shell

NO_RESERVATIONS = ("--reservation-delay", "1d")


class WhyTest(QueueTest):
    def why(self, job):
        (answer,) = self.query("why", job)
        return answer

    def assert_cause(self, job, cause, *words):
        answer = self.why(job)
        self.assertEqual(answer["cause"], cause, answer)
        for word in words:
            self.assertIn(word, answer["sentence"])
        return answer


class Causes(WhyTest):
    def start_tree(self, *queues, cpu):
        self.start_server("--queues", self.write_tree(*queues), *NO_RESERVATIONS)
        self.start_worker("w1", "--prefetch", 0, cpu=cpu)

    def test_a_dependency_or_a_delay(self):
        self.start_server()
        delayed = self.submit("--in", "1h", sh="true")
        self.assert_cause(delayed, "delay", f"job {delayed} ")
        self.assert_cause(self.submit("--after", delayed, sh="true"), "dependency", f"{delayed}")

    def test_no_fit_counts_the_workers_by_what_they_lack(self):
        self.start_server()
        self.start_worker("small1", "--label", "os=linux")
        self.start_worker("small2", "--label", "os=linux")
        self.start_worker("mac", "--label", "os=mac", cpu=8)
        job = self.submit("-n", "big", "--cpu", 4, "--where", "os=linux", sh="true")
        answer = self.assert_cause("big", "no_fit", "cpu 4")
        self.assertEqual((answer["id"], sorted(answer["obstacles"].values())), (job, [1, 2]))
        printed = self.muster("why", job).out
        self.assertEqual(printed, f"{answer['sentence']}\nfix: {answer['fix']}\n")

    def test_a_queues_maximum(self):
        self.start_tree(queue("a", max={"vcore": 2}), cpu=8)
        self.occupy("a", tasks=2)
        answer = self.assert_cause(self.submit("-q", "a", sh="true"), "quota", "root.a", "2")
        self.assertTrue(answer["fix"])

    def test_a_limit_on_jobs_or_on_a_user(self):
        limits = [{"limit": "each", "users": ["*"], "maxresources": {"vcore": 1}}]
        self.start_tree(queue("a", maxapplications=1), queue("b", limits=limits), cpu=8)
        for leaf in "ab":
            self.occupy(leaf)
            self.assert_cause(self.submit("-q", leaf, sh="true"), "limit", f"root.{leaf}", "1")

    def test_a_full_pool_where_another_queue_goes_first(self):
        self.start_tree(queue("a"), queue("b"), cpu=2)
        self.occupy("a", tasks=2)
        first, later = self.submit("-q", "b", sh="true"), self.submit("-q", "a", sh="true")
        self.assert_cause(first, "busy")
        self.assert_cause(later, "share", "root.a")

    def test_a_job_that_is_only_in_the_store(self):
        self.start_server("--max-ready", 1)
        self.start_worker("w1", "--prefetch", 0)
        self.occupy("default")
        api = Api(self)
        jobs = [api.submit(spec=shell("true")) for _ in range(1100)]
        self.assert_cause(jobs[-1], "arrival", "root.default")

    def test_each_task_has_its_own_answer(self):
        self.start_tree(queue("default"), cpu=1)
        job = self.submit("--array", "5-6", sh=ENDLESS)
        self.await_counts(job, running=1, queued=1)
        self.assertEqual(self.assert_cause(f"{job}:5", "not_waiting")["fix"], "")
        self.assertEqual(self.assert_cause(job, "busy", f"task {job}:6 ")["task"], 6)
        self.assertIn("its tasks are 5 to 6", self.muster("why", f"{job}:7", code=1).err)
        self.muster("cancel", job)
        self.muster("wait", job, code=1)
        self.assert_cause(job, "not_waiting", "has ended")

    def test_a_worker_holds_it(self):
        self.start_server()
        self.start_worker("w1", "--prefetch", 1)
        self.occupy("default")
        job = self.submit(sh="true")
        self.await_counts(job, assigned=1)
        self.assert_cause(job, "worker", "w1")

    def test_those_who_wait_are_told_of_it(self):
        self.start_server()
        run = self.start("muster", "run", "--", "true")
        (job,) = until("it is submitted", self.job_ids)
        self.assertIn(f"`muster why {job}`", self.muster("wait", job, "--timeout", 0, code=1).err)
        run.await_remark(f"`muster why {job}`")


class Starvation(WhyTest):
    def setUp(self):
        super().setUp()
        self.start_server()

    def test_a_large_job_starts_while_small_ones_keep_coming(self):
        self.start_worker("w1", cpu=4)

        def feed():
            """One at a time, which staggers them, and always more than there is room for."""
            if len(self.query("jobs", "--unfinished", "-n", "small")) < 8:
                self.submit("-n", "small", "--cpu", 1, "--time", "3s", "--", "sleep", 2)
            return self.worker("w1")["running"] == 4

        until("the worker is full", feed)
        run = self.start("muster", "run", "--cpu", 4, "--", "true")
        until("the large job has run", lambda: (feed(), run.poll())[1] is not None)
        self.assertEqual(run.exit_code(), 0)

    def test_room_is_held_and_only_what_will_end_in_time_may_use_it(self):
        self.start_worker("w1", "--prefetch", 0, cpu=4)
        self.submit_held("--time", "1h")
        large = self.submit("--cpu", 4, sh="echo large >>order")
        until("room is held", lambda: self.why(large)["cause"] == "reservation")

        long = self.submit("--time", "2h", sh="echo long >>order")
        self.assert_cause(long, "reservation", f"job {large}")
        self.submit("--wait", "--time", "1m", sh="echo short >>order")
        self.open_gate()
        self.assertEqual(self.await_lines("order", 3), ["short", "large", "long"])

    def test_a_job_that_could_never_fit_is_flagged_and_blocks_nobody(self):
        self.server.end()
        self.start_server("--reservation-delay", 0)
        self.start_worker("w1", cpu=4)
        (impossible,) = self.query("submit", "--cpu", 5, sh="true")
        self.assertIn("cpu 5", impossible["warnings"][0])
        others = self.submit("--array", "1-4", sh=gate())
        self.await_counts(others, running=4)
        self.assert_cause(impossible["id"], "no_fit", "cpu 5")


class NowOrNever(QueueTest):
    def test_a_task_starts_at_once_or_fails(self):
        self.start_server()
        self.start_worker("w1")
        for _ in range(20):
            self.muster("run", "--start-within", 0, "--", "true")
        self.occupy("default")
        job = self.submit("--start-within", "0s", sh="true")
        self.muster("wait", job, code=1)
        self.assertEqual(pick(self.task(job), "reason", "attempts"), ("not_started_in_time", 0))


if __name__ == "__main__":
    unittest.main()
