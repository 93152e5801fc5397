"""A server with --tls-client-ca, and what clients say when TLS is set up wrongly."""

import contextlib
import ssl
import unittest

from fleet_harness import FleetTest
from harness import FREE_PORTS, HELD

SERVING = ("--tls-cert", "server.pem", "--tls-key", "server.key", "--tls-client-ca", "ca.pem")


def showing(name):
    return ("--tls-client-cert", f"{name}.pem", "--tls-client-key", f"{name}.key")


class ClientCertificates(FleetTest):
    def setUp(self):
        super().setUp()
        self.certify("ca", signer=None)
        self.certify("server", "subjectAltName=IP:127.0.0.1")
        self.certify("ann")
        self.env["MUSTER_TLS_CA"] = "ca.pem"

    def certify(self, name, *extensions, signer="ca"):
        self.call(
            *("openssl", "req", "-x509", "-days", 1, "-nodes", "-subj", f"/CN={name}"),
            *("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1"),
            *(("-CA", f"{signer}.pem", "-CAkey", f"{signer}.key") if signer else ()),
            *(word for extension in extensions for word in ("-addext", extension)),
            *("-out", f"{name}.pem", "-keyout", f"{name}.key"),
        )

    def variables(self, name):
        return {
            "MUSTER_TLS_CLIENT_CERT": str(self.dir / f"{name}.pem"),
            "MUSTER_TLS_CLIENT_KEY": str(self.dir / f"{name}.key"),
        }

    def test_a_certificate_is_needed_besides_the_token_and_tasks_are_not_told_of_it(self):
        self.start_server(*SERVING)
        self.start_worker(env=self.variables("ann"))
        run = self.muster("run", *showing("ann"), "--upload", "ca.pem", "--", "env")
        self.assertIn("MUSTER_JOB", run.out)
        self.assertNotIn("MUSTER_TLS_CLIENT", run.out)
        self.assertIn("token", self.muster("jobs", *showing("ann"), "--token", "no", code=1).err)

    def test_each_mistake_is_named_and_no_worker_waits_on_it(self):
        self.start_server(*SERVING)
        self.certify("stranger", signer=None)
        self.certify("web", "extendedKeyUsage=serverAuth")
        (self.dir / "half.pem").write_text((self.dir / "ann.pem").read_text()[:200])
        port = self.card()["grpc"].rsplit(":", 1)[1]
        for flags, cause in [
            ((), "needs a client certificate; set --tls-client-cert"),
            (showing("stranger"), "stranger.pem, which was signed by /CN=stranger"),
            (showing("web"), "clientAuth"),
            (showing("absent"), "absent.pem: No such file"),
            (showing("half"), "half.pem is damaged"),
            (showing("ann")[:2], "go together"),
            (showing("ann")[:2] + showing("web")[2:], "web.key is not the key"),
            ((*showing("ann")[:3], "ann.pem"), "ann.pem holds no private key"),
            ((*showing("ann"), "--tls-ca", "stranger.pem"), "is not trusted"),
            ((*showing("ann"), "--server", f"localhost:{port}"), "is not for localhost"),
        ]:
            for command in ("jobs", "worker"):
                with self.subTest(cause, command=command):
                    self.assertIn(cause, self.muster(command, *flags, code=1).err)

    def test_a_server_without_tls_is_named_as_such(self):
        self.start_server()
        self.assertIn("does not use TLS", self.muster("worker", *showing("ann"), code=1).err)

    def test_the_server_checks_its_own_flags(self):
        for flags, cause in [
            (SERVING[4:], "--tls-client-ca needs both --tls-cert and --tls-key"),
            ((*SERVING[:5], "ca.key"), "ca.key holds no certificate"),
        ]:
            self.assertIn(cause, self.muster("server", *FREE_PORTS, *flags, code=1).err)

    def test_probes_need_no_certificate_but_cannot_show_a_bad_one(self):
        self.start_server(*SERVING)
        self.certify("stranger", signer=None)

        def probe(name=None, path="/readyz"):
            context = ssl.create_default_context(cafile=self.dir / "ca.pem")
            if name:
                context.load_cert_chain(self.dir / f"{name}.pem", self.dir / f"{name}.key")
            with contextlib.suppress(OSError):
                return self.http_get(path, tls=context, token=self.card()["token"])[0]

        self.assertEqual([probe(), probe("ann"), probe("stranger")], [200, 200, None])
        self.assertEqual([probe(name, "/v1/jobs") for name in (None, "ann")], [401, 200])

    def test_a_worker_keeps_its_tasks_while_its_certificate_is_renewed(self):
        self.certify("rack")
        self.env |= self.variables("ann")
        self.start_server(*SERVING)
        worker = self.start_worker("w1", *showing("rack"))
        job = self.submit(sh=f"{HELD}; echo done")
        self.await_lines("starts", 1)
        self.certify("rack", signer=None)
        self.server.end()
        self.start_server(*SERVING, "--listen", self.card()["grpc"])
        worker.await_remark("refused the certificate in rack.pem")
        self.open_gate()
        self.certify("rack")
        self.assert_undisturbed(job)
        self.assertEqual(self.muster("logs", job).out, "done\n")

    def test_ups_worker_shows_the_servers_certificate_unless_it_is_given_one(self):
        self.start_server(*SERVING, command="up")
        self.muster("run", *showing("ann"), "--", "true")
        self.server.end()
        self.certify("server", "subjectAltName=IP:127.0.0.1", "extendedKeyUsage=serverAuth")
        self.assertIn("--tls-client-cert", self.muster("up", *FREE_PORTS, *SERVING, code=1).err)
        self.start_server(*SERVING, *showing("ann"), command="up")
        self.muster("run", *showing("ann"), "--", "true")

    def test_a_fleets_workers_show_the_certificate_that_its_file_names(self):
        self.start_server(*SERVING)
        self.env |= self.variables("ann")
        self.start_fleet(size=1, provider={"process": {"env": self.variables("ann")}})
        self.muster("run", "--", "true")


if __name__ == "__main__":
    unittest.main()
