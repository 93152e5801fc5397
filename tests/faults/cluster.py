"""The pool under test: servers, workers and PostgreSQL, each on a host of its own."""

import json
import os
import re
import shutil
import signal
import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from api import PROGRAMS, Api, RpcError
from disk import Disk
from history import Damage, History, Ownership
from isolation import run
from network import SUBNET, Host, Network
from process import Process
from threads import spawn, within

PARTITIONS = ("default", "second")
PORT = 7420
LEASE_S = 2
TAKEOVER_S = 1
# Only a run that is failing waits this long.
PATIENCE_S = 120

_AS_POSTGRES = ["setpriv", "--reuid=postgres", "--regid=postgres", "--clear-groups"]
# Its log is in small files that are never reused, so that a full disk stops that too.
_POSTGRES_SETTINGS = """
listen_addresses = '*'
unix_socket_directories = ''
dynamic_shared_memory_type = sysv
shared_buffers = 32MB
max_wal_size = 32MB
wal_recycle = off
"""


class Cluster:
    def __init__(self, store: str, directory: Path, history: History) -> None:
        self.directory = directory
        self.network = Network()
        self.is_shared = store == "postgresql"
        self._history = history
        self._logs = directory / "logs"
        self._logs.mkdir()
        self._owners: dict[str, Ownership] = {}
        self._owners_lock = threading.Lock()
        path = f"{PROGRAMS}:{os.environ['PATH']}"
        self._env = {"PATH": path, "TMPDIR": os.environ["TMPDIR"]}
        # Under /run, where PostgreSQL's account can reach them whatever `directory` allows.
        self.store_disk = Disk(Path("/run/disks/store"))
        self.blob_disk = Disk(Path("/run/disks/blobs"))

        self.postgres = self._start_postgres() if self.is_shared else None
        self.servers = [self._start_server(f"server{n}") for n in range(3 if self.is_shared else 1)]
        self._await_ready(self.servers)
        self.token = json.loads((self._home("server0") / "server.json").read_text())["token"]
        self._make_partitions()
        self.workers = self._start_workers()
        self._await_ready(self.workers)
        for server in self.servers:
            spawn(self._watch_owners, server)
        if not within(PATIENCE_S, lambda: len(self._owners) == len(PARTITIONS)):
            raise RuntimeError("a partition never had an owner")

    def api(self, server: Process, partition: str, timeout: float) -> Api:
        return Api(server.name, _addresses([server]), self.token, partition, timeout)

    def client_env(self, partition: str) -> dict[str, str]:
        return self._env | {
            "MUSTER_HOME": str(self._home("clients")),
            "MUSTER_SERVER": _addresses(self.servers),
            "MUSTER_TOKEN": self.token,
            "MUSTER_PARTITION": partition,
        }

    def owner(self, partition: str) -> Process:
        """The latest that any server has told of."""
        return next(each for each in self.servers if each.name == self._owners[partition].owner)

    def damage(self) -> list[Damage]:
        """The first that each server has logged."""
        found = ((each, re.search(".* is damaged.*", each.said_since(0))) for each in self.servers)
        return [Damage(server.name, line[0]) for server, line in found if line]

    def is_broken(self) -> bool:
        """The run has failed then, and the pool may never answer again."""
        return bool(self.damage()) or any(server.has_crashed for server in self.servers)

    def crash_everything(self) -> None:
        """So that what is read next comes from the store, and from nobody's memory."""
        with ExitStack() as restarts:
            for server in self.servers:
                restarts.enter_context(server.down(signal.SIGKILL))
            if self.postgres:
                with self.postgres.down(signal.SIGQUIT):
                    pass

    def keep_store(self) -> None:
        """The disks go with the namespaces."""
        with ExitStack() as frozen:
            for server in self.servers:
                frozen.enter_context(server.frozen())
            # PostgreSQL may delete a file meanwhile.
            with suppress(shutil.Error):
                shutil.copytree(self.store_disk.path, self.directory / "store")

    def _home(self, name: str) -> Path:
        is_on_store = name == "server0" and not self.is_shared
        return (self.store_disk.path if is_on_store else Path("/run/homes")) / name

    def _start(
        self,
        host: Host,
        command: list[str],
        env: dict[str, str],
        ready_remark: str | None,
        may_exit: bool = False,
    ) -> Process:
        env = self._env | env | {"MUSTER_HOME": str(self._home(host.name))}
        return Process(host, command, env, self._logs, self._history, ready_remark, may_exit)

    def _await_ready(self, processes: list[Process]) -> None:
        for process in processes:
            if not within(PATIENCE_S, process.is_ready):
                raise RuntimeError(f"{process.name} did not start: {process.said_since(0)[-1000:]}")

    def _start_postgres(self) -> Process:
        programs = max(
            Path("/usr/lib/postgresql").glob("*/bin"), key=lambda p: float(p.parent.name)
        )
        data = self.store_disk.path / "data"
        data.mkdir()
        shutil.chown(data, "postgres")
        options = ("-U", "muster", "--auth=trust", "--no-locale", "-E", "UTF8", "--wal-segsize=1")
        run(*_AS_POSTGRES, programs / "initdb", "-D", data, *options)
        with (data / "postgresql.conf").open("a") as settings:
            settings.write(_POSTGRES_SETTINGS)
        (data / "pg_hba.conf").write_text(f"host all all {SUBNET}.0/24 trust\n")
        postgres = self._start(
            self.network.add_host("postgres"),
            [*_AS_POSTGRES, str(programs / "postgres"), "-D", str(data)],
            {},
            "ready to accept connections",
            may_exit=True,
        )
        self._await_ready([postgres])
        return postgres

    def _start_server(self, name: str) -> Process:
        host = self.network.add_host(name)
        command = ["muster", "server", "--json", "--listen", f"{host.ip}:{PORT}", "--insecure"]
        command += ["--lease", f"{LEASE_S}s", "--blobs", str(self.blob_disk.path / "blobs")]
        if self.postgres:
            command += ["--store", f"postgresql://muster@{self.postgres.host.ip}/postgres"]
            command += ["--takeover", f"{TAKEOVER_S}s"]
        return self._start(host, command, {}, '"grpc"')

    def _muster(self, *arguments: str | Path) -> str:
        settings = (f"{name}={value}" for name, value in self.client_env(PARTITIONS[0]).items())
        return run("env", "-i", *settings, "muster", *arguments)

    def _make_partitions(self) -> None:
        root = {"name": "root", "submitacl": "*", "queues": [{"name": "default"}]}
        partitions = [{"name": name, "queues": [root]} for name in PARTITIONS]
        file = self.directory / "queues.yaml"
        file.write_text(json.dumps({"partitions": partitions}))
        self._muster("queue", "apply", file)

    def _start_workers(self) -> list[Process]:
        """Each partition has two that know every server, and for each server one that knows it."""
        token = self._muster("token", "create", "--user", "worker", "--role", "worker").strip()
        workers = []

        def start(partition: str, role: str, command: list[str], servers: list[Process]) -> None:
            env = {"MUSTER_SERVER": _addresses(servers), "MUSTER_TOKEN": token}
            host = self.network.add_host(f"{partition}-{role}")
            remark = "is connected" if command[0] == "muster" else None
            workers.append(self._start(host, command, self.client_env(partition) | env, remark))

        commands = ["muster", "worker", "--cpu", "6", "--gpu", "0", "--no-cgroups"]
        for partition in PARTITIONS:
            # These two have a new name at each start, and the others come back under their own.
            start(partition, "handlers", ["example-handlers", "serve"], self.servers)
            start(partition, "commands", commands, self.servers)
            for server in self.servers:
                role = f"via-{server.name}"
                start(partition, role, [*commands, "--name", role], [server])
        return workers

    def _watch_owners(self, server: Process) -> None:
        api = self.api(server, PARTITIONS[0], timeout=1)
        names = {_addresses([each]): each.name for each in self.servers}
        told = set()
        while True:
            with suppress(RpcError):
                for each in api.ask("ListPartitions").partitions:
                    claim = (each.name, each.epoch, names[each.owner] if each.owner else "")
                    if each.owner and claim not in told:
                        told.add(claim)
                        self._learn(Ownership(*claim, time.monotonic()))
            time.sleep(0.2)

    def _learn(self, ownership: Ownership) -> None:
        self._history.add(ownership)
        with self._owners_lock:
            if ownership.epoch >= self._owners.get(ownership.partition, ownership).epoch:
                self._owners[ownership.partition] = ownership


def _addresses(servers: list[Process]) -> str:
    return ",".join(f"{server.host.ip}:{PORT}" for server in servers)
