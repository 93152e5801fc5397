"""The .deb, unpacked, and used by an account that is not root. Nothing is installed."""

import configparser
import os
import pwd
import re
import signal
import subprocess
import tempfile
import unittest
from pathlib import Path

from harness import FREE_PORTS, PROGRAMS, PoolTest

UNITS = ("muster-server.service", "muster-worker.service")
NOBODY = pwd.getpwnam("nobody")
AS_NOBODY = ("setpriv", f"--reuid={NOBODY.pw_uid}", f"--regid={NOBODY.pw_gid}", "--clear-groups")


class Deb(PoolTest):
    @classmethod
    def setUpClass(cls):
        scratch = Path(cls.enterClassContext(tempfile.TemporaryDirectory(prefix="muster-deb-")))
        scratch.chmod(0o755)
        config = PROGRAMS / "CPackConfig.cmake"
        subprocess.run(["cpack", "--config", config, "-G", "DEB", "-B", scratch], check=True)
        (deb,) = scratch.glob("*.deb")
        cls.tree = scratch / "tree"
        subprocess.run(["dpkg-deb", "--raw-extract", deb, cls.tree], check=True)

    def setUp(self):
        super().setUp()
        self.env["PATH"] = f"{self.tree}/usr/bin:{os.defpath}"
        del self.env["MUSTER_HOME"]
        self.as_user = ()
        if os.geteuid() == 0:
            self.as_user = AS_NOBODY
            os.chown(self.dir, NOBODY.pw_uid, NOBODY.pw_gid)

    def muster(self, *arguments, **options):
        return self.call(*self.as_user, "muster", *arguments, **options)

    def start_as_user(self, *command, ready):
        process = self.start(*self.as_user, *command)
        return self.await_ready(process, lambda: ready in process.err.read_text())

    def start_unit(self, name, *flags, ready):
        """Runs its command as systemd would, with this test's directory for the root."""
        unit = configparser.ConfigParser(interpolation=None)
        unit.read(self.tree / "lib/systemd/system" / name)
        service = {
            key: value.replace("/var/", f"{self.dir}/var/").replace("%H", "host")
            for key, value in unit["Service"].items()
        }
        self.assertEqual(service["user"], "muster")
        self.assertIn(
            "\nMUSTER_FLAGS=", Path(f"{self.tree}{service['environmentfile']}").read_text()
        )
        self.env.update([service["environment"].split("=")])
        command = service["execstart"].replace("$MUSTER_FLAGS", " ".join(flags))
        return self.start_as_user(*f"{self.tree}{command}".split(), ready=ready)

    def assert_a_sweep_works(self):
        self.muster("submit", "-n", "ids", "--array", "1-5", "--wait", "--", "id", "-u")
        uids = re.findall(r"(\d+)$", self.muster("logs", "ids").out, re.MULTILINE)
        self.assertEqual(uids, [str(self.dir.stat().st_uid)] * 5)
        self.assertNotIn("0", uids)

    def test_up_and_a_sweep(self):
        self.start_as_user("muster", "up", *FREE_PORTS, ready="is connected")
        self.assert_a_sweep_works()
        self.assertTrue((self.dir / ".local/state/muster/muster.db").exists())

    def test_the_units_commands_make_a_pool(self):
        server = self.start_unit(UNITS[0], *FREE_PORTS, ready="serving at")
        worker = self.start_unit(UNITS[1], ready="host is connected")
        server.send_signal(signal.SIGHUP)
        server.await_remark("SIGHUP")
        self.assert_a_sweep_works()
        self.assertTrue((self.dir / "var/lib/muster/muster.db").exists())
        self.assertEqual((worker.end(signal.SIGTERM), server.end(signal.SIGTERM)), (0, 0))

    def test_systemd_finds_no_fault_in_the_units(self):
        for name in UNITS:
            text = (self.tree / "lib/systemd/system" / name).read_text()
            (self.dir / name).write_text(text.replace("=/usr/", f"={self.tree}/usr/"))
        # It only warns of a key or a value that it does not know.
        self.assertEqual(self.call("systemd-analyze", "verify", "--man=no", *UNITS).err, "")

    def test_it_has_its_manual_completions_and_notices(self):
        bundled = "grpc absl protobuf re2 c-ares zstd farmhash cli11 nlohmann-json fmt preact uplot"
        for name in [
            "man/man1/muster.1.gz",
            "bash-completion/completions/muster",
            "zsh/vendor-completions/_muster",
            "fish/vendor_completions.d/muster.fish",
            "doc/muster/copyright",
            *(f"doc/muster/bundled/{name}/copyright" for name in bundled.split()),
        ]:
            self.assertGreater((self.tree / "usr/share" / name).stat().st_size, 100, name)

    def test_settings_are_private_and_survive_an_upgrade(self):
        files = [file for file in self.tree.glob("etc/**/*") if not file.is_dir()]
        self.assertCountEqual(
            (self.tree / "DEBIAN/conffiles").read_text().split(),
            [f"/{file.relative_to(self.tree)}" for file in files],
        )
        self.assertEqual({file.stat().st_mode & 0o777 for file in files}, {0o600})

    def test_it_depends_on_its_libraries_and_on_what_its_scripts_run(self):
        depends = re.search(r"^Depends: (.*)", (self.tree / "DEBIAN/control").read_text(), re.M)
        names = {each.split()[0] for each in depends[1].split(",")}
        self.assertLess({"libcsv3", "libssl3", "adduser", "procps"}, names)


if __name__ == "__main__":
    unittest.main()
