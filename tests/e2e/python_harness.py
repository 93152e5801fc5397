"""The Python package, used from the test's own process against the real server."""

import os
import signal
import sys
import threading
from concurrent.futures import Future
from importlib import import_module
from unittest import mock

from fleet_harness import FleetTest
from harness import PATIENCE_S, ROOT, until

PACKAGE = ROOT / "python"
sys.path.insert(0, str(PACKAGE))
# Tests fork only to exec, and gRPC's fork handlers can stall on open channels.
os.environ["GRPC_ENABLE_FORK_SUPPORT"] = "0"
muster = import_module("muster")


def in_background(function, *arguments):
    """A Future. Its thread is a daemon, so that a test which fails can still end."""
    future = Future()

    def run():
        try:
            future.set_result(function(*arguments))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def square(task):
    return task.json() ** 2


def echo(task):
    return task.payload


class PythonTest(FleetTest):
    def setUp(self):
        super().setUp()
        self.env |= {"PYTHONPATH": str(PACKAGE), "PYTHONDONTWRITEBYTECODE": "1"}
        self.enterContext(mock.patch.dict(os.environ, self.env, clear=True))
        # The package logs to stderr when nothing else listens.
        self.enterContext(mock.patch("logging.lastResort.level", 100))
        signal.signal(signal.SIGALRM, lambda *_: self.fail("the test hangs"))
        signal.alarm(int(2 * PATIENCE_S))
        self.addCleanup(signal.alarm, 0)
        self.client = self.enterContext(muster.Client())

    def serve(self, *handlers, name="py", concurrency=2, **options):
        """A worker on threads of this process. Its `ended` is the Future of its run."""
        worker = muster.Worker(name=name, concurrency=concurrency, **options)
        for handler in handlers:
            worker.handler(handler)
        worker.ended = in_background(worker.run)
        self.addCleanup(worker.ended.exception, PATIENCE_S)
        self.addCleanup(worker.stop)
        until(f"{name} has joined", lambda: self.worker(name) or worker.ended.done())
        return worker

    def write_program(self, source):
        """Returns the command that runs it."""
        (self.dir / "program.py").write_text(source)
        return [sys.executable, str(self.dir / "program.py")]

    def states(self):
        return [job.state for job in self.client.jobs()]
