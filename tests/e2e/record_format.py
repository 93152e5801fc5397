"""Records what today's programs store, as a fixture for formats_test.py.

    /usr/bin/python3 tests/e2e/record_format.py

Run it once for each new format. It replaces no fixture, since a release may have written that.
"""

import contextlib
import json
import shutil
import sqlite3
import tarfile
import time
import unittest

from formats_test import CALLS, FIXTURES, UPLOAD, FormatTest
from queue_harness import QueueTest, queue
from rpc import Api

FLEET = b"{name: spare, size: 0, worker: {cpu: 1}, provider: {process: {}}}"


class Record(FormatTest, QueueTest):
    def add(self, name, *flags, sh):
        return self.submit("--name", name, "-q", "root.team", "--cwd", "/", *flags, sh=sh)

    def finish_quick_calls(self):
        """So many at once, and so soon, that SQLite bundles them."""
        worker = self.start("example-handlers", "serve")
        ids = [f"{time.time_ns() // 1000:014x}{number:016x}" for number in range(64)]
        sent = [{"job": self.quick_call(each), "follow": True} for each in ids]
        messages = Api(self).call("Session", {"submissions": sent})
        worker.terminate()
        worker.exit_code()
        jobs = [answer.accepted.job for message in messages for answer in message.answers]
        return list(zip(jobs, ids, strict=True))[::8]

    def play(self):
        """Leaves work of every kind in flight, and ends in a crash."""
        self.apply(queue("team"), queue("calls"))
        token = self.muster("token", "create", "--user", "ann", "--group", "dev").out.strip()
        self.muster("rollout", "current", "model", "v1", "--force")
        self.muster("rollout", "ramp", "model", "v2", "30", "--force")
        self.muster("disable", "--label", "broken=yes")
        Api(self).ask("ApplyFleet", text=FLEET, directory=b"/")
        bundled = self.finish_quick_calls()
        worker = self.start_worker("w1", "--node", "n1", "--mem", "1Gi", cpu=2)

        self.add("done", "--array", "1-3", sh="echo out $MUSTER_TASK; [ $MUSTER_TASK != 3 ]")
        self.muster("wait", "done", code=1)
        first_hangs = "echo attempt $MUSTER_ATTEMPT; [ $MUSTER_ATTEMPT != 1 ] || sleep 1d"
        self.await_counts(self.add("running", sh=first_hangs), running=1)
        self.await_counts(self.add("once", "--once", sh=first_hangs), running=1)
        self.add("queued", "--array", "1-5", sh="echo $MUSTER_TASK")
        self.add("after", "--after", "running", sh="echo after")
        self.add("gang", "--gang", 2, sh="echo $MUSTER_RANK")
        self.add("delayed", "--in", "3650d", sh="true")
        (self.dir / "in").write_bytes(UPLOAD)
        self.submit("--name", "upload", "-q", "root.team", "--upload", "in", "--", "cat", "in")

        seen = {"token": token, "bundled": bundled, "listings": self.listings()}
        api = Api(self)
        for number in range(CALLS):  # With no read among them, so that some stay in arrears.
            api.submit(**self.call_of(number))
        self.server.end()
        worker.end()
        return seen

    def pack(self, name, seen):
        (self.home / "seen.json").write_text(json.dumps(seen, indent=1))
        for private in ["server.json", "muster.db-shm", "blobs/cache/index.db-shm"]:
            (self.home / private).unlink(missing_ok=True)
        shutil.rmtree(self.home / "read-cache", ignore_errors=True)
        FIXTURES.mkdir(exist_ok=True)
        with tarfile.open(FIXTURES / f"{name}.tar.xz", "x:xz") as archive:
            archive.add(self.home, ".")

    def test_sqlite(self):
        self.start_server()
        seen = self.play()
        copy = shutil.copytree(self.home, self.dir / "copy")
        with contextlib.closing(sqlite3.connect(copy / "muster.db")) as store:
            for table in "arrears", "bundles":
                self.assertTrue(store.execute(f"SELECT * FROM {table}").fetchall())
            self.pack("sqlite-{}".format(*store.execute("PRAGMA user_version").fetchone()), seen)

    def test_postgresql(self):
        self.start_server(*self.on_postgres())
        seen = self.play()
        (self.home / "store.sql").write_bytes(self.call("pg_dump", self.postgres.url).stdout)
        asked = ("psql", "-XAt", "-c", "SELECT version FROM muster_format", self.postgres.url)
        self.pack(f"postgresql-{int(self.call(*asked).out)}", seen)


if __name__ == "__main__":
    unittest.main(defaultTest="Record")
