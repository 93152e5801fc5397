#!/usr/bin/python3
"""Finds the broken promises in a history. It knows nothing of the run but that.

To check one that was kept: tests/faults/checker.py DIR/history.jsonl
"""

import math
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, TypeVar

from history import (
    ENDED,
    FAILING_EXIT_CODE,
    Answer,
    Audit,
    Cancel,
    Crash,
    Damage,
    Event,
    JobRead,
    Output,
    Ownership,
    Start,
    Submission,
    Task,
    TaskRead,
    load,
    printed_by,
)

Read = TypeVar("Read", JobRead, TaskRead)


class Violation(NamedTuple):
    rule: str
    account: str


@dataclass
class Job:
    """All that was said of one id in one partition."""

    partition: str
    id: int
    keys: set[str] = field(default_factory=set)
    accepted_at: float = math.inf
    cancels: list[Cancel] = field(default_factory=list)
    reads: list[JobRead] = field(default_factory=list)
    task_reads: list[TaskRead] = field(default_factory=list)
    outputs: dict[int, str] = field(default_factory=dict)
    starts: defaultdict[int, list[Start]] = field(default_factory=lambda: defaultdict(list))

    def __str__(self) -> str:
        return f"job {self.id} of {self.partition} ({', '.join(sorted(self.keys))})"

    def was_cancelled(self, task: int) -> bool:
        """Or may have been, by a call that got no answer."""
        return any(cancel.task in (None, task) for cancel in self.cancels)


class Facts:
    """A history, sorted by subject."""

    def __init__(self, events: Iterable[Event]) -> None:
        self.submissions: dict[str, Submission] = {}
        self.verdicts: defaultdict[str, set[str]] = defaultdict(set)
        self.jobs: dict[tuple[str, int], Job] = {}
        self.starts: list[Start] = []
        self.ownerships: list[Ownership] = []
        self.crashes: list[Crash] = []
        self.damages: list[Damage] = []
        self.audit_at = math.inf
        for event in events:
            self._add(event)

    def _job(self, partition: str, job: int) -> Job:
        if (partition, job) not in self.jobs:
            self.jobs[partition, job] = Job(partition, job)
        return self.jobs[partition, job]

    def _job_named(self, key: str, job: int) -> Job:
        named = self._job(self.submissions[key].partition if key in self.submissions else "?", job)
        named.keys.add(key)
        return named

    def _add(self, event: Event) -> None:
        match event:
            case Submission():
                self.submissions[event.key] = event
            case Answer():
                self.verdicts[event.key].add(event.verdict)
                if event.verdict == "accepted":
                    job = self._job_named(event.key, event.job)
                    job.accepted_at = min(job.accepted_at, event.ended)
            case Cancel():
                self._job(event.partition, event.job).cancels.append(event)
            case JobRead():
                job = self._job(event.partition, event.job)
                job.reads.append(event)
                if event.key is not None:
                    job.keys.add(event.key)
            case TaskRead():
                self._job(event.partition, event.job).task_reads.append(event)
            case Output():
                self._job(event.partition, event.job).outputs[event.task] = event.text
            case Start():
                self.starts.append(event)
                self._job_named(event.key, event.job).starts[event.task].append(event)
            case Ownership():
                self.ownerships.append(event)
            case Crash():
                self.crashes.append(event)
            case Damage():
                self.damages.append(event)
            case Audit():
                self.audit_at = event.at

    def submitted_jobs(self) -> Iterator[tuple[Job, Submission]]:
        """Those whose id plainly means one submission. The others break a rule already."""
        for job in self.jobs.values():
            if len(job.keys) == 1 and (submission := self.submissions.get(min(job.keys))):
                yield job, submission

    def audited_tasks(self, job: Job) -> dict[int, Task]:
        audits = (read for read in job.task_reads if read.began >= self.audit_at)
        return {task.number: task for read in audits for task in read.tasks}


def in_sequence(reads: list[Read]) -> Iterator[tuple[Read, Read]]:
    """The pairs of which the second began after the first had ended."""
    return ((one, other) for one in reads for other in reads if one.ended < other.began)


def source(read: JobRead | TaskRead | Cancel) -> str:
    return f"{read.server} at {read.ended:.3f}"


def lost(facts: Facts) -> Iterator[str]:
    """What was acknowledged, read or started is there in every later read, and whole at the end."""
    for job, submission in facts.submitted_jobs():
        known_at = min([job.accepted_at, *(read.ended for read in job.reads if read.key)])
        for read in job.reads:
            if read.key is None and read.began > known_at:
                yield f"{job} was known at {known_at:.3f}, and not to {source(read)}"
        if facts.audit_at == math.inf:
            continue
        if not any(read.key and read.began >= facts.audit_at for read in job.reads):
            yield f"{job} is not listed at the end"
        elif missing := set(range(1, submission.tasks + 1)) - facts.audited_tasks(job).keys():
            yield f"{job} lacks {len(missing)} tasks at the end, such as {min(missing)}"


def unsubmitted(facts: Facts) -> Iterator[str]:
    for job in facts.jobs.values():
        for key in job.keys:
            submission = facts.submissions.get(key)
            if not submission or submission.partition != job.partition:
                yield f"nobody submitted {job}"
            elif facts.verdicts[key] == {"refused"}:
                yield f"{job} exists, though it was refused"
    for job, submission in facts.submitted_jobs():
        if sizes := {read.tasks for read in job.reads if read.key} - {submission.tasks}:
            yield f"{job} has {sizes.pop()} tasks, not {submission.tasks}"
        numbers = {task.number for read in job.task_reads for task in read.tasks} | set(job.starts)
        if extra := numbers - set(range(1, submission.tasks + 1)):
            yield f"{job} was submitted with no task {min(extra)}"


def id_reused(facts: Facts) -> Iterator[str]:
    for job in facts.jobs.values():
        if len(job.keys) > 1:
            yield f"{job} names {len(job.keys)} submissions"


def key_doubled(facts: Facts) -> Iterator[str]:
    ids = defaultdict(list)
    for job in facts.jobs.values():
        for key in job.keys:
            ids[key].append(job.id)
    for key, jobs in ids.items():
        if len(jobs) > 1:
            yield f"the key {key} made the jobs {jobs}"


def outcome_changed(facts: Facts) -> Iterator[str]:
    """No order is needed here: any two reads of an ended task must agree."""
    for job in facts.jobs.values():
        first: dict[int, tuple[Task, TaskRead]] = {}
        for read in job.task_reads:
            for task in (task for task in read.tasks if task.state in ENDED):
                was, then = first.setdefault(task.number, (task, read))
                if (was.state, was.outcome) != (task.state, task.outcome):
                    yield f"{job} had {was} for {source(then)}, and {task} for {source(read)}"


def went_backwards(facts: Facts) -> Iterator[str]:
    for job in facts.jobs.values():
        for before, after in in_sequence([read for read in job.reads if read.key]):
            if any(after.counts.get(state, 0) < before.counts.get(state, 0) for state in ENDED):
                yield (
                    f"{job} had {before.counts} for {source(before)}, "
                    f"and then {after.counts} for {source(after)}"
                )
        for earlier, later in in_sequence(job.task_reads):
            tasks_then = {task.number: task for task in earlier.tasks}
            for task in later.tasks:
                if (was := tasks_then.get(task.number)) and not can_follow(was, task):
                    yield f"{job} had {was} for {source(earlier)}, then {task} for {source(later)}"


def can_follow(earlier: Task, later: Task) -> bool:
    if earlier.state in ENDED and later.state not in ENDED:
        return False
    if earlier.ended_attempts is None or later.ended_attempts is None:
        return True
    return later.ended_attempts[: len(earlier.ended_attempts)] == earlier.ended_attempts


def cancel_undone(facts: Facts) -> Iterator[str]:
    """A task that a worker held may still succeed. No other may, and none may wait again."""
    for job in facts.jobs.values():
        for cancel in job.cancels:
            if cancel.cancelled is None:
                continue
            story = f"{job} had {cancel.cancelled} tasks cancelled by {source(cancel)}, but then"
            for read in (read for read in job.reads if read.key and read.began > cancel.ended):
                waiting = read.counts.get("waiting", 0) + read.counts.get("queued", 0)
                too_few = read.counts.get("cancelled", 0) < cancel.cancelled
                if too_few or (waiting and cancel.task is None):
                    yield f"{story} {read.counts} for {source(read)}"
            for listing in (read for read in job.task_reads if read.began > cancel.ended):
                for task in listing.tasks:
                    if cancel.task in (None, task.number) and task.state in ("waiting", "queued"):
                        yield f"{story} {task} for {source(listing)}"


def once_repeated(facts: Facts) -> Iterator[str]:
    """By key, so that it also counts the starts of a job that was made twice."""
    for (key, task), count in Counter((start.key, start.task) for start in facts.starts).items():
        if count > 1 and key in facts.submissions and facts.submissions[key].once:
            yield f"task {task} of {key} started {count} times"


def grant_reused(facts: Facts) -> Iterator[str]:
    """MUSTER_GRANT is a fencing token, so no two starts may share one."""
    first: dict[tuple[str, int], Start] = {}
    for job in facts.jobs.values():
        for start in (start for starts in job.starts.values() for start in starts):
            if (other := first.setdefault((job.partition, start.grant), start)) is not start:
                yield f"{other} and {start} have one grant"


def unfinished(facts: Facts) -> Iterator[str]:
    if facts.audit_at == math.inf:
        yield "the jobs could not be read at the end"
    for job in facts.jobs.values():
        if left := [task for task in facts.audited_tasks(job).values() if task.state not in ENDED]:
            yield f"{len(left)} tasks of {job} never ended, such as {left[0]}"
        for read in job.reads:
            if read.began >= facts.audit_at and read.counts.keys() - ENDED:
                yield f"{job} has {read.counts} at the end"


def wrong_outcome(facts: Facts) -> Iterator[str]:
    for job, submission in facts.submitted_jobs():
        for task in facts.audited_tasks(job).values():
            if task.state in ENDED and not is_explained(job, submission, task):
                yield f"nothing explains {task} of {job}, which was to {submission.work}"


def is_explained(job: Job, submission: Submission, task: Task) -> bool:
    if task.state == "cancelled":
        return job.was_cancelled(task.number)
    if task.outcome.reason in ("worker_lost", "drained"):
        return submission.once
    if submission.work == "factorize":
        product = math.prod(map(int, task.outcome.result.split()))
        return task.state == "succeeded" and product == submission.first_number + task.number - 1
    expected = ("failed", FAILING_EXIT_CODE) if submission.work == "fail" else ("succeeded", 0)
    return (task.state, task.outcome.exit_code) == expected and task.number in job.starts


def wrong_output(facts: Facts) -> Iterator[str]:
    """It is the last grant's, so no stale report counted and no ended task was granted again."""
    for job, submission in facts.submitted_jobs():
        if submission.work != "print":
            continue
        for task in facts.audited_tasks(job).values():
            if task.state != "succeeded" or task.number not in job.starts:
                continue
            last = max(job.starts[task.number], key=lambda start: start.grant)
            text = job.outputs.get(task.number, "")
            # A cancel gives up on output that waits for room.
            if text != printed_by(last) and (text or not job.was_cancelled(task.number)):
                yield f"task {task.number} of {job} has the output {text!r}, not that of {last}"


def two_owners(facts: Facts) -> Iterator[str]:
    first: dict[tuple[str, int], str] = {}
    for each in facts.ownerships:
        if (owner := first.setdefault((each.partition, each.epoch), each.owner)) != each.owner:
            yield f"{owner} and {each.owner} both owned {each.partition} in epoch {each.epoch}"


def crashed(facts: Facts) -> Iterator[str]:
    for crash in facts.crashes:
        yield f"{crash.process} {crash.how} at {crash.at:.3f}"


def damaged(facts: Facts) -> Iterator[str]:
    for damage in facts.damages:
        yield f"{damage.process}: {damage.remark}"


RULES = (
    lost,
    unsubmitted,
    id_reused,
    key_doubled,
    outcome_changed,
    went_backwards,
    cancel_undone,
    once_repeated,
    grant_reused,
    unfinished,
    wrong_outcome,
    wrong_output,
    two_owners,
    crashed,
    damaged,
)


def check(events: Iterable[Event]) -> list[Violation]:
    facts = Facts(events)
    return [Violation(rule.__name__, account) for rule in RULES for account in rule(facts)]


def report(violations: list[Violation], most_of_a_rule: int = 3) -> Iterator[str]:
    for rule, count in Counter(violation.rule for violation in violations).items():
        yield f"VIOLATION {rule}: {count}"
        accounts = [violation.account for violation in violations if violation.rule == rule]
        yield from (f"  {account}" for account in accounts[:most_of_a_rule])


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    found = check(load(Path(sys.argv[1])))
    print("\n".join(report(found, len(found))) or "No violation.")
    sys.exit(1 if found else 0)
