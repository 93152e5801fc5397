"""Logs and blobs on a real S3: the suite of tests/blobs, commands, and a Bazel build."""

import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import bazel_harness
from bazel_harness import CLIENTS, SKIPPED, BazelTest
from bazel_test import ACTIONS, DOWNLOAD_ALL, EVERYTHING
from harness import FREE_PORTS, PROGRAMS, PoolTest
from postgres_harness import ClusterTest
from seaweedfs import BUCKET, KEY_ID, SECRET, WEED, SeaweedFs

MIB = 1 << 20
s3: SeaweedFs


def setUpModule():
    global s3
    scratch = unittest.enterModuleContext(tempfile.TemporaryDirectory(prefix="muster-s3-"))
    s3 = SeaweedFs(Path(scratch))
    unittest.addModuleCleanup(s3.end)
    s3.await_ready()


class OnS3(PoolTest):
    def setUp(self):
        super().setUp()
        self.env |= s3.variables
        self.prefix = self.dir.name
        self.bucket = f"s3://{BUCKET}/{self.prefix}"

    def forget_copies(self):
        self.server.end()
        shutil.rmtree(self.home / "read-cache")

    def refusal(self, *flags, env=None):
        return self.muster("server", *FREE_PORTS, *flags, env=env, code=1).err


class Contract(unittest.TestCase):
    def test_the_blob_suite_passes(self):
        env = s3.variables | {"PATH": os.defpath, "MUSTER_TEST_BUCKET": f"s3://{BUCKET}"}
        command = (PROGRAMS / "tests/blobs_tests", "--gtest_filter=*S3On*", "--gtest_brief=1")
        result = subprocess.run(command, env=env, capture_output=True, text=True)
        self.assertEqual(result.returncode, 0, result.stdout + result.stderr)
        self.assertRegex(result.stdout, r"PASSED +\] \d\d+ tests")


class Moving(OnS3, ClusterTest):
    def test_a_pool_migrates_to_postgres_and_s3_and_is_backed_up_from_there(self):
        self.start_server()
        worker = self.start_worker()
        done = self.submit("--wait", "--", "echo", "kept")
        worker.end()
        upload = os.urandom(300_000)
        (self.dir / "in").write_bytes(upload)
        waiting = self.submit("--upload", "in", "--", "cat", "in")
        self.server.end()

        self.shared = ("--store", self.postgres.url, "--blobs", self.bucket)
        self.muster("migrate", *self.shared)
        shutil.rmtree(self.home / "blobs")
        shutil.rmtree(self.home / "read-cache")
        self.join("a")
        self.assertEqual(self.muster("logs", done).out, "kept\n")
        self.start_worker()
        self.muster("wait", waiting)
        self.assertTrue(self.muster("logs", waiting).stdout == upload)
        (copy,) = self.query("backup", "copy", *self.shared)
        self.assertEqual((copy["jobs"], copy["logs"], copy["missing_logs"]), (2, 2, 0))


class Commands(OnS3):
    def test_logs_are_objects_and_outlast_the_server(self):
        self.start_server("--blobs", self.bucket, "--cpu", 1, command="up")
        job = self.submit(sh="seq 3000000; echo oops >&2")
        self.muster("wait", job)
        printed = "".join(f"{number}\n" for number in range(1, 3_000_001))
        self.assertLessEqual({len(printed), len("oops\n")}, set(s3.sizes(self.prefix).values()))
        self.assertEqual(self.blobs(), set())

        self.server.end()
        self.start_server("--blobs", self.bucket)
        logs = self.muster("logs", job)
        self.assertTrue((logs.out, logs.err) == (printed, "oops\n"))

    def test_a_large_file_goes_there_and_back_over_tls_in_flat_memory(self):
        self.env |= {"AWS_ENDPOINT_URL": s3.tls_url, "AWS_CA_BUNDLE": str(s3.certificate)}
        self.start_server("--blobs", self.bucket)
        self.submit(sh="true")
        idle = self.server.peak_memory_mib()
        (self.dir / "in").write_bytes(data := os.urandom(200 * MIB))
        job = self.submit("--upload", "in", sh="sha256sum <in")
        self.assertLess(self.server.peak_memory_mib(), idle + 100)
        self.assertIn(len(data), s3.sizes(self.prefix).values())

        self.forget_copies()
        self.start_server("--blobs", self.bucket)
        self.start_worker("w1", "--work-dir", self.dir / "work")
        self.muster("wait", job)
        self.assertIn(hashlib.sha256(data).hexdigest(), self.muster("logs", job).out)
        self.muster("run", "--upload", "in", "--fetch", "out", sh="head -c 30000000 in >out")
        self.assertTrue((self.dir / "out").read_bytes() == data[:30_000_000])
        self.assertLess(self.server.peak_memory_mib(), idle + 100)

    def test_credentials_come_from_the_file_and_wrong_ones_are_refused(self):
        del self.env["AWS_ACCESS_KEY_ID"], self.env["AWS_SECRET_ACCESS_KEY"]
        self.assertIn("no credentials", self.refusal("--blobs", self.bucket))
        (self.dir / ".aws").mkdir()
        (self.dir / ".aws/credentials").write_text(
            f"[default]\naws_access_key_id = {KEY_ID}\naws_secret_access_key = hush\n"
            f"[ci]\naws_access_key_id = {KEY_ID}\naws_secret_access_key = {SECRET}\n"
        )
        said = self.refusal("--blobs", self.bucket)
        self.assertRegex(said, r"SignatureDoesNotMatch.*\.aws/credentials")
        self.assertNotIn("hush", said)
        self.env["AWS_PROFILE"] = "ci"
        self.start_server("--blobs", self.bucket)

    def test_a_missing_bucket_and_an_unknown_authority_are_named(self):
        self.assertIn("create the bucket", self.refusal("--blobs", "s3://absent"))
        said = self.refusal("--blobs", self.bucket, env={"AWS_ENDPOINT_URL": s3.tls_url})
        self.assertRegex(said, "not trusted.*AWS_CA_BUNDLE")

    def test_a_store_and_its_place_keep_to_each_other(self):
        self.start_server("--blobs", self.bucket).end()
        self.assertIn(f"--blobs {self.bucket}", self.refusal())
        self.assertIn("is another", self.refusal("--blobs", f"{self.bucket}-2"))

        self.env["MUSTER_HOME"] = str(self.dir / "second")
        self.assertIn("of another store", self.refusal("--blobs", self.bucket))
        self.start_server().end()
        self.assertIn("muster migrate", self.refusal("--blobs", f"{self.bucket}-2"))


class Building(OnS3, BazelTest):
    version = 9

    def build(self, **expected):
        self.start_server("--blobs", self.bucket, "--cpu", 2, command="up")
        self.assert_ran(self.bazel(*EVERYTHING, DOWNLOAD_ALL), **expected)
        consumed = CLIENTS / "bazel-workspace/consume.expected"
        self.assertEqual(self.output("consume.out").read_bytes(), consumed.read_bytes())

    def test_all_runs_remotely_and_then_comes_from_the_bucket(self):
        self.build(remote=ACTIONS)
        self.assertIn(20 * MIB, s3.sizes(f"{self.prefix}/objects").values())
        self.forget_copies()
        self.locally("clean")
        self.build(remote=1, cached=ACTIONS - 1)


if __name__ == "__main__":
    if not WEED.exists():
        print("skipped: `tools/install-seaweedfs` has not been run")
        sys.exit(SKIPPED)
    bazel_harness.main("bazel-9")
