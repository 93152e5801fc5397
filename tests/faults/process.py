"""A program on a host, started again whenever it ends, as a service manager would."""

import signal
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from history import Crash, History
from network import Host
from threads import spawn, within

RESTART_PAUSE_S = 0.3
STOP_PATIENCE_S = 60


class Process:
    def __init__(
        self,
        host: Host,
        command: list[str],
        env: dict[str, str],
        logs: Path,
        history: History,
        ready_remark: str | None,
        may_exit: bool = False,
    ) -> None:
        """It is ready once it has printed `ready_remark`, or at once. Before, it may give up."""
        self.host = host
        self.name = host.name
        self.log = logs / f"{host.name}.log"
        self.has_crashed = False
        self._command = [*host.enter(), *command]
        self._env = env
        self._history = history
        self._ready_remark = ready_remark
        self._may_exit = may_exit
        self._lock = threading.RLock()
        self._is_kept_down = False
        self._start()
        spawn(self._restart_forever)

    def log_size(self) -> int:
        return self.log.stat().st_size

    def said_since(self, log_size: int) -> str:
        with self.log.open("rb") as log:
            log.seek(log_size)
            return log.read().decode(errors="replace")

    def note(self, remark: str) -> None:
        """With the history's clock, to line the log up with it."""
        with self.log.open("a") as log:
            log.write(f"-- {time.monotonic():.3f} {remark}\n")

    def is_ready(self) -> bool:
        with self._lock:
            return self._child.poll() is None and self._has_been_ready()

    @contextmanager
    def frozen(self) -> Iterator[bool]:
        """Gives whether there was a process to freeze."""
        child = self._child
        child.send_signal(signal.SIGSTOP)
        self.note("frozen")
        yield child.poll() is None
        self.note("woken")
        child.send_signal(signal.SIGCONT)

    @contextmanager
    def down(self, how: signal.Signals) -> Iterator[bool]:
        """Gives whether the signal ended a process that was ready."""
        with self._lock:
            self._is_kept_down = True
            was_ready = self.is_ready()
            if self._child.poll() is not None:
                self._judge_exit()
        self.note(f"sent {how.name}")
        self._child.send_signal(how if was_ready else signal.SIGKILL)
        if not within(STOP_PATIENCE_S, lambda: self._child.poll() is not None, pause=0.01):
            self._record_crash(f"ignored {how.name}")
            self._child.kill()
        elif was_ready and self._child.returncode not in (0, -how):
            self._record_crash(f"answered {how.name} with status {self._child.returncode}")
        self._child.wait()
        yield was_ready
        with self._lock:
            self._start()
            self._is_kept_down = False

    def _start(self) -> None:
        self.note("started")
        self._log_size_at_start = self.log_size()
        with self.log.open("ab") as log:
            self._child = subprocess.Popen(
                self._command,
                env=self._env,
                cwd="/",
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def _has_been_ready(self) -> bool:
        remark = self._ready_remark
        return remark is None or remark in self.said_since(self._log_size_at_start)

    def _restart_forever(self) -> None:
        while True:
            time.sleep(RESTART_PAUSE_S)
            with self._lock:
                if not self._is_kept_down and self._child.poll() is not None:
                    self._judge_exit()
                    self._start()

    def _judge_exit(self) -> None:
        status = self._child.returncode
        self.note(f"ended with status {status}")
        if status < 0 or self._has_been_ready():
            self._record_crash(f"ended with status {status}")

    def _record_crash(self, how: str) -> None:
        if not self._may_exit:
            self.has_crashed = True
            self._history.add(Crash(self.name, how, time.monotonic()))
