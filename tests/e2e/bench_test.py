"""The benchmarks run, report in the agreed shape, and clean up. Their figures are not judged."""

import json
import signal
import sys
import unittest
from pathlib import Path

from harness import ROOT, PoolTest, is_alive, pick, until

# Stands in for either program that bench/compare runs, and gives its figures in turn.
FAKE_RUNNER = """#!/bin/sh
echo "$@" >>calls
echo '{{"tasks_per_s":' $(echo {figures} | cut -d ' ' -f $(grep -cx "$*" calls)) '}}'
"""


class Bench(PoolTest):
    def measure(self, workload, *counts):
        line = json.loads(self.call("muster-bench", workload, *counts).out)
        self.assertEqual(pick(line, "peer", "workload", "n"), ("muster", workload, counts[-1]))
        self.assertIn(line["version"], self.muster("version").out)
        self.assertEqual(list(self.dir.iterdir()), [])
        return line

    def start_endless(self):
        """Returns the benchmark and the pids of its server and worker."""
        bench = self.start("muster-bench", "latency", 100_000_000)
        children = Path(f"/proc/{bench.pid}/task/{bench.pid}/children")
        self.await_ready(bench, lambda: len(children.read_text().split()) == 2)
        return bench, children.read_text().split()

    def test_throughput(self):
        for workload, tasks in [("queue", 2500), ("watched", 2500), ("jobs", 150), ("spawn", 50)]:
            line = self.measure(workload, tasks)
            self.assertIs(line["durable"], True)
            self.assertGreater(line["tasks_per_s"], 0)

    def test_latency(self):
        line = self.measure("latency", 20)
        self.assertTrue(0 < line["p50_ms"] <= line["p99_ms"])

    def test_whole_processes(self):
        for workload in ("run", "call"):
            self.assertGreater(self.measure(workload, 2)["p50_ms"], 0)

    def test_scale(self):
        line = self.measure("scale", 20)
        self.assertEqual(line["tasks"], 44_000)
        self.assertGreater(line["restart_to_grant_s"], 0)

    def test_blobs(self):
        self.assertGreater(self.measure("blob", 3)["zstd_down_mib_per_s"], 0)
        self.assertGreater(self.measure("writes", 100)["writes_per_s"], 0)

    def test_core(self):
        line = self.measure("core", 20, 10_050)
        self.assertGreater(line["placements_per_s"], 0)
        self.assertIn("bytes_per_task", line)

    def test_ramp_and_retire(self):
        self.assertEqual(self.measure("ramp", 20_000)["job_size"], 1)
        line = json.loads(self.call("muster-bench", "retire", 100, 10).out)
        self.assertEqual(line["victims"], 10)

    def test_packed_uses_no_more_node_hours_than_agones_on_any_day(self):
        line = self.measure("days", 3)
        self.assertEqual(line["days_worse"], 0)
        self.assertLess(line["gathering_node_hours"], line["packed_node_hours"])
        self.assertLess(line["packed_node_hours"], line["agones_node_hours"])

    def test_wrong_usage(self):
        for arguments in [(), ("sort",), ("queue", 0), ("queue", "x"), ("core", 5)]:
            self.assertIn("usage", self.call("muster-bench", *arguments, code=2).err)

    def test_an_interrupted_run_leaves_nothing(self):
        bench, children = self.start_endless()
        self.assertEqual((bench.end(signal.SIGINT), bench.out.read_text()), (1, ""))
        self.assertFalse(any(map(is_alive, children)))
        self.assertEqual(list(self.dir.glob("muster-bench-*")), [])

    def test_a_killed_run_leaves_no_process(self):
        bench, children = self.start_endless()
        bench.end(signal.SIGKILL)
        until("its children are gone", lambda: not any(map(is_alive, children)))

    def test_compare_alternates_and_takes_medians(self):
        for name, figures in [("ours", "900 300 200"), ("peers", "100 700 150")]:
            (self.dir / name).write_text(FAKE_RUNNER.format(figures=figures))
            (self.dir / name).chmod(0o755)
        flags = ("--bench", "ours", "--only", "spawn", "--rounds", 3)
        table = self.call(
            sys.executable, ROOT / "bench/compare", *flags, env={"MUSTER_PEERS": "peers"}
        ).out
        self.assertRegex(table, r"300 \(200 to 900\) +\| xargs +\| 150 \(100 to 700\) +\| 2.00")
        self.assertEqual(self.lines("calls"), ["xargs spawn", "spawn"] * 3)


if __name__ == "__main__":
    unittest.main()
