"""Each kind of violation is planted in a sound history, and the checker must name just that."""

import itertools
import tempfile
import unittest
from dataclasses import replace
from pathlib import Path

from checker import RULES, check
from history import (
    Answer,
    Audit,
    Cancel,
    Crash,
    Damage,
    Event,
    Fault,
    History,
    JobRead,
    Outcome,
    Output,
    Ownership,
    Start,
    Submission,
    Task,
    TaskRead,
    load,
)
from plan import LANES
from summary import Goal, Summary

AUDIT = 100
EXITED = Outcome(exit_code=0, run_us=5)
LOST = Outcome(reason="worker_lost")


def job_read(job: int, key: str | None, at: float, **counts: int) -> JobRead:
    return JobRead("p", job, key, sum(counts.values()), counts, at, at + 1)


def task_read(job: int, at: float, *tasks: Task) -> TaskRead:
    return TaskRead("p", job, list(tasks), at, at + 1)


def sound_history() -> dict[str, Event]:
    """A task that lost its first worker, a --once one, handler calls, a cancel and a refusal."""
    printed = Task(1, "succeeded", EXITED, ("failed on a", "succeeded on b"))
    return {
        "print": Submission("p", "print", "print", 1),
        "print unanswered": Answer("print", "unknown", 0, 0, 1),
        "print accepted": Answer("print", "accepted", 1, 2, 3),
        "print started": Start("print", 1, 1, 10, "a"),
        "print started again": Start("print", 1, 1, 11, "b"),
        "print running": task_read(1, 10, Task(1, "running", Outcome(), ("failed on a",))),
        "print ended": task_read(1, 20, printed),
        "print counted": job_read(1, "print", 20, succeeded=1),
        "once": Submission("p", "once", "succeed", 1, once=True),
        "once accepted": Answer("once", "accepted", 2, 4, 5),
        "once started": Start("once", 2, 1, 12, "a"),
        "calls": Submission("p", "calls", "factorize", 2, first_number=11),
        "calls accepted": Answer("calls", "accepted", 3, 6, 7),
        "calls cancelled": Cancel("p", 3, 1, 1, 8, 9),
        "refused": Submission("p", "refused", "succeed", 1),
        "refused refused": Answer("refused", "refused", 0, 8, 9),
        "first owner": Ownership("p", 1, "x", 0),
        "second owner": Ownership("p", 2, "y", 30),
        "fault": Fault("kill_owner", "x", True, 25, 30),
        "audit": Audit(AUDIT),
        "print listed": job_read(1, "print", AUDIT, succeeded=1),
        "print audited": task_read(1, AUDIT, printed),
        "print output": Output("p", 1, 1, "print 1 11\n"),
        "once listed": job_read(2, "once", AUDIT, failed=1),
        "once audited": task_read(2, AUDIT, Task(1, "failed", LOST)),
        "calls listed": job_read(3, "calls", AUDIT, succeeded=1, cancelled=1),
        "calls audited": task_read(
            3, AUDIT, Task(1, "cancelled"), Task(2, "succeeded", Outcome(result="2 2 3"))
        ),
    }


def changed(*added: Event, **replaced: Event | None) -> list[Event]:
    """A keyword names an event of the sound history, with underscores. None removes it."""
    events: dict[str, Event | None] = dict(sound_history())
    for name, event in replaced.items():
        assert name.replace("_", " ") in events
        events[name.replace("_", " ")] = event
    return [*(event for event in events.values() if event), *added]


def calls_ending(first: Task, second: Task) -> list[Event]:
    return changed(calls_audited=task_read(3, AUDIT, first, second))


TWELVE = Task(2, "succeeded", Outcome(result="2 2 3"))
PLANTED: dict[str, dict[str, list[Event]]] = {
    "lost": {
        "an acknowledged job": changed(once_listed=None, once_audited=None, once_started=None),
        "a job that only ran": changed(once_listed=None, once_audited=None, once_accepted=None),
        "for a while": changed(job_read(2, None, 50)),
        "a task": changed(calls_audited=task_read(3, AUDIT, TWELVE)),
    },
    "unsubmitted": {
        "a job": changed(job_read(9, "stranger", 50, queued=1)),
        "a start": changed(Start("stranger", 9, 1, 99, "a")),
        "a task": changed(task_read(2, 50, Task(2, "queued"))),
        "a size": changed(job_read(2, "once", 50, queued=2)),
        "a refused job": changed(
            job_read(9, "refused", AUDIT, failed=1),
            task_read(9, AUDIT, Task(1, "succeeded", EXITED)),
            Start("refused", 9, 1, 99, "a"),
        ),
    },
    "id_reused": {
        "by two answers": changed(
            Submission("p", "other", "succeed", 1), Answer("other", "accepted", 2, 50, 51)
        ),
    },
    "key_doubled": {
        "by a repeat": changed(
            Answer("once", "accepted", 9, 50, 51),
            job_read(9, "once", AUDIT, failed=1),
            task_read(9, AUDIT, Task(1, "failed", LOST)),
        ),
    },
    "outcome_changed": {
        "its state": changed(task_read(2, 50, Task(1, "succeeded", EXITED))),
        "its attempt": changed(task_read(1, 50, Task(1, "succeeded", EXITED._replace(run_us=6)))),
    },
    "went_backwards": {
        "a count": changed(job_read(1, "print", 50, running=1)),
        "a state": changed(task_read(1, 50, Task(1, "running"))),
        "an attempt": changed(task_read(1, 15, Task(1, "running", Outcome(), ()))),
    },
    "cancel_undone": {
        "a count": changed(job_read(3, "calls", 50, running=2)),
        "a task": changed(task_read(3, 50, Task(1, "queued"))),
        "a job": changed(Cancel("p", 2, None, 0, 40, 41), job_read(2, "once", 50, queued=1)),
    },
    "once_repeated": {"on another worker": changed(Start("once", 2, 1, 13, "b"))},
    "grant_reused": {"by another job": changed(once_started=Start("once", 2, 1, 10, "a"))},
    "unfinished": {
        "the audit": changed(audit=None),
        "a task": changed(once_audited=task_read(2, AUDIT, Task(1, "running"))),
        "a job": changed(once_listed=job_read(2, "once", AUDIT, queued=1)),
    },
    "wrong_outcome": {
        "a cancel of nobody's": calls_ending(Task(1, "cancelled"), Task(2, "cancelled")),
        "another's result": calls_ending(
            Task(1, "cancelled"), Task(2, "succeeded", Outcome(result="11"))
        ),
        "a loss with retries left": calls_ending(Task(1, "cancelled"), Task(2, "failed", LOST)),
        "a success that never ran": changed(
            once_started=None, once_audited=task_read(2, AUDIT, Task(1, "succeeded", EXITED))
        ),
    },
    "wrong_output": {
        "none": changed(print_output=None),
        "a stale attempt's": changed(print_output=Output("p", 1, 1, "print 1 10\n")),
        "a start after the end": changed(Start("print", 1, 1, 20, "a")),
    },
    "two_owners": {"in one epoch": changed(Ownership("p", 2, "x", 31))},
    "damaged": {"a job": changed(Damage("x", "the rows of job 1 do not agree"))},
    "crashed": {"a server": changed(Crash("x", "ended with status -11", 50))},
}

ALLOWED: dict[str, list[Event]] = {
    "the sound history": changed(),
    "an older view, in a read that overlaps the newer": changed(
        replace(job_read(1, "print", 19, running=1), ended=30),
        replace(task_read(1, 19, Task(1, "running", Outcome(), ())), began=5, ended=30),
    ),
    "no job yet, before its answer": changed(job_read(1, None, 1)),
    "an unanswered submission that left nothing": changed(
        refused_refused=Answer("refused", "unknown", 0, 8, 9)
    ),
    "a refusal of a repeat": changed(Answer("once", "refused", 0, 50, 51)),
    "an unanswered cancel that held": changed(calls_cancelled=Cancel("p", 3, 1, None, 8, 9)),
    "an unanswered cancel that did not": changed(Cancel("p", 1, None, None, 8, 9)),
    "a success that a cancel came too late for": changed(Cancel("p", 1, None, 0, 12, 13)),
}


class Checker(unittest.TestCase):
    def test_it_allows_what_was_never_ruled_out(self) -> None:
        for name, events in ALLOWED.items():
            with self.subTest(name):
                self.assertEqual(check(events), [])

    def test_it_names_each_planted_violation_and_no_other(self) -> None:
        self.assertCountEqual(PLANTED, [rule.__name__ for rule in RULES])
        for rule, histories in PLANTED.items():
            for name, events in histories.items():
                with self.subTest(f"{rule}: {name}"):
                    self.assertEqual({violation.rule for violation in check(events)}, {rule})

    def test_a_kept_history_reads_back_the_same(self) -> None:
        file = Path(self.enterContext(tempfile.TemporaryDirectory()), "history.jsonl")
        history = History(file)
        for event in changed():
            history.add(event)
        history.close()
        self.assertEqual(list(load(file)), changed())


class Progress(unittest.TestCase):
    GOAL = Goal(faults=1, tasks=4, kinds=("kill_owner",))

    def shortfalls(self, events: list[Event], goal: Goal = GOAL) -> list[str]:
        return list(Summary(events).shortfalls(goal))

    def test_a_goal_is_met_only_in_full(self) -> None:
        self.assertEqual(self.shortfalls(changed()), [])
        more = replace(self.GOAL, tasks=5, kinds=("kill_owner", "fill_store"))
        expected = ["fill_store never took effect", "too few tasks: 4, not 5"]
        self.assertEqual(self.shortfalls(changed(), more), expected)

    def test_a_fault_without_effect_does_not_count(self) -> None:
        events = changed(fault=Fault("kill_owner", "x", False, 25, 30))
        expected = ["kill_owner never took effect", "too few faults: 0, not 1"]
        self.assertEqual(self.shortfalls(events), expected)

    def test_work_after_the_last_fault_does_not_count(self) -> None:
        events = changed(calls_accepted=Answer("calls", "accepted", 3, 40, 41))
        self.assertEqual(self.shortfalls(events), ["too few tasks: 2, not 4"])


class Plan(unittest.TestCase):
    def test_a_seed_gives_one_plan_which_begins_with_every_kind(self) -> None:
        for lane in itertools.chain(*LANES.values()):
            one, again, other = (list(itertools.islice(lane.steps(s), 50)) for s in (1, 1, 2))
            self.assertEqual(one, again)
            self.assertNotEqual(one, other)
            self.assertCountEqual([step.kind for step in one[: len(lane.kinds)]], lane.kinds)


if __name__ == "__main__":
    unittest.main()
