#!/usr/bin/python3
"""Ramps a handler from v1 to v2 under load, retires v1, and checks that no call was lost.

With `muster up` or `muster server` running, and an administrator's token:

    PYTHONPATH=python examples/python_ramp.py

It starts each version's worker as a process of its own, by running itself as `serve VERSION`.
"""

import contextlib
import itertools
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import muster

DEPLOYMENT = "squares"
CALLS_PER_STEP = 2000
# The calls that are under way at any moment, and so may have been routed before a change.
WINDOW = 200


def serve(version: str) -> None:
    worker = muster.Worker(deployment=DEPLOYMENT, version=version, concurrency=4)

    @worker.handler
    def square(task: muster.Task) -> dict[str, Any]:
        return {"square": task.json() ** 2, "version": version}

    worker.run()


@contextlib.contextmanager
def serving(rollout: muster.Rollout, version: str) -> Iterator[subprocess.Popen[bytes]]:
    """Enters once the worker has connected, since work cannot be routed to it before."""
    with subprocess.Popen([sys.executable, __file__, "serve", version]) as process:
        try:
            while not has_workers(rollout, version):
                if process.poll() is not None:
                    sys.exit(f"the worker of {version} did not start")
                time.sleep(0.05)
            yield process
        finally:
            process.terminate()


def has_workers(rollout: muster.Rollout, version: str) -> bool:
    try:
        return rollout.status().versions[version].workers > 0
    except (muster.NotFoundError, KeyError):
        return False


def watch(step: str, results: Iterable[muster.Result[int]], answered: list[int]) -> None:
    versions: Counter[str] = Counter()
    for result in results:
        answer = result.json()  # Raises if the call failed.
        if answer["square"] != result.payload**2:
            sys.exit(f"{answer} is wrong for {result.payload}")
        versions[answer["version"]] += 1
        answered.append(result.payload)
    print(f"{step:<16} v1 {versions['v1']:>5}   v2 {versions['v2']:>5}", flush=True)


def ramp(client: muster.Client) -> None:
    rollout = client.rollout(DEPLOYMENT)
    total = 7 * CALLS_PER_STEP
    answered: list[int] = []
    with serving(rollout, "v1") as old, serving(rollout, "v2"):
        rollout.set_current("v1")
        # One stream of calls runs through every change.
        load = client.map("square", range(total), deployment=DEPLOYMENT, window=WINDOW)
        watch("v1 is current", itertools.islice(load, CALLS_PER_STEP), answered)
        for percent in 5, 25, 50, 100:
            rollout.ramp("v2", percent)
            watch(f"v2 at {percent}%", itertools.islice(load, CALLS_PER_STEP), answered)
        rollout.set_current("v2")
        old.terminate()  # SIGTERM: it finishes what it has started, and leaves.
        watch("v2 is current", itertools.islice(load, CALLS_PER_STEP), answered)
        if old.wait() != 0:
            sys.exit("the worker of v1 did not drain cleanly")
        watch("v1 has left", load, answered)
    if sorted(answered) != list(range(total)):
        sys.exit("a call was lost or repeated")
    print(f"all {total} calls were answered once")


if __name__ == "__main__":
    match sys.argv[1:]:
        case []:
            with muster.Client() as client:
                ramp(client)
        case ["serve", version]:
            serve(version)
        case _:
            sys.exit("usage: python_ramp.py [serve VERSION]")
