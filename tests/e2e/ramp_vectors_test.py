"""Keys go to the sides that a real Temporal server sent them to.

The observations are not part of the project. Without them this is skipped.
"""

import sys
import unittest
from collections import defaultdict

from harness import ROOT
from rollout_harness import RolloutTest

SKIPPED = 77
OBSERVED = ROOT.parent / "shared/data/ramp/ramp-observed.tsv"
VERSIONS = {"current": "v1", "ramping": "v2"}


def observations():
    """For each percentage as it is written, the version of each key."""
    sides = defaultdict(dict)
    for row in OBSERVED.read_bytes().splitlines()[1:]:
        key, percent, side = row.decode().split("\t")
        sides[percent][key] = VERSIONS[side]
    return sides


class Vectors(RolloutTest):
    def setUp(self):
        super().setUp()
        self.start_server()
        self.start_ci("v1", "v2")

    def test_every_row_agrees(self):
        for percent, expected in observations().items():
            with self.subTest(percent):
                self.rollout("ramp", "v2", percent)
                self.assertEqual(self.sides(self.submit_keys(expected)), expected)

    def test_every_row_agrees_when_its_ramp_and_its_key_come_from_the_store(self):
        for percent, expected in observations().items():
            with self.subTest(percent):
                self.muster("disable", "v1")
                self.muster("disable", "v2")
                self.rollout("ramp", "v2", percent)
                job = self.submit_keys(expected)
                self.restart_server()
                self.muster("enable", "v1")
                self.muster("enable", "v2")
                self.assertEqual(self.sides(job), expected)


if __name__ == "__main__":
    if not OBSERVED.exists():
        print(f"skipped: there are no observations at {OBSERVED}")
        sys.exit(SKIPPED)
    unittest.main()
