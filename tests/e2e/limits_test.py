"""Each limit admits its edge, and refuses just past it with a message and no job."""

import unittest

from harness import PoolTest
from rpc import Api, grpc, shell

KIB, MIB = 1 << 10, 1 << 20
TEN_YEARS_MS = 3650 * 24 * 3600 * 1000
TRUE = shell("true")


def numbered(count, value):
    return {f"k{number}": value for number in range(count)}


# What a submission is made of, at a given size; and the largest size that is allowed.
EDGES = {
    "name": (lambda n: {"name": "n" * n}, 255),
    "key": (lambda n: {"key": "k" * n}, 255),
    "queue": (lambda n: {"queue": "q" * n}, 64),
    "tags": (lambda n: {"tags": numbered(n, "v")}, 64),
    "tasks": (lambda n: {"count": n, "queue": "huge"}, 100_000_000),
    "dependencies": (lambda n: {"after": ["1"] * n}, 1000),
    "delay": (lambda n: {"delay_ms": n}, TEN_YEARS_MS),
    "line": (lambda n: {"inputs": [b"x" * n]}, 120 * KIB),
    "payload": (lambda n: {"spec": {"handler": "h"}, "inputs": [b"x" * n]}, MIB),
    "argument": (lambda n: {"spec": shell("x" * n)}, 120 * KIB),
    "retries": (lambda n: {"spec": TRUE | {"retries": n}}, 1000),
    "time": (lambda n: {"spec": TRUE | {"time_limit_ms": n}}, TEN_YEARS_MS),
    "memory": (lambda n: {"spec": TRUE | {"resources": {"memory_bytes": n}}}, 1 << 50),
    "resources": (lambda n: {"spec": TRUE | {"resources": {"named": numbered(n, 1)}}}, 64),
}

NONSENSE = [
    {"spec": {}},
    {"spec": {"handler": ""}},
    {"spec": shell("a\0b")},
    {"spec": TRUE | {"resources": {"cpu_millis": -1}}},
    {"spec": TRUE | {"grace_ms": -1}},
    {"spec": TRUE | {"once": True, "retries": 1}},
    {"name": "123"},
    {"name": "two\nlines"},
    {"queue": "root"},
    {"queue": "a..b"},
    {"count": 2, "inputs": [b"a"]},
]


class Limits(PoolTest):
    def setUp(self):
        super().setUp()
        self.start_server("--max-arrivals", "1G")

    def assert_invalid(self, api, fields):
        before = self.job_ids()
        error = api.refusal("Submit", {"spec": TRUE} | fields)
        self.assertEqual(error.code(), grpc.StatusCode.INVALID_ARGUMENT, error.details())
        self.assertEqual(self.job_ids(), before)

    def test_the_server_holds_every_client_to_them(self):
        api = Api(self)
        for what, (fields, edge) in EDGES.items():
            with self.subTest(what):
                api.submit(**{"spec": TRUE} | fields(edge))
                self.assert_invalid(api, fields(edge + 1))
        self.restart_server()
        self.assertEqual(len(self.job_ids()), len(EDGES))

    def test_the_server_refuses_nonsense(self):
        api = Api(self)
        for fields in NONSENSE:
            with self.subTest(fields):
                self.assert_invalid(api, fields)

    def test_root_holds_no_jobs(self):
        self.assertIn("parent", self.muster("submit", "-q", "root", sh="true", code=1).err)
        self.assertEqual(self.job_ids(), [])

    def test_the_longest_line_really_runs(self):
        self.start_worker()
        sweep = ("run", "--each-line", "-", "--", "printf", "%s", "{line}")
        line = b"x" * (120 * KIB)
        self.assertTrue(self.muster(*sweep, stdin=line).stdout == line)
        self.assertIn("line 2", self.muster(*sweep, stdin=b"a\n" + line + b"x", code=125).err)

    def test_output_is_cut_only_past_its_cap(self):
        self.start_worker()
        for size, is_cut in [(KIB, False), (KIB + 1, True)]:
            run = self.muster("run", "--max-output", "1Ki", "--", "head", "-c", size, "/dev/zero")
            self.assertEqual("cut here" in run.out, is_cut)

    def test_the_command_line_names_the_flag(self):
        for command, flag, value, *rest in [
            ("submit", "--retries", 1001, "--", "true"),
            ("submit", "--array", "1-100000001", "--", "true"),
            ("submit", "--priority", 2**31, "--", "true"),
            ("submit", "--cpu", 0, "--", "true"),
            ("worker", "--prefetch", 4097),
        ]:
            with self.subTest(flag):
                self.assertIn(flag, self.muster(command, flag, value, *rest, code=2).err)


if __name__ == "__main__":
    unittest.main()
