"""Each kind of fault: how it is brought about, healed, and known to have taken effect."""

import itertools
import os
import re
import signal
import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from hashlib import sha256
from typing import NamedTuple

from api import RESOURCE_EXHAUSTED, RpcError
from cluster import PARTITIONS, Cluster
from disk import Disk
from network import Host
from plan import Step
from process import Process
from threads import within

# Another fault may put off the effect of this one, as by keeping the store away during a takeover.
_EFFECT_PATIENCE_S = 8
_FULL = re.compile("is full|No space left")


class Effect(NamedTuple):
    target: str
    took_effect: bool


class Faults:
    """Each public method is a kind of the plan, and returns once it has healed its fault."""

    def __init__(self, cluster: Cluster, count_refusals: Callable[[], int]) -> None:
        self._cluster = cluster
        self._count_refusals = count_refusals
        self._uploaders = itertools.cycle(
            [cluster.api(server, PARTITIONS[0], timeout=1) for server in cluster.servers]
        )

    def kill_worker(self, step: Step) -> Effect:
        return _end(self._worker(step), signal.SIGKILL, step)

    def stop_worker(self, step: Step) -> Effect:
        return _end(self._worker(step), signal.SIGTERM, step)

    def freeze_worker(self, step: Step) -> Effect:
        return _freeze(self._worker(step), step)

    def cut_worker(self, step: Step) -> Effect:
        return self._cut(self._worker(step), self._cluster.network.hosts, step)

    def kill_owner(self, step: Step) -> Effect:
        return _end(self._owner(step), signal.SIGKILL, step)

    def stop_owner(self, step: Step) -> Effect:
        return _end(self._owner(step), signal.SIGTERM, step)

    def freeze_owner(self, step: Step) -> Effect:
        return _freeze(self._owner(step), step)

    def cut_owner(self, step: Step) -> Effect:
        return self._cut(self._owner(step), self._cluster.network.hosts, step)

    def kill_all_servers(self, step: Step) -> Effect:
        with ExitStack() as down:
            killed = [down.enter_context(s.down(signal.SIGKILL)) for s in self._cluster.servers]
            time.sleep(step.length_s)
        return Effect("servers", any(killed))

    def freeze_past_takeover(self, step: Step) -> Effect:
        """It wakes to the calls of those who know no other server, and thinks itself the owner."""
        owner = self._owner(step)
        with owner.frozen() as was_running:
            was_replaced = self._await_takeover(owner, step)
        return Effect(owner.name, was_running and was_replaced)

    def isolate_past_takeover(self, step: Step) -> Effect:
        """Clients and workers still reach it, but it reaches neither the store nor its peers."""
        owner = self._owner(step)
        others = [each.host for each in (self._postgres(), *self._cluster.servers)]
        cut = self._cluster.network.cut(owner.host, others)
        was_replaced = self._await_takeover(owner, step)
        return Effect(owner.name, self._cluster.network.heal(cut) > 0 and was_replaced)

    def cut_from_peers(self, step: Step) -> Effect:
        """It stays the owner, but nothing can be forwarded to it."""
        return self._cut(self._owner(step), (each.host for each in self._cluster.servers), step)

    def lose_store_answers(self, step: Step) -> Effect:
        """A commit may go through while the owner hears nothing of it."""
        return self._cut(self._owner(step), [self._postgres().host], step, only_inbound=True)

    def stop_postgres(self, step: Step) -> Effect:
        """Its fast shutdown."""
        return _end(self._postgres(), signal.SIGINT, step)

    def crash_postgres(self, step: Step) -> Effect:
        """Its immediate shutdown, after which it recovers from its log."""
        return _end(self._postgres(), signal.SIGQUIT, step)

    def fill_store(self, step: Step) -> Effect:
        """It counts if a submission is refused, or the log of a server or of PostgreSQL says so."""
        programs = filter(None, [*self._cluster.servers, self._cluster.postgres])
        log_sizes = {program: program.log_size() for program in programs}
        refusals = self._count_refusals()

        def is_felt() -> bool:
            logs = (program.said_since(size) for program, size in log_sizes.items())
            return self._count_refusals() > refusals or any(map(_FULL.search, logs))

        return _fill(self._cluster.store_disk, step, is_felt)

    def fill_blobs(self, step: Step) -> Effect:
        return _fill(self._cluster.blob_disk, step, self._refuses_a_blob)

    def _worker(self, step: Step) -> Process:
        return self._cluster.workers[step.pick % len(self._cluster.workers)]

    def _owner(self, step: Step) -> Process:
        return self._cluster.owner(PARTITIONS[step.pick % len(PARTITIONS)])

    def _postgres(self) -> Process:
        assert self._cluster.postgres
        return self._cluster.postgres

    def _await_takeover(self, owner: Process, step: Step) -> bool:
        """And then the fault's length, in which the new owner gets ahead of the old."""
        was_replaced = within(_EFFECT_PATIENCE_S, lambda: self._owner(step) is not owner)
        time.sleep(step.length_s)
        return was_replaced

    def _cut(
        self, victim: Process, others: Iterable[Host], step: Step, only_inbound: bool = False
    ) -> Effect:
        cut = self._cluster.network.cut(victim.host, others, only_inbound=only_inbound)
        victim.note(f"cut off: {step.kind}")
        time.sleep(step.length_s)
        victim.note("healed")
        return Effect(victim.name, self._cluster.network.heal(cut) > 0)

    def _refuses_a_blob(self) -> bool:
        """Output that finds no room waits in silence, so this asks for an answer."""
        data = os.urandom(1 << 20)  # A small one may be kept in the store instead.
        blob = {"digest": {"hash": sha256(data).hexdigest(), "size_bytes": len(data)}, "data": data}
        try:
            (answer,) = next(self._uploaders).ask("BatchUpdateBlobs", requests=[blob]).responses
            code: int = answer.status.code
        except RpcError as error:
            code = error.code().value[0]
        return code == RESOURCE_EXHAUSTED


def _end(victim: Process, how: signal.Signals, step: Step) -> Effect:
    with victim.down(how) as was_ready:
        time.sleep(step.length_s)
    return Effect(victim.name, was_ready)


def _freeze(victim: Process, step: Step) -> Effect:
    with victim.frozen() as was_running:
        time.sleep(step.length_s)
    return Effect(victim.name, was_running)


def _fill(disk: Disk, step: Step, is_felt: Callable[[], bool]) -> Effect:
    with disk.full():
        time.sleep(step.length_s)
        return Effect(disk.path.name, within(_EFFECT_PATIENCE_S, is_felt, pause=0.2))
