"""Keeps a connection to whichever server answers, and repeats calls while none does."""

import logging
import math
import random
import threading
import time
from collections.abc import Callable
from typing import Any

from ._connection import Connection
from ._endpoint import Endpoint
from ._errors import MusterError, UnavailableError
from ._wire import Message, method_types

log = logging.getLogger("muster")

_FIRST_PAUSE_S = 0.02
_LONGEST_PAUSE_S = 1.0
# Until a server has answered once, its absence is more likely a mistake than a restart.
_FIRST_PATIENCE_S = 3.0
# A call that lasted this long had a working server, even if it had nothing to say.
_HEALTHY_CALL_S = 5.0


class Link:
    """Thread-safe."""

    def __init__(self, endpoint: Endpoint, patience_s: float) -> None:
        self.patience_s = patience_s
        self.has_reached = False
        self.addresses = 1
        self.closed = threading.Event()
        self._endpoint = endpoint
        # A map that is collected as garbage cancels its jobs, in whatever thread holds this.
        self._lock = threading.RLock()
        self._connection: Connection | None = None
        self._turn = 0

    def connect(self) -> Connection:
        with self._lock:
            if self.closed.is_set():
                raise MusterError("the client is closed; use it inside its `with` block")
            if self._connection is None:
                targets = self._endpoint.resolve()
                self.addresses = len(targets)
                target = targets[self._turn % len(targets)]
                self._connection = Connection(target, has_others=len(targets) > 1)
            return self._connection

    def give_up(self, connection: Connection) -> None:
        """The next call dials the next address. Other threads' calls on this one may finish."""
        with self._lock:
            if self._connection is connection:
                self._connection = None
                self._turn += 1

    def close(self) -> None:
        with self._lock:
            self.closed.set()
            connection, self._connection = self._connection, None
        if connection:
            connection.close()

    def ask(self, method: str, /, **fields: Any) -> Message:
        """For a request that is safe to repeat."""
        return Retrier(self).ask(method, build_request(method, **fields))


def build_request(method: str, /, **fields: Any) -> Message:
    return method_types(method)[0](**fields)


class Retrier:
    """Paces one caller's tries through an outage, and ends them when patience runs out."""

    def __init__(self, link: Link, deadline: float = math.inf) -> None:
        self._link = link
        self._deadline = deadline
        self._connection: Connection | None = None
        self._tried_at = 0.0
        self._lost_at = 0.0
        self._failures = 0

    def ask(self, method: str, request: Message, timeout_s: float | None = None) -> Message:
        return self.repeat(lambda connection: connection.ask(method, request, timeout_s))

    def repeat(self, attempt: Callable[[Connection], Message]) -> Message:
        while True:
            try:
                answer = attempt(self.connect())
            except UnavailableError as error:
                self.wait_out(error)
            else:
                self.note_answer()
                return answer

    def connect(self) -> Connection:
        self._tried_at = time.monotonic()
        self._connection = self._link.connect()
        return self._connection

    def note_answer(self) -> None:
        self._link.has_reached = True
        self._failures = 0

    def wait_out(self, error: UnavailableError) -> None:
        """Returns when it is time to try again, or else raises the error."""
        link, now = self._link, time.monotonic()
        if self._connection:
            link.give_up(self._connection)
        if not self._failures or (link.has_reached and now - self._tried_at >= _HEALTHY_CALL_S):
            self._lost_at, self._failures = now, 0
        self._failures += 1
        patience_s = link.patience_s
        if not link.has_reached and patience_s < math.inf:
            patience_s = min(patience_s, _FIRST_PATIENCE_S)
        has_tried_all = self._failures >= link.addresses
        if now >= self._deadline or (has_tried_all and now - self._lost_at >= patience_s):
            raise error
        link.closed.wait(min(pause_s(self._failures), self._deadline - now))


def pause_s(failures: int, longest_s: float = _LONGEST_PAUSE_S) -> float:
    """It doubles, with jitter so that clients do not all return at once."""
    return min(math.ldexp(_FIRST_PAUSE_S, min(failures - 1, 16)), longest_s) * _jitter(0.5, 1)


# The module's own generator may be seeded by the program, which would notice draws from it.
_jitter = random.SystemRandom().uniform
