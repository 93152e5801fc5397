#!/usr/bin/python3
"""Runs a pool under faults, and checks its history. docs/faults.md says how. It needs root."""

import argparse
import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

import isolation
from plan import LANES, kinds_of, lanes_of

SKIPPED = 77
INTERRUPTED = 130


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("store", choices=LANES)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--faults", type=int, default=25, help="at least so many take effect")
    parser.add_argument("--tasks", type=int, default=10_000, help="at least so many are accepted")
    parser.add_argument("--only", nargs="+", metavar="KIND", help="no other kinds of fault")
    parser.add_argument("--keep", action="store_true", help="keep the files of a good run too")
    parser.add_argument("--inside", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.faults < 1:
        parser.error("--faults must be at least 1")
    kinds = kinds_of(LANES[options.store])
    if not set(options.only or ()) <= set(kinds):
        parser.error(f"the kinds of fault on {options.store} are {', '.join(kinds)}")
    return options


def run_from_outside(options: argparse.Namespace) -> int:
    if os.geteuid() != 0:
        print("This needs root, for its namespaces and to run PostgreSQL as its own account.")
        return SKIPPED
    directory = Path(tempfile.mkdtemp(prefix=f"muster-faults-{options.store}-{options.seed}-"))
    print(f"{options.store}, seed {options.seed}, in {directory}", flush=True)
    began = time.monotonic()
    command = [sys.executable, "-Bu", *sys.argv, "--inside", str(directory)]
    try:
        status = isolation.run_isolated(command, os.environ | {"TMPDIR": "/run"})
    except KeyboardInterrupt:
        status = INTERRUPTED
    print(f"It took {time.monotonic() - began:.0f} s.")
    if status in (0, INTERRUPTED) and not options.keep:
        shutil.rmtree(directory)
    else:
        print(f"The history and the logs are kept in {directory}")
    return status


def main() -> int:
    options = parse_options()
    if not options.inside:
        return run_from_outside(options)
    isolation.settle_in()
    # Only now, since gRPC does not survive a fork.
    from trial import Trial

    lanes = lanes_of(options.store, options.only)
    trial = Trial(options.store, lanes, options.seed, options.faults, options.tasks, options.inside)
    # At once, since the threads that watch and restart never end.
    os._exit(0 if trial.run() else 1)


if __name__ == "__main__":
    sys.exit(main())
