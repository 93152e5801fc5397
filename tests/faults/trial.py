"""One run: faults and work until the goal is met, then the audit and the verdict."""

import threading
import time
from pathlib import Path

import checker
from cluster import PATIENCE_S, Cluster
from faults import Faults
from history import Event, Fault, History
from plan import Lane, kinds_of
from summary import Goal, Summary
from threads import spawn, within
from workload import AuditError, Workload

# Several times what a run needs. One that has not met its goal by then fails.
_LEAST_TIME_S = 240
_TIME_PER_FAULT_S = 6
_PROGRESS_EVERY_S = 60


class Trial:
    def __init__(
        self, store: str, lanes: list[Lane], seed: int, faults: int, tasks: int, directory: Path
    ) -> None:
        self._lanes = lanes
        self._seed = seed
        self._goal = Goal(faults, tasks, kinds_of(lanes))
        self._kinds_taken_effect: list[str] = []
        self._tasks_under_faults = 0
        self._is_over = threading.Event()
        self._history = History(directory / "history.jsonl")
        self._cluster = Cluster(store, directory, self._history)
        self._workload = Workload(self._cluster, self._history, seed, self._tasks_due)
        self._faults = Faults(self._cluster, lambda: self._workload.refusals)

    def run(self) -> bool:
        lanes = [spawn(self._inflict, lane) for lane in self._lanes]
        spawn(self._show_progress)
        within(_LEAST_TIME_S + _TIME_PER_FAULT_S * self._goal.faults, self._should_end, pause=1)
        self._is_over.set()
        for lane in lanes:
            lane.join()
        troubles = []
        try:
            if not self._cluster.is_broken():
                self._workload.audit()
        except AuditError as error:
            troubles.append(str(error))
        last_events: list[Event] = [*self._workload.starts(), *self._cluster.damage()]
        for event in last_events:
            self._history.add(event)

        events = self._history.events()
        summary = Summary(events)
        problems = [f"FAILED: {each}" for each in (*troubles, *summary.shortfalls(self._goal))]
        problems += checker.report(checker.check(events))
        print(*summary.lines(), *(problems or ["No violation."]), sep="\n")
        if problems:
            self._cluster.keep_store()
        return not problems

    def _tasks_due(self) -> float:
        """A little ahead of the faults, so that the tasks are spread over all of them."""
        return self._goal.tasks * (len(self._kinds_taken_effect) + 1) / self._goal.faults * 1.1

    def _should_end(self) -> bool:
        is_stuck = time.monotonic() - self._workload.last_accepted_at > PATIENCE_S
        return self._has_met_goal() or is_stuck or self._cluster.is_broken()

    def _has_met_goal(self) -> bool:
        return (
            len(self._kinds_taken_effect) >= self._goal.faults
            and set(self._kinds_taken_effect) == set(self._goal.kinds)
            and self._tasks_under_faults >= self._goal.tasks
        )

    def _inflict(self, lane: Lane) -> None:
        for step in lane.steps(self._seed):
            if self._is_over.wait(step.pause_s):
                return
            began = time.monotonic()
            target, took_effect = getattr(self._faults, step.kind)(step)
            self._tasks_under_faults = self._workload.accepted_tasks
            self._history.add(Fault(step.kind, target, took_effect, began, time.monotonic()))
            if took_effect:
                self._kinds_taken_effect.append(step.kind)

    def _show_progress(self) -> None:
        while not self._is_over.wait(_PROGRESS_EVERY_S):
            faults, tasks = len(self._kinds_taken_effect), self._workload.accepted_tasks
            print(f"So far: {faults} faults, {tasks:,} tasks")
