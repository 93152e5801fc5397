"""The server dies and returns, and nothing is lost or run twice."""

import random
import signal
import unittest

from harness import FREE_PORTS, HELD, PoolTest, gate, pick, until


class Restart(PoolTest):
    def setUp(self):
        super().setUp()
        self.start_server()

    def test_twenty_kills_during_a_sweep_lose_nothing_and_run_nothing_twice(self):
        kills, stretch = 20, 500
        tasks = kills * stretch
        self.start_worker("w1", cpu=2)
        self.start_worker("w2", cpu=2)
        # A gate before each stretch keeps the sweep from outrunning the kills.
        own_gate = gate(f"go-$(( ({{task}} - 1) / {stretch} ))")
        job = self.submit("--array", f"1-{tasks}", sh=f"{own_gate}; echo {{task}} >>ran")
        waiter = self.start("muster", "wait", job)
        chance = random.Random(1)
        for kill in range(kills):
            self.open_gate(f"go-{kill}")
            self.await_lines("ran", kill * stretch + chance.randrange(1, stretch // 2))
            self.restart_server()

        self.assertEqual(waiter.exit_code(), 0)
        self.assertEqual(sorted(map(int, self.lines("ran"))), list(range(1, tasks + 1)))
        ended = [pick(task, "state", "attempts") for task in self.query("tasks", job)]
        self.assertEqual(ended, [("succeeded", 1)] * tasks)

    def test_a_running_task_is_adopted(self):
        for how in (signal.SIGKILL, signal.SIGTERM):
            with self.subTest(how.name):
                worker = self.start_worker(how.name)
                job = self.submit(sh=f"echo >>{how.name}.starts; {gate(how.name)}")
                self.await_counts(job, running=1)
                self.server.end(how)
                self.start_server()
                self.await_worker(how.name, connected=True, running=1)
                self.open_gate(how.name)
                self.muster("wait", job)
                self.assertEqual(len(self.lines(f"{how.name}.starts")), 1)
                worker.end(signal.SIGTERM)

    def test_a_task_that_ends_while_the_server_is_away_is_reported_later(self):
        self.start_worker()
        job = self.submit_held(then="echo printed; echo >>ends; exit 3")
        self.server.end()
        self.open_gate()
        self.await_lines("ends", 1)
        self.start_server()
        self.muster("wait", job, code=1)
        self.assertEqual(pick(self.task(job), "exit_code", "attempts"), (3, 1))
        self.assertEqual(self.muster("logs", job).out, "printed\n")

    def test_run_rides_it_out_and_prints_each_byte_once(self):
        self.start_worker()
        run = self.start("muster", "run", "--", "sh", "-c", f"echo one; {HELD}; echo two; exit 7")
        until("it prints", run.out.read_text)
        self.restart_server()
        self.open_gate()
        self.assertEqual(run.exit_code(), 7)
        self.assertEqual(run.out.read_text(), "one\ntwo\n")
        self.assertEqual(self.lines("starts"), ["1"])

    def test_submit_wait_rides_it_out(self):
        self.start_worker()
        waiter = self.start("muster", "submit", "--wait", "--", "sh", "-c", HELD)
        until("it prints the id", waiter.out.read_text)
        self.restart_server()
        self.open_gate()
        self.assertEqual(waiter.exit_code(), 0)
        self.assertEqual(len(self.job_ids()), 1)

    def test_jobs_keys_and_the_token_survive(self):
        self.submit("--name", "kept", "--key", "k", "--tag", "a=b", "--priority", 4, sh="true")
        self.submit("--in", "1h", "--after", "kept", "--array", "5-9", sh="true")
        jobs, token = self.query("jobs"), self.card()["token"]
        self.restart_server()
        self.assertEqual((self.query("jobs"), self.card()["token"]), (jobs, token))
        self.assertEqual(self.submit("--key", "k", sh="true"), jobs[0]["id"])
        self.assertGreater(self.submit(sh="true"), jobs[1]["id"])

    def test_a_home_or_a_store_has_one_server(self):
        card = self.card()
        self.assertIn("already running", self.muster("server", *FREE_PORTS, code=1).err)
        same_store = ("--store", f"sqlite:{self.home}/muster.db")
        elsewhere = {"MUSTER_HOME": str(self.dir / "other")}
        refused = self.muster("server", *FREE_PORTS, *same_store, env=elsewhere, code=1)
        self.assertIn("already running", refused.err)
        self.assertIn("already running", self.muster("repair", code=1).err)
        self.assertEqual(self.card(), card)
        self.submit(sh="true")


if __name__ == "__main__":
    unittest.main()
