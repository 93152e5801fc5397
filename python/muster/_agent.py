"""A worker's stream to its server, kept up for as long as the worker runs."""

import threading
import time
from collections.abc import Callable

from ._connection import Call, Connection
from ._errors import (
    AccessError,
    ConflictError,
    InvalidError,
    MusterError,
    NotFoundError,
    UnavailableError,
)
from ._holdings import Holdings
from ._link import Link, log, pause_s
from ._pipeline import Pipeline

# With its server gone for good, nobody would ever stop a fleet's worker.
FLEET_PATIENCE_S = 600.0

_LONGEST_PAUSE_S = 2.0


class Agent(threading.Thread):
    """It ends when the worker has left the pool, when the link is closed, or with an `error`."""

    def __init__(
        self,
        name: str,
        link: Link,
        pipeline: Pipeline,
        holdings: Holdings,
        *,
        in_fleet: bool,
        on_end: Callable[[], None],
    ) -> None:
        super().__init__(name="muster-agent", daemon=True)
        self.error: BaseException | None = None
        self.has_ended = False
        self._worker = name
        self._link = link
        self._pipeline = pipeline
        self._holdings = holdings
        self._in_fleet = in_fleet
        self._on_end = on_end
        self._call: Call | None = None
        self._failures = 0

    def run(self) -> None:
        try:
            self._stay_connected()
        except BaseException as error:
            self.error = error
        self.has_ended = True
        self._on_end()

    def drop_silent_stream(self) -> None:
        if (call := self._call) and self._pipeline.is_stream_overdue():
            call.cancel()

    def _stay_connected(self) -> None:
        lost_at = 0.0
        while not self._link.closed.is_set():
            try:
                self._converse(self._link.connect())
                return
            except (InvalidError, NotFoundError, AccessError, ConflictError):
                raise
            except MusterError as error:
                if self._link.closed.is_set():
                    return
                if not self._failures:
                    lost_at = time.monotonic()
                    log.warning("worker %s: %s; it will keep trying", self._worker, error)
                self._failures += 1
                is_forsaken = self._in_fleet and time.monotonic() - lost_at >= FLEET_PATIENCE_S
                if is_forsaken and self._pipeline.is_empty():
                    raise UnavailableError(f"worker {self._worker} gives up: {error}") from None
            # A restarted server waits one lease for its workers, so several tries must fit in that.
            longest_s = min(self._holdings.lease_s / 4 or _LONGEST_PAUSE_S, _LONGEST_PAUSE_S)
            self._link.closed.wait(pause_s(self._failures, longest_s))
            if self._holdings.is_leaving and self._pipeline.is_empty():
                return

    def _converse(self, connection: Connection) -> None:
        """One stream, to its end."""
        call = self._call = connection.open("Work/Sync", self._pipeline.begin_stream())
        try:
            for message in call:
                if message.lease_ms:
                    log.info("worker %s is connected to %s", self._worker, connection.address)
                    self._failures = 0
                self._pipeline.receive(message)
        finally:
            call.cancel()
            self._pipeline.end_stream()
            self._link.give_up(connection)
