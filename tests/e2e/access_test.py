"""Tokens, TLS, and what is open without either."""

import ssl
import stat
import unittest

from fleet_harness import FleetTest
from harness import FREE_PORTS, PoolTest
from rpc import METHODS, REMOTE_METHODS, Api, grpc, shell


class Tokens(PoolTest):
    def setUp(self):
        super().setUp()
        self.start_server()
        self.token = self.card()["token"]

    def test_every_call_of_every_service_needs_the_token(self):
        services = {method.containing_service.name for method in METHODS.values()}
        self.assertLess({"Activity", "Files", "Jobs", "Pool", "Tokens", "Work"}, services)
        api = Api(self)
        api.call("ListJobs", {})
        wrong = ["", "Bearer ", f"Bearer {self.token[:-1]}", f"Bearer {self.token}0", self.token]
        for api.metadata in [[], *([("authorization", value)] for value in wrong)]:
            for name in METHODS | REMOTE_METHODS:
                with self.subTest(name, metadata=api.metadata):
                    request = {"spec": shell("true")} if name == "Submit" else {}
                    code = api.refusal(name, request).code()
                    self.assertEqual(code, grpc.StatusCode.UNAUTHENTICATED)
        self.assertEqual(self.job_ids(), [])

    def test_the_programs_say_that_a_token_is_wrong(self):
        for command in ("jobs", "worker"):
            self.assertIn("token", self.muster(command, "--token", "wrong", code=1).err)

    def test_the_token_is_private_to_its_owner(self):
        self.assertEqual(stat.S_IMODE((self.home / "server.json").stat().st_mode), 0o600)
        self.assertNotIn(self.token, self.server.out.read_text() + self.server.err.read_text())

    def test_tasks_inherit_no_token(self):
        self.start_worker(env={"MUSTER_TOKEN": self.token, "COPY": self.token, "PLAIN": "kept"})
        environment = self.muster("run", "--", "env", env={"MUSTER_TOKEN": self.token}).out
        self.assertIn("PLAIN=kept", environment)
        self.assertNotIn(self.token, environment)

    def test_health_needs_no_token_and_is_all_that_http_serves(self):
        self.assertEqual(self.http_get("/healthz"), (200, b"ok\n"))
        self.assertEqual(self.http_get("/readyz"), (200, b"ok\n"))
        self.assertEqual(self.http_get("/server.json")[0], 404)


class Listening(FleetTest):
    def make_certificate(self, name):
        """Returns the server's flags for it."""
        self.call(
            *("openssl", "req", "-x509", "-days", 1, "-nodes", "-subj", f"/CN={name}"),
            *("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1"),
            *("-addext", "subjectAltName=IP:127.0.0.1"),
            *("-out", f"{name}.pem", "-keyout", f"{name}.key"),
        )
        return ("--tls-cert", f"{name}.pem", "--tls-key", f"{name}.key")

    def test_beyond_loopback_is_refused_without_tls(self):
        # An address kept for documentation, so that even a broken check could open nothing.
        for exposed, other in [("--listen", "--http"), ("--http", "--listen")]:
            refused = self.muster("server", exposed, "192.0.2.1:0", other, "127.0.0.1:0", code=1)
            self.assertRegex(refused.err, "--tls-cert.*--insecure")

    def test_with_tls_everything_works_for_those_who_trust_the_certificate(self):
        self.start_server(*self.make_certificate("ours"))
        self.make_certificate("theirs")
        self.start_worker("w1", "--tls-ca", "ours.pem")
        run = self.muster("run", sh="echo private", env={"MUSTER_TLS_CA": "ours.pem"})
        self.assertEqual(run.out, "private\n")
        trust = ssl.create_default_context(cafile=self.dir / "ours.pem")
        self.assertEqual(self.http_get("/readyz", tls=trust), (200, b"ok\n"))

        doubters = [self.start("muster", "jobs", *ca) for ca in [(), ("--tls-ca", "theirs.pem")]]
        self.assertEqual([doubter.exit_code() for doubter in doubters], [1, 1])

    def test_up_serves_its_own_worker_over_tls(self):
        self.start_server(*self.make_certificate("ours"), command="up")
        self.muster("run", "--tls-ca", "ours.pem", "--", "true")

    def test_a_fleets_workers_are_told_what_to_trust(self):
        self.start_server(*self.make_certificate("ours"))
        trusting = {"MUSTER_TLS_CA": "ours.pem"}
        self.muster("fleet", "apply", self.write_fleet(size=1), "--wait", env=trusting)
        self.muster("run", "--", "true", env=trusting)

    def test_a_key_of_another_certificate_is_refused(self):
        flags = self.make_certificate("ours")[:2] + self.make_certificate("theirs")[2:]
        self.assertIn("theirs.key", self.muster("server", *FREE_PORTS, *flags, code=1).err)


if __name__ == "__main__":
    unittest.main()
