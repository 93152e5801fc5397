"""The limits on jobs. Each admits its edge, and refuses just past it with a message and no job."""

import unittest

from harness import until
from limits_harness import CAPS, KIB, MIB, TRUE, BareWorker, LimitTest, numbered, tries
from rpc import grpc, shell

TEN_YEARS_MS = 3650 * 24 * 3600 * 1000


def spec(**fields):
    return {"spec": TRUE | fields}


def command(**fields):
    return {"spec": {"command": TRUE["command"] | fields}}


def kinds(count):
    members = [spec(resources={"cpu_millis": 1 + kind}) for kind in range(count)]
    return {"spec": None, "gang": {}, "members": members}


# What a submission is made of, at a given size; and the largest size that is allowed.
EDGES = {
    "name": (lambda n: {"name": "n" * n}, 255),
    "key": (lambda n: {"key": "k" * n}, 255),
    "tag": (lambda n: {"tags": {"k": "v" * n}}, 255),
    "size": (lambda n: spec(constraints={"size": "s" * n}), 255),
    "values": (lambda n: spec(constraints={"where": {"k": "v" * n}}), 255),
    "queue": (lambda n: {"queue": "q" * n}, 64),
    "levels": (lambda n: {"queue": "root" + ".l" * n}, 32),
    "path": (lambda n: {"queue": ("root" + ("." + "p" * 59) * 5)[:n]}, 255),
    "tags": (lambda n: {"tags": numbered(n, "v")}, 64),
    "labels": (lambda n: spec(constraints={"where": numbered(n, "v")}), 64),
    "resources": (lambda n: spec(resources={"named": numbered(n, 1)}), 64),
    "tasks": (lambda n: {"count": n, "queue": "huge"}, 100_000_000),
    "members": (lambda n: {"count": n, "gang": {}}, 10_000),
    "kinds": (kinds, 64),
    "dependencies": (lambda n: {"after": ["1"] * n}, 1000),
    "delay": (lambda n: {"delay_ms": n}, TEN_YEARS_MS),
    "line": (lambda n: {"inputs": [b"x" * n]}, 120 * KIB),
    "payload": (lambda n: {"spec": {"handler": "h"}, "inputs": [b"x" * n]}, MIB),
    "argument": (lambda n: {"spec": shell("x" * n)}, 120 * KIB),
    "variable": (lambda n: command(env=[b"A=".ljust(n, b"x")]), 120 * KIB),
    "command": (lambda n: command(argv=[b"x" * KIB] * n), 1021),
    "output": (lambda n: command(max_output_bytes=n), 64 << 30),
    "globs": (lambda n: command(fetch=[b"%d" % glob for glob in range(n)]), 256),
    "route": (lambda n: {"routing": {"route": b"r" * n}}, 1000),
    "deployment": (lambda n: {"routing": {"deployment": "d" * n}}, 255),
    "version": (lambda n: {"routing": {"version": "v" * n}}, 255),
    "retries": (lambda n: spec(retries=n), 1000),
    "lost": (lambda n: spec(lost_retries=n), 1000),
    "time": (lambda n: spec(time_limit_ms=n), TEN_YEARS_MS),
    "memory": (lambda n: spec(resources={"memory_bytes": n}), 1 << 50),
}

NONSENSE = [
    {"spec": {}},
    {"spec": {"handler": ""}},
    {"spec": shell("a\0b")},
    spec(resources={"cpu_millis": -1}),
    spec(grace_ms=-1),
    spec(once=True, retries=1),
    {"name": "123"},
    {"name": "two\nlines"},
    {"queue": "root"},
    {"queue": "a..b"},
    {"count": 2, "inputs": [b"a"]},
]


class Limits(LimitTest):
    def setUp(self):
        super().setUp()
        self.start_server("--max-arrivals", "1G")

    def assert_invalid(self, fields):
        before = self.job_ids()
        error = self.remote.refusal("Submit", {"spec": TRUE} | fields)
        self.assertEqual(error.code(), grpc.StatusCode.INVALID_ARGUMENT, error.details())
        self.assertEqual(self.job_ids(), before)

    @tries("Tasks in a job", "Members of a gang", "A command with", "A handler's payload")
    @tries("A name, key", "A queue's name", "Tags;", "`--route`", "`--after`", "`--retries`")
    @tries("A duration", "A quantity", "`--fetch`", "A deployment's name")
    def test_the_server_holds_every_client_to_them(self):
        for what, (fields, edge) in EDGES.items():
            with self.subTest(what):
                self.remote.submit(**{"spec": TRUE} | fields(edge))
                self.assert_invalid(fields(edge + 1))
        self.restart_server()
        self.assertEqual(len(self.job_ids()), len(EDGES))

    def test_the_server_refuses_nonsense(self):
        for fields in NONSENSE:
            with self.subTest(fields):
                self.assert_invalid(fields)

    def test_root_holds_no_jobs(self):
        self.assertIn("parent", self.muster("submit", "-q", "root", sh="true", code=1).err)
        self.assertEqual(self.job_ids(), [])

    @tries("An argument")
    def test_the_longest_line_really_runs(self):
        self.start_worker()
        sweep = ("run", "--each-line", "-", "--", "printf", "%s", "{line}")
        line = b"x" * (120 * KIB)
        self.assertTrue(self.muster(*sweep, stdin=line).stdout == line)
        self.assertIn("line 2", self.muster(*sweep, stdin=b"a\n" + line + b"x", code=125).err)

    @tries("Output of an attempt")
    def test_output_is_cut_only_past_its_cap(self):
        self.start_worker()
        for size, is_cut in [(KIB, False), (KIB + 1, True)]:
            run = self.muster("run", "--max-output", "1Ki", "--", "head", "-c", size, "/dev/zero")
            self.assertEqual("cut here" in run.out, is_cut)

    @tries("A job file")
    def test_a_job_file(self):
        def submit(size):
            self.command("submit", "-f", "-", stdin="command: [echo]\n".ljust(size, "#"))

        self.assert_edge(submit, 4 * MIB, "4 MiB")

    @tries("A handler's result", "An outcome's message")
    def test_what_a_worker_reports(self):
        worker = BareWorker(self)

        def task_after(**outcome):
            job = self.remote.submit(spec={"handler": "h"})
            worker.finish_next(**outcome)
            until("it has ended", lambda: self.job(job)["finished"])
            return self.query("results", job)[0]

        self.assertEqual(len(task_after(result=b"r" * MIB)["result"]), MIB)
        self.assertIn(str(MIB), task_after(result=b"r" * (MIB + 1))["message"])
        self.assertEqual(task_after(reason=1, message="m" * 4096)["message"], "m" * 4096)
        self.assertLessEqual(len(task_after(reason=1, message="m" * 4097)["message"]), 4096)

    @tries("`--prefetch`", "`--fetch-width`", "`--lease`")
    def test_the_command_line_names_the_flag(self):
        for name, flag, value, *rest in [
            ("submit", "--retries", 1001, "--", "true"),
            ("submit", "--array", "1-100000001", "--", "true"),
            ("submit", "--priority", 2**31, "--", "true"),
            ("submit", "--cpu", 0, "--", "true"),
            ("worker", "--prefetch", 4097),
            ("worker", "--fetch-width", 257),
            ("worker", "--report-width", 257),
            ("server", "--lease", "99ms"),
        ]:
            with self.subTest(flag):
                self.assertIn(flag, self.muster(name, flag, value, *rest, code=2).err)
        self.caps = CAPS[1:]  # Each thread's stack would count as memory.
        self.start_worker("w", "--prefetch", 4096, "--fetch-width", 256, "--report-width", 256)
        self.muster("run", sh="true")


if __name__ == "__main__":
    unittest.main()
