"""Servers on one PostgreSQL have the same blobs, in a directory that they share."""

import os
import unittest
from pathlib import Path

from execution_harness import QUEUED, ExecutionTest
from harness import FREE_PORTS
from postgres_harness import ClusterTest
from reapi_harness import Remote, digest_of

MIB = 1 << 20


class SharedBlobs(ClusterTest, ExecutionTest):
    def remote_at(self, name):
        own, self.home = self.home, self.dir / f"home-{name}"
        remote = Remote(self)
        self.home = own
        return remote

    def let_the_grace_pass(self):
        psql = max(Path("/usr/lib/postgresql").glob("*/bin/psql"))
        an_hour_ago = "UPDATE muster.cache_items SET used_at = used_at - 3600000000"
        self.call(psql, self.postgres.url, "-c", an_hour_ago)

    def test_a_server_that_evicts_spares_what_the_tasks_of_another_need(self):
        owner = self.join("a", "--max-blobs", "6M")
        self.await_owner(owner)
        self.remote = Remote(self)
        uploaded, needed, unneeded = (os.urandom(MIB) for _ in range(3))
        (self.dir / "data").write_bytes(uploaded)
        job = self.submit("--upload", "data", sh="wc -c <data")
        operation = self.execute(self.action("wc -c <d/in", inputs={"d": {"in": needed}}))
        self.assertEqual(operation.advance().stage, QUEUED)
        self.remote.put(unneeded)

        self.join("b", "--max-blobs", "6M")
        other = self.remote_at("b")
        self.assertEqual(other.get(digest_of(unneeded)), unneeded)
        for _ in range(8):
            self.let_the_grace_pass()
            other.put(os.urandom(MIB))
        self.await_owner(owner)
        digests = map(digest_of, (uploaded, needed, unneeded))
        self.assertEqual(self.remote.missing(*digests), [digest_of(unneeded)])

        self.start_worker()
        self.assertEqual(other.get(self.result_of(operation).stdout_digest), b"%d\n" % MIB)
        self.muster("wait", job)
        self.assertEqual(self.muster("logs", job).out, f"{MIB}\n")

    def test_a_server_with_a_directory_of_its_own_is_refused(self):
        self.join("a")
        flags = (*FREE_PORTS, "--store", self.postgres.url)
        refused = self.muster("server", *flags, env={"MUSTER_HOME": str(self.dir / "b")}, code=1)
        self.assertIn(f"its first server called {self.dir / 'shared'}", refused.err)


if __name__ == "__main__":
    unittest.main()
