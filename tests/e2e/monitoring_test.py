"""The journal, the history, the metrics and the log."""

import json
import os
import re
import shutil
import signal
import unittest
from pathlib import Path

from harness import HELD, ROOT, pick, until
from roles import queue_file

from web import WebTest

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
PROMTOOL = shutil.which("promtool") or shutil.which("promtool", path=CACHE / "muster/promtool/bin")
GUARANTEED = """
partitions:
- name: default
  queues:
  - name: root
    submitacl: '*'
    queues:
    - name: a
      resources:
        guaranteed: {vcore: 2, memory: 1Gi, nvidia.com/gpu: 1}
        max: {vcore: 4, memory: 2Gi, nvidia.com/gpu: 2}
"""
FLEET = """
name: ci
autoscale: {min: 0, max: 2}
worker: {cpu: 1, labels: {in: fleet}}
provider: {command: {start: [/bin/true], stop: [/bin/true]}}
"""


class MonitoringTest(WebTest):
    def deeds(self, web=None, **query):
        events = (web or self.web).get("/v1/events", **query)["events"]
        return [pick(event, "name", "action", "user") for event in events]

    def apply(self, text, web=None):
        (web or self.web).read("PUT", "/v1/queues", {"text": text})


class Events(MonitoringTest):
    server_options = ("--lease", "2s")

    def test_a_jobs_story(self):
        ann, kim = self.web.user("ann"), self.web.user("kim", "admin")
        worker = self.start_worker("w1", "--trust-users")
        job = ann.submit("exit 3", first_task=7)
        ann.wait(job)
        worker.end(signal.SIGTERM)
        ann.post(f"/v1/jobs/{job}/retry", failed=True, memory_bytes=2**32)
        kim.post(f"/v1/jobs/{job}/move", queue="other")
        for _ in range(2):
            kim.post(f"/v1/jobs/{job}/cancel")
        self.restart_server()

        query = {"subject": "job", "name": job}
        events = self.web.get("/v1/events", **query)["events"]
        told = [(re.sub(r"after \S+:", "", each["sentence"]), each["user"]) for each in events]
        self.assertEqual(
            told,
            [
                ("job 1 is submitted, with 1 task", "ann"),
                ("job 1 has started, on w1", ""),
                ("task 7 of job 1 failed on w1: exit 3", ""),
                ("job 1 is retried: 1 task, with memory 4Gi", "ann"),
                ("job 1 is moved from root.default to root.other", "kim"),
                ("job 1 is cancelled, with 1 unfinished task", "kim"),
                ("job 1 has ended  0 succeeded, 1 cancelled", ""),
            ],
        )
        page = self.web.get("/v1/events", limit=3, newest_first=True, **query)
        rest = self.web.get("/v1/events", cursor=page["next_cursor"], newest_first=True, **query)
        self.assertEqual((page["events"] + rest["events"], rest["next_cursor"]), (events[::-1], 0))
        self.assertEqual(self.deeds(user="kim"), [("1", "moved", "kim"), ("1", "cancelled", "kim")])
        self.web.user("sam").refusal(403, "GET", "/v1/events", **query)

    def test_a_workers_story_is_told_once_across_a_restart(self):
        worker = self.start_worker("w1", "--label", "rack=a")
        self.web.post("/v1/workers/w1", change="drain", deadline_ms=60_000)
        self.web.post("/v1/workers/w1", change="enable")
        self.web.post("/v1/label-rules", change="disable", labels={"rack": "b"}, expiry_ms=10**6)
        self.web.refusal(404, "POST", "/v1/workers/absent", {"change": "drain"})
        worker.end()
        self.restart_server()
        self.await_worker("w1", state="lost")
        self.assertEqual(
            self.deeds(),
            [
                ("w1", "joined", ""),
                ("w1", "drained", "admin"),
                ("w1", "enabled", "admin"),
                ("rack=b", "disabled", "admin"),
                ("w1", "lost", ""),
            ],
        )
        self.assertEqual(len(self.deeds(subject="worker", name="w1")), 4)
        self.assertEqual(self.deeds(subject="fleet"), [])

    def test_queues_deployments_and_fleets(self):
        kim = self.web.user("kim", "admin")
        self.apply(queue_file(default=["a", "b"]).decode(), kim)
        self.apply(queue_file(default=["a"]).decode())
        self.assertEqual(
            self.deeds(subject="queue", name="B"),
            [("root.b", "added", "kim"), ("root.b", "removed", "admin")],
        )
        kim.post("/v1/deployments/api", change="current", version="v1", force=True)
        self.assertEqual(self.deeds(subject="deployment"), [("api", "made_current", "kim")])
        for _ in range(2):
            kim.post("/v1/fleets", text=FLEET)
        kim.post("/v1/fleets/ci/scale", size=1)
        kim.read("DELETE", "/v1/fleets/ci")
        until("it is gone", lambda: ("ci", "gone", "") in self.deeds(subject="fleet"))
        self.assertIn(("ci", "resized", ""), self.deeds(subject="fleet", name="ci"))
        by_kim = [action for _, action, _ in self.deeds(subject="fleet", user="kim")]
        self.assertEqual(by_kim, ["created", "scaled", "deleted"])


class Retention(MonitoringTest):
    server_options = ("--keep", "1s")

    def test_events_are_kept_as_long_as_jobs(self):
        self.start_worker()
        self.server.await_remark("w1 has joined")
        until("its event is gone", lambda: not self.deeds())


class Figures(MonitoringTest):
    def make_busy(self):
        self.apply(GUARANTEED)
        self.start_worker("w1", "--mem", "1Gi", "--gpu", 1, "--prefetch", 0)
        self.web.wait(self.web.submit("exit $((MUSTER_TASK / 3))", count=3, queue="a"))
        self.await_counts(self.web.submit(HELD, count=3, queue="a"), running=1, queued=2)
        self.web.post("/v1/deployments/a%22b%5C", change="ramp", version="v", percent=5, force=True)
        self.web.post("/v1/fleets", text=FLEET)

    def test_the_history_and_the_metrics_count_what_happened(self):
        self.start_worker("w1", "--prefetch", 0)
        self.web.wait(self.web.submit("exit $((MUSTER_TASK / 3))", count=3))
        self.await_counts(self.web.submit(HELD, count=3), running=1, queued=2)

        def latest():
            return pick(self.web.get("/v1/history")["points"][-1], "running", "queued", "workers")

        until("the history is up to date", lambda: latest() == (1, 2, 1))
        points = self.web.get("/v1/history", period_ms=86_400_000)["points"]
        sums = [sum(each[name] for each in points) for name in ("submitted", "succeeded", "failed")]
        self.assertEqual(sums, [2, 2, 1])
        self.assertTrue(any(each.get("wait_p95_ms", 0) > 0 for each in points))

        metrics = self.web.metrics()
        for name, labels, value in [
            ("tasks", ',state="queued"', 2),
            ("queue_used_cpu_cores", ',queue="root.default"', 1),
            ("workers", ',state="busy"', 1),
            ("attempts_total", ',state="failed",reason="exit"', 1),
            ("attempts_total", ',state="succeeded",reason=""', 2),
            ("submitted_tasks_total", "", 6),
            ("task_wait_seconds_count", "", 4),
            ("attempt_duration_seconds_bucket", ',le="+Inf"', 3),
            ("events_total", ',subject="worker",action="joined"', 1),
        ]:
            self.assertEqual(metrics[f'muster_{name}{{partition="default"{labels}}}'], value, name)
        self.assertEqual(metrics['muster_http_requests_total{route="/v1/jobs",code="200"}'], 2)

    def test_a_fleet_has_its_demand(self):
        self.web.post("/v1/fleets", text=FLEET)
        self.web.submit("true", count=5)

        def demand():
            (fleet,) = self.web.get("/v1/fleets")["fleets"]
            return pick(fleet, "desired", "demand", "waiting_tasks", "unserved_tasks")

        until("it is at its maximum", lambda: demand() == (2, 2, 5, 3))

    def test_labels_are_bounded(self):
        def series():
            return len([name for name in self.web.metrics() if "http_requests" not in name])

        for number in range(250):
            self.web.submit("true", queue=f"q{number}", name=f"j{number}")
            if number == 220:
                before = series()
        self.assertEqual(series(), before)
        for path in ("/a", "/b", "/v1/jobs/a", "/v1/jobs/b"):
            self.web.refusal(404, "GET", path)
        refused = {name: count for name, count in self.web.metrics().items() if '"404"' in name}
        self.assertEqual(list(refused.values()), [2, 2])

    def test_the_manual_and_the_alerts_name_real_metrics(self):
        self.make_busy()
        real = set(re.findall(r"# TYPE (\S+)", self.web.read("GET", "/metrics").decode()))
        manual = (ROOT / "docs/monitoring.md").read_text()
        listed = {f"muster_{name}" for name in re.findall(r"`…(\w+)`", manual)}
        self.assertEqual(listed, {re.sub("_(cpu_cores|gpus)$", "_memory_bytes", x) for x in real})
        alerts = (ROOT / "examples/alerts.yaml").read_text().replace("_bucket", "")
        self.assertLessEqual(set(re.findall(r"muster_\w+", alerts)), real)

    @unittest.skipUnless(PROMTOOL, "tools/install-promtool has not run")
    def test_promtool_accepts_the_metrics_and_the_alerts(self):
        self.make_busy()
        self.call(PROMTOOL, "check", "metrics", stdin=self.web.read("GET", "/metrics"))
        self.call(PROMTOOL, "check", "rules", "--lint-fatal", ROOT / "examples/alerts.yaml")


class JsonLogs(MonitoringTest):
    server_options = ("--log-format", "json")

    def test_each_line_is_an_object_with_the_events_fields(self):
        ann = self.web.user("ann")
        self.start_worker('w"é')
        ann.post(f"/v1/jobs/{ann.submit('true')}/cancel")
        self.server.await_remark("is cancelled")
        lines = [json.loads(line) for line in self.server.err.read_text().splitlines()]
        told = [pick(line, "level", "subject", "action") for line in lines if "action" in line]
        self.assertEqual(
            told,
            [
                ("info", "token", "created"),
                ("info", "worker", "joined"),
                ("info", "job", "cancelled"),
            ],
        )
        self.assertEqual((lines[-2]["name"], lines[-1]["user"]), ('w"é', "ann"))
        self.assertNotIn(ann.token, self.server.err.read_text())


if __name__ == "__main__":
    unittest.main()
