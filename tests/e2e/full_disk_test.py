"""The server's disk really fills: a small tmpfs, in a mount namespace of the test's own."""

import errno
import os
import random
import subprocess
import sys
import tempfile
import unittest

from harness import PoolTest, gate, pick
from reapi_harness import Code, Remote, digest_of, write_name, write_requests

SKIPPED = 77
IN_NAMESPACE = "MUSTER_TEST_IN_NAMESPACE"


class FullDisk(PoolTest):
    def setUp(self):
        super().setUp()
        self.assertIn(IN_NAMESPACE, os.environ, "run this file as a program")
        self.home.mkdir()
        self.call("mount", "-t", "tmpfs", "-o", "size=32m", "tmpfs", self.home)
        self.addCleanup(self.call, "umount", "--lazy", self.home)
        self.filler = self.home / "filler"
        self.start_server()
        self.start_worker()
        self.running = self.submit_held(then="echo precious; echo >>ends")
        self.queued = self.submit(sh="echo >>ends")

    def fill_to_the_last_byte(self):
        with self.filler.open("ab", buffering=0) as filler, self.assertRaises(OSError) as full:
            while True:
                filler.write(bytes(1 << 20))
        self.assertEqual(full.exception.errno, errno.ENOSPC)

    def assert_refuses_new_work(self):
        self.assertIn("disk is full", self.muster("submit", sh="true", code=75).err)

    def assert_nothing_was_lost(self, *other_jobs):
        for job in (self.running, self.queued):
            self.muster("wait", job)
            self.assertEqual(pick(self.task(job), "state", "attempts"), ("succeeded", 1))
        self.assertEqual(self.muster("logs", self.running).out, "precious\n")
        self.assertEqual(len(self.lines("ends")), 2)
        self.assertEqual(self.job_ids(), [self.running, self.queued, *other_jobs])

    def assert_takes_work_again(self):
        self.assertEqual(self.muster("run", sh="echo again").out, "again\n")
        self.assertEqual(self.http_get("/readyz")[0], 200)

    def test_blobs_are_evicted_and_then_refused_while_jobs_are_still_taken(self):
        remote, chance = Remote(self), random.Random(1)
        for size in (100_000, 1_000_000):
            digests = [remote.put(chance.randbytes(size)) for _ in range(40_000_000 // size)]
            self.assertEqual(remote.missing(digests[0], digests[-1]), [digests[0]])
        data = chance.randbytes(30_000_000)
        error = remote.refusal("Write", *write_requests(write_name(digest_of(data)), data))
        self.assertEqual(error.code(), Code.RESOURCE_EXHAUSTED)
        self.assertIn("disk is nearly full", error.details())
        self.open_gate()
        self.assert_nothing_was_lost()
        self.assert_takes_work_again()

    def test_submissions_stop_while_there_is_still_room_for_results(self):
        self.filler.write_bytes(bytes(16 << 20))
        chance, accepted = random.Random(1), []
        bulky = ("submit", "--handler", "unserved", "--each-line", "-")
        for _ in range(100):
            result = self.muster(*bulky, stdin=chance.randbytes(200_000).hex().encode(), code=None)
            if result.returncode != 0:
                break
            accepted.append(int(result.out))
        self.assertEqual(result.returncode, 75, result.err)
        self.assertTrue(accepted)
        self.assert_refuses_new_work()

        self.open_gate()
        self.assert_nothing_was_lost(*accepted)
        self.filler.unlink()
        self.assert_takes_work_again()

    def test_something_else_takes_the_last_byte(self):
        self.fill_to_the_last_byte()
        self.assert_refuses_new_work()
        self.open_gate()
        self.await_lines("ends", 1)
        self.assert_refuses_new_work()

        self.filler.unlink()
        self.assert_nothing_was_lost()
        self.assert_takes_work_again()

    def test_results_that_cannot_be_committed_are_kept_by_their_worker(self):
        self.start_worker("w2")
        silent = self.submit("--array", "1-200", sh=f"{gate()}; echo {{task}} >>ran")
        self.await_counts(silent, running=1, queued=199)
        self.fill_to_the_last_byte()
        self.open_gate()
        self.server.await_remark("a commit failed")
        self.assert_refuses_new_work()

        self.filler.unlink()
        self.muster("wait", silent)
        self.assertCountEqual(map(int, self.lines("ran")), range(1, 201))
        self.assert_nothing_was_lost(silent)
        self.assert_takes_work_again()

    def test_output_that_waits_for_room_does_not_hold_up_a_cancel(self):
        self.start_worker("w2")
        noisy = self.submit(sh=f"{gate('print')}; seq 100000; echo >>printed")
        self.await_counts(noisy, running=1)
        self.filler.write_bytes(bytes(29 << 20))
        self.assert_refuses_new_work()
        self.open_gate("print")
        self.await_lines("printed", 1)
        self.muster("cancel", noisy)
        self.muster("wait", noisy, code=None)
        self.assertIn("disk is full", self.task(noisy)["message"])

    def test_the_server_dies_while_it_is_full(self):
        self.fill_to_the_last_byte()
        self.open_gate()
        self.await_lines("ends", 1)
        self.server.end()
        self.filler.unlink()
        self.start_server()
        self.assert_nothing_was_lost()
        self.assert_takes_work_again()


def enter_mount_namespace():
    is_root = os.geteuid() == 0
    unshare = ["unshare", "-m" if is_root else "-rm"]
    with tempfile.TemporaryDirectory() as place:
        trial = subprocess.run([*unshare, "mount", "-t", "tmpfs", "tmpfs", place])
    if trial.returncode != 0:
        print("cannot mount a tmpfs here: that takes root's full rights, or user namespaces")
        sys.exit(1 if is_root else SKIPPED)
    os.execvpe("unshare", [*unshare, *sys.orig_argv], os.environ | {IN_NAMESPACE: "1"})


if __name__ == "__main__":
    if IN_NAMESPACE not in os.environ:
        enter_mount_namespace()
    unittest.main()
