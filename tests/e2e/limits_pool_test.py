"""The limits on workers, rollouts, fleets, the server and simulations."""

import itertools
import json
import unittest

from harness import FREE_PORTS
from limits_harness import (
    CAPS,
    KIB,
    MIB,
    TRUE,
    BareWorker,
    LimitTest,
    RefusedError,
    numbered,
    tries,
)


def fleet(name="f", size=0, provider=None):
    fields = {"name": name, "size": size, "provider": provider or {"process": {}}}
    return json.dumps(fields | {"worker": {"cpu": 1}}) + "\n"


def nested(levels):
    return {"a": nested(levels - 1)} if levels else 1


class Pool(LimitTest):
    def setUp(self):
        super().setUp()
        self.start_server()
        self.names = (f"w{number}" for number in itertools.count())

    def join(self, **hello):
        return BareWorker(self, name=next(self.names), **hello)

    def submit_all(self, jobs):
        """On a session, which raises the first refusal."""
        jobs = [{"job": {"spec": TRUE} | job} for job in jobs]
        for response in self.remote.call("Session", {"submissions": jobs}):
            for answer in response.answers:
                if answer.HasField("refused"):
                    raise RefusedError(answer.refused.message)

    def set_current(self, deployment):
        self.remote.ask("ChangeRollout", deployment=deployment, change=1, version="v", force=True)

    @tries("Labels; named resources", "GPUs", "Handlers")
    def test_what_a_worker_offers(self):
        def offer(**more):
            return self.join(capacity={"cpu_millis": 1000} | more)

        self.assert_edge(lambda n: self.join(labels=numbered(n, "v")), 64)
        self.assert_edge(lambda n: offer(named=numbered(n, 1)), 64)
        self.assert_edge(lambda n: offer(gpu_millis=1000 * n), 64)
        self.assert_edge(lambda n: self.join(handlers=numbered(n, "")), 1000)

    @tries("Deployments, in", "Versions, in", "Steps of a rollout")
    def test_rollouts(self):
        def start(steps):
            plan = {"steps": [(step + 1) / 2 for step in range(steps)], "every_ms": 3_600_000}
            self.remote.ask(
                "ChangeRollout", deployment="d2", change=3, version="v2", plan=plan, force=True
            )

        self.assert_count(lambda n: self.join(deployment="full", version=f"v{n}"), 100)
        self.assert_count(lambda n: n == 1 or self.set_current(f"d{n}"), 1000)
        self.assert_edge(start, 100)

    @tries("Fleets, in", "A fleet's name", "Its size", "A fleet file", "Its `provider`")
    def test_fleets(self):
        def check(text):
            self.command("fleet", "check", "-", stdin=text)

        def process(**settings):
            check(fleet(provider={"process": settings}))

        def pods(**settings):
            check(fleet(provider={"kubernetes": {"image": "i"} | settings}))

        self.assert_edge(lambda n: check(fleet("f" * n)), 48)
        self.assert_edge(lambda n: check(fleet(size=n)), 100_000)
        self.assert_edge(lambda n: check(fleet().ljust(n, "#")), 4 * MIB, "4 MiB")
        self.assert_edge(lambda n: process(env=numbered(n, "v")), 64)
        self.assert_edge(lambda n: process(env={"A": "a" * n * KIB}), 255, "256 KiB")
        self.assert_edge(lambda n: pods(node_selector=numbered(n, "v")), 64)
        self.assert_edge(lambda n: pods(pod={"spec": nested(n - 1)}), 32)
        self.assert_count(
            lambda n: self.remote.ask("ApplyFleet", text=fleet(f"f{n}").encode()), 1000
        )

    @tries("Partitions, with")
    def test_partitions(self):
        def apply(names):
            partitions = [{"name": name, "queues": [{"name": "root"}]} for name in names]
            self.command("queue", "apply", "-", stdin=json.dumps({"partitions": partitions}))

        self.caps = CAPS[1:]  # Each thread's stack would count as memory.
        self.restart_server()
        for first in range(2, 256, 60):
            apply(f"p{number}" for number in range(first, min(first + 60, 256)))
        self.assert_edge(lambda n: apply([f"p{n}"]), 256)
        self.assertLess(self.server.peak_memory_mib(), 2048)

    @tries("Tokens; groups", "Label rules", "`--label-default`")
    def test_groups_and_labels(self):
        def rule(labels):
            self.remote.ask("ChangeLabelRule", labels=labels, change=2)

        self.assert_edge(
            lambda n: self.remote.ask("CreateToken", user="u", groups=numbered(n, 0)), 64
        )
        self.assert_edge(lambda n: rule(numbered(n, "v")), 64)
        self.assert_count(lambda n: n == 1 or rule({"k": str(n)}), 100)
        defaults = [f"--label-default={key}=v" for key in numbered(65, "")]
        self.server.end()
        self.assertIn("64", self.muster("server", *FREE_PORTS, *defaults, code=1).err)
        self.start_server(*defaults[:64])

    @tries("Queues that have work", "Submissions and follows", "A page of a listing")
    def test_queues_messages_and_pages(self):
        self.assert_edge(lambda n: self.submit_all({"queue": "q0"} for _ in range(n)), 10_000)
        self.assertEqual(len(self.remote.ask("ListJobs", limit=1001).jobs), 1000)
        self.submit_all({"queue": f"q{number}"} for number in range(9999))
        self.assert_edge(lambda n: self.submit_all([{"queue": f"q{n}"}]), 10_000)

    @tries("Different sizes")
    def test_shapes(self):
        def job(cpu):
            return {"spec": TRUE | {"resources": {"cpu_millis": cpu}}}

        self.submit_all(map(job, range(1, 10_000)))
        self.assert_edge(lambda n: self.submit_all([job(n)]), 10_000)

    @tries("A gRPC message")
    def test_a_message(self):
        def submit(mebibytes):
            self.remote.submit(spec={"handler": "h"}, inputs=[b"x" * (MIB - 64)] * mebibytes)

        self.assert_edge(submit, 16, str(16 * MIB))


class Simulations(LimitTest):
    def simulate(self, workers="name,cpu\nw,1\n", tasks="id,run\na,1s\n"):
        (self.dir / "w.csv").write_text(workers)
        self.command("simulate", "--workers", "w.csv", "--tasks", "-", stdin=tasks)

    @tries("Each of `--workers`")
    def test_a_file(self):
        with (self.dir / "big.csv").open("w") as file:
            file.truncate(256 * MIB + 1)
        self.simulate()
        said = self.muster("simulate", "--workers", "w.csv", "--tasks", "big.csv", code=1).err
        self.assertIn("256", said)

    @tries("Workers; jobs")
    def test_rows(self):
        def rows(count):
            return "".join(f"{row}\n" for row in range(count))

        self.assert_edge(lambda n: self.simulate(workers="name\n" + rows(n)), 100_000)
        said = self.refusal_of(lambda n: self.simulate(tasks="id\n" + rows(n)), 2_000_001)
        self.assertIn("2000000", said.replace(",", ""))

    @tries("Virtual time")
    def test_time(self):
        def decades(count):
            self.simulate(tasks="id,run\n" + "".join(f"{row},3650d\n" for row in range(count)))

        self.assert_edge(decades, 10, "100 years")


if __name__ == "__main__":
    unittest.main()
