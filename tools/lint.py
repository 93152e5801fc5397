#!/usr/bin/env python3
"""Checks format, lint and types, of the given files and folders or else of the whole checkout."""

import argparse
import hashlib
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build" / "release"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "muster"
RUFF_VERSION = "0.16.9"
TIDY = ["clang-tidy-19", "--quiet", "-p", str(BUILD)]


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def passes(command: Sequence[str | Path], files: Sequence[Path]) -> bool:
    """Runs a tool on files, and shows what it says only if it fails."""
    if not files:
        return True
    result = subprocess.run(
        [*command, *files], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace"
    )
    if result.returncode != 0:
        said = re.sub(r"(?m)^\d+ warnings? generated\.\n", "", result.stdout)
        print(f"== {Path(command[0]).name} failed\n{said}", flush=True)
    return result.returncode == 0


def list_files(paths: Sequence[Path]) -> list[Path]:
    """Those that git tracks or would track."""
    names = output_of("git", "ls-files", "-z", "-co", "--exclude-standard", "--", *paths)
    return sorted({Path(name) for name in names.split("\0") if Path(name).is_file()})


def language_of(file: Path) -> str | None:
    if file.suffix:
        return {".cc": "c++", ".h": "c++", ".py": "python", ".sh": "shell"}.get(file.suffix)
    with file.open("rb") as contents:
        interpreter = re.match(rb"#!.*\b(python3|bash|sh)\b", contents.readline())
    if not interpreter:
        return None
    return "python" if interpreter[1] == b"python3" else "shell"


def find_ruff() -> str:
    """Debian 12 has no ruff, so it comes from conda-forge unless it is on the PATH."""
    prefix = CACHE / f"ruff-{RUFF_VERSION}"
    if ruff := shutil.which("ruff") or shutil.which("ruff", path=prefix / "bin"):
        return ruff
    if not shutil.which("micromamba"):
        sys.exit(f"lint: put ruff {RUFF_VERSION} on the PATH, or micromamba, which can fetch it")
    package = f"ruff={RUFF_VERSION}"
    output_of(
        "micromamba", "create", "-qy", "--no-deps", "-p", prefix, "-c", "conda-forge", package
    )
    return str(prefix / "bin" / "ruff")


@cache
def digest(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()


@cache
def tidy_version() -> str:
    return output_of(TIDY[0], "--version").splitlines()[0]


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


def tidy_unit(unit: Unit) -> bool:
    marker = unit.pass_marker()
    if marker.exists():
        return True
    print(f"clang-tidy {unit.source.relative_to(ROOT)}\n", end="", flush=True)  # In one write.
    if not passes(TIDY, [unit.source]):
        return False
    if unit.inputs:
        marker.parent.mkdir(parents=True, exist_ok=True)
        marker.touch()
    return True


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

    # The largest first, so that no core is left to finish a long one alone.
    chosen.sort(key=lambda unit: len(unit.inputs), reverse=True)
    with ThreadPoolExecutor(jobs) as pool:
        return all(list(pool.map(tidy_unit, chosen))) and not unused


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path)
    parser.add_argument("--format", action="store_true", help="rewrite the files instead")
    parser.add_argument("--jobs", type=int, help="default: as many as cores and memory allow")
    options = parser.parse_args()
    paths = [path.resolve() for path in options.paths]
    if absent := [path for path in paths if not path.exists()]:
        parser.error(f"no such file: {absent[0]}")

    os.chdir(ROOT)
    files = list_files(paths)
    cpp, python, shell = (
        [file for file in files if language_of(file) == language]
        for language in ("c++", "python", "shell")
    )
    ruff = find_ruff() if python else "ruff"
    if options.format:
        results = [
            passes(["clang-format-19", "-i"], cpp),
            passes([ruff, "check", "--select=I", "--fix"], python),
            passes([ruff, "format"], python),
        ]
    else:
        typed = [file for file in python if "tests" not in file.parts]
        results = [
            passes(["clang-format-19", "--dry-run", "-Werror"], cpp),
            passes(["shellcheck", "--external-sources"], shell),
            passes([ruff, "check"], python),
            passes([ruff, "format", "--diff"], python),
            passes(["mypy", "--strict", "--scripts-are-modules"], typed),
            tidy(cpp, options.jobs or int(output_of("tools/count-jobs"))),
        ]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
