"""The limits of the HTTP door."""

import contextlib
import json
import resource
import socket
import unittest

from harness import PATIENCE_S, until
from limits_harness import CAPS, KIB, MIB, LimitTest, RefusedError, tries

from web import EVENTS, Web, shell

DAY_MS = 24 * 3600 * 1000


class HttpTest(LimitTest):
    def setUp(self):
        super().setUp()
        self.start_server()
        self.web = Web(self)
        _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))

    def post(self, path, body):
        with self.web.open("POST", path, body) as response:
            answer = json.load(response)
        if response.status != 200:
            self.assertIn(response.status, (400, 413), answer)
            raise RefusedError(answer["error"]["message"])

    def connect(self):
        host, port = self.web.address.split(":")
        return self.enterContext(socket.create_connection((host, int(port)), PATIENCE_S))

    def send(self, line, *headers):
        connection = self.connect()
        head = [f"{line} HTTP/1.1", f"Authorization: Bearer {self.web.token}", *headers, "", ""]
        connection.sendall("\r\n".join(head).encode())
        return connection

    def status_on(self, connection):
        return int(connection.recv(KIB).split()[1])


class Sizes(HttpTest):
    @tries("A request's head")
    def test_a_head(self):
        for size, status in [(16 * KIB - 200, 200), (16 * KIB, 431)]:
            self.assertEqual(self.status_on(self.send("GET /v1/jobs", "A: " + "a" * size)), status)

    @tries("Its body")
    def test_a_body(self):
        job = json.dumps({"spec": shell("true")})
        self.assert_edge(lambda n: self.post("/v1/jobs", job.ljust(n)), 16 * MIB, "16 MiB")
        deep = '{"name":' + "[" * 17 + "]" * 17 + "}"
        self.assertIn("16", self.web.refusal(400, "POST", "/v1/jobs", deep))
        many = {"spec": shell("true"), "inputs": ["a"] * 2_000_000}
        self.assertIn("2000000", self.web.refusal(400, "POST", "/v1/jobs", many).replace(",", ""))

    @tries("The bodies of all calls")
    def test_bodies_under_way(self):
        headers = (f"Content-Length: {16 * MIB}", "Expect: 100-continue")
        statuses = [self.status_on(self.send("POST /v1/jobs", *headers)) for _ in range(9)]
        self.assertEqual(statuses, [100] * 8 + [429])

    @tries("An upload")
    def test_an_upload(self):
        def upload(pattern, count):
            files = [{"path": pattern.format(number), "content": ""} for number in range(count)]
            self.post("/v1/uploads", {"files": files})

        self.assert_edge(lambda n: upload("{}", n), 100_000)
        self.assert_edge(lambda n: upload("{}/f", n), 20_000)

    @tries("A link to the dashboard")
    def test_a_sign_in(self):
        self.assert_edge(lambda n: self.post("/v1/tickets", {"pass_ms": n}), 90 * DAY_MS, "90")


class Connections(HttpTest):
    caps = (*CAPS, "--nofile=400")

    @tries("Connections")
    def test_they_get_half_of_the_descriptors(self):
        held = [self.send("GET /v1/changes") for _ in range(200)]
        self.assertEqual({self.status_on(each) for each in held}, {200})
        with contextlib.suppress(ConnectionResetError):
            self.assertEqual(self.connect().recv(1), b"")
        self.muster("jobs")


class Calls(HttpTest):
    # Each has a thread, whose stack would count as memory.
    caps = CAPS[1:]

    @tries("Calls under way")
    def test_logs_that_are_followed(self):
        path = f"/v1/jobs/{self.web.submit('true')}/logs?follow=1"
        headers = [f"{name}: {value}" for name, value in EVENTS.items()]
        held = [self.send(f"GET {path}", *headers) for _ in range(2048)]
        self.assertEqual({self.status_on(each) for each in held}, {200})
        self.assertIn("2048", self.web.refusal(429, "GET", "/v1/jobs").replace(",", ""))
        held[0].close()
        until("there is room", lambda: self.status_on(self.send("GET /v1/jobs")) == 200)


if __name__ == "__main__":
    unittest.main()
