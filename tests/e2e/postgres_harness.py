"""Several servers on a real PostgreSQL, each with a home of its own."""

import json
import subprocess

from harness import FREE_PORTS, ROOT, PoolTest, until


class Postgres:
    def __init__(self, directory):
        self.directory = directory
        self.url = self.start()

    def _tell(self, action):
        command = [ROOT / "tools/scratch-postgres", action, self.directory]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()

    def start(self):
        self.is_running = True
        return self._tell("start")

    def kill(self):
        if self.is_running:
            self.is_running = False
            self._tell("kill")


class ClusterTest(PoolTest):
    """Commands go to the server "a", which has the usual home, until `use` says otherwise."""

    def setUp(self):
        super().setUp()
        self.dir.chmod(0o711)  # Under root, PostgreSQL runs as another user.
        self.postgres = Postgres(self.dir / "postgres")
        self.addCleanup(self.postgres.kill)
        self.shared = ("--store", self.postgres.url, "--blobs", self.dir / "shared")

    def join(self, name, *flags):
        """The process gains `address` and `token`."""
        home = self.home if name == "a" else self.dir / f"home-{name}"
        command = ("muster", "server", "--json", *FREE_PORTS, *self.shared, *flags)
        server = self.start(*command, env={"MUSTER_HOME": str(home)})
        self.await_ready(server, server.out.read_text)
        card = json.loads((home / "server.json").read_text())
        server.address, server.token, server.http = card["grpc"], card["token"], card["http"]
        return server

    def use(self, *servers):
        self.env["MUSTER_TOKEN"] = servers[0].token
        self.env["MUSTER_SERVER"] = ",".join(server.address for server in servers)

    def at(self, server):
        """The environment for one command."""
        return {"MUSTER_SERVER": server.address, "MUSTER_TOKEN": server.token}

    def owners(self):
        return {each["name"]: each["owner"] for each in self.query("partitions")}

    def await_owner(self, server, partition="default"):
        until(f"{partition} has moved", lambda: self.owners()[partition] == server.address)
