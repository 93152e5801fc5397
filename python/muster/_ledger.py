"""What one `map` has yet to send and to hear of, kept across any number of streams."""

import math
import threading
import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from typing import Generic

from ._errors import MusterError, QueueFullError, error_for
from ._link import log
from ._options import new_request_id
from ._payloads import encode
from ._records import REASONS, STATES, Payload, Result
from ._submission import FRAMING_BYTES
from ._wire import FULL_MESSAGE_BYTES, Message, message_type

# A job costs the server far more than a task, so payloads travel many to a job.
_FULL_BATCH = 1000
_LINGER_S = 0.01
_WINDOW_BYTES = 64 << 20
_LEAST_REST_S = 0.1


@dataclass(slots=True)
class Batch(Generic[Payload]):
    """One job."""

    # By task's number, until its result has come: the index, the payload, and its bytes.
    calls: dict[int, tuple[int, Payload, bytes]]
    request: Message
    job: int = 0  # Until it is answered.
    cursor: int = 0


class Ledger(Generic[Payload]):
    """The consumer's thread adds payloads and applies responses. gRPC's thread makes the batches,
    so that nothing waits unsent while the source of payloads blocks.
    """

    def __init__(self, template: Message, window: int) -> None:
        self.is_closed = False
        self.unfinished = 0
        self._unfinished_bytes = 0
        self._template = template
        self._window = window
        self._added = 0
        self._warned: set[str] = set()

        self._lock = threading.RLock()
        self._changed = threading.Condition(self._lock)
        self._stream = 0
        self._unsent: deque[tuple[int, Payload, bytes]] = deque()
        self._unanswered: dict[int, Batch[Payload]] = {}  # By tag.
        self._accepted: dict[int, Batch[Payload]] = {}  # By job.
        self._tag = 0
        self._lingers_until = 0.0
        # A full queue halves the limit, and once it is 1 brings a rest.
        self._batch_limit = _FULL_BATCH
        self._rests_until = 0.0

    def wants_more(self) -> bool:
        """Room is left to gather first, since filling each place at once would make tiny jobs."""
        return (
            self._window - self.unfinished >= math.ceil(self._window / 10)
            and self._unfinished_bytes < _WINDOW_BYTES
        )

    def add(self, payload: Payload) -> bool:
        """Returns whether there is room for another."""
        data = encode(payload, "a payload")
        with self._lock:
            self._unsent.append((self._added, payload, data))
            if len(self._unsent) == 1:
                self._lingers_until = time.monotonic() + _LINGER_S
                self._changed.notify_all()
        self._added += 1
        self.unfinished += 1
        self._unfinished_bytes += len(data)
        return self.unfinished < self._window and self._unfinished_bytes < _WINDOW_BYTES

    def flush(self) -> None:
        with self._lock:
            if self._unsent:
                self._lingers_until = 0.0
                self._changed.notify_all()

    def begin_stream(self) -> Iterator[Message]:
        """Its requests. A repeated submission has its first request id, and so makes no new job."""
        with self._lock:
            self.end_stream()
            follows = [{"job": job, "cursor": each.cursor} for job, each in self._accepted.items()]
            owed = [
                message_type("SessionRequest")(follows=follows[first : first + _FULL_BATCH])
                for first in range(0, len(follows), _FULL_BATCH)
            ]
            owed += [_submission(tag, batch) for tag, batch in self._unanswered.items()]
            return self._requests(self._stream, deque(owed))

    def end_stream(self) -> None:
        with self._lock:
            self._stream += 1
            self._changed.notify_all()

    def close(self) -> list[Batch[Payload]]:
        """Returns, once, the batches that may have unfinished tasks."""
        with self._lock:
            self.is_closed = True
            self.end_stream()
            batches = [*self._unanswered.values(), *self._accepted.values()]
            self._unanswered, self._accepted = {}, {}
        return batches

    def _requests(self, stream: int, owed: deque[Message]) -> Iterator[Message]:
        while owed:
            yield owed.popleft()
        while True:
            with self._lock:
                while self._stream == stream and (wait_s := self._next_batch_in()) > 0:
                    self._changed.wait(min(wait_s, threading.TIMEOUT_MAX))
                if self._stream != stream or self.is_closed:
                    return
                self._tag += 1
                batch = self._unanswered[self._tag] = self._take_batch()
                request = _submission(self._tag, batch)
            yield request

    def _next_batch_in(self) -> float:
        is_probing = self._batch_limit < _FULL_BATCH
        if not self._unsent or (is_probing and self._unanswered):
            return math.inf
        lingers_until = self._lingers_until if len(self._unsent) < self._batch_limit else 0
        return max(lingers_until, self._rests_until) - time.monotonic()

    def _take_batch(self) -> Batch[Payload]:
        calls = {}
        size = 0
        for number in range(1, min(len(self._unsent), self._batch_limit) + 1):
            call = calls[number] = self._unsent.popleft()
            size += len(call[2]) + FRAMING_BYTES
            if size >= FULL_MESSAGE_BYTES:
                break
        request = type(self._template)(inputs=[call[2] for call in calls.values()])
        request.MergeFrom(self._template)
        request.request_id = new_request_id()
        return Batch(calls, request)

    def apply(self, response: Message) -> Iterator[Result[Payload]]:
        """Yields the results that are news. The ledger is whole between any two."""
        for answer in response.answers:
            self._on_answer(answer)
        for progress in response.progress:
            if batch := self._accepted.get(progress.job):
                yield from self._on_progress(batch, progress)

    def _on_answer(self, answer: Message) -> None:
        error = _refusal(answer)
        with self._lock:
            if not (batch := self._unanswered.get(answer.tag)):
                return
            if not error:
                batch.job, batch.request = answer.accepted.job, None
                self._accepted[batch.job] = batch
                self._batch_limit = min(2 * self._batch_limit, _FULL_BATCH)
            elif isinstance(error, QueueFullError):
                self._put_back(batch, error)
            else:
                raise error
            del self._unanswered[answer.tag]
            if self._unsent:
                self._changed.notify_all()
        for warning in answer.accepted.warnings:
            # The rest would say the same of other jobs.
            self._warn_once("accepted", f"job {batch.job}: {warning}")

    def _put_back(self, batch: Batch[Payload], error: QueueFullError) -> None:
        self._unsent.extendleft(reversed(batch.calls.values()))
        self._batch_limit = max(1, min(self._batch_limit, len(batch.calls) // 2))
        if len(batch.calls) == 1:
            rest_s = max(error.retry_after.total_seconds(), _LEAST_REST_S)
            self._rests_until = time.monotonic() + rest_s
            self._warn_once("full", f"map waits for room: {error}")

    def _on_progress(self, batch: Batch[Payload], progress: Message) -> Iterator[Result[Payload]]:
        job, calls = batch.job, batch.calls
        for each in progress.results:
            outcome, first, state = each.outcome, each.task, STATES[each.state]
            reason = REASONS[outcome.reason] if outcome.reason else None
            for task in range(first, first + each.more_tasks + 1):
                # A task that someone has retried comes again.
                if call := calls.pop(task, None):
                    index, payload, data = call
                    self.unfinished -= 1
                    self._unfinished_bytes -= len(data)
                    yield Result(
                        index, payload, job, task, state, reason, outcome.message, outcome.result
                    )
        if error := _refusal(progress):
            raise error
        batch.cursor = progress.cursor
        with self._lock:
            if not calls:
                self._accepted.pop(job, None)
            if self._rests_until:  # Results mean room.
                self._rests_until = 0.0
                self._changed.notify_all()

    def _warn_once(self, topic: str, warning: str) -> None:
        if topic not in self._warned:
            self._warned.add(topic)
            log.warning("%s", warning)


def _submission(tag: int, batch: Batch[Payload]) -> Message:
    entry = {"tag": tag, "job": batch.request, "follow": True}
    return message_type("SessionRequest")(submissions=[entry])


def _refusal(message: Message) -> MusterError | None:
    if not message.HasField("refused"):
        return None
    refused = message.refused
    return error_for(refused.code, refused.message, timedelta(milliseconds=refused.retry_after_ms))
