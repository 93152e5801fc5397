"""clang-tidy, quickly enough for CI.

It spends most of its time on the headers that every file includes, so files are first checked
many to a translation unit. Any that does not pass there is checked alone, and that verdict counts.
"""

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build" / "files"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "muster"
TIDY = ["clang-tidy-19", "--quiet", "-p", str(BUILD)]
MOST_IN_A_BATCH = 28


def run(*command: str | Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace"
    )


@cache
def digest(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()


@cache
def tidy_version() -> str:
    return subprocess.check_output([TIDY[0], "--version"], text=True).splitlines()[0]


@dataclass(frozen=True)
class Unit:
    """One source file, as the build compiles it."""

    source: Path
    command: str
    inputs: frozenset[Path]  # Every file that the compiler reads. Empty if one is missing.

    def pass_marker(self) -> Path:
        """Named after all that clang-tidy's verdict depends on, but not the checkout's place."""
        facts = [tidy_version(), digest(ROOT / ".clang-tidy"), shlex.join(TIDY), self.command]
        facts += [f"{file} {digest(file)}" for file in self.inputs]
        key = "\n".join(sorted(fact.replace(str(ROOT), "") for fact in facts))
        return CACHE / "tidy" / hashlib.sha256(key.encode()).hexdigest()

    def note_pass(self) -> None:
        if self.inputs:
            self.pass_marker().parent.mkdir(parents=True, exist_ok=True)
            self.pass_marker().touch()

    def flags(self) -> tuple[str, ...]:
        """The command is COMPILER FLAGS... -o OBJECT -c SOURCE."""
        words = shlex.split(self.command)
        return tuple(words[1 : words.index("-o")])


def load_units(jobs: int) -> dict[Path, Unit]:
    """By source file, leaving out generated code."""
    database = BUILD / "compile_commands.json"
    if not database.exists():
        sys.exit("lint: the build is not configured; run `make lint`, which sees to that")
    entries = {
        Path(entry["file"]).resolve(): entry
        for entry in json.loads(database.read_text())
        if not Path(entry["file"]).resolve().is_relative_to(BUILD.resolve())
    }
    with tempfile.NamedTemporaryFile("w", suffix=".json") as handwritten:
        # -w, because clang does not know all of g++'s warning flags.
        json.dump([{**e, "command": e["command"] + " -w"} for e in entries.values()], handwritten)
        handwritten.flush()
        scan = ["clang-scan-deps-19", "-j", str(jobs), "-compilation-database", handwritten.name]
        rules = subprocess.run(scan, stdout=subprocess.PIPE, text=True).stdout

    resolve = cache(lambda name: Path(name.replace("\\ ", " ")).resolve())
    inputs: dict[Path, frozenset[Path]] = {}
    for rule in rules.replace("\\\n", " ").splitlines():
        _object, *names = re.findall(r"(?:\\ |\S)+", rule)
        inputs[resolve(names[0])] = frozenset(map(resolve, names))
    return {
        source: Unit(source, entry["command"], inputs.get(source, frozenset()))
        for source, entry in entries.items()
    }


def batches_of(units: Sequence[Unit]) -> list[list[Unit]]:
    """The largest first, so that no core is left to finish a long one alone."""
    alike = defaultdict(list)
    for unit in units:
        alike[unit.flags()].append(unit)
    batches = []
    for same in alike.values():
        count = -(-len(same) // MOST_IN_A_BATCH)
        # Dealt in turn, since neighbours are the likeliest to have names in common.
        batches += [same[first::count] for first in range(count)]
    return sorted(batches, key=lambda batch: -sum(len(unit.inputs) for unit in batch))


def run_together(units: Sequence[Unit], before: Sequence[str], after: Sequence[str]) -> str | None:
    """Runs a tool on a file that includes one unit on each line. Returns any complaint."""
    with tempfile.NamedTemporaryFile("w", suffix="-together.cc") as file:
        file.writelines(f'#include "{unit.source}"  // NOLINT\n' for unit in units)
        file.flush()
        result = run(*before, file.name, *after, *units[0].flags(), "-w")
    return None if result.returncode == 0 else result.stdout


def screen(units: list[Unit]) -> list[Unit]:
    """Returns those that it cannot vouch for."""
    if len(units) < 3:
        return units
    errors = run_together(units, ["clang++-19"], ["-fsyntax-only", "-ferror-limit=0"]) or ""
    lines = {int(line) for line in re.findall(r"included from \S+-together\.cc:(\d+)", errors)}
    clashing = [unit for line, unit in enumerate(units, 1) if line in lines]
    agreeing = [unit for unit in units if unit not in clashing]
    if not agreeing:
        return units

    print(
        f"clang-tidy {agreeing[0].source.relative_to(ROOT)} and {len(agreeing) - 1} more\n",
        end="",
        flush=True,
    )
    said = run_together(agreeing, [*TIDY[:2], f"--config-file={ROOT}/.clang-tidy"], ["--"])
    named = {Path(name).resolve() for name in re.findall(r"(?m)^(\S+):\d+:\d+: error", said or "")}
    # After a compiler's error or a crash, the checks may not have run.
    is_whole = said is None or (bool(named) and "clang-diagnostic-error" not in said)
    suspects = [unit for unit in agreeing if not is_whole or named & unit.inputs]
    for unit in agreeing:
        if unit not in suspects:
            unit.note_pass()
    return suspects + screen(clashing)


def check_alone(unit: Unit) -> bool:
    result = run(*TIDY, unit.source)
    if result.returncode == 0:
        unit.note_pass()
    said = re.sub(r"(?m)^\d+ warnings? generated\.\n", "", result.stdout)
    print(f"clang-tidy {unit.source.relative_to(ROOT)}\n{said}", end="", flush=True)
    return result.returncode == 0


def tidy(files: Sequence[Path], jobs: int) -> bool:
    """A header is checked through the smallest source that includes it."""
    if not files:
        return True
    units = load_units(jobs)
    chosen = [units[file.resolve()] for file in files if file.resolve() in units]
    unused = []
    for file in (file.resolve() for file in files):
        if file in units or any(file in unit.inputs for unit in chosen):
            continue
        if includers := [unit for unit in units.values() if file in unit.inputs]:
            chosen.append(min(includers, key=lambda unit: len(unit.inputs)))
        else:
            unused.append(file)
            print(f"{file.relative_to(ROOT)}: nothing in the build compiles this file")

    due = [unit for unit in chosen if not unit.pass_marker().exists()]
    with ThreadPoolExecutor(jobs) as pool:
        suspects = [unit for some in pool.map(screen, batches_of(due)) for unit in some]
        return all(list(pool.map(check_alone, suspects))) and not unused
