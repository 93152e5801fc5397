"""Servers that share PostgreSQL die, freeze and leave, and so does PostgreSQL."""

import collections
import signal
import unittest

from execution_harness import ExecutionTest
from fleet_harness import FleetTest
from harness import HELD, gate, until
from postgres_harness import ClusterTest
from queue_harness import partition, queue
from reapi_harness import Remote
from rpc import grpc

NEVER = ("--takeover", "1h")


class Failover(ClusterTest, FleetTest):
    def start_pair(self, *flags):
        """The first is the owner."""
        owner, other = self.join("a", *flags), self.join("b", *flags)
        self.use(owner, other)
        self.await_owner(owner)
        return owner, other

    def test_a_frozen_owner_is_replaced_in_mid_sweep_and_wakes_to_no_effect(self):
        owner, other = self.start_pair()
        self.start_worker(cpu=2)
        script = f"echo $MUSTER_TASK >>ran; [ $MUSTER_TASK -lt 50 ] || {gate()}; echo $MUSTER_TASK"
        job = self.submit("--array", "1-300", sh=script)
        waiter = self.start("muster", "wait", job)
        self.await_lines("ran", 50)
        owner.freeze()
        self.open_gate()
        self.await_lines("ran", 200)
        owner.thaw()

        self.assertEqual(waiter.exit_code(), 0)
        owner.await_remark("was taken over")
        self.assertEqual(sorted(map(int, self.lines("ran"))), list(range(1, 301)))
        self.use(owner)
        self.assertEqual(self.owners(), {"default": other.address})
        self.assertEqual({task["attempts"] for task in self.query("tasks", job)}, {1})
        self.assertEqual(self.muster("logs", f"{job}:50").out, "50\n")

    def test_a_task_outlives_its_owner_with_all_its_output(self):
        owner, other = self.start_pair()
        self.start_worker()
        run = self.start(
            "muster", "run", "--once", "--", "sh", "-c", f"echo early; {HELD}; echo late"
        )
        until("the first line has come", run.out.read_text)
        owner.end()
        self.await_owner(other)
        self.open_gate()
        self.assertEqual(run.exit_code(), 0)
        self.assertEqual((run.out.read_text(), self.lines("starts")), ("early\nlate\n", ["1"]))

    def test_a_clean_stop_hands_over_without_waiting_so_every_server_can_be_replaced(self):
        old = self.start_pair(*NEVER)
        self.start_worker()
        job = self.submit_held()
        for name, server in zip("ab", old, strict=True):
            self.assertEqual(server.end(signal.SIGTERM), 0)
            self.assertEqual(self.counts(job), {"running": 1})
            self.join(name, *NEVER, "--listen", server.address)
        self.open_gate()
        self.assert_undisturbed(job)

    def test_a_server_that_restarts_at_its_address_does_not_wait_for_its_former_self(self):
        first = self.join("a", *NEVER)
        job = self.submit("--", "true")
        first.end()
        self.join("a", *NEVER, "--listen", first.address)
        self.assertEqual(self.counts(job), {"queued": 1})

    def test_a_server_that_cannot_load_a_partition_stands_aside(self):
        owner, broken = self.start_pair("--takeover", "1s")
        job = self.submit("--", "true")
        spools = self.dir / "home-b/spool"
        spools.write_text("no directory")
        owner.end(signal.SIGTERM)
        broken.await_remark("cannot load partition default")
        self.use(self.join("a", "--takeover", "1s"))
        broken.await_remark("stands aside")
        self.assertEqual(self.counts(job), {"queued": 1})

    def test_a_server_that_can_only_beat_is_replaced(self):
        def sql(statement):
            self.call("psql", self.postgres.url, "-c", statement)

        other = self.join("a", "--takeover", "1s")
        sql("CREATE ROLE scant LOGIN IN ROLE muster")
        scant = self.postgres.url.replace("muster@", "scant@")
        self.shared = ("--store", scant, *self.shared[2:])
        owner = self.join("b", "--takeover", "1s")
        other.end(signal.SIGTERM)
        self.use(owner)
        self.await_owner(owner)
        self.shared = ("--store", self.postgres.url, *self.shared[2:])
        other = self.join("a", "--takeover", "1s")
        self.use(other)

        sql("ALTER ROLE scant CONNECTION LIMIT 1")
        sql("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'scant'")
        self.muster("token", "create", "--user", "ann")
        self.await_owner(other)

    def test_while_postgres_is_away_tasks_go_on_and_nothing_is_acknowledged(self):
        owner, _ = self.start_pair("--takeover", "1s")
        self.start_worker()
        job = self.submit_held(then="touch ended")
        self.postgres.kill()
        submit = self.start("muster", "submit", "--", "true")
        self.open_gate()
        until("the task has ended", (self.dir / "ended").exists)
        until("it is not ready", lambda: self.http_get("/readyz")[0] == 503)
        owner.await_remark("nothing is acknowledged")
        self.assertEqual(submit.out.read_text(), "")

        self.postgres.start()
        self.assertEqual(submit.exit_code(), 0)
        self.assert_undisturbed(job)
        self.assertEqual(len(self.job_ids()), 2)

    def test_partitions_spread_over_the_servers_that_there_are(self):
        names = ["default", "p1", "p2", "p3", "p4", "p5"]
        file = self.write_partitions(*(partition(queue("default"), name=name) for name in names))
        servers = [self.join(name, "--queues", file, "--takeover", "1s") for name in "abc"]

        def shares():
            return sorted(collections.Counter(self.owners().values()).values())

        until("each has two", lambda: shares() == [2, 2, 2])
        jobs = {name: self.submit("--partition", name, "--", "true") for name in names}
        servers[2].end()
        until("each has three", lambda: shares() == [3, 3])
        for name, job in jobs.items():
            self.assertEqual(
                [each["id"] for each in self.query("jobs", "--partition", name)], [job]
            )

    def test_a_fleets_workers_and_their_tasks_pass_to_the_next_owner(self):
        owner, other = self.start_pair()
        self.start_fleet(size=1, worker={"cpu": 1})
        job, worker = self.hold()
        owner.end()
        self.await_owner(other)
        self.await_worker(worker, connected=True)
        self.open_gate()
        self.assert_undisturbed(job)
        self.muster("fleet", "delete", "ci")
        until("its worker has ended", lambda: not self.living())


class FailoverOfBuilds(ClusterTest, ExecutionTest):
    def test_a_build_waits_out_a_takeover_with_few_refusals(self):
        owner, front = self.join("b"), self.join("a")
        self.remote = Remote(self)
        self.start_worker()
        operation = self.execute(self.action(f"{self.held()}; echo built"))
        operation.await_worker()
        name = operation.name
        owner.end()

        refusals = 0
        self.open_gate()
        while True:
            try:
                result = self.result_of(operation)
                break
            except grpc.RpcError as error:
                self.assertEqual(error.code(), grpc.StatusCode.UNAVAILABLE)
                refusals += 1
                operation = self.wait_on(name)
        # Bazel allows five.
        self.assertLessEqual(refusals, 4)
        self.assertEqual(self.remote.get(result.stdout_digest), b"built\n")
        self.assertEqual(
            (self.owners(), len(self.lines("starts"))), ({"default": front.address}, 1)
        )


if __name__ == "__main__":
    unittest.main()
