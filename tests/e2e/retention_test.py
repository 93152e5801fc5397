"""Finished jobs are deleted after --keep, with their output, and stay deleted."""

import hashlib
import unittest

from harness import PoolTest, gate, until


def digest(text):
    return hashlib.sha256(text.encode()).hexdigest()


class Retention(PoolTest):
    def setUp(self):
        super().setUp()
        self.start_server("--keep", "500ms")
        self.start_worker(cpu=2)

    def await_expiry(self, job):
        until(f"job {job} has expired", lambda: job not in self.job_ids())

    def test_an_expired_job_is_not_revived_and_its_id_is_not_reused(self):
        job = self.submit("--key", "k", "--array", "1-3", sh="echo {task} >>ran")
        self.await_expiry(job)
        self.restart_server()
        self.assertEqual(self.job_ids(), [])
        for command in (("tasks", job), ("logs", job), ("retry", job, "--failed")):
            self.muster(*command, code=1)

        successor = self.submit("--key", "k", sh="echo new >>ran")
        self.assertGreater(successor, job)
        self.await_expiry(successor)
        self.assertCountEqual(self.lines("ran"), ["1", "2", "3", "new"])

    def test_a_blob_goes_with_the_last_job_that_uses_it(self):
        lasting = self.submit("--array", "1-2", sh=f"[ {{task}} = 1 ] && echo shared || {gate()}")
        self.await_counts(lasting, succeeded=1, running=1)
        brief = self.submit(sh="echo shared; echo own >&2")
        self.await_expiry(brief)
        until("its own blob is gone", lambda: digest("own\n") not in self.blobs())
        # Jobs are purged in turn, so after another one the first is wholly done with.
        self.await_expiry(self.submit(sh="echo other"))
        until("only the shared blob is left", lambda: self.blobs() == {digest("shared\n")})
        self.assertEqual(self.muster("logs", f"{lasting}:1").out, "shared\n")

        self.open_gate()
        until("no blob is left", lambda: not self.blobs())

    def test_a_job_outlives_the_expiry_of_its_dependency(self):
        first = self.submit_held()
        second = self.submit("--after", first, "--cpu", 3, sh="echo >>ran")
        self.open_gate()
        self.await_expiry(first)
        self.restart_server()
        self.assertEqual(self.counts(second), {"queued": 1})
        self.start_worker("big", cpu=3)
        self.await_lines("ran", 1)


if __name__ == "__main__":
    unittest.main()
