"""What a run amounted to, and whether that was enough to mean anything."""

import itertools
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from history import Answer, Cancel, Event, Fault, JobRead, Ownership, Start, Submission, TaskRead


@dataclass(frozen=True)
class Goal:
    faults: int
    tasks: int
    kinds: tuple[str, ...]


class Summary:
    def __init__(self, events: list[Event]) -> None:
        faults = [each for each in events if isinstance(each, Fault)]
        self.tried = Counter(fault.kind for fault in faults)
        self.faults = Counter(fault.kind for fault in faults if fault.took_effect)
        # What is done after the last fault proves little, so it does not count.
        healed_at = max((fault.ended for fault in faults), default=0)
        calls = (Answer, Cancel, JobRead, TaskRead)
        timely = [each for each in events if isinstance(each, calls) and each.began < healed_at]

        answers = [each for each in timely if isinstance(each, Answer)]
        self.verdicts = Counter(answer.verdict for answer in answers)
        accepted = {answer.key for answer in answers if answer.verdict == "accepted"}
        jobs = [each for each in events if isinstance(each, Submission) and each.key in accepted]
        self.jobs = len(jobs)
        self.tasks = sum(job.tasks for job in jobs)
        self.cancels = sum(isinstance(each, Cancel) and bool(each.cancelled) for each in timely)
        self.reads = sum(isinstance(each, JobRead | TaskRead) for each in timely)

        starts = Counter((each.key, each.task) for each in events if isinstance(each, Start))
        once = {job.key for job in jobs if job.once}
        self.starts = starts.total()
        self.once_starts = sum(count for (key, _), count in starts.items() if key in once)

        owners = sorted(
            {(e.partition, e.epoch, e.owner) for e in events if isinstance(e, Ownership)}
        )
        changes = [(old, new) for old, new in itertools.pairwise(owners) if old[0] == new[0]]
        self.takeovers = sum(old[2] != new[2] for old, new in changes)
        self.reloads = len(changes) - self.takeovers

    def lines(self) -> Iterator[str]:
        yield f"Faults that took effect: {self.faults.total()} of {self.tried.total()}"
        for kind, tried in sorted(self.tried.items()):
            yield f"  {kind:<24}{self.faults[kind]:>4} of {tried}"
        yield f"Tasks: {self.tasks:,} in {self.jobs:,} jobs"
        yield f"Starts of commands: {self.starts:,}, of which {self.once_starts:,} with --once"
        yield (
            f"Submissions: {self.verdicts['accepted']:,} acknowledged, "
            f"{self.verdicts['refused']:,} refused, {self.verdicts['unknown']:,} unanswered"
        )
        yield f"Cancels that ended a task: {self.cancels:,}. Reads: {self.reads:,}"
        yield f"Takeovers: {self.takeovers}. Reloads by the same owner: {self.reloads}"

    def shortfalls(self, goal: Goal) -> Iterator[str]:
        yield from (f"{kind} never took effect" for kind in goal.kinds if not self.faults[kind])
        for what, count, least in (
            ("faults", self.faults.total(), goal.faults),
            ("tasks", self.tasks, goal.tasks),
            ("starts with --once", self.once_starts, goal.faults),
            ("reads", self.reads, goal.faults),
            ("cancels that ended a task", self.cancels, 1),
            ("new epochs", self.takeovers + self.reloads, 1),
        ):
            if count < least:
                yield f"too few {what}: {count:,}, not {least:,}"
