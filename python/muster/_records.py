"""The plain values that calls return, and how each is read off the wire."""

import enum
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any, Generic, Literal, TypeVar

from ._errors import TaskFailedError
from ._payloads import decode_json
from ._wire import Message, enum_names

Payload = TypeVar("Payload")
Named = TypeVar("Named", bound=enum.StrEnum)
Stream = Literal["stdout", "stderr"]


class State(enum.StrEnum):
    """Of a task or a job. As in every enum here, UNKNOWN is a value that a newer server added."""

    WAITING = enum.auto()
    QUEUED = enum.auto()
    ASSIGNED = enum.auto()
    RUNNING = enum.auto()
    SUCCEEDED = enum.auto()
    FAILED = enum.auto()
    CANCELLED = enum.auto()
    UNKNOWN = enum.auto()


class Reason(enum.StrEnum):
    """Why a task failed. A handler's exception is EXIT."""

    EXIT = enum.auto()
    SIGNAL = enum.auto()
    TIMEOUT = enum.auto()
    OUT_OF_MEMORY = enum.auto()
    START_FAILED = enum.auto()
    WORKER_LOST = enum.auto()
    NOT_STARTED_IN_TIME = enum.auto()
    DEPENDENCY = enum.auto()
    DRAINED = enum.auto()
    PREEMPTED = enum.auto()
    GANG = enum.auto()
    UNKNOWN = enum.auto()


class Cause(enum.StrEnum):
    """What a task waits for."""

    NOT_WAITING = enum.auto()
    DEPENDENCY = enum.auto()
    DELAY = enum.auto()
    ARRIVAL = enum.auto()
    QUOTA = enum.auto()
    LIMIT = enum.auto()
    NO_FIT = enum.auto()
    SHARE = enum.auto()
    BUSY = enum.auto()
    RESERVATION = enum.auto()
    WORKER = enum.auto()
    UNKNOWN = enum.auto()


class VersionState(enum.StrEnum):
    """A version's part in its deployment's routing."""

    INACTIVE = enum.auto()
    RAMPING = enum.auto()
    CURRENT = enum.auto()
    DRAINING = enum.auto()
    DRAINED = enum.auto()
    UNKNOWN = enum.auto()


def _by_number(kind: type[Named], wire_name: str, prefix: str) -> Mapping[int, Named]:
    unknown = kind["UNKNOWN"]
    members = {
        number: kind.__members__.get(name.removeprefix(prefix), unknown)
        for number, name in enum_names(wire_name).items()
    }
    return defaultdict(lambda: unknown, members)


STATES = _by_number(State, "TaskState", "TASK_STATE_")
REASONS = _by_number(Reason, "Reason", "REASON_")
_CAUSES = _by_number(Cause, "Explanation.Cause", "CAUSE_")
_VERSION_STATES = _by_number(VersionState, "VersionStatus", "VERSION_STATUS_")


@dataclass(frozen=True, slots=True)
class Result(Generic[Payload]):
    """How one handler call ended."""

    index: int  # The payload's place among those given to `map`, from 0.
    payload: Payload
    job: int
    task: int
    state: State
    reason: Reason | None
    message: str
    _value: bytes = field(repr=False)

    @property
    def ok(self) -> bool:
        return self.state is State.SUCCEEDED

    @property
    def value(self) -> bytes:
        """What the handler returned. Raises TaskFailedError unless the task succeeded."""
        if self.state is State.SUCCEEDED:
            return self._value
        how = f"failed ({self.reason})" if self.reason else "was cancelled"
        raise TaskFailedError(f"task {self.job}:{self.task} {how}: {self.message}".rstrip(": "))

    def text(self) -> str:
        """The value, read as UTF-8."""
        return self.value.decode()

    def json(self) -> Any:
        """The value, read as JSON. An empty one is None."""
        return decode_json(self.value)


@dataclass(frozen=True, slots=True)
class JobStatus:
    """A job at one moment."""

    id: int
    name: str
    user: str
    queue: str
    priority: int
    state: State
    counts: Mapping[State, int]  # Of its tasks, for every state.
    tags: Mapping[str, str]
    submitted: datetime
    finished: datetime | None

    @property
    def ok(self) -> bool:
        return self.state is State.SUCCEEDED


@dataclass(frozen=True, slots=True)
class TaskStatus:
    """A task at one moment. The fields from `reason` on are empty until it has ended."""

    number: int
    state: State
    input: bytes | None
    attempts: int
    worker: str
    version: str | None
    reason: Reason | None
    exit_code: int | None
    signal: int | None
    message: str
    result: bytes
    run_time: timedelta


@dataclass(frozen=True, slots=True)
class LogChunk:
    """A piece of a command's output, which may end in the middle of a line or a character."""

    task: int
    attempt: int
    stream: Stream
    data: bytes


@dataclass(frozen=True, slots=True)
class Explanation:
    """Why a job or a task is not running."""

    cause: Cause
    sentence: str
    fix: str  # Empty if there is nothing to do but wait.

    def __str__(self) -> str:
        return f"{self.sentence}\n{self.fix}".rstrip()


@dataclass(frozen=True, slots=True)
class VersionStatus:
    """One version of a deployment. Attempts and failures cover its life."""

    state: VersionState
    workers: int
    running: int
    backlog: int
    attempts: int
    failures: int


@dataclass(frozen=True, slots=True)
class RolloutStatus:
    """A deployment's routing. The version "" stands for the workers that state none."""

    current: str
    ramping: str | None
    percent: float
    versions: Mapping[str, VersionStatus]


def _moment(unix_ms: int) -> datetime:
    return datetime.fromtimestamp(unix_ms / 1000, UTC)


def read_job(job: Message) -> JobStatus:
    return JobStatus(
        id=job.id,
        name=job.name,
        user=job.user,
        queue=job.queue,
        priority=job.priority,
        state=STATES[job.state],
        counts={each: getattr(job.counts, each) for each in State if each is not State.UNKNOWN},
        tags=dict(job.tags),
        submitted=_moment(job.submitted_unix_ms),
        finished=_moment(job.finished_unix_ms) if job.finished_unix_ms else None,
    )


def read_task(task: Message) -> TaskStatus:
    outcome = task.outcome
    return TaskStatus(
        number=task.task,
        state=STATES[task.state],
        input=task.input if task.HasField("input") else None,
        attempts=task.attempts,
        worker=task.worker,
        version=task.version if task.worker else None,
        reason=REASONS[outcome.reason] if outcome.reason else None,
        exit_code=outcome.exit_code if outcome.HasField("exit_code") else None,
        signal=outcome.signal or None,
        message=outcome.message,
        result=outcome.result,
        run_time=timedelta(microseconds=outcome.run_us),
    )


def read_chunk(chunk: Message) -> LogChunk:
    is_stderr = enum_names("OutputStream")[chunk.stream] == "OUTPUT_STREAM_STDERR"
    stream: Stream = "stderr" if is_stderr else "stdout"
    return LogChunk(chunk.next.task, chunk.next.attempt, stream, chunk.data)


def read_explanation(answer: Message) -> Explanation:
    return Explanation(_CAUSES[answer.cause], answer.sentence, answer.fix)


def read_rollout(deployment: Message) -> RolloutStatus:
    ramp = deployment.ramp
    return RolloutStatus(
        current=ramp.current,
        ramping=ramp.ramping if ramp.HasField("ramping") else None,
        percent=float(f"{ramp.percent:.7g}"),  # It travels in 32 bits.
        versions={
            version.name: VersionStatus(
                state=_VERSION_STATES[version.status],
                workers=version.workers,
                running=version.running,
                backlog=version.backlog,
                attempts=version.lifetime.attempts,
                failures=version.lifetime.failures,
            )
            for version in (deployment.unversioned, *deployment.versions)
        },
    )
