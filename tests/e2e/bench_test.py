"""The benchmarks run, report in the agreed shape, and clean up. Their figures are not judged."""

import json
import signal
import sys
import unittest
from pathlib import Path

from harness import PROGRAMS, ROOT, PoolTest, is_alive, pick, processes_with, until

# Stands in for a program that bench/compare runs. Every figure has the next of its values.
FAKE_RUNNER = """#!/bin/sh
call="$(basename "$0") $*${MUSTER_BENCH_STORE:+ on ${MUSTER_BENCH_STORE%%:*}}"
echo "$call" >>calls
value=$(echo $VALUES | cut -d ' ' -f $(grep -cxF "$call" calls))
for figure in tasks_per_s p50_ms p99_ms placements_per_s bytes_per_task extra_server_mib \\
  up_mib_per_s down_mib_per_s zstd_up_mib_per_s zstd_down_mib_per_s lone_writes_per_s; do
  members="$members\\"$figure\\": $value, "
done
echo "{$members\\"writes_per_s\\": $value}"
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

    def test_growth(self):
        table = self.call(ROOT / "bench/growth", 200, env={"MUSTER_PROGRAMS": str(PROGRAMS)}).out
        self.assertRegex(table, r"\| queue tree (\| [\d.]+ ){4}\|")

    def test_the_queue_through_python(self):
        flags = ("--muster", PROGRAMS / "muster", 2500)
        line = json.loads(self.call(sys.executable, "-B", ROOT / "bench/python-queue", *flags).out)
        self.assertEqual(pick(line, "workload", "n", "durable"), ("python-queue", 2500, True))
        self.assertEqual(
            pick(line, "peer", "version"), pick(self.measure("queue", 1), "peer", "version")
        )
        self.assertGreater(line["tasks_per_s"], 0)
        self.assertEqual(processes_with(f"TMPDIR={self.dir}"), {})


class Compare(PoolTest):
    def compare(self, *flags, ours, peers, code=0):
        """The cells of the table's rows."""
        for name, values in [("bench", ours), ("python-queue", ours), ("peers", peers)]:
            (self.dir / name).write_text(FAKE_RUNNER.replace("$VALUES", values))
            (self.dir / name).chmod(0o755)
            flags += (f"--{name}", name)
        table = self.call(sys.executable, "-B", ROOT / "bench/compare", *flags, code=code).out
        return [[cell.strip() for cell in row.split("|")[1:-1]] for row in table.splitlines()[2:]]

    def test_it_alternates_and_takes_medians(self):
        (row,) = self.compare("--only=spawn", "--rounds=3", ours="900 300 200", peers="100 700 150")
        figures = ["300 (200 to 900)", "xargs", "150 (100 to 700)", "2.00", "at least 0.8x: met"]
        self.assertEqual(row[:-1], ["spawn", "tasks_per_s", *figures])
        self.assertIn("Stores nothing", row[-1])
        self.assertEqual(self.lines("calls"), ["peers xargs spawn", "bench spawn"] * 3)

    def test_one_table_has_every_workload_and_judges_each_target(self):
        self.dir.chmod(0o711)  # PostgreSQL does not run as root.
        rows = self.compare("--rounds=1", ours="400 400", peers="100 100 100 100")
        self.assertEqual(
            [(row[0], row[3], row[6]) for row in rows if row[3]],
            [
                ("queue", "graphile-worker", "at least 6x: MISSED"),
                ("jobs", "graphile-worker", "at least 3x: met"),
                ("python-queue", "graphile-worker", ""),
                ("queue-postgresql", "graphile-worker", "at least 2x: met"),
                ("latency", "beanstalkd", "at most 1.25x: MISSED"),
                ("latency", "beanstalkd", ""),
                ("spawn", "xargs", "at least 0.8x: met"),
                ("run", "muster-bench call", "at most 1x: met"),
                ("core", "muster-bench core 1000 100000", "at least 0.5x: met"),
                ("core", "muster-bench core 1000 100000", "at most 200: MISSED"),
                ("watched", "muster-bench queue 1000000", "at least 0.8x: met"),
            ],
        )
        self.assertEqual({row[0] for row in rows if not row[3]}, {"blob", "writes"})
        calls = {
            f"python-queue --muster {self.dir}/muster",
            "bench queue on postgresql",
            "bench call",
            "bench core 10000 1000000",
            "bench watched 1000000",
        }
        self.assertLess(calls, set(self.lines("calls")))

    def test_the_other_peers_have_rows_but_no_targets(self):
        rows = self.compare("--only=spawn", "--all-peers", "--rounds=1", ours="1", peers="2")
        others = [(peer, "") for peer in ("parallel", "ray", "nomad", "slurm")]
        self.assertEqual(
            [(row[3], row[6]) for row in rows], [("xargs", "at least 0.8x: MISSED"), *others]
        )
        self.assertEqual(self.lines("calls").count("bench spawn"), 1)

    def test_a_failure_keeps_the_rows_before_it(self):
        flags = ("--only=queue", "--only=jobs", "--rounds=1")
        rows = self.compare(*flags, ours="1", peers="2 garbled", code=1)
        self.assertEqual([row[0] for row in rows], ["queue"])


if __name__ == "__main__":
    unittest.main()
