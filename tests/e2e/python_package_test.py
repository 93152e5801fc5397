"""The Python package as users get it: its wheel, its types, and its example."""

import re
import shutil
import sys
import unittest
import zipfile

from harness import ROOT
from python_harness import PACKAGE, PythonTest, muster

# A user's own generated code, in a package of the same name, goes into the default pool.
USES_THE_WHEEL = """
import muster
from muster.v1 import task_pb2
with muster.Client() as client:
    print(muster.__file__, task_pb2.Outcome.__name__, client.submit(["true"]).status().state)
"""


class Package(PythonTest):
    def test_the_wheel_needs_no_checkout_and_clashes_with_no_generated_code(self):
        litter = shutil.ignore_patterns("build", "dist", "*.egg-info")
        shutil.copytree(PACKAGE, self.dir / "source/python", ignore=litter)
        shutil.copytree(ROOT / "proto", self.dir / "source/proto")
        # It makes a source archive, and the wheel from that.
        self.call(sys.executable, "-m", "build", "--no-isolation", "-o", ".", "source/python")
        (wheel,) = self.dir.glob("*.whl")
        version = re.search(r"Muster VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[1]
        self.assertEqual(wheel.name, f"muster-{version}-py3-none-any.whl")
        with zipfile.ZipFile(wheel) as archive:
            archive.extractall(self.dir / "site")
        self.assertTrue((self.dir / "site/muster/py.typed").exists())
        self.call("protoc", "-Isource/proto", "--python_out=.", "muster/v1/task.proto")
        shutil.rmtree(self.dir / "source")

        self.start_server()
        used = self.call(
            *self.write_program(USES_THE_WHEEL), env={"PYTHONPATH": "site", "PATH": ""}
        )
        self.assertEqual(used.out, f"{self.dir}/site/muster/__init__.py Outcome queued\n")

    def test_its_enums_have_every_value_of_the_api(self):
        for kind, file, prefix in [
            (muster.State, "task", "TASK_STATE_"),
            (muster.Reason, "task", "REASON_"),
            (muster.Cause, "jobs", "CAUSE_"),
            (muster.VersionState, "rollouts", "VERSION_STATUS_"),
        ]:
            source = (ROOT / f"proto/muster/v1/{file}.proto").read_text()
            names = set(re.findall(rf"\b{prefix}(\w+) = [1-9]", source))
            self.assertEqual(set(kind.__members__), names | {"UNKNOWN"})

    def test_the_example_ramps_a_handler_under_load(self):
        self.start_server()
        *steps, verdict = self.call(
            sys.executable, ROOT / "examples/python_ramp.py"
        ).out.splitlines()
        self.assertEqual(verdict, "all 14000 calls were answered once")
        on_v2 = [int(step.split()[-1]) for step in steps]
        self.assertEqual((on_v2[0], on_v2[-1]), (0, 2000))
        self.assertEqual(on_v2[:5], sorted(set(on_v2[:5])))

        rollout = self.client.rollout("squares")
        status = rollout.status()
        self.assertEqual((status.current, status.ramping), ("v2", None))
        self.assertEqual(status.versions["v1"].state, muster.VersionState.DRAINED)
        self.assertEqual(sum(version.attempts for version in status.versions.values()), 14000)
        self.assertRaisesRegex(muster.ConflictError, "no worker", rollout.ramp, "v1", 10)
        self.assertEqual(rollout.ramp("v1", 0.1, force=True).percent, 0.1)
        self.assertIsNone(rollout.undo().ramping)


if __name__ == "__main__":
    unittest.main()
