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
LANGUAGES = {".cc": "c++", ".h": "c++", ".py": "python", ".sh": "shell", ".mjs": "node"}
ESLINT_FLAGS = ["--config=web/eslint.config.mjs", "--global=console,fetch,performance,process"]
NPM = ["npm", "--no-update-notifier"]
WEB = Path("web")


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
    # The C and C++ sources there are for other builds than ours.
    return sorted(
        f for f in files if not (f.is_relative_to("tests/clients") and f.suffix in (".h", ".cc"))
    )


def language_of(file: Path) -> str | None:
    if file.suffix:
        return LANGUAGES.get(file.suffix)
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


def install_node_tools() -> None:
    # npm writes this last, so it says when the tools were installed.
    installed = WEB / "node_modules/.package-lock.json"
    locked = (WEB / "package-lock.json").stat().st_mtime
    if not (WEB / "node_modules/eslint").exists() or installed.stat().st_mtime < locked:
        output_of(*NPM, "ci", "--include=dev", "--ignore-scripts", "--no-audit", "--prefix", WEB)


def dashboard_passes(script: str, files: Sequence[Path]) -> bool:
    """Runs a script of web/package.json, if any file is the dashboard's or gives it its types."""
    if not any(file.parts[0] in ("web", "proto") or file == Path("docs/http.md") for file in files):
        return True
    install_node_tools()
    return passes([*NPM, "run", script, "--prefix"], [WEB])


def node_passes(tool: str, flags: Sequence[str], files: Sequence[Path]) -> bool:
    """Lends one of the dashboard's tools to the scripts outside it."""
    if outside := [file for file in files if not file.is_relative_to(WEB)]:
        install_node_tools()
    return passes([WEB / "node_modules/.bin" / tool, *flags], outside)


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
    cpp, python, shell, node = (
        [file for file in files if language_of(file) == language]
        for language in ("c++", "python", "shell", "node")
    )
    ruff = find_ruff() if python else "ruff"
    if options.format:
        results = [
            passes(["clang-format-19", "-i"], cpp),
            passes([ruff, "check", "--select=I", "--fix"], python),
            passes([ruff, "format"], python),
            dashboard_passes("format", files),
            node_passes("prettier", ["--print-width=100", "--write"], node),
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
            node_passes("prettier", ["--print-width=100", "--check"], node),
            node_passes("eslint", ESLINT_FLAGS, node),
            tidy(cpp, options.jobs or int(output_of("tools/count-jobs"))),
        ]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
