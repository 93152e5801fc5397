"""Concurrent clients that submit, cancel and read, and the audit that reads everything after."""

import itertools
import random
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, TypeVar

from api import RpcError
from cluster import PARTITIONS, PATIENCE_S, Cluster
from history import Answer, Audit, History, Start, Submission, Work
from operations import Operations, Order, read_starts, submit_by_command
from process import Process
from threads import spawn, within

Result = TypeVar("Result")

# Longer than any freeze, so that what a woken server answers is heard.
_LOYAL_TIMEOUT_S = 20.0
_ROAMING_TIMEOUT_S = 0.7
_AUDIT_TIMEOUT_S = 20
_OPERATIONS_PER_S = 36
_STREAMED_PER_S = 8
_RECENT_JOBS = 12
_COMMANDS: tuple[Work, ...] = ("succeed", "print", "fail")


class AuditError(Exception):
    pass


class Workload:
    def __init__(
        self, cluster: Cluster, history: History, seed: int, tasks_due: Callable[[], float]
    ) -> None:
        """Commands come at a steady rate. Batches of handler calls keep up with `tasks_due`."""
        self.accepted_tasks = 0
        self.refusals = 0
        self.last_accepted_at = time.monotonic()
        self._cluster = cluster
        self._history = history
        self._tasks_due = tasks_due
        self._starts_file = cluster.directory / "starts"
        self._starts_file.touch()
        self._keys = itertools.count(1)
        self._accepted: dict[str, list[tuple[int, Order]]] = {name: [] for name in PARTITIONS}
        self._lock = threading.Lock()
        self._is_over = threading.Event()

        # A server's own clients call nobody else, whatever becomes of it.
        routes = [([server], _LOYAL_TIMEOUT_S) for server in cluster.servers]
        routes += [(cluster.servers, _ROAMING_TIMEOUT_S)] * 2
        self._mean_pause_s = len(routes) * len(PARTITIONS) / _OPERATIONS_PER_S
        self._clients = []
        for partition in PARTITIONS:
            for number, (servers, timeout) in enumerate(routes):
                chance = random.Random(f"{seed} {partition} {number}")
                ways = self._ways(servers, partition, timeout)
                self._clients.append(spawn(self._call, partition, ways, chance))
            for server in cluster.servers:
                chance = random.Random(f"{seed} {partition} {server.name}")
                (way,) = self._ways([server], partition, _LOYAL_TIMEOUT_S)
                self._clients.append(spawn(self._stream, partition, way, chance))
            self._clients.append(spawn(self._type, partition, random.Random(f"{seed} {partition}")))

    def audit(self) -> None:
        """For when the faults are healed. Raises AuditError if the pool does not answer."""
        self._is_over.set()
        if not within(PATIENCE_S, lambda: not any(each.is_alive() for each in self._clients)):
            raise AuditError("a submission got no answer after the faults were healed")
        auditors = [
            _Auditor(self._ways(self._cluster.servers, partition, _AUDIT_TIMEOUT_S))
            for partition in PARTITIONS
        ]
        # What is still unfinished after this is for the checker to name.
        within(PATIENCE_S, lambda: all(each.is_idle() for each in auditors), pause=0.3)
        self._cluster.crash_everything()
        began = time.monotonic()
        events = self._history.events()
        printers = {e.key for e in events if isinstance(e, Submission) and e.work == "print"}
        for auditor in auditors:
            auditor.read_everything(printers)
        self._history.add(Audit(began))

    def starts(self) -> Iterator[Start]:
        return read_starts(self._starts_file)

    def _ways(self, servers: list[Process], partition: str, timeout: float) -> list[Operations]:
        return [
            Operations(self._cluster.api(s, partition, timeout), self._history) for s in servers
        ]

    def _call(self, partition: str, ways: list[Operations], chance: random.Random) -> None:
        while not self._is_over.wait(chance.expovariate(1 / self._mean_pause_s)):
            recent = self._accepted[partition][-_RECENT_JOBS:]
            if not recent or chance.random() < 0.3:
                is_behind = self.accepted_tasks < self._tasks_due() and chance.random() < 0.3
                draw = self._draw_calls if is_behind else self._draw_commands
                self._submit(
                    draw(partition, chance), lambda order: chance.choice(ways).submit(order)
                )
                continue
            is_old = chance.random() < 0.1
            job, order = chance.choice(self._accepted[partition] if is_old else recent)
            with suppress(RpcError):
                _revisit(chance.choice(ways), job, order, chance)

    def _stream(self, partition: str, way: Operations, chance: random.Random) -> None:
        """As the C++ library submits. A frozen server wakes to one of these, unanswered."""
        mean_pause_s = len(self._cluster.servers) * len(PARTITIONS) / _STREAMED_PER_S
        while not self._is_over.wait(chance.uniform(0, 2 * mean_pause_s)):
            order = self._draw_commands(partition, chance)
            self._submit(order, lambda order: way.submit(order, by_session=True))

    def _type(self, partition: str, chance: random.Random) -> None:
        """As a user at the command line, which moves between the servers by itself."""
        env = self._cluster.client_env(partition)
        while not self._is_over.wait(chance.uniform(1, 3)):
            order = self._draw_commands(partition, chance)
            self._submit(order, lambda order: submit_by_command(self._history, order, env))

    def _submit(self, order: Order, send: Callable[[Order], Answer]) -> None:
        """Repeats it until its fate is known."""
        self._history.add(order.submission)
        may_exist = False
        while (answer := send(order)).verdict != "accepted":
            may_exist |= answer.verdict == "unknown"
            with self._lock:
                self.refusals += answer.verdict == "refused"
            if not may_exist:
                return
            time.sleep(0.1)
        with self._lock:
            self._accepted[order.submission.partition].append((answer.job, order))
            self.accepted_tasks += order.submission.tasks
            self.last_accepted_at = time.monotonic()

    def _draw_calls(self, partition: str, chance: random.Random) -> Order:
        tasks, first_number = chance.randint(50, 400), chance.randint(2, 1_000_000)
        key = f"k{next(self._keys)}"
        submission = Submission(partition, key, "factorize", tasks, first_number=first_number)
        return Order(submission, self._starts_file)

    def _draw_commands(self, partition: str, chance: random.Random) -> Order:
        work = chance.choices(_COMMANDS, (5, 4, 1))[0]
        tasks, once = chance.randint(1, 6), chance.random() < 0.4
        return Order(
            Submission(partition, f"k{next(self._keys)}", work, tasks, once),
            self._starts_file,
            # Faults must find some tasks running, and cancels some still waiting.
            run_s=chance.uniform(0.05, 1) if chance.random() < 0.3 else 0,
            delay_ms=chance.randint(200, 3000) if chance.random() < 0.2 else 0,
        )


def _revisit(way: Operations, job: int, order: Order, chance: random.Random) -> None:
    size = order.submission.tasks
    # Most other jobs have ended by the time that a cancel comes.
    cancel_weight = 10 if order.delay_ms else 1
    actions: list[tuple[int, Callable[[], object]]] = [
        (6, lambda: way.read_job(job)),
        (6, lambda: way.read_tasks(job, limit=50)),
        (2, lambda: way.follow(job, seconds=0.5)),
        (1, lambda: way.list_jobs(newest_first=True, limit=10)),
        (2, lambda: way.submit(order)),
        (cancel_weight, lambda: way.cancel(job, None)),
        (cancel_weight, lambda: way.cancel(job, chance.randint(1, size))),
    ]
    chance.choices([action for _, action in actions], [weight for weight, _ in actions])[0]()


class _Auditor:
    """Reads one partition through each server in turn, and waits out their restarts."""

    def __init__(self, ways: list[Operations]) -> None:
        self._ways = itertools.cycle(ways)

    def is_idle(self) -> bool:
        return not self._insist(Operations.has_unfinished_jobs)

    def read_everything(self, printers: set[str]) -> None:
        for job in self._jobs():
            from_task: int | None = 0
            # What is missing or damaged stays unread, and the checker says so.
            with suppress(_GoneError):
                while from_task is not None:
                    from_task = self._insist(Operations.read_tasks, job.id, from_task=from_task)
                if job.name in printers:
                    self._insist(Operations.read_output, job.id)

    def _jobs(self) -> Iterator[Any]:
        cursor = 0
        while True:
            page = self._insist(Operations.list_jobs, cursor=cursor)
            yield from page.jobs
            if not (cursor := page.next_cursor):
                return

    def _insist(self, read: Callable[..., Result], *arguments: Any, **options: Any) -> Result:
        deadline = time.monotonic() + PATIENCE_S
        while True:
            try:
                return read(next(self._ways), *arguments, **options)
            except RpcError as error:
                if arguments and error.code().name in ("NOT_FOUND", "DATA_LOSS"):
                    raise _GoneError from error
                if time.monotonic() > deadline:
                    raise AuditError(f"a read failed: {error.details()}") from error
            time.sleep(0.1)


class _GoneError(Exception):
    pass
