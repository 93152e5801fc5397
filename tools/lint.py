#!/usr/bin/env python3
"""Checks format, lint and types, of the given files and folders or else of the whole checkout."""

import argparse
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from tidy import CACHE, ROOT, run, tidy

RUFF_VERSION = "0.16.9"
MYPY = ["mypy", "--strict", "--scripts-are-modules", "--config-file=python/pyproject.toml"]


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def passes(command: Sequence[str | Path], files: Sequence[Path]) -> bool:
    """Runs a tool on files, and shows what it says only if it fails."""
    if not files:
        return True
    result = run(*command, *files)
    if result.returncode != 0:
        print(f"== {Path(command[0]).name} failed\n{result.stdout}", flush=True)
    return result.returncode == 0


def list_files(paths: Sequence[Path]) -> list[Path]:
    """Those that git tracks or would track."""
    names = output_of("git", "ls-files", "-z", "-co", "--exclude-standard", "--", *paths)
    files = {Path(name) for name in names.split("\0") if Path(name).is_file()}
    # The C sources there are only something for build tools to build.
    return sorted(f for f in files if not (f.is_relative_to("tests/clients") and f.suffix == ".h"))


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


def dashboard_passes(script: str, files: Sequence[Path]) -> bool:
    """Runs a script of web/package.json, if any file is the dashboard's or gives it its types."""
    if not any(file.parts[0] in ("web", "proto") or file == Path("docs/http.md") for file in files):
        return True
    web = Path("web")
    npm = ["npm", "--no-update-notifier"]
    # npm writes this last, so it says when the tools were installed.
    installed = web / "node_modules/.package-lock.json"
    locked = (web / "package-lock.json").stat().st_mtime
    if not (web / "node_modules/eslint").exists() or installed.stat().st_mtime < locked:
        output_of(*npm, "ci", "--include=dev", "--ignore-scripts", "--no-audit", "--prefix", web)
    return passes([*npm, "run", script, "--prefix"], [web])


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
            dashboard_passes("format", files),
        ]
    else:
        typed = [file for file in python if "tests" not in file.parts]
        results = [
            passes(["clang-format-19", "--dry-run", "-Werror"], cpp),
            passes(["shellcheck", "--external-sources"], shell),
            passes([ruff, "check"], python),
            passes([ruff, "format", "--diff"], python),
            passes(MYPY, typed),
            dashboard_passes("lint", files),
            tidy(cpp, options.jobs or int(output_of("tools/count-jobs"))),
        ]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
