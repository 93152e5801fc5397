"""The threads that share a worker's holdings: they run handlers, keep time, and make messages."""

import ctypes
import math
import threading
import time
import traceback
from collections.abc import Callable, Iterator, Mapping

from ._holdings import STOPPED, Failure, Holdings, Report
from ._link import log
from ._payloads import encode
from ._task import Attempt, Task
from ._wire import Message, message_type

Handler = Callable[[Task], object]

_MAX_MESSAGE_BYTES = 4096
_MAX_HEADLINE_BYTES = 1024


class Pipeline:
    def __init__(
        self, holdings: Holdings, handlers: Mapping[str, Handler], wake_timer: Callable[[], None]
    ) -> None:
        self._holdings = holdings
        self._handlers = handlers
        self._wake_timer = wake_timer
        self._lock = threading.Lock()
        self._can_run = threading.Condition(self._lock)
        self._can_send = threading.Condition(self._lock)
        self._stream = 0
        self._idle_runners = 0
        self._is_runner_coming = False
        self._is_closed = False
        self._sender_wakes_at = -math.inf
        self._timer_wakes_at = math.inf

    # For the stream.

    def begin_stream(self) -> Iterator[Message]:
        return self._messages(self._stream)

    def end_stream(self) -> None:
        with self._lock:
            self._stream += 1
            self._holdings.on_disconnected()
            self._can_send.notify_all()

    def receive(self, message: Message) -> None:
        with self._lock:
            now = time.monotonic()
            self._holdings.receive(message, now)
            self._wake_others(now)
        if message.stop or message.abandon:
            self._wake_timer()

    def _messages(self, stream: int) -> Iterator[Message]:
        while True:
            with self._lock:
                while True:
                    if self._stream != stream:
                        return
                    now = time.monotonic()
                    if (due := self._holdings.next_message_at(now)) <= now:
                        break
                    self._sender_wakes_at = due
                    self._can_send.wait(due - now)
                self._sender_wakes_at = -math.inf
                fields, reports = self._holdings.take_message(now)
            message = message_type("WorkerMessage")(**fields)
            _add_reports(message, reports)
            yield message

    # For the supervisor.

    def leave(self, ending: str = "") -> None:
        """With an ending, running handlers are told to return."""
        with self._lock:
            now = time.monotonic()
            self._holdings.leave()
            if ending:
                for attempt in self._holdings.running.values():
                    self._holdings.end(attempt, ending, now)
            self._wake_others(now)

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            self._can_run.notify_all()

    def is_empty(self) -> bool:
        with self._lock:
            return self._holdings.is_empty()

    def is_stream_overdue(self) -> bool:
        with self._lock:
            return self._holdings.is_stream_overdue(time.monotonic())

    def keep_time(self, longest_s: float) -> float:
        """Enforces time limits and grace periods. Returns how soon to call it again."""
        with self._lock:
            now = time.monotonic()
            running = self._holdings.running.values()
            written_off = []
            for attempt in [each for each in running if 0 < each.alarm_at <= now]:
                if attempt.ending:
                    self._write_off(attempt, now)
                    written_off.append(attempt)
                else:
                    self._holdings.end(attempt, "timeout", now)
            alarms = [each.alarm_at for each in running if each.alarm_at]
            wakes_at = self._timer_wakes_at = min([now + longest_s, *alarms])
        for attempt in written_off:
            log.warning(
                "handler %s ignored the cancellation of %r, so SystemExit is raised in its thread",
                attempt.kind.handler,
                Task(attempt),
            )
        return max(wakes_at - now, 0)

    def _write_off(self, attempt: Attempt, now: float) -> None:
        """The nearest thing to SIGKILL. It waits for a blocking call, so the slot is freed now."""
        self._holdings.finish(attempt, b"", None, now)
        thread, attempt.thread = attempt.thread, 0
        ctypes.pythonapi.PyThreadState_SetAsyncExc(
            ctypes.c_ulong(thread), ctypes.py_object(SystemExit)
        )
        self._wake_others(now)

    # The runners.

    def _wake_others(self, now: float) -> None:
        # Runners wake one at a time, each calling the next, so quick tasks cost few wake-ups.
        if not self._is_runner_coming and self._holdings.can_start(now):
            self._is_runner_coming = True
            if self._idle_runners:
                self._can_run.notify()
            else:
                threading.Thread(target=self._run, name="muster-handler", daemon=True).start()
        if self._sender_wakes_at > now and (
            self._holdings.next_message_at(now) < self._sender_wakes_at
        ):
            self._sender_wakes_at = -math.inf
            self._can_send.notify_all()

    def _run(self) -> None:
        thread = threading.get_ident()
        with self._lock:
            self._is_runner_coming = False
            attempt = self._await_attempt(thread, time.monotonic())
        while attempt:
            result, failure = _call(self._handlers[attempt.kind.handler], attempt)
            with self._lock:
                if not attempt.thread:
                    return  # It was written off.
                now = time.monotonic()
                self._holdings.finish(attempt, result, failure, now)
                attempt = self._await_attempt(thread, now)

    def _await_attempt(self, thread: int, now: float) -> Attempt | None:
        while not self._holdings.can_start(now):
            if self._is_closed:
                return None
            self._wake_others(now)
            self._idle_runners += 1
            self._can_run.wait()
            self._idle_runners -= 1
            self._is_runner_coming = False
            now = time.monotonic()
        attempt = self._holdings.start(now)
        attempt.thread = thread
        if 0 < attempt.alarm_at < self._timer_wakes_at:
            self._timer_wakes_at = attempt.alarm_at
            self._wake_timer()
        self._wake_others(now)
        return attempt


def _call(handler: Handler, attempt: Attempt) -> tuple[bytes, Failure | None]:
    try:
        return encode(handler(Task(attempt)), "the result"), None
    except BaseException as error:
        return b"", ("REASON_EXIT", _describe(error))


def _describe(error: BaseException) -> str:
    """The exception first, since listings show one line, then the end of its traceback."""
    headline = "".join(traceback.format_exception_only(type(error), error)).strip()
    # The first frame is `_call`.
    frames = error.__traceback__ and error.__traceback__.tb_next
    trace = "".join(traceback.format_exception(type(error), error, frames)).rstrip()
    start, end = (text.encode(errors="backslashreplace") for text in (headline, trace))
    start = start[:_MAX_HEADLINE_BYTES] + b"\n"
    if len(start) + len(end) > _MAX_MESSAGE_BYTES:
        # Without the exception's own text, which may be what is long.
        end = "".join(traceback.format_tb(frames)).rstrip().encode(errors="backslashreplace")
    return (start + end[len(start) - _MAX_MESSAGE_BYTES :]).decode(errors="ignore")


def _add_reports(message: Message, reports: list[Report]) -> None:
    add = message.finished.add
    for attempt, run_us, result, failure in reports:
        report = add()
        report.attempt = attempt
        outcome = report.outcome
        outcome.run_us = run_us
        if failure is None:
            outcome.result = result
        elif failure is STOPPED:
            report.stopped = True
        else:
            outcome.MergeFrom(type(outcome)(reason=failure[0], message=failure[1]))
