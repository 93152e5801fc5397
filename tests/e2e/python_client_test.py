"""The Python client: submitting jobs, asking after them, and finding the server."""

import socket
import unittest
from datetime import timedelta

from harness import HELD, PATIENCE_S
from python_harness import PythonTest, echo, in_background, muster


def shell(script):
    return ["sh", "-c", script]


class Jobs(PythonTest):
    def setUp(self):
        super().setUp()
        self.start_server()

    def test_a_sweep_runs_and_is_read_back(self):
        self.start_worker(cpu=2)
        job = self.client.submit(
            [*shell('echo "$WORD $0 $PWD"; echo oops >&2; [ "$0" = a -o -e fixed ]'), "{line}"],
            inputs=iter(["a", "b c"]),
            env={"WORD": "hi"},
            cwd=self.dir,
            name="sweep",
            tags={"team": "x"},
        )
        status = job.wait()
        self.assertEqual((status.state, status.ok), (muster.State.FAILED, False))
        self.assertEqual((status.counts["succeeded"], status.counts["failed"]), (1, 1))
        self.assertEqual(job.logs(stream="stdout"), f"hi a {self.dir}\nhi b c {self.dir}\n")
        self.assertEqual(job.logs(2, stream="stderr"), "oops\n")
        (failed,) = job.tasks(muster.State.FAILED)
        self.assertEqual(
            (failed.number, failed.input, failed.reason, failed.exit_code, failed.worker),
            (2, b"b c", muster.Reason.EXIT, 1, "w1"),
        )
        self.assertEqual(list(self.client.jobs(tags={"team": "x"})), [status])
        self.assertEqual(list(self.client.jobs(unfinished=True)), [])

        self.open_gate("fixed")
        self.assertEqual(self.client.job("sweep").retry(cpu=2), 1)
        self.assertTrue(job.wait().ok)

    def test_keywords_make_the_job_that_flags_do(self):
        first = self.client.submit(["true"])
        ours = self.client.submit(
            ["run", "{task}"],
            array=range(3, 8), name="n", queue="q", priority=-2, tags={"a": "b"}, cpu=0.1, mem="4g",
            gpu="250m", resources={"seat": "2k"}, size="big", where={"os": ["linux", "bsd"]},
            exclusive=True, after=first, pin=True, deployment="ci", route="k{task}", time="1h30m",
            grace="0", retries=2, backoff=timedelta(seconds=1.5), lost_retries=0, start_within="0",
            env={"A": "b=c"}, cwd="/tmp", max_output="2Ki", network=True,
        )  # fmt: skip
        flags = """--array 3-7 -n n -q q --priority -2 --tag a=b --cpu 0.1 --mem 4g --gpu 250m
            --resource seat=2k --size big --where os=linux|bsd --exclusive --after 1 --pin
            --deployment ci --route k{task} --time 1h30m --grace 0 --retries 2 --backoff 1500ms
            --lost-retries 0 --start-within 0 --env A=b=c --cwd /tmp --max-output 2Ki --network
            -- run {task}"""
        ids = ours.id, self.submit(*flags.split())
        # The public records leave out most of a specification.
        jobs = [self.client._link.ask("Jobs/GetJob", job=str(id)) for id in ids]
        for job in jobs:
            job.id = job.submitted_unix_ms = 0
        self.assertEqual(*jobs)

    def test_mistakes_name_their_cure_and_make_no_job(self):
        for keywords, cure in [
            ({"time": 30}, "time=30 is not a duration; give a timedelta, or a string with a unit"),
            ({"time": "0s"}, "leave it out"),
            ({"delay": timedelta(seconds=-1)}, "from 0 to 3650 days"),
            ({"mem": "4 gigs"}, "'512Mi'"),
            ({"mem": 4}, "a number means bytes"),
            ({"cpu": -1}, "is negative"),
            ({"cpu": "2x"}, "unknown unit 'x'"),
            ({"gpu": 1.5}, "ask for 1 or 2"),
            ({"resources": {"seat": 0.5}}, "whole number"),
            ({"retries": -1}, "from 0 to 1000"),
            ({"retries": 1, "once": True}, "leave out retries"),
            ({"tags": {"a": 1}}, "wrong kind"),
            ({"name": "12"}, "add a letter"),
            ({"array": range(0, 9, 2)}, "rises by 1"),
            ({"inputs": "abc"}, "put it in a list"),
            ({"inputs": []}, "at least one"),
            ({"spread": True}, "need gang="),
            ({"handler": "h"}, "either a command or handler="),
            ({"command": "ls -l"}, "['sh', '-c', 'ls -l']"),
        ]:
            with self.subTest(keywords), self.assertRaises(muster.InvalidError) as raised:
                self.client.submit(**{"command": ["true"], **keywords})
            self.assertIn(cure, str(raised.exception))
        self.assertRaisesRegex(TypeError, "mean 'retries'", self.client.submit, ["x"], retry=1)
        self.assertRaises(muster.NotFoundError, self.client.job, "absent")
        self.assertEqual(self.states(), [])

    def test_a_job_that_waits_says_why_and_can_be_cancelled(self):
        with self.assertLogs("muster") as said:
            job = self.client.submit(["true"], array=range(1, 1201), key="k")
        self.assertIn("no workers", said.output[0])
        self.assertEqual(self.client.submit(["false"], key="k").id, job.id)
        self.assertEqual(job.why().cause, muster.Cause.NO_FIT)
        self.assertRaisesRegex(TimeoutError, "still queued", job.wait, "1ms")
        job.cancel(1100)
        self.assertEqual([task.number for task in job.tasks("cancelled")], [1100])
        job.cancel()
        self.assertEqual(job.wait().state, muster.State.CANCELLED)
        self.assertEqual([task.number for task in job.tasks()], list(range(1, 1201)))

    def test_inputs_may_be_larger_than_a_message(self):
        self.serve(echo)
        payloads = [bytes([number]) * (1 << 20) for number in range(17)]
        job = self.client.submit(handler="echo", inputs=payloads)
        self.assertTrue(job.wait().ok)
        self.assertTrue([task.result for task in job.tasks()] == payloads)

    def test_waiting_and_following_go_on_across_a_restart(self):
        self.start_worker()
        job = self.client.submit(shell(f"echo a; {HELD}; echo b"), cwd=self.dir)
        waiting = in_background(job.wait)
        chunks = job.log_chunks(follow=True)
        self.assertEqual(next(chunks), muster.LogChunk(1, 1, "stdout", b"a\n"))
        self.restart_server()
        self.open_gate()
        self.assertEqual(b"".join(chunk.data for chunk in chunks), b"b\n")
        self.assertTrue(waiting.result(PATIENCE_S).ok)


class FindingTheServer(PythonTest):
    def test_absence_and_refusal_have_their_own_errors(self):
        with self.assertRaisesRegex(muster.UnavailableError, "muster up"):
            muster.Client(patience="0").job(1)
        self.start_server("--max-ready", 1, "--max-arrivals", 1)
        for keywords, error, cause in [
            ({"token": "wrong"}, muster.AccessError, "MUSTER_TOKEN"),
            ({"token": "two words"}, muster.InvalidError, "without spaces"),
            ({"partition": "absent"}, muster.NotFoundError, "absent"),
            ({"server": "http://x"}, muster.InvalidError, "HOST:PORT"),
            ({}, muster.QueueFullError, "is full"),
        ]:
            with muster.Client(**keywords) as client, self.assertRaises(error) as raised:
                client.submit(["true"], array=range(3))
            self.assertIn(cause, str(raised.exception))
        self.assertGreater(raised.exception.retry_after, timedelta(0))

    def test_a_dead_address_is_passed_over(self):
        self.start_server()
        dead = self.enterContext(socket.socket())
        dead.bind(("127.0.0.1", 0))
        servers = f"127.0.0.1:{dead.getsockname()[1]}, {self.card()['grpc']}"
        self.serve(echo, server=servers)
        with muster.Client(servers) as client:
            self.assertEqual(client.call("echo", "hi").text(), "hi")

    def test_tls_with_a_client_certificate(self):
        self.call(
            *("openssl", "req", "-x509", "-days", 1, "-nodes", "-subj", "/CN=all"),
            *("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1"),
            *("-addext", "subjectAltName=IP:127.0.0.1", "-out", "pem", "-keyout", "key"),
        )
        self.start_server("--tls-cert", "pem", "--tls-key", "key", "--tls-client-ca", "pem")
        pem, key = self.dir / "pem", self.dir / "key"
        with muster.Client(tls_ca=pem, tls_client_cert=pem, tls_client_key=key) as client:
            self.assertEqual(client.submit(["true"]).status().state, "queued")
        for keywords, cause in [
            ({"tls_ca": pem}, "check that it uses TLS, and tls_ca and tls_client_cert"),
            ({"tls_ca": key}, "must be a PEM file of certificates"),
            ({"tls_client_cert": pem}, "go together"),
            ({"tls_client_cert": pem, "tls_client_key": pem}, "its unencrypted key"),
        ]:
            with self.subTest(cause), self.assertRaisesRegex(muster.MusterError, cause):
                muster.Client(patience="0", **keywords).job(1)


if __name__ == "__main__":
    unittest.main()
