"""Runs a program in namespaces of its own, so that nothing that it makes can outlast it.

Its interfaces, firewall rules and mounts exist only there. When the first process of a PID
namespace ends, the kernel ends all the others, frozen ones too.
"""

import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

_NAMESPACES = ("--net", "--mount", "--ipc", "--uts", "--pid", "--fork", "--mount-proc")


def run(*command: str | Path, stdin: str = "") -> str:
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=120)
    if done.returncode != 0:
        raise RuntimeError(f"{' '.join(map(str, command))} failed: {done.stderr}")
    return done.stdout


def run_isolated(command: list[str], env: dict[str, str]) -> int:
    """The command must call settle_in(). Returns, or raises, only once all inside have ended."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    inside = subprocess.Popen(
        ["unshare", *_NAMESPACES, *command], stdin=subprocess.PIPE, env=env, start_new_session=True
    )
    assert inside.stdin
    try:
        return inside.wait()
    finally:
        inside.stdin.close()
        inside.wait()


def settle_in() -> None:
    """Returns in a child. The first process stays behind, to reap orphans and to end it all."""
    if os.getpid() != 1:
        sys.exit("this must be the first process of new namespaces")
    child = os.fork()
    if child == 0:
        # `ip netns` keeps its names in /run.
        run("mount", "-t", "tmpfs", "tmpfs", "/run")
        return
    threading.Thread(target=_exit_with_the_outside, daemon=True).start()
    while True:
        pid, status = os.wait()
        if pid == child:
            os._exit(os.waitstatus_to_exitcode(status) & 0xFF)


def _exit_with_the_outside() -> None:
    """Stdin closes when the process outside is interrupted, and also if it is killed."""
    os.read(0, 1)
    os._exit(1)
