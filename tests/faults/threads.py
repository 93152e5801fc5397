"""Background threads whose errors fail the run, and waits that give up."""

import os
import sys
import threading
import time
import traceback
from collections.abc import Callable

HARNESS_FAILED = 3


def spawn(work: Callable[..., None], *arguments: object) -> threading.Thread:
    def guarded() -> None:
        try:
            work(*arguments)
        except Exception:
            traceback.print_exc()
            sys.stdout.flush()
            os._exit(HARNESS_FAILED)

    thread = threading.Thread(target=guarded, daemon=True)
    thread.start()
    return thread


def within(seconds: float, probe: Callable[[], object], pause: float = 0.05) -> bool:
    """Whether probe() became true in that time."""
    deadline = time.monotonic() + seconds
    while not probe():
        if time.monotonic() > deadline:
            return False
        time.sleep(pause)
    return True
