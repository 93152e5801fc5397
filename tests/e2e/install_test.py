"""What `cmake --install` leaves is enough for another project to use the C++ library."""

import unittest

from harness import PROGRAMS, ROOT, PoolTest


class Install(PoolTest):
    def test_an_outside_project_builds_and_calls_a_handler(self):
        self.call("cmake", "--install", PROGRAMS, "--prefix", self.dir / "first")
        # So that it can rely on no path: neither its own, nor any in the checkout.
        prefix = (self.dir / "first").rename(self.dir / "moved")
        project = ROOT / "tests/clients/cmake-project"
        self.call("cmake", "-GNinja", "-S", project, "-B", "out", f"-DCMAKE_PREFIX_PATH={prefix}")
        commands = self.call("cmake", "--build", "out", "--verbose").out
        self.assertNotIn(str(ROOT), commands.replace(str(project), ""))

        self.env["PATH"] = str(prefix / "bin")
        self.start_server()
        self.assertEqual(self.call("out/shout").out, "hello!\n")


if __name__ == "__main__":
    unittest.main()
