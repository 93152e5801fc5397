"""What any release has stored opens whole, and its work goes on. See record_format.py."""

import json
import re
import tarfile
import unittest

from harness import ROOT, PoolTest
from postgres_harness import Postgres
from rpc import Api

FIXTURES = ROOT / "tests/formats"
UPLOAD = b"a line of a file that is too large for the index\n" * 5000
CALLS = 40
LISTINGS = [
    "jobs --queue root.team",
    "tasks done",
    "tasks running",
    "logs done",
    "events done",
    "events --worker w1",
    "rollout status model",
    "usage --since 3650d",
]


def cut_to(recorded, present):
    """`present`, without the fields that have been added since."""
    if isinstance(recorded, dict) and isinstance(present, dict):
        return {key: cut_to(recorded[key], present[key]) for key in recorded if key in present}
    if isinstance(recorded, list) and isinstance(present, list) and len(recorded) == len(present):
        return list(map(cut_to, recorded, present))
    return present


class FormatTest(PoolTest):
    maxDiff = None

    def on_postgres(self):
        self.dir.chmod(0o711)
        self.postgres = Postgres(self.dir / "postgres")
        self.addCleanup(self.postgres.kill)
        return ("--store", self.postgres.url, "--blobs", self.home / "blobs")

    def listings(self):
        def lines(command):
            return self.muster(*command.split(), "--json").stdout.splitlines()

        return {command: list(map(json.loads, lines(command))) for command in LISTINGS}

    def call_of(self, number):
        work = {"spec": {"handler": "factorize"}, "inputs": [b"%d" % 2 ** (number + 1)]}
        return work | {"queue": "calls", "key": str(number)}

    def quick_call(self, request_id):
        return self.call_of(2) | {"key": "", "request_id": request_id}


class Opening(FormatTest):
    def open(self, fixture):
        with tarfile.open(fixture) as archive:
            archive.extractall(self.home)
        flags = ("--keep", "3650d")
        if (dump := self.home / "store.sql").exists():
            flags += self.on_postgres()
            self.call("psql", "-Xq", "-v", "ON_ERROR_STOP=1", "-f", dump, self.postgres.url)
        seen = json.loads((self.home / "seen.json").read_text())
        self.start_server(*flags, "--lease", "1h")
        self.assertEqual(cut_to(seen["listings"], self.listings()), seen["listings"])
        self.muster("jobs", "--token", seen["token"])
        self.assertIn("root.team", [each["path"] for each in self.query("queue", "tree")])
        self.assertEqual(self.query("fleet", "list")[0]["name"], "spare")
        (rule,) = self.query("workers", "--summary")[0]["label_rules"]
        self.assertEqual(rule["labels"], {"broken": "yes"})

        self.server.terminate()
        self.server.exit_code()
        self.start_server(*flags, "--lease", "2s")
        self.start_worker("w2", cpu=2)
        self.start("example-handlers", "serve")
        for job, printed in [
            ("running", b"attempt 2\n"),
            ("queued", b"1\n2\n3\n4\n5\n"),
            ("after", b"after\n"),
            ("upload", UPLOAD),
        ]:
            self.muster("wait", job)
            self.assertEqual(self.muster("logs", job).stdout, printed)
        self.muster("wait", "gang")
        self.muster("wait", "once", code=1)
        self.assertEqual(self.task("once")["reason"], "worker_lost")
        self.assertEqual(self.task("delayed")["state"], "waiting")
        self.assertEqual(self.query("retry", "done", "--failed")[0]["retried"], 1)
        api = Api(self)
        for job, request_id in seen["bundled"]:
            self.assertEqual(api.submit(**self.quick_call(request_id)), job)
            self.assertEqual(self.muster("results", job).out.split(), ["2"] * 3)
        for number in range(CALLS):
            again = api.ask("Submit", **self.call_of(number))
            self.assertTrue(again.existing)
            self.muster("wait", again.job)
            self.assertEqual(self.muster("results", again.job).out.split(), ["2"] * (number + 1))

    def test_todays_formats_have_fixtures(self):
        sqlite = (ROOT / "src/store/sqlite/schema.h").read_text()
        postgres = (ROOT / "src/store/postgres/schema.h").read_text()
        for store, newest in [
            ("sqlite", int(re.search(r"kFormatVersion = (\d+)", sqlite)[1])),
            ("postgresql", len(re.search(r"kMigrations = {(.*?)}", postgres, re.S)[1].split())),
        ]:
            for version in range(1, newest + 1):
                self.assertTrue((FIXTURES / f"{store}-{version}.tar.xz").exists())


for each in FIXTURES.glob("*.tar.xz"):
    setattr(Opening, f"test_{each.name.split('.')[0]}", lambda self, it=each: self.open(it))

if __name__ == "__main__":
    unittest.main()
