"""What clients asked and were told, and what tasks did. Times are seconds on one steady clock."""

import json
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple, get_args

ENDED = frozenset({"succeeded", "failed", "cancelled"})
FAILING_EXIT_CODE = 3

# Every kind of command leaves a Start. One that prints, prints printed_by() of it.
Work = Literal["factorize", "succeed", "print", "fail"]
Verdict = Literal["accepted", "refused", "unknown"]


@dataclass(frozen=True)
class Submission:
    """Recorded before it is first sent. Its key is also the job's name."""

    partition: str
    key: str
    work: Work
    tasks: int
    once: bool = False
    first_number: int = 0  # Task 1 factorizes this, and each later task one more.


@dataclass(frozen=True)
class Answer:
    """To one sending of a submission."""

    key: str
    verdict: Verdict
    job: int
    began: float
    ended: float
    server: str = ""


@dataclass(frozen=True)
class Cancel:
    partition: str
    job: int
    task: int | None
    cancelled: int | None  # How many tasks it ended at once. None unless it was acknowledged.
    began: float
    ended: float
    server: str = ""


@dataclass(frozen=True)
class JobRead:
    partition: str
    job: int
    key: str | None  # None if there was no such job.
    tasks: int
    counts: dict[str, int]
    began: float
    ended: float
    server: str = ""


class Outcome(NamedTuple):
    reason: str = ""
    exit_code: int | None = None
    result: str = ""
    stdout_digest: str = ""
    run_us: int = 0  # Tells two attempts apart when all else is alike.


class Task(NamedTuple):
    number: int
    state: str
    outcome: Outcome = Outcome()
    ended_attempts: tuple[str, ...] | None = None  # None where the answer does not list them.


@dataclass(frozen=True)
class TaskRead:
    """Some of a job's tasks."""

    partition: str
    job: int
    tasks: list[Task]
    began: float
    ended: float
    server: str = ""


@dataclass(frozen=True)
class Output:
    partition: str
    job: int
    task: int
    text: str


@dataclass(frozen=True)
class Start:
    """From the line that a command appends to a file, which no server knows of."""

    key: str
    job: int
    task: int
    grant: int
    worker: str


@dataclass(frozen=True)
class Ownership:
    partition: str
    epoch: int
    owner: str
    at: float


@dataclass(frozen=True)
class Fault:
    kind: str
    target: str
    took_effect: bool
    began: float
    ended: float


@dataclass(frozen=True)
class Crash:
    """A server or a worker ended by itself, or did not end when it was asked to."""

    process: str
    how: str
    at: float


@dataclass(frozen=True)
class Damage:
    """A server found that its stored rows make no sense."""

    process: str
    remark: str


@dataclass(frozen=True)
class Audit:
    """The faults were over and the work had had its time. The reads since then cover everything."""

    at: float


Event = (
    Submission
    | Answer
    | Cancel
    | JobRead
    | TaskRead
    | Output
    | Start
    | Ownership
    | Fault
    | Crash
    | Damage
    | Audit
)
_EVENT_TYPES = {kind.__name__: kind for kind in get_args(Event)}


def printed_by(start: Start) -> str:
    return f"{start.key} {start.task} {start.grant}\n"


class History:
    """For many threads. Each event is also a line of JSON in a file."""

    def __init__(self, file: Path) -> None:
        self._events: list[Event] = []
        self._lock = threading.Lock()
        self._file = file.open("w", buffering=1)

    def add(self, event: Event) -> None:
        line = json.dumps({"event": type(event).__name__, **vars(event)})
        with self._lock:
            self._events.append(event)
            self._file.write(line + "\n")

    def events(self) -> list[Event]:
        with self._lock:
            return list(self._events)

    def close(self) -> None:
        self._file.close()


def load(file: Path) -> Iterator[Event]:
    with file.open() as lines:
        for fields in map(json.loads, lines):
            kind = _EVENT_TYPES[fields.pop("event")]
            if kind is TaskRead:
                fields["tasks"] = [_task_from(*task) for task in fields["tasks"]]
            yield kind(**fields)


def _task_from(number: int, state: str, outcome: list[Any], attempts: list[str] | None) -> Task:
    return Task(number, state, Outcome(*outcome), None if attempts is None else tuple(attempts))
