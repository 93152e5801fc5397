"""Every row of docs/limits.md has a test."""

import re
import unittest
from importlib import import_module

from harness import ROOT
from limits_harness import TRIED

# These take too long to reach through the real programs, or refuse nothing.
IN_PARTS = {
    "Actions in a build": "core/builds_test.cc TakeNoActionPastTheLimit",
    "Blobs in a bucket": "blobs/sharing_test.cc WhileAllIsNewTheCacheGrowsToTwiceItsSize",
    "A server's copies": "blobs/sharing_test.cc CopiesKeepToTheirSize",
    "Changes that a deployment": "core/versions_test.cc HistoryAndDeploymentsAreBounded",
    "Starts; retirements": "core/reconcile_test.cc GrowthComesInCappedPasses",
    "Workers that are starting": "core/reconcile_test.cc GrowthComesInCappedPasses",
    "Lost workers": "core/worker_states_test.cc TheArchiveDropsItsOldestWhenItIsFull",
}
# Each needs minutes of waiting, a stalled disk, or 80 GiB.
UNTRIED = {"An object in S3", "An action that [is held]", "Submissions that wait", "An answer"}


class Page(unittest.TestCase):
    def test_each_row_is_claimed_once(self):
        for file in ROOT.glob("tests/e2e/limits*_test.py"):
            import_module(file.stem)
        page = (ROOT / "docs/limits.md").read_text()
        rows = [row for row in re.findall(r"(?m)^\| (.*?) \|", page) if row != "What"]
        claims = [*TRIED, *IN_PARTS, *UNTRIED]
        claimed = [row for claim in claims for row in rows if row.startswith(claim)]
        self.assertCountEqual(claimed, rows)
        self.assertEqual(len(claims), len(rows))

    def test_the_tests_of_parts_are_there(self):
        for file, name in map(str.split, IN_PARTS.values()):
            self.assertIn(name, (ROOT / "tests" / file).read_text())


if __name__ == "__main__":
    unittest.main()
