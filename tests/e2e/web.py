"""The API over HTTP."""

import http.client
import json
from urllib.parse import urlencode

from harness import PATIENCE_S, PoolTest

EVENTS = {"Accept": "text/event-stream"}


def shell(script, **more):
    """A TaskSpec."""
    return {"command": {"argv": ["sh", "-c", script], **more}}


def events_of(response):
    """Yields each server-sent event, as a dict with its data parsed."""
    event = {}
    for line in response:
        name, _, value = line.decode().rstrip("\n").partition(": ")
        if name in ("event", "id", "data"):
            event[name] = json.loads(value) if name == "data" else value
        elif event:
            yield event
            event = {}


class Web:
    def __init__(self, test, token=None, address=None):
        """With no token, it is the administrator. With an empty one it sends none."""
        self.test = test
        self.address = address or test.card()["http"]
        self.token = test.card()["token"] if token is None else token

    def open(self, method, path, body=None, headers=None, **query):
        connection = http.client.HTTPConnection(self.address, timeout=PATIENCE_S)
        self.test.addCleanup(connection.close)
        if isinstance(body, dict):
            body = json.dumps(body)
        signed = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        target = f"{path}?{urlencode(query, doseq=True)}" if query else path
        connection.request(method, target, body, signed | (headers or {}))
        response = connection.getresponse()
        self.test.addCleanup(response.close)
        return response

    def read(self, method, path, body=None, status=200, **options):
        with self.open(method, path, body, **options) as response:
            content = response.read()
        self.test.assertEqual(response.status, status, f"{method} {path}: {content[:500]}")
        return content

    def get(self, path, **options):
        return json.loads(self.read("GET", path, **options))

    def post(self, path, /, **body):
        return json.loads(self.read("POST", path, body))

    def refusal(self, status, method, path, body=None, **options):
        """Its message."""
        return json.loads(self.read(method, path, body, status, **options))["error"]["message"]

    def stream(self, path, headers=None, **query):
        response = self.open("GET", path, headers=EVENTS | (headers or {}), **query)
        self.test.assertEqual(response.status, 200)
        return events_of(response)

    def submit(self, script, **fields):
        return self.post("/v1/jobs", spec=shell(script), **fields)["job"]

    def wait(self, job):
        while not (found := self.get(f"/v1/jobs/{job}", wait_ms=60_000))["finished_unix_ms"]:
            pass
        return found

    def user(self, name, role="user"):
        secret = self.post("/v1/tokens", user=name, role=role)["secret"]
        return Web(self.test, secret, self.address)

    def metrics(self):
        """Values, by their names with their labels."""
        lines = self.read("GET", "/metrics").decode().splitlines()
        pairs = (line.rsplit(" ", 1) for line in lines if not line.startswith("#"))
        return {name: float(value) for name, value in pairs}


class WebTest(PoolTest):
    server_options = ()

    def setUp(self):
        super().setUp()
        self.start_server(*self.server_options)
        self.web = Web(self)

    def restart_server(self):
        super().restart_server()
        self.web = Web(self)
