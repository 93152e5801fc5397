"""Runs a `map` over Session streams, and cancels what it leaves unfinished."""

import atexit
import contextlib
import queue
import threading
import time
from collections.abc import Generator, Iterator
from typing import Any, Generic

from ._connection import Call
from ._errors import MusterError, UnavailableError
from ._ledger import Batch, Ledger
from ._link import Link, Retrier, build_request, log
from ._records import Payload, Result
from ._wire import Message

# Past this many unread responses, gRPC holds the server back.
_READ_AHEAD = 8
# How long a slow source of payloads may keep results waiting.
_FILLING_S = 0.01
_CANCEL_PATIENCE_S = 5.0


class _Responses:
    """Read by a thread of their own, so that the consumer can look without waiting."""

    def __init__(self, call: Call) -> None:
        self._call = call
        self._inbox: queue.SimpleQueue[Message | Exception] = queue.SimpleQueue()
        self._room = threading.Semaphore(_READ_AHEAD)
        threading.Thread(target=self._read, name="muster-map", daemon=True).start()

    def _read(self) -> None:
        try:
            for response in self._call:
                self._inbox.put(response)
                self._room.acquire()
            raise UnavailableError("the server ended the stream")
        except Exception as error:
            self._inbox.put(error)

    def is_empty(self) -> bool:
        return self._inbox.empty()

    def take(self) -> Message:
        while True:
            # With a timeout, Ctrl-C is noticed even if another thread was given the signal.
            with contextlib.suppress(queue.Empty):
                taken = self._inbox.get(timeout=0.25)
                break
        if isinstance(taken, Exception):
            raise taken
        self._room.release()
        return taken

    def close(self) -> None:
        self._call.cancel()
        self._room.release(_READ_AHEAD)


class _Map(Generic[Payload]):
    def __init__(self, link: Link, ledger: Ledger[Payload], payloads: Iterator[Payload]) -> None:
        self.link = link
        self._ledger = ledger
        self._payloads: Iterator[Payload] | None = payloads
        self._responses: _Responses | None = None

    def run(self) -> Iterator[Result[Payload]]:
        ledger, retrier = self._ledger, Retrier(self.link)
        while True:
            if ledger.is_closed:
                raise MusterError("the client was closed, which cancelled the rest of this map")
            # Outside the `try`, since the source may raise our errors too.
            self._fill()
            if not ledger.unfinished:
                return
            try:
                if not self._responses:
                    call = retrier.connect().open("Jobs/Session", ledger.begin_stream())
                    self._responses = _Responses(call)
                if self._responses.is_empty():
                    if self._payloads is not None and ledger.wants_more():
                        continue
                    ledger.flush()
                yield from ledger.apply(self._responses.take())
                # The source may block, so what has arrived does not wait for it.
                while not self._responses.is_empty() and ledger.unfinished and not ledger.is_closed:
                    yield from ledger.apply(self._responses.take())
                retrier.note_answer()
            except UnavailableError as error:
                if self._responses:
                    self._responses.close()
                self._responses = None
                self._wait_out(retrier, error)

    def _wait_out(self, retrier: Retrier, error: UnavailableError) -> None:
        try:
            retrier.wait_out(error)
        except UnavailableError:
            # There is no server to cancel them with, and it has been waited for already.
            if (batches := self._ledger.close()) and self.link.has_reached:
                _warn_uncancelled(batches, error)
            raise

    def _fill(self) -> None:
        if self._payloads is None or not self._ledger.wants_more():
            return
        # With no stream yet, one payload is enough to know that there is need of one.
        until = time.monotonic() + _FILLING_S if self._responses else 0
        for payload in self._payloads:
            if not self._ledger.add(payload) or time.monotonic() >= until:
                return
        self._payloads = None

    def close(self) -> None:
        if responses := self._responses:
            responses.close()
        batches = [batch for batch in self._ledger.close() if batch.calls]
        while batches:
            try:
                _cancel(self.link, batches[-1])
            except UnavailableError as error:
                _warn_uncancelled(batches, error)
                return
            except MusterError:
                pass  # It was refused or has expired, so there is nothing to cancel.
            batches.pop()


def _cancel(link: Link, batch: Batch[Any]) -> None:
    retrier = Retrier(link, time.monotonic() + _CANCEL_PATIENCE_S)
    # Only a repeat can tell whether a submission that has had no answer made a job.
    job = batch.job or retrier.ask("Jobs/Submit", batch.request, _CANCEL_PATIENCE_S).job
    retrier.ask("Jobs/Cancel", build_request("Jobs/Cancel", job=str(job)), _CANCEL_PATIENCE_S)


def _warn_uncancelled(batches: list[Batch[Any]], error: UnavailableError) -> None:
    jobs = ", ".join(str(batch.job) for batch in batches if batch.job) or "none"
    log.warning("map could not cancel its jobs (known ids: %s): %s", jobs, error)


_under_way: set[_Map[Any]] = set()


def stream_results(
    link: Link, template: Message, payloads: Iterator[Payload], window: int
) -> Generator[Result[Payload], None, None]:
    ledger: Ledger[Payload] = Ledger(template, window)
    this = _Map(link, ledger, payloads)
    _under_way.add(this)
    try:
        yield from this.run()
    finally:
        _under_way.discard(this)
        this.close()


# At exit, since by the time that generators are collected gRPC no longer works.
@atexit.register
def close_maps(link: Link | None = None) -> None:
    """Those of one link, or all."""
    for each in _under_way.copy():
        if link in (None, each.link):
            each.close()
