"""A small file system that can be filled."""

import errno
import os
import time
from pathlib import Path

from isolation import run


class Disk:
    def __init__(self, path: Path, mebibytes: int) -> None:
        self.path = path
        path.mkdir(parents=True)
        run("mount", "-t", "tmpfs", "-o", f"size={mebibytes}m,mode=755", "tmpfs", path)

    def keep_full(self, seconds: float) -> None:
        """Takes the last byte, and then whatever anyone frees."""
        filler = self.path / "filler"
        deadline = time.monotonic() + seconds
        with filler.open("wb") as file:
            while time.monotonic() < deadline:
                self._take_what_is_free(file.fileno())
                time.sleep(0.02)
        filler.unlink()

    def _take_what_is_free(self, filler: int) -> None:
        space = os.statvfs(self.path)
        # By halves, since one that asks for too much gets nothing, and others write meanwhile.
        while space.f_bavail:
            size = (space.f_bavail + 1) // 2 * space.f_frsize
            try:
                os.posix_fallocate(filler, os.fstat(filler).st_size, size)
            except OSError as error:
                if error.errno != errno.ENOSPC:
                    raise
            space = os.statvfs(self.path)
