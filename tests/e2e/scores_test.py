"""The default policies against published schedulers, on public traces.

The traces and their scorer are not part of the project. Without them this is skipped.
"""

import json
import subprocess
import sys
import unittest

from harness import PROGRAMS, ROOT

SKIPPED = 77
SHARED = ROOT.parent / "shared"
SCORER = SHARED / "tools/score"
TRACES = SHARED / "data/traces"
NODES = "openb_node_list_gpu_node.csv"


def score(method, *traces):
    command = [sys.executable, SCORER, method, PROGRAMS / "muster"]
    printed = subprocess.check_output(command + [TRACES / trace for trace in traces], text=True)
    print(*traces, printed, end="", file=sys.stderr)
    return json.loads(printed)


class Scores(unittest.TestCase):
    def test_gpus_are_packed_tightly(self):
        result = score("packing", NODES, "openb_pod_list_default.csv")
        self.assertGreaterEqual(result["gpu_allocated_percent"], 95.0)

    def test_gpus_are_packed_tightly_when_a_third_of_the_pods_name_models(self):
        result = score("packing", NODES, "openb_pod_list_gpuspec33.csv")
        self.assertGreaterEqual(result["gpu_allocated_percent"], 94.0)

    def test_backfilling_keeps_waits_short_and_starves_nobody(self):
        result = score("backfill", "KTH-SP2.swf")
        self.assertLessEqual(result["mean_bounded_slowdown"], 60)
        self.assertLessEqual(result["longest_wait_s"], 340_000)


if __name__ == "__main__":
    if not (SCORER.exists() and TRACES.exists()):
        print(f"skipped: there is no scorer at {SCORER}, or no traces in {TRACES}")
        sys.exit(SKIPPED)
    unittest.main()
