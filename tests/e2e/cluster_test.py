"""Any of several servers takes any call."""

import json
import unittest

from execution_harness import ExecutionTest, missing_in
from fleet_harness import FleetTest
from harness import FREE_PORTS, gate, until
from postgres_harness import ClusterTest
from queue_harness import partition, queue
from reapi_harness import Code, Remote, details_of, digest_of
from rpc import grpc


class Forwarding(ClusterTest, FleetTest, ExecutionTest):
    """Commands go to the server that is not the owner."""

    def setUp(self):
        super().setUp()
        self.owner, self.front = self.join("b"), self.join("a")
        self.assertEqual(self.owners(), {"default": self.owner.address})
        self.remote = Remote(self)

    def test_jobs_workers_and_live_logs(self):
        self.start_worker()
        run = self.start("muster", "run", "--", "sh", "-c", f"echo early; {gate()}; exit 3")
        until("the first line has come", lambda: run.out.read_text() == "early\n")
        self.open_gate()
        self.assertEqual(run.exit_code(), 3)
        self.assertIn("no job 99", self.muster("logs", 99, code=1).err)

    def test_a_submission_of_many_messages(self):
        lines = b"".join(b"%d %s\n" % (n, b"x" * 500) for n in range(20_000))
        job = self.submit("--each-line", "-", "--", "echo", "{}", stdin=lines)
        self.assertEqual(self.counts(job), {"queued": 20_000})

    def test_files_go_up_through_one_server_and_down_through_another(self):
        self.start_worker(env=self.at(self.owner))
        (self.dir / "in").write_bytes(bytes(range(256)) * 1000)
        self.muster("run", "--upload", "in", "--fetch", "out", "--", "cp", "in", "out")
        self.assertEqual((self.dir / "out").read_bytes(), (self.dir / "in").read_bytes())

    def test_actions_keep_their_metadata_and_their_errors_details(self):
        self.start_worker()
        operation = self.execute(self.action("echo hello"), target="//:hello")
        self.assertEqual(self.remote.get(self.result_of(operation).stdout_digest), b"hello\n")
        self.assertIn("//:hello", json.dumps(self.query("tasks", operation.job)))

        absent = digest_of(b"absent")
        with self.assertRaises(grpc.RpcError) as refusal:
            self.execute(absent).response()
        self.assertEqual(refusal.exception.code(), Code.FAILED_PRECONDITION)
        self.assertEqual(
            missing_in(details_of(refusal.exception)), {("MISSING", f"blobs/{absent.hash}/6")}
        )

    def test_a_queue_file_has_its_plan_and_its_effect_at_every_owner(self):
        file = self.write_partitions(partition(queue("old")), partition(queue("old"), name="gpu"))
        self.muster("queue", "apply", file)
        until("each owns one", lambda: len(set(self.owners().values()) - {""}) == 2)
        for name in ("default", "gpu"):
            self.submit("--partition", name, "-q", "root.old", "--", "true")

        file = self.write_partitions(partition(queue("new")), partition(queue("new"), name="gpu"))
        (plan,) = self.query("queue", "apply", file)
        drained = {each["partition"] for each in plan["changes"] if each["action"] == "drain"}
        self.assertEqual(drained, {"default", "gpu"})
        for name in ("default", "gpu"):
            self.submit("--partition", name, "-q", "root.new", "--", "true")

    def test_a_fleet_file_goes_to_the_owner_of_the_partition_that_it_names(self):
        self.muster(
            "queue",
            "apply",
            self.write_partitions(partition(queue("a")), partition(queue("a"), name="gpu")),
        )
        until("each owns one", lambda: len(set(self.owners().values()) - {""}) == 2)
        self.apply_fleet(partition="gpu", size=0)
        self.assertEqual(self.fleet(), {})
        self.assertEqual(len(self.query("fleet", "list", "--partition", "gpu")), 1)


class Tokens(ClusterTest):
    def test_a_token_holds_on_every_server_from_its_creation_until_its_revocation(self):
        a, b = self.join("a"), self.join("b")
        self.muster("jobs", "--token", b.token)
        self.muster("partitions", "--token", a.token, env=self.at(b))
        token = self.muster("token", "create", "--user", "ann").out.strip()
        self.muster("partitions", "--token", token, env=self.at(b))
        self.muster("token", "revoke", token, env=self.at(b))
        self.assertIn("refused the token", self.muster("partitions", "--token", token, code=1).err)

    def test_a_servers_own_token_stays_revoked_after_its_restart(self):
        self.join("a")
        before = self.join("b")
        self.muster("token", "revoke", before.token)
        before.end()
        after = self.join("b")
        self.muster("partitions", env=self.at(after))
        self.muster("partitions", "--token", before.token, env=self.at(after), code=1)


class Setup(ClusterTest):
    def test_servers_forward_with_tls_and_show_each_other_their_certificates(self):
        self.call(
            *("openssl", "req", "-x509", "-days", 1, "-nodes", "-subj", "/CN=muster"),
            *("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1"),
            *("-addext", "subjectAltName=IP:127.0.0.1", "-out", "tls.pem", "-keyout", "tls.key"),
        )
        tls = ("--tls-cert", "tls.pem", "--tls-key", "tls.key", "--tls-client-ca", "tls.pem")
        owner = self.join("b", *tls)
        self.join("a", *tls)
        self.env |= {
            "MUSTER_TLS_CA": "tls.pem",
            "MUSTER_TLS_CLIENT_CERT": "tls.pem",
            "MUSTER_TLS_CLIENT_KEY": "tls.key",
        }
        self.start_worker()
        self.assertEqual(self.muster("run", "--", "echo", "hello").out, "hello\n")
        self.assertEqual(self.owners(), {"default": owner.address})

    def test_a_store_that_is_away_is_named_without_its_password(self):
        self.postgres.kill()
        url = self.postgres.url.replace("muster@", "muster:hunter2@")
        said = self.muster("server", *FREE_PORTS, "--store", url, code=1).err
        self.assertIn("cannot use PostgreSQL at 127.0.0.1", said)
        self.assertNotIn("hunter2", said)
        self.assertNotIn("muster up", said)

    def test_tasks_do_not_inherit_the_stores_password(self):
        self.env["PGPASSWORD"] = "hunter2"
        self.start_server(*self.shared, command="up")
        self.assertNotIn("hunter2", self.muster("run", "--", "env").out)


if __name__ == "__main__":
    unittest.main()
