"""Puts the API's schema, compiled from ../proto, into each wheel and source archive."""

import runpy
from pathlib import Path

from setuptools import setup  # type: ignore[import]
from setuptools.command.build_py import build_py  # type: ignore[import]
from setuptools.command.sdist import sdist  # type: ignore[import]


def add_schema(folder: str) -> None:
    # Importing it would import the whole package, and so need grpcio to build.
    schema = runpy.run_path(str(Path(__file__).with_name("muster") / "_schema.py"))
    target = Path(folder, "muster", schema["PACKAGED"].name)
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_bytes(schema["read_schema"]())


class Build(build_py):  # type: ignore[misc]
    def run(self) -> None:
        super().run()
        add_schema(self.build_lib)


class SourceArchive(sdist):  # type: ignore[misc]
    def make_release_tree(self, base_dir: str, files: list[str]) -> None:
        super().make_release_tree(base_dir, files)
        add_schema(base_dir)


setup(cmdclass={"build_py": Build, "sdist": SourceArchive})
