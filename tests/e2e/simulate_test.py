"""`simulate`, which needs no server, and `jobs --export`, which feeds it."""

import csv
import io
import unittest

from harness import ROOT, pick
from queue_harness import QueueTest, partition, queue

FILES = ("--workers", "w.csv", "--tasks", "t.csv")


class SimulateTest(QueueTest):
    def write(self, workers, tasks):
        (self.dir / "w.csv").write_text(workers)
        (self.dir / "t.csv").write_text(tasks)

    def simulate(self, *flags):
        """The summary of each queue."""
        summaries = self.query("simulate", *FILES, "--out", "out.csv", *flags)
        return {summary["queue"]: summary for summary in summaries}

    def starts(self, *fields):
        return sorted(pick(row, *fields) for row in csv.DictReader(self.lines("out.csv")))


class Simulate(SimulateTest):
    def test_it_writes_a_row_for_each_member_that_starts(self):
        self.write(
            "name,cpu,mem,gpu,labels\nplain,2,,,\ncards,2,8Gi,2,Model=T4\n",
            "id,submit,run,gang,cpu,gpu,where\n"
            '"a,b",0.25s,10s,,1,2,model=t4|a100\n'
            "pair,1s,5s,2,2,,\n"
            "never,2s,5s,,1,,model=h100\n",
        )
        summary = self.simulate()["root"]
        self.assertEqual(
            self.lines("out.csv")[:2], ["id,member,start,worker,gpus", '"a,b",0,0.25,cards,0|1']
        )
        self.assertEqual(
            self.starts("id", "member", "start")[1:],
            [("pair", "0", "10.25"), ("pair", "1", "10.25")],
        )
        self.assertEqual(pick(summary, "started", "never_started", "span_seconds"), (3, 1, 15))
        self.assertEqual(summary["wait_seconds"]["longest"], 9.25)
        self.assertAlmostEqual(summary["utilisation"]["gpu"], 10 / 15)

    def test_it_says_why_a_task_never_started(self):
        self.write("cpu\n4\n", "id,run,cpu\nsmall,1m,2\nhuge,1m,5\n")
        result = self.muster("simulate", *FILES)
        self.assertRegex(result.out, r"(?m)^root\.default +2 +1 +0 +50\.0% ")
        self.assertRegex(result.err, r"1 job still waiting at the end\n.*t\.csv:3: huge: .*cpu 5")

    def test_a_label_default_covers_workers_that_lack_the_label(self):
        self.write("name,labels\nbare,\nmac,os=mac\n", "id,where\nlinux,os=linux\n")
        self.assertEqual(self.simulate()["root"]["started"], 0)
        self.simulate("--label-default", "OS=Linux")
        self.assertEqual(self.starts("id", "worker"), [("linux", "bare")])

    def test_the_queue_files_rules_acls_and_maxima_hold(self):
        self.write("cpu\n8\n", "id,run,array,user\nin,10s,1-4,ann\nout,10s,,bob\n")
        ann = queue("ann", max={"vcore": 2}, submitacl="ann")
        rules = [{"name": "user"}]
        file = self.write_partitions(partition(ann, name="lab", rules=rules, submitacl=""))
        self.assertIn("one of lab", self.muster("simulate", *FILES, "--queues", file, code=1).err)
        flags = ("--queues", file, "--partition", "Lab")
        queues = self.simulate(*flags)
        self.assertEqual(self.starts("start"), [("0",), ("0",), ("10",), ("10",)])
        self.assertEqual((queues["root.ann"]["started"], queues["root"]["refused"]), (4, 1))
        self.assertRegex(self.muster("simulate", *FILES, *flags).err, "1 job refused\n.*csv:3: out")

    def test_the_example_runs_to_its_end(self):
        files = {"workers": "workers.csv", "tasks": "tasks.csv", "queues": "queues.yaml"}
        flags = [f"--{flag}={ROOT}/examples/{name}" for flag, name in files.items()]
        root, *_ = self.query("simulate", *flags)
        self.assertEqual(pick(root, "tasks", "never_started"), (195, 0))

    def test_bad_input_spoils_no_file(self):
        self.write("cpu\n4\n", "id,run\na,1s\nb,90\n")
        (self.dir / "out.csv").write_text("kept")
        refusal = self.muster("simulate", *FILES, "--out", "out.csv", code=1)
        self.assertRegex(refusal.err, r"t\.csv:3: column run: .*needs a unit")
        self.assertEqual(self.lines("out.csv"), ["kept"])
        refusal = self.muster("simulate", *FILES, "--out", "./t.csv", code=2)
        self.assertIn("would overwrite t.csv", refusal.err)

    def test_files_that_cannot_be_used_are_named(self):
        self.write("cpu\n4\n", "id,run\na,1s\n")
        (self.dir / "bad.yaml").write_text("partitions: 3\n")
        for flag, path in [
            ("--tasks", "absent.csv"),
            ("--queues", "bad.yaml"),
            ("--out", "absent/out.csv"),
            ("--out", "/dev/full"),
        ]:
            self.assertIn(path, self.muster("simulate", *FILES, flag, path, code=1).err)
        self.assertIn("--tasks", self.muster("simulate", "--workers", "w.csv", code=2).err)


class Export(SimulateTest):
    def setUp(self):
        super().setUp()
        self.start_server()
        self.start_worker("w1", "--trust-users", "--gpu", 1, "--label", "os=linux", cpu=4)

    def export(self, *flags, **options):
        result = self.muster("jobs", "--export", *flags, **options)
        result.rows = list(csv.DictReader(io.StringIO(result.out)))
        return result

    def test_history_can_be_replayed(self):
        needs = ("--cpu", 0.5, "--mem", 123456789, "--gpu", 0.25, "--where", "os=linux|bsd")
        tags = ("--tag", "a=1,2", "--tag", "odd=a;b")
        single = self.submit("--wait", *needs, *tags, "--time", "1h", "-q", "ci", sh="sleep 0.1")
        sweep = self.submit("--wait", "--array", "5-6", sh="true")
        gang = self.submit("--wait", "--gang", 3, sh="true")
        self.submit("--cpu", 64, sh="true")

        history = self.export()
        first, *_, last = history.rows
        ids = [f"{single}", f"{sweep}:5", f"{sweep}:6", f"{gang}"]
        self.assertEqual([row["id"] for row in history.rows], ids)
        self.assertEqual(
            pick(first, "submit", "time", "cpu", "mem", "gpu", "where", "user", "queue", "tags"),
            (
                "0s",
                "3600s",
                "0.5",
                "123456789",
                "0.25",
                "os=bsd|linux",
                "admin",
                "root.ci",
                "a=1,2",
            ),
        )
        self.assertEqual(float(first["run"].removesuffix("s")), self.task(single)["seconds"])
        self.assertEqual((first["gang"], last["gang"]), ("", "3"))
        self.assertIn("left out 1 task", history.err)
        self.assertEqual(self.query("jobs", "--export"), history.rows)

        self.write("cpu,gpu,labels\n8,1,os=linux\n", history.out)
        queues = self.simulate()
        self.assertEqual(pick(queues["root"], "started", "never_started"), (6, 0))
        self.assertEqual(queues["root.ci"]["started"], 1)
        self.assertIn((last["id"], last["submit"].removesuffix("s")), self.starts("id", "start"))

    def test_a_long_sweep_is_read_page_by_page(self):
        self.submit("--wait", "--array", "1-1001", "--", "true")
        self.assertEqual(len({row["id"] for row in self.export().rows}), 1001)

    def test_a_user_gets_only_their_own_jobs(self):
        ann = self.login("ann")
        self.submit("--wait", sh="true")
        own = self.submit("--wait", "--tag", "@a=1", sh="true", env=ann)
        history = self.export(env=ann)
        self.assertEqual([pick(row, "id", "submit") for row in history.rows], [(f"{own}", "0s")])
        self.assertEqual(history.rows[0]["tags"], "'@a=1", "a spreadsheet must not run it")
        self.assertIn("left out 1 job of other users", history.err)

    def test_no_history_is_still_a_workload(self):
        self.write("cpu\n1\n", self.export().out)
        self.assertEqual(self.simulate()["root"]["tasks"], 0)
        self.export("--newest", code=2)


if __name__ == "__main__":
    unittest.main()
