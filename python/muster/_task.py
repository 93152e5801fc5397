"""What a handler is given."""

import threading
from dataclasses import dataclass
from typing import Any

from . import _units
from ._payloads import decode_json
from ._units import Duration
from ._wire import Message


@dataclass(frozen=True, slots=True)
class Kind:
    """What the grants of one assignment share."""

    job: int
    handler: str
    needs: tuple[tuple[str, int], ...]
    time_limit_s: float  # 0 for none.
    grace_s: float
    peers: tuple[str, ...]
    port: int


class Attempt:
    """The worker's record of one grant. The worker's lock guards it."""

    __slots__ = ("alarm_at", "began", "ending", "grant", "id", "kind", "latch", "thread")

    def __init__(self, kind: Kind, grant: Message) -> None:
        self.id: int = grant.attempt
        self.kind = kind
        self.grant = grant
        self.began = 0.0
        self.thread = 0
        # When its time is up, or once it is ending, its grace. 0 for never.
        self.alarm_at = 0.0
        self.ending = ""  # Or "timeout", "stop" or "abandon".
        # Held until it is ending. An Event would cost more than all the rest of a quick task.
        self.latch = threading.Lock()
        self.latch.acquire()


class Task:
    """One call of a handler. A task can run more than once, so make handlers safe to repeat."""

    __slots__ = ("_attempt",)

    def __init__(self, attempt: Attempt) -> None:
        self._attempt = attempt

    def __repr__(self) -> str:
        return f"<muster.Task {self.job}:{self.number}>"

    @property
    def payload(self) -> bytes:
        data: bytes = self._attempt.grant.input
        return data

    def text(self) -> str:
        """The payload, read as UTF-8."""
        return self.payload.decode()

    def json(self) -> Any:
        """The payload, read as JSON. An empty one is None."""
        return decode_json(self.payload)

    @property
    def job(self) -> int:
        return self._attempt.kind.job

    @property
    def number(self) -> int:
        return int(self._attempt.grant.task)

    @property
    def attempt(self) -> int:
        """Which start of the task this is, from 1."""
        return int(self._attempt.grant.start)

    @property
    def cancelled(self) -> bool:
        """It was cancelled, is out of time, or must go elsewhere. Its result will be dropped."""
        return bool(self._attempt.ending)

    def wait_cancelled(self, timeout: Duration | None = None) -> bool:
        """Sleeps until it is cancelled or the timeout has passed, and returns `cancelled`."""
        wait_s = min(_units.seconds("timeout", timeout), threading.TIMEOUT_MAX)
        if not self.cancelled and self._attempt.latch.acquire(timeout=wait_s):
            self._attempt.latch.release()
        return self.cancelled

    @property
    def gpus(self) -> tuple[int, ...]:
        """The cards that it may use, counted from 0 among the worker's."""
        return tuple(self._attempt.grant.cards)

    @property
    def rank(self) -> int:
        """In a gang, which member it is, from 0."""
        return int(self._attempt.grant.rank)

    @property
    def peers(self) -> tuple[str, ...]:
        """The host of each member of its gang, by rank. Empty outside a gang."""
        return self._attempt.kind.peers

    @property
    def port(self) -> int:
        """In a gang, a port for rank 0 to listen on."""
        return self._attempt.kind.port
