"""The API and the stored records only grow, and the check of that can fail."""

import subprocess
import tempfile
import unittest
from pathlib import Path

TOOL = Path(__file__).resolve().parent.parent / "tools/record-schemas"
FOLDERS = ("v1", "stored")
SAMPLE = """
syntax = "proto3";
package p;
service Shop { rpc Buy(Order) returns (stream Order); }
message Order {
  enum Size { SMALL = 0; LARGE = 1; }
  string note = 1;
  int32 count = 2;
  oneof payment { string card = 3; string voucher = 4; }
  map<string, Size> sizes = 5;
}
"""
# What is replaced, by what, and the line that the record then misses.
BREAKS = [
    ("string note = 1;", "", "field p.Order.note = 1 singular string"),
    ("note = 1", "note = 9", "field p.Order.note = 1 singular string"),
    ("int32 count", "int64 count", "field p.Order.count = 2 singular int32"),
    ("int32 count", "int32 number", "field p.Order.count = 2"),
    ("int32 count", "repeated int32 count", "field p.Order.count = 2"),
    ("int32 count", "optional int32 count", "field p.Order.count = 2"),
    ("count = 2", 'count = 2 [json_name = "n"]', "field p.Order.count = 2"),
    ("string voucher = 4; }", "} string voucher = 4;", "field p.Order.voucher = 4 oneof(payment)"),
    ("<string, Size>", "<int32, Size>", "field p.Order.sizes = 5 map string to p.Order.Size"),
    ("LARGE = 1", "LARGE = 2", "value p.Order.Size.LARGE = 1"),
    ("stream Order", "Order", "method p.Shop.Buy takes p.Order returns stream p.Order"),
    ("service Shop", "service Store", "service p.Shop"),
]


def run_tool(*flags):
    result = subprocess.run([TOOL, *flags], capture_output=True, text=True)
    return result.returncode, result.stderr


class Checkout(unittest.TestCase):
    def test_its_records_are_true_and_whole(self):
        code, complaints = run_tool("--check")
        self.assertEqual(code, 0, f"\n{complaints}")


class Sample(unittest.TestCase):
    def setUp(self):
        self.root = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (self.root / "shipped").mkdir()
        for folder in FOLDERS:
            (self.root / "muster" / folder).mkdir(parents=True)
            (self.root / "shipped" / f"{folder}.txt").touch()
            self.write(folder, SAMPLE)
        self.assertEqual(self.tool(), (0, ""))

    def write(self, folder, text):
        (self.root / "muster" / folder / "sample.proto").write_text(text)

    def tool(self, *flags):
        return run_tool("--root", self.root, *flags)

    def test_each_break_is_caught(self):
        for old, new, line in BREAKS:
            with self.subTest(old=old, new=new):
                self.write("v1", SAMPLE.replace(old, new))
                code, complaints = self.tool("--check")
                self.assertEqual(code, 1)
                self.assertIn(f"shipped/v1.txt: gone or changed: {line}", complaints)

    def test_a_break_cannot_be_recorded(self):
        record = self.root / "shipped/stored.txt"
        before = record.read_text()
        self.write("stored", SAMPLE.replace("note = 1", "note = 9"))
        code, complaints = self.tool()
        self.assertEqual((code, record.read_text()), (1, before))
        self.assertIn("shipped/stored.txt: gone or changed: field p.Order.note = 1", complaints)

    def test_an_addition_fails_until_it_is_recorded(self):
        self.write("v1", SAMPLE + "message Gift { bool wrapped = 1; }")
        code, complaints = self.tool("--check")
        self.assertEqual(code, 1)
        self.assertIn("new, so run tools/record-schemas: field p.Gift.wrapped = 1", complaints)
        self.assertEqual(self.tool(), (0, ""))
        self.assertEqual(self.tool("--check"), (0, ""))


if __name__ == "__main__":
    unittest.main()
