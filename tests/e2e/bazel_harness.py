"""Real build tools, which tools/install-build-clients installs, against the real server."""

import ctypes
import fcntl
import os
import re
import shutil
import socket
import struct
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from harness import PATIENCE_S, ROOT, Process
from queue_harness import QueueTest

SKIPPED = 77
CLIENTS = ROOT / "tests/clients"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
INSTALLED = CACHE / "muster"


def leave_the_network():
    """From now on there is only loopback, if this process may make a network namespace."""
    clone_newnet, set_interface_flags, up = 0x40000000, 0x8914, 1
    if ctypes.CDLL(None).unshare(clone_newnet) == 0:
        with socket.socket() as any_socket:
            fcntl.ioctl(any_socket, set_interface_flags, struct.pack("16sH22x", b"lo", up))


def main(*clients):
    if missing := [name for name in clients if not (INSTALLED / name / "installed").exists()]:
        print(f"skipped: `tools/install-build-clients {' '.join(missing)}` has not been run")
        sys.exit(SKIPPED)
    leave_the_network()
    unittest.main()


class FarmTest(QueueTest):
    def builds(self):
        return [job for job in self.query("jobs") if job.get("targets")]


class BazelTest(FarmTest):
    """The tests of a class share a workspace and a JVM. Each starts from `bazel clean`."""

    version = None

    @classmethod
    def setUpClass(cls):
        scratch = Path(cls.enterClassContext(tempfile.TemporaryDirectory(prefix="muster-bazel-")))
        workspace = shutil.copytree(CLIENTS / "bazel-workspace", scratch / "workspace")
        cls.output_base = scratch / "output"
        cls.program = [str(CLIENTS / "bazel"), str(cls.version), str(cls.output_base)]
        env = {"PATH": os.defpath, "HOME": str(scratch), "XDG_CACHE_HOME": str(CACHE)}
        cls.place = {"cwd": workspace, "env": env | {"USER": "builder", "LC_ALL": "C.UTF-8"}}
        cls.addClassCleanup(cls.locally, "shutdown")

    @classmethod
    def locally(cls, *words):
        options = {"capture_output": True, "timeout": PATIENCE_S, **cls.place}
        result = subprocess.run([*cls.program, *words], **options)
        assert result.returncode == 0, result.stderr.decode(errors="replace")

    def setUp(self):
        super().setUp()
        self.locally("clean")

    def start_bazel(self, command, *words, token=None):
        card = self.card()
        remote = (
            f"--remote_executor=grpc://{card['grpc']}",
            f"--remote_header=authorization=Bearer {token or card['token']}",
        )
        bazel = Process([*self.program, command, *remote, *words], next(self.stems), **self.place)
        self.addCleanup(self._reap, bazel)
        return bazel

    def finish(self, bazel, code=0):
        """All that it printed."""
        ended = bazel.exit_code()
        said = bazel.err.read_text(errors="replace") + bazel.out.read_text(errors="replace")
        self.assertEqual(ended, code, said)
        return said

    def bazel(self, *words, code=0, **options):
        return self.finish(self.start_bazel(*words, **options), code)

    def assert_ran(self, said, *, remote=0, cached=0):
        """By the summary, as in "25 processes: 16 remote cache hit, 8 internal, 1 remote."."""
        (summary,) = re.findall(r"\d+ process(?:es)?: (.*)\.", said)
        counts = {how: int(count) for count, how in re.findall(r"(\d+) ([^,]+)", summary)}
        counts.pop("internal", None)
        expected = {"remote": remote, "remote cache hit": cached}
        self.assertEqual(counts, {how: count for how, count in expected.items() if count}, said)

    def output(self, name):
        (directory,) = self.output_base.glob("execroot/_main/bazel-out/*-fastbuild/bin")
        return directory / name
