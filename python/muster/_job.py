"""A handle on one job."""

import contextlib
import math
import time as clock
from collections.abc import Generator, Iterator, Mapping

from . import _units
from ._connection import Connection
from ._errors import InvalidError, UnavailableError
from ._link import Link, Retrier, build_request, log
from ._options import limit_fields
from ._records import (
    Explanation,
    JobStatus,
    LogChunk,
    State,
    Stream,
    TaskStatus,
    read_chunk,
    read_explanation,
    read_job,
    read_task,
)
from ._units import Duration, Quantity
from ._wire import Message

_LONGEST_POLL_S = 60.0
# How long after a wait's timeout its answer may still come.
_ANSWER_S = 5.0


class Job:
    """From `Client.submit` or `Client.job`. It holds no state: each method asks the server."""

    def __init__(self, link: Link, id: int) -> None:
        self._link = link
        self._id = id

    def __repr__(self) -> str:
        return f"<muster.Job {self._id}>"

    @property
    def id(self) -> int:
        return self._id

    def status(self) -> JobStatus:
        return read_job(self._link.ask("Jobs/GetJob", job=str(self._id)))

    def wait(self, timeout: Duration | None = None) -> JobStatus:
        """Returns once the job has ended, however it did. A TimeoutError leaves it running."""
        deadline = clock.monotonic() + _units.seconds("timeout", timeout)

        def poll(connection: Connection) -> Message:
            wait_s = max(0, min(deadline - clock.monotonic(), _LONGEST_POLL_S))
            request = build_request("Jobs/GetJob", job=str(self._id))
            request.wait_ms = math.ceil(1000 * wait_s)
            return connection.ask("Jobs/GetJob", request, wait_s + _ANSWER_S)

        while True:
            try:
                status = read_job(Retrier(self._link, deadline).repeat(poll))
            except UnavailableError as error:
                if clock.monotonic() < deadline:
                    raise
                raise TimeoutError(f"no word of job {self._id} in {timeout}: {error}") from None
            if status.finished:
                return status
            if clock.monotonic() >= deadline:
                raise TimeoutError(f"job {self._id} is still {status.state} after {timeout}")

    def tasks(self, *states: State) -> Iterator[TaskStatus]:
        """In order of number: all of them, or those in these states."""
        wanted = [f"TASK_STATE_{State(state).name}" for state in states]
        start = 0
        while True:
            page = self._link.ask(
                "Jobs/ListTasks", job=str(self._id), from_task=start, states=wanted
            )
            yield from map(read_task, page.tasks)
            if not page.HasField("next_task"):
                return
            start = page.next_task

    def logs(self, task: int | None = None, *, stream: Stream | None = None) -> str:
        """What has been printed so far, task by task. Bytes that are not UTF-8 are replaced."""
        chunks = self.log_chunks(task, stream=stream)
        return b"".join(chunk.data for chunk in chunks).decode(errors="replace")

    def log_chunks(
        self, task: int | None = None, *, stream: Stream | None = None, follow: bool = False
    ) -> Generator[LogChunk, None, None]:
        """The output unaltered. With `follow`, as it is written, until the tasks have ended."""
        if stream not in (None, "stdout", "stderr"):
            raise InvalidError(f"stream={stream!r} must be 'stdout' or 'stderr', or None for both")
        request = build_request("Jobs/ReadLogs", job=str(self._id), task=task, follow=follow)
        request.MergeFrom(type(request)(stream=stream and f"OUTPUT_STREAM_{stream.upper()}"))
        retrier = Retrier(self._link)
        while True:
            try:
                with contextlib.ExitStack() as cleanup:
                    call = retrier.connect().open("Jobs/ReadLogs", iter([request]))
                    cleanup.callback(call.cancel)
                    for chunk in call:
                        retrier.note_answer()
                        request.resume.CopyFrom(chunk.next)
                        yield read_chunk(chunk)
                return
            except UnavailableError as error:
                retrier.wait_out(error)

    def why(self, task: int | None = None) -> Explanation:
        """What the task waits for; by default, the first that waits."""
        return read_explanation(self._link.ask("Jobs/Explain", job=str(self._id), task=task))

    def cancel(self, task: int | None = None) -> None:
        """Cancels the job, or one task. It returns at once: `wait` sees running tasks out."""
        self._link.ask("Jobs/Cancel", job=str(self._id), task=task)

    def retry(
        self,
        *,
        failed: bool = True,
        cancelled: bool = False,
        cpu: Quantity | None = None,
        mem: Quantity | None = None,
        gpu: Quantity | None = None,
        resources: Mapping[str, Quantity] | None = None,
        time: Duration | None = None,
    ) -> int:
        """Runs tasks again, with any new limits, and returns how many."""
        limits = limit_fields(cpu, mem, gpu, resources, time)
        request = build_request(
            "Jobs/Retry", job=str(self._id), failed=failed, cancelled=cancelled, **limits
        )
        self.status()  # Waits out an absence, since a retry is not safe to repeat.
        try:
            answer = self._link.connect().ask("Jobs/Retry", request)
        except UnavailableError as error:
            raise UnavailableError(
                f"{error}; it may have retried the tasks, so look at tasks() before you ask again"
            ) from None
        for warning in answer.warnings:
            log.warning("job %d: %s", self._id, warning)
        return int(answer.retried)
