"""Runs the real programs, as a user would, in a scratch directory and on loopback.

To run one file: /usr/bin/python3 tests/e2e/drain_test.py [-k PATTERN]
"""

import contextlib
import http.client
import itertools
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = Path(os.environ.get("MUSTER_PROGRAMS") or ROOT / "build/release").resolve()
FREE_PORTS = ("--listen", "127.0.0.1:0", "--http", "127.0.0.1:0")
# Only a test that is failing waits this long.
PATIENCE_S = float(os.environ.get("MUSTER_TEST_PATIENCE", 120))


def gate(name="go"):
    """Shell code that blocks until the test calls open_gate."""
    return f"until [ -e {name} ]; do sleep 0.02; done"


# A task that says when it has started, and then blocks.
HELD = f"echo $MUSTER_ATTEMPT >>starts; {gate()}"


def until(what, probe):
    """Polls until probe() is true, and returns its value."""
    deadline = time.monotonic() + PATIENCE_S
    pause = 0.005
    while not (value := probe()):
        if time.monotonic() > deadline:
            raise AssertionError(f"gave up waiting until {what}")
        time.sleep(pause)
        pause = min(2 * pause, 0.1)
    return value


def proc_status(pid):
    """Empty if there is no such process."""
    try:
        lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    except (FileNotFoundError, ProcessLookupError):
        return {}
    return {key: value.strip() for key, value in (line.split(":", 1) for line in lines)}


def is_alive(pid):
    return proc_status(pid).get("State", "Z")[0] not in "ZX"


def processes_with(variable):
    """The command lines, by pid, of the live processes whose environment holds "NAME=value"."""
    found = {}
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if variable.encode() in (process / "environ").read_bytes().split(b"\0"):
                words = (process / "cmdline").read_bytes().decode(errors="replace").split("\0")
                found[int(process.name)] = " ".join(words).strip()
    return found


def pick(record, *fields):
    return tuple(record[field] for field in fields)


class Process(subprocess.Popen):
    """In the background, with its output in files."""

    def __init__(self, command, stem, **options):
        self.out, self.err = stem.with_suffix(".out"), stem.with_suffix(".err")
        with self.out.open("wb") as out, self.err.open("wb") as err:
            defaults = {"stdin": subprocess.DEVNULL, "stdout": out, "stderr": err}
            super().__init__(command, **(defaults | options))

    def exit_code(self):
        return self.wait(PATIENCE_S)

    def end(self, how=signal.SIGKILL):
        self.send_signal(how)
        return self.exit_code()

    def freeze(self):
        self.send_signal(signal.SIGSTOP)
        until("it has stopped", lambda: proc_status(self.pid)["State"][0] == "T")

    def thaw(self):
        self.send_signal(signal.SIGCONT)

    def await_remark(self, text):
        until(f"{self.err.name} says {text!r}", lambda: text in self.err.read_text())

    def peak_memory_mib(self):
        return int(proc_status(self.pid)["VmHWM"].split()[0]) / 1024


class PoolTest(unittest.TestCase):
    """Commands and tasks run in self.dir. Whatever a test starts is killed after it."""

    def run(self, result):
        """After a failure, shows what the background processes had said."""
        self.last_words = []
        problems = len(result.failures) + len(result.errors)
        super().run(result)
        if len(result.failures) + len(result.errors) > problems:
            print(*self.last_words, sep="\n", file=sys.stderr)

    def setUp(self):
        scratch = self.enterContext(tempfile.TemporaryDirectory(prefix="muster-e2e-"))
        self.dir = Path(scratch).resolve()
        self.home = self.dir / "home"
        self.stems = (self.dir / f"process-{number}" for number in itertools.count())
        # Made afresh, so that no address, token or proxy of the caller's gets in.
        self.env = {
            "PATH": f"{PROGRAMS}:{os.defpath}",
            "HOME": str(self.dir),
            "TMPDIR": str(self.dir),
            "MUSTER_HOME": str(self.home),
            **{name: value for name, value in os.environ.items() if name.endswith("SAN_OPTIONS")},
        }
        # Freed memory that the sanitizer holds back would read as growth.
        self.env["ASAN_OPTIONS"] = self.env.get("ASAN_OPTIONS", "") + ":quarantine_size_mb=4"

    def _placed(self, env):
        return {"cwd": self.dir, "env": self.env | (env or {})}

    def _reap(self, process):
        with process:
            process.kill()
        said = process.err.read_text(errors="replace")[-2000:]
        self.last_words.append(f"-- {' '.join(process.args)}\n{said}")

    def start(self, *command, env=None, **options):
        process = Process(list(map(str, command)), next(self.stems), **self._placed(env), **options)
        self.addCleanup(self._reap, process)
        return process

    def await_ready(self, process, probe):
        until(f"{process.args} is ready", lambda: probe() or process.poll() is not None)
        self.assertIsNone(process.poll(), process.err.read_text())
        return process

    def start_server(self, *flags, command="server"):
        server = self.start("muster", command, "--json", *FREE_PORTS, *flags)
        self.server = self.await_ready(server, server.out.read_text)
        self.server_flags = flags
        return server

    def restart_server(self):
        """As after a crash."""
        self.server.end()
        return self.start_server(*self.server_flags)

    def start_worker(self, name="w1", *flags, cpu=1, env=None):
        worker = self.start("muster", "worker", "--name", name, "--cpu", cpu, *flags, env=env)
        return self.await_ready(worker, lambda: "is connected" in worker.err.read_text())

    def call(self, *command, code=0, env=None, stdin=b""):
        """Runs to the end, and checks the exit code unless `code` is None."""
        words = [word if isinstance(word, bytes) else str(word) for word in command]
        result = subprocess.run(
            words, input=stdin, capture_output=True, timeout=PATIENCE_S, **self._placed(env)
        )
        result.out = result.stdout.decode(errors="replace")
        result.err = result.stderr.decode(errors="replace")
        if code is not None:
            self.assertEqual(result.returncode, code, f"{str(words)[:300]} said: {result.err}")
        return result

    def muster(self, *arguments, sh=None, **options):
        """`sh` is a script, to go after --."""
        script = ("--", "sh", "-c", sh) if sh else ()
        return self.call("muster", *arguments, *script, **options)

    def query(self, command, *arguments, **options):
        lines = self.muster(command, "--json", *arguments, **options).stdout.splitlines()
        return [json.loads(line) for line in lines]

    def submit(self, *arguments, **options):
        return int(self.muster("submit", *arguments, **options).out)

    def card(self):
        return json.loads((self.home / "server.json").read_text())

    def job_ids(self):
        return [job["id"] for job in self.query("jobs")]

    def job(self, job):
        return next(each for each in self.query("jobs") if each["id"] == job)

    def counts(self, job):
        return {state: count for state, count in self.job(job)["counts"].items() if count}

    def task(self, job):
        (task,) = self.query("tasks", job)
        return task

    def history(self, job, *fields):
        return [pick(attempt, *fields) for attempt in self.task(job)["history"]]

    def worker(self, name):
        return next((each for each in self.query("workers") if each["name"] == name), {})

    def await_counts(self, job, **counts):
        until(f"job {job} has {counts}", lambda: self.counts(job) == counts)

    def await_worker(self, name, **fields):
        until(f"{name} has {fields}", lambda: fields.items() <= self.worker(name).items())

    def submit_held(self, *flags, first="true", then="true"):
        """Returns once the task has started and the server knows it."""
        job = self.submit(*flags, sh=f"{first}; {HELD}; {then}")
        self.await_lines("starts", 1)
        self.await_counts(job, running=1)
        return job

    def lines(self, name):
        file = self.dir / name
        return file.read_text().splitlines() if file.exists() else []

    def await_lines(self, name, count):
        until(f"{name} has {count} lines", lambda: len(self.lines(name)) >= count)
        return self.lines(name)

    def open_gate(self, name="go"):
        (self.dir / name).touch()

    def blobs(self):
        """The digests of the logs."""
        return {file.name.split("-")[0] for file in self.home.glob("blobs/??/*")}

    def http_get(self, path, tls=None, token=None):
        """The status and the body."""
        kind = http.client.HTTPSConnection if tls else http.client.HTTPConnection
        options = {"context": tls} if tls else {}
        connection = kind(self.card()["http"], timeout=PATIENCE_S, **options)
        self.addCleanup(connection.close)
        connection.request(
            "GET", path, headers={"Authorization": f"Bearer {token}"} if token else {}
        )
        response = connection.getresponse()
        return response.status, response.read()
