"""A worker's side of docs/worker-protocol.md, as a state machine with no clock, thread or I/O."""

import math
from collections import OrderedDict, deque
from typing import Any, NamedTuple

from ._task import Attempt, Kind
from ._wire import FULL_MESSAGE_BYTES, Message

MAX_PREFETCH = 4096

# News that frees no slot waits this long for more, which makes one commit of many.
_LINGER_S = 0.01
# With this many messages unanswered, news piles up here rather than at the server.
_MESSAGES_IN_FLIGHT = 2
_LONGEST_HEARTBEAT_S = 5.0
# So that a very short lease does not turn every slow commit into a reconnection.
_LEAST_PATIENCE_S = 2.0
# The task may be running elsewhere by now, so this is only time enough to return.
_ABANDONED_GRACE_S = 1.0
_REPORT_OVERHEAD_BYTES = 256
_DEPTH_WINDOW_S = 0.05

# The attempt, its time in microseconds, its result, and its failure: a reason and a message, or
# STOPPED. A plain tuple, since there is one for every task.
Failure = tuple[str, str]
Report = tuple[int, int, bytes, Failure | None]
STOPPED: Failure = ("", "")


class _Sent(NamedTuple):
    sequence: int
    at: float
    reports: list[Report]


class _PrefetchDepth:
    """As many tasks as the worker lately got through in one window, and 0 once they are slow."""

    def __init__(self) -> None:
        self.lapses_at = 0.0
        self._current = self._previous = 0

    def count(self, now: float) -> None:
        if now >= self.lapses_at - _DEPTH_WINDOW_S:
            self._previous = self._current if now < self.lapses_at else 0
            self._current = 0
            self.lapses_at = now + 2 * _DEPTH_WINDOW_S
        self._current += 1

    def at(self, now: float) -> int:
        if now >= self.lapses_at:
            return 0
        return min(max(self._current, self._previous), MAX_PREFETCH)


def _amounts(resources: Message) -> dict[str, int]:
    named = {f"named {name}": amount for name, amount in resources.named.items()}
    usual = {
        "cpu": resources.cpu_millis,
        "mem": resources.memory_bytes,
        "gpu": resources.gpu_millis,
    }
    return usual | named


class Holdings:
    def __init__(self, hello: Message, slots: int, fixed_prefetch: int | None) -> None:
        self.running: dict[int, Attempt] = {}
        self.is_leaving = False
        self.lease_s = 0.0  # Until a server has answered.
        self._hello = hello
        self._slots = slots
        self._free = _amounts(hello.capacity)
        self._fixed_prefetch = fixed_prefetch
        self._depth = _PrefetchDepth()
        self._lease_ends_at = 0.0
        # Those that have not started, in order of grant. The first go first.
        self._with_room: OrderedDict[int, Attempt] = OrderedDict()
        self._prefetched: OrderedDict[int, Attempt] = OrderedDict()

        # News for the server.
        self._started: set[int] = set()
        self._finished: deque[Report] = deque()
        self._given_back: list[int] = []
        self._news_since = math.inf

        self._owes_hello = True
        self._sequence = 0
        self._unacknowledged: deque[_Sent] = deque()
        self._last_sent_at = 0.0
        self._last_sent_depth = 0
        self._last_sent_leaving = False

    def is_empty(self) -> bool:
        """Nothing is held, and no report is unknown to the server."""
        unsure = any(sent.reports for sent in self._unacknowledged)
        return not (self.running or self._with_room or self._prefetched or self._finished or unsure)

    def on_disconnected(self) -> None:
        """What was not acknowledged may never have been stored, so it is news again."""
        self._owes_hello = True
        while self._unacknowledged:
            self._finished.extendleft(reversed(self._unacknowledged.pop().reports))

    def receive(self, message: Message, now: float) -> None:
        self.lease_s = message.lease_ms / 1000 or self.lease_s
        while self._unacknowledged and self._unacknowledged[0].sequence <= message.acknowledged:
            # Counted from the sending, the lease ends here no later than it does at the server.
            self._lease_ends_at = self._unacknowledged.popleft().at + self.lease_s
        for assignment in message.assignments:
            self._accept(assignment)
        for id in message.abandon:
            self._drop_if_waiting(id)
        self._given_back += filter(self._drop_if_waiting, [*message.recall, *message.stop])
        for ending, ids in ("stop", message.stop), ("abandon", message.abandon):
            for id in self.running.keys() & ids:
                self.end(self.running[id], ending, now)

    def _accept(self, assignment: Message) -> None:
        if self.is_leaving:
            self._given_back += [grant.attempt for grant in assignment.grants]
            return
        spec = assignment.spec
        kind = Kind(
            job=assignment.job,
            handler=spec.handler,
            needs=tuple(need for need in _amounts(spec.resources).items() if need[1]),
            time_limit_s=spec.time_limit_ms / 1000,
            grace_s=spec.grace_ms / 1000,
            peers=tuple(assignment.gang.peers),
            port=assignment.gang.port,
        )
        line = self._prefetched if assignment.prefetched else self._with_room
        for grant in assignment.grants:
            attempt = Attempt(kind, grant)
            line[attempt.id] = attempt

    def _drop_if_waiting(self, id: int) -> bool:
        return bool(self._with_room.pop(id, None) or self._prefetched.pop(id, None))

    def can_start(self, now: float) -> bool:
        line = self._with_room or self._prefetched
        # Without a lease, the task may have gone to another worker.
        if not line or now >= self._lease_ends_at or len(self.running) >= self._slots:
            return False
        for name, amount in next(iter(line.values())).kind.needs:
            if self._free.get(name, 0) < amount:
                return False
        return True

    def start(self, now: float) -> Attempt:
        id, attempt = (self._with_room or self._prefetched).popitem(last=False)
        for name, amount in attempt.kind.needs:
            self._free[name] -= amount
        attempt.began = now
        if attempt.kind.time_limit_s:
            attempt.alarm_at = now + attempt.kind.time_limit_s
        self.running[id] = attempt
        self._started.add(id)
        if now < self._news_since:
            self._news_since = now
        return attempt

    def end(self, attempt: Attempt, ending: str, now: float) -> None:
        """Tells a running handler to return, and begins its grace period."""
        if not attempt.ending:
            attempt.ending, attempt.alarm_at = ending, now + attempt.kind.grace_s
            attempt.latch.release()
        if ending == "abandon":
            attempt.ending = ending
            attempt.alarm_at = min(attempt.alarm_at, now + _ABANDONED_GRACE_S)

    def finish(self, attempt: Attempt, result: bytes, failure: Failure | None, now: float) -> None:
        del self.running[attempt.id]
        self._started.discard(attempt.id)
        kind, ran_s = attempt.kind, now - attempt.began
        for name, amount in kind.needs:
            self._free[name] += amount
        if ran_s < _DEPTH_WINDOW_S:
            self._depth.count(now)
        if attempt.ending == "abandon":
            return
        if attempt.ending == "stop":
            failure = STOPPED
        elif attempt.ending or 0 < kind.time_limit_s < ran_s:
            failure = "REASON_TIMEOUT", f"ran past its time limit of {kind.time_limit_s:g}s"
        self._finished.append((attempt.id, int(ran_s * 1e6), b"" if failure else result, failure))
        if now < self._news_since:
            self._news_since = now

    def leave(self) -> None:
        self.is_leaving = True
        for line in self._with_room, self._prefetched:
            self._given_back += line
            line.clear()

    def _wanted_depth(self, now: float) -> int:
        return self._depth.at(now) if self._fixed_prefetch is None else self._fixed_prefetch

    def next_message_at(self, now: float) -> float:
        if self._owes_hello:
            return now
        due = self._last_sent_at + min(self.lease_s / 4 or math.inf, _LONGEST_HEARTBEAT_S)
        if len(self._unacknowledged) >= _MESSAGES_IN_FLIGHT:
            return due
        if (
            self._given_back
            or self.is_leaving != self._last_sent_leaving
            or (self._finished and 2 * len(self._prefetched) <= self._wanted_depth(now))
        ):
            return now
        if self._finished or self._started:
            due = min(due, min(self._news_since, now) + _LINGER_S)
        if self._fixed_prefetch is None and self._last_sent_depth:
            # If tasks turn slow, the server should recall what waits behind them.
            due = min(due, self._depth.lapses_at)
        return due

    def is_stream_overdue(self, now: float) -> bool:
        """It counts as dead while there is still lease left to replace it."""
        if not self._unacknowledged or not self.lease_s:
            return False
        return now - self._unacknowledged[0].at >= max(self.lease_s / 3, _LEAST_PATIENCE_S)

    def take_message(self, now: float) -> tuple[dict[str, Any], list[Report]]:
        """The fields of a WorkerMessage, and its reports, to be built outside any lock."""
        self._sequence += 1
        self._last_sent_at, self._last_sent_leaving = now, self.is_leaving
        self._last_sent_depth = self._wanted_depth(now)
        hello = self._take_hello() if self._owes_hello else None
        fields = {
            "sequence": self._sequence,
            "hello": hello,
            "started": list(self._started),
            "given_back": self._given_back,
            "prefetch": self._last_sent_depth,
            "leaving": self.is_leaving,
        }
        self._started, self._given_back = set(), []
        reports, size = [], 0
        while self._finished and size < FULL_MESSAGE_BYTES:
            _, _, result, failure = report = self._finished.popleft()
            size += _REPORT_OVERHEAD_BYTES + len(failure[1] if failure else result)
            reports.append(report)
        if not self._finished:
            self._news_since = math.inf
        self._unacknowledged.append(_Sent(self._sequence, now, reports))
        return fields, reports

    def _take_hello(self) -> Message:
        self._owes_hello = False
        self._given_back = []  # To leave them out says as much.
        self._started = set(self.running)
        self._hello.connection += 1
        finished = [report[0] for report in self._finished]
        hello = type(self._hello)(
            held=[*finished, *self.running, *self._with_room, *self._prefetched]
        )
        hello.MergeFrom(self._hello)
        return hello
