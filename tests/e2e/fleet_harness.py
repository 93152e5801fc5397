"""Fleet files, and the workers that a server starts from them."""

import contextlib
import json
import os
import signal
from pathlib import Path

from harness import gate, is_alive, pick, until
from queue_harness import QueueTest

PROCESS = {"process": {}}
STATES = ("starting", "idle", "busy", "draining", "stopping")


class FleetTest(QueueTest):
    """A fleet's workers outlive their server, so they are looked for and killed after a test."""

    def setUp(self):
        super().setUp()
        self.addCleanup(until, "every process has ended", self._kill_offspring)

    def _kill_offspring(self):
        offspring = self.offspring()
        for pid in offspring:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        return not offspring

    def offspring(self):
        """The environment of each process that has inherited this test's scratch directory."""
        found = {}
        for process in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                entries = (process / "environ").read_text(errors="replace").split("\0")
                env = dict(entry.split("=", 1) for entry in entries if "=" in entry)
                if env.get("TMPDIR") == str(self.dir) or (process / "cwd").readlink() == self.dir:
                    found[int(process.name)] = env
        return {pid: env for pid, env in found.items() if is_alive(pid)}

    def living(self, fleet="ci"):
        """The names of the fleet's workers that have a process, whatever the server believes."""
        envs = self.offspring().values()
        return {env["MUSTER_WORKER"] for env in envs if env.get("MUSTER_FLEET") == fleet}

    def write_script(self, name, body):
        """Returns it as a fleet file's command."""
        script = self.dir / name
        script.write_text(f"#!/bin/sh\nset -e\ncd {self.dir}\n{body}\n")
        script.chmod(0o755)
        return [f"./{name}"]

    def on_nodes(self, *nodes):
        """A provider that puts each worker on the next of these nodes."""
        start = f"""
place=0
for node in {" ".join(nodes)}; do
  place=$((place + 1))
  mkdir place-$place 2>/dev/null || continue
  muster worker --name "$MUSTER_WORKER" --fleet "$MUSTER_FLEET" --node $node >>workers.log 2>&1 &
  exit
done
echo "every node is full" >&2
exit 1"""
        stop = 'echo "$MUSTER_WORKER" >>stopped'
        scripts = {"start": start, "stop": stop}
        return {"command": {name: self.write_script(name, body) for name, body in scripts.items()}}

    def write_fleet(self, name="ci", provider=PROCESS, **keys):
        """As JSON, which is YAML too."""
        file = self.dir / f"{name}.yaml"
        file.write_text(json.dumps({"name": name, "provider": provider, **keys}, indent=1))
        return file.name

    def apply_fleet(self, name="ci", flags=(), **keys):
        (fleet,) = self.query("fleet", "apply", self.write_fleet(name, **keys), *flags)
        return fleet

    def start_fleet(self, name="ci", **keys):
        """Returns once it has its size, and no worker is outdated."""
        return self.apply_fleet(name, flags=["--wait"], **keys)

    def fleet(self, name="ci"):
        return next((each for each in self.query("fleet", "list") if each["name"] == name), {})

    def members(self, fleet="ci"):
        """The fleet's workers that the server lists, by name."""
        return {each["name"]: each for each in self.query("workers") if each["fleet"] == fleet}

    def await_fleet(self, name="ci", **fields):
        """A state that is not given must have no workers."""
        fields = dict.fromkeys(STATES, 0) | fields
        wanted = tuple(fields.values())
        until(f"{name} has {fields}", lambda: pick(self.fleet(name), *fields) == wanted)

    def hold(self, *flags, until_gate="go"):
        """Returns a job whose task is running, and the name of its worker."""
        job = self.submit(*flags, sh=gate(until_gate))
        self.await_counts(job, running=1)
        return job, self.task(job)["worker"]

    def assert_undisturbed(self, job):
        self.muster("wait", job)
        self.assertEqual(self.history(job, "state"), [("succeeded",)])
