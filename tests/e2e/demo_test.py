"""`make demo` shows a real sweep, and leaves nothing behind."""

import contextlib
import os
import re
import signal
import unittest
from pathlib import Path

from harness import PROGRAMS, ROOT, PoolTest, until


class Demo(PoolTest):
    def start_demo(self):
        # In a group of its own, as a terminal would start it.
        demo = self.start(ROOT / "examples/demo.sh", PROGRAMS, process_group=0)
        self.addCleanup(demo.end, signal.SIGTERM)
        return demo

    def processes_left(self):
        left = []
        for directory in Path("/proc").glob("[0-9]*/cwd"):
            with contextlib.suppress(OSError):
                if directory.readlink().is_relative_to(self.dir):
                    left.append(directory.parent.name)
        return left

    def assert_nothing_is_left(self):
        until("its processes are gone", lambda: not self.processes_left())
        self.assertEqual(list(self.dir.glob("muster-demo-*")), [])
        self.assertFalse(self.home.exists(), "it used the caller's MUSTER_HOME")

    def test_two_workers_pack_every_source_file(self):
        demo = self.start_demo()
        self.assertEqual(demo.exit_code(), 0)
        shown = demo.out.read_text()
        first, second = re.findall(r"(?m)^ +(\d+) (?:first|second)$", shown)
        packed = int(first) + int(second)
        self.assertGreater(packed, 100)
        self.assertIn(f"all {packed} match", shown)
        self.assert_nothing_is_left()

    def test_ctrl_c_stops_everything(self):
        # A gzip that never ends holds the demo in the middle of its sweep.
        (self.dir / "gzip").write_text(f"#!/bin/sh\necho >>{self.dir}/starts; sleep 300\n")
        (self.dir / "gzip").chmod(0o755)
        self.env["PATH"] = f"{self.dir}:{self.env['PATH']}"
        # A shell cannot trap a signal that it inherits as ignored, as background jobs do.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        demo = self.start_demo()
        self.await_lines("starts", 2)
        self.assertTrue(self.processes_left())
        os.killpg(demo.pid, signal.SIGINT)
        self.assertEqual(demo.exit_code(), 130)
        self.assert_nothing_is_left()


if __name__ == "__main__":
    unittest.main()
