"""A file system that can be filled."""

import errno
import os
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from isolation import run
from threads import spawn

_SIZE = 2 << 30
# For what is written between measuring the disk and shrinking it.
_MARGIN = 16 << 20


class Disk:
    def __init__(self, path: Path) -> None:
        self.path = path
        path.mkdir(parents=True)
        run("mount", "-t", "tmpfs", "-o", f"size={_SIZE},mode=755", "tmpfs", path)

    @contextmanager
    def full(self) -> Iterator[None]:
        """Takes the last byte, and then whatever anyone frees. It shrinks first, which is cheap."""
        self._resize(shutil.disk_usage(self.path).used + _MARGIN)
        filler, is_over = self.path / "filler", threading.Event()
        with filler.open("wb") as file:
            filling = spawn(self._keep_filling, file.fileno(), is_over)
            yield
            is_over.set()
            filling.join()
        filler.unlink()
        self._resize(_SIZE)

    def _resize(self, size: int) -> None:
        run("mount", "-o", f"remount,size={size}", self.path)

    def _keep_filling(self, filler: int, is_over: threading.Event) -> None:
        while not is_over.wait(0.02):
            if free := shutil.disk_usage(self.path).free:
                try:
                    os.posix_fallocate(filler, os.fstat(filler).st_size, free)
                except OSError as error:
                    # Someone else took some of it first.
                    if error.errno != errno.ENOSPC:
                        raise
