"""Gangs start together, find each other, and stop and retry together."""

import json
import socket
import sys
import unittest

from harness import PoolTest, gate, is_alive, pick, until

# Rank 0 listens, and ends only once every other rank has called it.
RENDEZVOUS = """
import os, socket, time
rank, size = int(os.environ["MUSTER_RANK"]), int(os.environ["MUSTER_SIZE"])
master = os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"])
if rank == 0:
    with socket.create_server(master) as server:
        print("heard", *sorted(server.accept()[0].recv(1).decode() for _ in range(size - 1)))
else:
    while (caller := socket.socket()).connect_ex(master) != 0:
        caller.close()
        time.sleep(0.02)
    caller.sendall(str(rank).encode())
"""
# Each start of the gang has a gate of its own.
MEMBER = f"echo $$ >>pids-$MUSTER_ATTEMPT; {gate('go-$MUSTER_ATTEMPT')}"
ALL_STARTED = 'until [ "$(cat pids-$MUSTER_ATTEMPT | wc -l)" = $MUSTER_SIZE ]; do sleep 0.02; done'


class GangTest(PoolTest):
    def members(self, job, *fields):
        return [pick(task, *fields) for task in self.query("tasks", job)]

    def reasons(self, job):
        """How each attempt of each member ended."""
        return [[each["reason"] for each in task["history"]] for task in self.query("tasks", job)]

    def start_gang(self, *flags, sh=MEMBER):
        """Returns the job and its processes, once all three run."""
        job = self.submit("--gang", 3, "--backoff", "0s", *flags, sh=sh)
        pids = self.await_lines("pids-1", 3)
        self.await_counts(job, running=3)
        return job, pids


class ThreeWorkers(GangTest):
    def setUp(self):
        super().setUp()
        self.start_server("--lease", "3s", "--reservation-delay", "100ms")
        self.workers = {name: self.start_worker(name) for name in ("w1", "w2", "w3")}

    def test_members_meet_at_rank_0_while_small_tasks_stream_in(self):
        stream = self.submit("--array", "1-100000", "--cpu", "0.4", sh="sleep 0.0$(($$ % 9 + 1))")
        until("the stream flows", lambda: self.counts(stream).get("succeeded"))
        # In another queue, so that it does not simply wait for the older job to end.
        flags = ("-q", "ml", "--gang", 3)
        ran = self.muster("run", *flags, "--", sys.executable, "-c", RENDEZVOUS)
        self.assertEqual(ran.out, "rank 0: heard 1 2\n")
        done = self.counts(stream)["succeeded"]
        until("the stream goes on", lambda: self.counts(stream)["succeeded"] > done)

    def test_no_member_starts_until_all_can(self):
        holder = self.submit_held()
        job = self.submit("--gang", 3, sh="echo $MUSTER_RANK >>ranks")
        self.await_counts(job, queued=3)
        self.assertEqual(self.lines("ranks"), [])
        self.open_gate()
        self.muster("wait", holder)
        self.muster("wait", job)
        self.assertEqual(sorted(self.lines("ranks")), ["0", "1", "2"])
        self.assertEqual(self.members(job, "task", "rank"), [(1, 0), (2, 1), (3, 2)])

    def test_one_failure_stops_all_and_all_retry(self):
        fail_once = "if [ $MUSTER_RANK$MUSTER_ATTEMPT = 11 ]; then " + gate("fail") + "; exit 7; fi"
        script = f"echo $$ >>pids-$MUSTER_ATTEMPT; {fail_once}; {gate('go-$MUSTER_ATTEMPT')}"
        job, first = self.start_gang("--retries", 1, sh=script)
        self.open_gate("fail")
        self.await_lines("pids-2", 3)
        self.assertFalse(any(map(is_alive, first)))
        self.open_gate("go-2")
        self.muster("wait", job)
        self.assertEqual(self.reasons(job), [["gang", ""], ["exit", ""], ["gang", ""]])

    def test_a_member_that_succeeded_runs_again_and_its_followers_stay(self):
        wait_to_fail = f"[ $MUSTER_RANK$MUSTER_ATTEMPT != 11 ] || {{ {gate('fail')}; exit 7; }}"
        script = f"echo try $MUSTER_ATTEMPT; {wait_to_fail}"
        job = self.submit("--gang", 2, "--retries", 1, "--backoff", "0s", sh=script)
        self.await_counts(job, succeeded=1, running=1)
        waiter = self.start("muster", "wait", job)
        follower = self.start("muster", "logs", "-f", job, "--rank", 0)
        until("the follower has caught up", follower.out.read_text)
        self.open_gate("fail")
        self.assertEqual((waiter.exit_code(), follower.exit_code()), (0, 0))
        self.assertEqual(follower.out.read_text(), "try 1\ntry 2\n")
        self.assertEqual(self.reasons(job), [["", ""], ["exit", ""]])

    def test_run_follows_restarts_and_exits_as_the_member_that_failed(self):
        script = (
            f"echo try $MUSTER_ATTEMPT; echo $$ >>pids-$MUSTER_ATTEMPT; {ALL_STARTED}; "
            "[ $MUSTER_RANK = 2 ] || exec sleep 3600; echo broken >&2; exit 7"
        )
        ran = self.muster("run", "--gang", 3, "--retries", 1, "--backoff", "0s", sh=script, code=7)
        expected = [f"rank {rank}: try {attempt}" for rank in range(3) for attempt in (1, 2)]
        self.assertEqual(sorted(ran.out.splitlines()), expected)
        self.assertIn("the gang started again", ran.err)
        self.assertIn("rank 2: broken", ran.err)
        self.assertRegex(ran.err, r"(?s)1 task: exit 7\n +task 3 \(rank 2\).*2 tasks: stopped with")
        (job,) = self.job_ids()
        self.assertEqual(
            self.members(job, "state", "reason"), [("failed", "gang")] * 2 + [("failed", "exit")]
        )

    def test_retry_runs_a_failed_gang_whole(self):
        script = "echo $MUSTER_RANK >>ranks; [ $MUSTER_RANK = 0 ] || { " + gate() + "; ls mended; }"
        job = self.submit("--gang", 2, sh=script)
        self.await_counts(job, succeeded=1, running=1)
        self.open_gate()
        self.muster("wait", job, code=1)
        self.open_gate("mended")
        self.muster("retry", job, "--failed")
        self.muster("wait", job)
        self.assertEqual(sorted(self.lines("ranks")), ["0", "0", "1", "1"])

    def test_a_lost_worker_restarts_the_gang_and_spends_no_retry(self):
        job, first = self.start_gang("--retries", 0)
        self.workers[self.members(job, "worker")[1][0]].end()
        until("all three have stopped", lambda: not any(map(is_alive, first)))
        self.start_worker("w4")
        self.open_gate("go-2")
        self.muster("wait", job)
        self.assertEqual(self.reasons(job), [["gang", ""], ["worker_lost", ""], ["gang", ""]])

    def test_a_gang_and_its_follower_outlast_the_server(self):
        job, _ = self.start_gang(sh=f"echo before; {MEMBER}; echo after")
        follower = self.start("muster", "logs", "-f", job)
        until("all have spoken", lambda: follower.out.read_text().count("before") == 3)
        self.restart_server()
        self.open_gate("go-1")
        self.assertEqual(follower.exit_code(), 0)
        self.assertEqual(self.members(job, "state", "attempts"), [("succeeded", 1)] * 3)
        expected = [f"rank {rank}: {word}" for rank in range(3) for word in ("after", "before")]
        self.assertEqual(sorted(follower.out.read_text().splitlines()), expected)

    def test_cancelling_one_member_cancels_all(self):
        job, pids = self.start_gang("--retries", 3)
        self.muster("cancel", f"{job}:2")
        self.await_counts(job, cancelled=3)
        self.assertFalse(any(map(is_alive, pids)))


class Arrangement(GangTest):
    def setUp(self):
        super().setUp()
        self.start_server()

    def places(self, *flags):
        job = self.submit("--wait", *flags, sh="true")
        return sorted(worker for (worker,) in self.members(job, "worker"))

    def test_spread_and_same_choose_the_workers(self):
        for name, node, rack in [("a1", "a", "r1"), ("a2", "a", "r1"), ("b", "b", "R2")]:
            self.start_worker(name, "--node", node, "--label", f"rack={rack}", cpu=2)
        self.assertEqual(self.places("--gang", 4, "--same", "Rack"), ["a1", "a1", "a2", "a2"])
        self.assertEqual(self.places("--gang", 2, "--spread", "host")[1], "b")

        both = self.muster("submit", "--gang", 2, "--spread", "node", "--same", "rack", sh="true")
        self.assertIn("warning", both.err)
        job = int(both.out)
        self.assertEqual(self.job(job)["gang"], {"size": 2, "spread": "node", "same": "rack"})
        self.start_worker("c", "--node", "c", "--label", "rack=r2")
        self.muster("wait", job)
        self.assertEqual(sorted(self.members(job, "worker")), [("b",), ("c",)])

    def peers(self):
        """What each of two members is told, by its worker."""
        script = "echo $MUSTER_WORKER $MUSTER_RANK $MASTER_ADDR $MUSTER_PEERS"
        said = self.query("run", "--gang", 2, sh=script)
        lines = [each["data"].split() for each in said if "data" in each]
        (told,) = {(master, peers) for _, _, master, peers in lines}
        master, peers = told[0], told[1].split(",")
        self.assertEqual(master, peers[0])
        return {worker: peers[int(rank)] for worker, rank, *_ in lines}

    def test_an_address_is_that_of_the_connection_unless_it_is_given(self):
        self.start_worker("w1")
        self.start_worker("w2", "--address", "127.0.0.2")
        self.assertEqual(self.peers(), {"w1": "127.0.0.1", "w2": "127.0.0.2"})

    def test_loopback_is_not_given_to_a_member_on_another_machine(self):
        self.start_worker("w1")
        self.start_worker("w2", "--address", "far.example")
        self.assertEqual(self.peers(), {"w1": socket.gethostname(), "w2": "far.example"})

    def test_members_of_a_job_file_differ_in_shape_and_command(self):
        self.start_worker("head", "--label", "role=head")
        self.start_worker("cards", "--gpu", 2, cpu=4)
        trainer = "echo $PART $CUDA_VISIBLE_DEVICES"
        members = [
            {"where": {"role": "head"}, "command": ["sh", "-c", "echo $PART of $MUSTER_SIZE"]},
            {"count": 2, "cpu": 2, "gpu": 1, "env": {"PART": "trainer"}},
        ]
        file = {"env": ["PART=leader"], "command": ["sh", "-c", trainer], "members": members}
        (self.dir / "job.yaml").write_text(json.dumps(file))
        job = self.submit("--wait", "-f", "job.yaml")
        self.assertEqual(self.members(job, "worker"), [("head",), ("cards",), ("cards",)])
        said = sorted(self.muster("logs", job).out.splitlines())
        self.assertEqual(said, ["leader of 3", "trainer 0", "trainer 1"])


if __name__ == "__main__":
    unittest.main()
