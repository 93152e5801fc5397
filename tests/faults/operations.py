"""What a client can do. Each operation is one call, and records what came of it."""

import subprocess
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from api import RESOURCE_EXHAUSTED, Api, RpcError, Session, enum_names
from history import (
    ENDED,
    FAILING_EXIT_CODE,
    Answer,
    Cancel,
    History,
    JobRead,
    Outcome,
    Output,
    Start,
    Submission,
    Task,
    TaskRead,
    Verdict,
)

_STATES = enum_names("TaskState", "TASK_STATE_")
_REASONS = enum_names("Reason", "REASON_")
# So many that only a --once task can fail for the loss of a worker.
_LOST_RETRIES = 1000
_SESSION_LIFETIME_S = 60
_ENDINGS = {
    "succeed": "true",
    "print": "echo $KEY $MUSTER_TASK $MUSTER_GRANT",
    "fail": f"exit {FAILING_EXIT_CODE}",
}


@dataclass(frozen=True)
class Order:
    """A submission, with what the checker need not know."""

    submission: Submission
    starts_file: Path
    run_s: float = 0
    delay_ms: int = 0

    def argv(self) -> list[str]:
        # One short write to a file opened for appending, so lines never mix.
        evidence = "$KEY $MUSTER_JOB $MUSTER_TASK $MUSTER_GRANT $MUSTER_WORKER"
        steps = [f"KEY={self.submission.key}", f"echo {evidence} >>'{self.starts_file}'"]
        steps += [f"sleep {self.run_s:.2f}"] if self.run_s else []
        return ["sh", "-c", "; ".join([*steps, _ENDINGS[self.submission.work]])]

    def request(self) -> dict[str, Any]:
        job = self.submission
        spec: dict[str, Any] = {"once": job.once}
        if not job.once:
            spec |= {"lost_retries": _LOST_RETRIES, "retries": 1, "backoff_ms": 100}
        request = {"name": job.key, "key": job.key, "delay_ms": self.delay_ms, "spec": spec}
        if job.work == "factorize":
            spec["handler"] = "factorize"
            return request | {"inputs": [b"%d" % (job.first_number + n) for n in range(job.tasks)]}
        spec["command"] = {"argv": [word.encode() for word in self.argv()]}
        return request | {"count": job.tasks}

    def command_line(self) -> list[str]:
        job = self.submission
        flags = ["--name", job.key, "--key", job.key, "--array", f"1-{job.tasks}"]
        flags += ["--once"] if job.once else ["--lost-retries", str(_LOST_RETRIES)]
        return ["muster", "submit", *flags, "--", *self.argv()]


def read_starts(file: Path) -> Iterator[Start]:
    for key, job, task, grant, worker in map(str.split, file.read_text().splitlines()):
        yield Start(key, int(job), int(task), int(grant), worker)


def submit_by_command(history: History, order: Order, env: dict[str, str]) -> Answer:
    """The command line repeats its calls, so not even its refusal rules the job out."""
    began = time.monotonic()
    done = subprocess.run(order.command_line(), env=env, cwd="/", capture_output=True)
    job = int(done.stdout) if done.returncode == 0 else 0
    answer = Answer(order.submission.key, _verdict(job), job, began, time.monotonic(), "muster")
    history.add(answer)
    return answer


class Operations:
    """On one partition, through one server. A read that fails raises RpcError."""

    def __init__(self, api: Api, history: History) -> None:
        self._api = api
        self._history = history
        self._partition = api.partition
        self._session: Session | None = None

    def submit(self, order: Order, by_session: bool = False) -> Answer:
        began = time.monotonic()
        try:
            send = self._send_on_session if by_session else self._send
            job, code = send(order.request())
        except RpcError as error:
            job, code = 0, error.code().value[0]
        answer = Answer(order.submission.key, _verdict(job, code), job, *self._since(began))
        self._history.add(answer)
        return answer

    def cancel(self, job: int, task: int | None) -> None:
        began, cancelled = time.monotonic(), None
        with suppress(RpcError):
            cancelled = self._api.ask("Cancel", job=str(job), task=task).cancelled
        self._history.add(Cancel(self._partition, job, task, cancelled, *self._since(began)))

    def read_job(self, job: int) -> None:
        began = time.monotonic()
        self._record_job(self._ask_about(job, "GetJob"), began)

    def read_tasks(self, job: int, limit: int = 0, from_task: int = 0) -> int | None:
        """Returns where the next page begins."""
        began = time.monotonic()
        page = self._ask_about(job, "ListTasks", limit=limit, from_task=from_task)
        tasks = [
            Task(each.task, _STATES[each.state], _outcome(each.outcome), _ended_attempts(each))
            for each in page.tasks
        ]
        self._history.add(TaskRead(self._partition, job, tasks, *self._since(began)))
        return page.next_task if page.HasField("next_task") else None

    def follow(self, job: int, seconds: float) -> None:
        """Results as they are published, which is the soonest that anyone can learn of them."""
        began = time.monotonic()
        with closing(self._api.open_session(seconds)) as session:
            for response in session.send(follows=[{"job": job}]):
                for progress in response.progress:
                    tasks = [
                        Task(number, _STATES[each.state], _outcome(each.outcome))
                        for each in progress.results
                        for number in range(each.task, each.task + each.more_tasks + 1)
                    ]
                    self._history.add(TaskRead(self._partition, job, tasks, *self._since(began)))
                    if progress.finished or progress.HasField("refused"):
                        return

    def list_jobs(self, **request: Any) -> Any:
        began = time.monotonic()
        page = self._api.ask("ListJobs", **request)
        for job in page.jobs:
            self._record_job(job, began)
        return page

    def has_unfinished_jobs(self) -> bool:
        return bool(self._api.ask("ListJobs", unfinished_only=True, limit=1).jobs)

    def read_output(self, job: int) -> None:
        texts: dict[int, bytes] = {}
        for chunk in self._api.read_all("ReadLogs", job=str(job)):
            texts[chunk.next.task] = texts.get(chunk.next.task, b"") + chunk.data
        for task, text in texts.items():
            self._history.add(Output(self._partition, job, task, text.decode(errors="replace")))

    def _send(self, request: dict[str, Any]) -> tuple[int, int]:
        """The job or 0, and the status code."""
        return self._api.ask("Submit", **request).job, 0

    def _send_on_session(self, request: dict[str, Any]) -> tuple[int, int]:
        """It stays open, so a server that has let it in does not think twice about the next."""
        self._session = self._session or self._api.open_session(_SESSION_LIFETIME_S)
        with suppress(RpcError):
            for response in self._session.send(submissions=[{"job": request}]):
                for answer in response.answers:
                    return answer.accepted.job, answer.refused.code
        self._session.close()
        self._session = None
        return 0, 0

    def _ask_about(self, job: int, method: str, **request: Any) -> Any:
        began = time.monotonic()
        try:
            return self._api.ask(method, job=str(job), **request)
        except RpcError as error:
            if error.code().name == "NOT_FOUND":
                self._history.add(JobRead(self._partition, job, None, 0, {}, *self._since(began)))
            raise

    def _record_job(self, job: Any, began: float) -> None:
        counts = {field.name: count for field, count in job.counts.ListFields()}
        read = JobRead(self._partition, job.id, job.name, job.tasks, counts, *self._since(began))
        self._history.add(read)

    def _since(self, began: float) -> tuple[float, float, str]:
        return began, time.monotonic(), self._api.name


def _verdict(job: int, code: int = 0) -> Verdict:
    if job:
        return "accepted"
    return "refused" if code == RESOURCE_EXHAUSTED else "unknown"


def _outcome(wire: Any) -> Outcome:
    exit_code = wire.exit_code if wire.HasField("exit_code") else None
    reason = _REASONS[wire.reason]
    return Outcome(reason, exit_code, wire.result.decode(), wire.stdout_digest, wire.run_us)


def _ended_attempts(task: Any) -> tuple[str, ...]:
    return tuple(
        f"{_STATES[each.state]} on {each.worker} at {each.finished_unix_ms}"
        for each in task.history
        if _STATES[each.state] in ENDED
    )
