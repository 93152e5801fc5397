"""Trying a limit at its edge and just past it, with every program's memory and CPU time capped."""

import os
import queue

from execution_harness import ExecutionTest
from reapi_harness import Code
from rpc import grpc, shell

KIB, MIB = 1 << 10, 1 << 20
TRUE = shell("true")
REFUSALS = (Code.INVALID_ARGUMENT, Code.FAILED_PRECONDITION, Code.RESOURCE_EXHAUSTED)
# A sanitizer reserves terabytes, and is slow.
CAPS = () if os.environ.get("MUSTER_SANITIZED") else (f"--data={2 << 30}", "--cpu=60")
TRIED = set()


def tries(*rows):
    """Marks a test with the rows of docs/limits.md that it tries, by how they begin."""
    TRIED.update(rows)
    return lambda test: test


def numbered(count, value):
    return {f"k{number}": value for number in range(count)}


class RefusedError(Exception):
    pass


class BareWorker:
    """One stream of the worker protocol. It is there once the server has answered its hello."""

    def __init__(self, test, **hello):
        usual = {
            "name": "w",
            "incarnation": 1,
            "connection": 1,
            "handlers": ["h"],
            "capacity": {"cpu_millis": 1000},
        }
        self.outbox = queue.Queue()
        test.addCleanup(self.outbox.put, None)
        self.outbox.put({"sequence": 1, "hello": usual | hello})
        self.inbox = test.remote.open("Sync", iter(self.outbox.get, None))
        next(self.inbox)
        self.sequence = 1

    def finish_next(self, **outcome):
        given = next(each for each in self.inbox if each.assignments).assignments[0]
        self.sequence += 1
        report = {"attempt": given.grants[0].attempt, "outcome": outcome}
        self.outbox.put({"sequence": self.sequence, "finished": [report]})


class LimitTest(ExecutionTest):
    caps = CAPS

    def start(self, *command, **options):
        return super().start("prlimit", *self.caps, "--", *command, **options)

    def call(self, *command, **options):
        return super().call("prlimit", *self.caps, "--", *command, **options)

    def command(self, *arguments, stdin=""):
        """Runs muster, which must succeed or refuse."""
        done = self.muster(*arguments, stdin=stdin.encode(), code=None)
        if done.returncode in (1, 2):
            raise RefusedError(done.err)
        self.assertEqual(done.returncode, 0, done.err)

    def refusal_of(self, attempt, size):
        try:
            attempt(size)
        except grpc.RpcError as error:
            self.assertIn(error.code(), REFUSALS, error.details())
            return error.details()
        except RefusedError as error:
            return str(error)
        raise AssertionError(f"{size} was not refused")

    def assert_edge(self, attempt, edge, named=None):
        """`named` is how the refusal gives the limit, if not as a plain number."""
        with self.subTest(edge=edge, line=attempt.__code__.co_firstlineno):
            attempt(edge)
            said = self.refusal_of(attempt, edge + 1)
            self.assertIn(named or str(edge), said.replace(",", ""))

    def assert_count(self, add, edge):
        """For what is added one at a time."""
        for number in range(1, edge):
            add(number)
        self.assert_edge(add, edge)
