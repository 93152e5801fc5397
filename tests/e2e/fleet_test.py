"""Fleet files, who may apply them, and what a fleet's worker makes of its template."""

import json
import signal
import unittest

from fleet_harness import FleetTest
from harness import ROOT, pick, until

# A provider that only notes whom it is asked for, so that a test can start that worker itself.
BY_HAND = {"command": {"start": ["sh", "-c", 'echo "$MUSTER_WORKER" >>"$HOME/ordered"']}}


class Files(FleetTest):
    def test_the_example_is_checked_with_no_server(self):
        (fleet,) = self.query("fleet", "check", ROOT / "examples/fleet.yaml")
        self.assertEqual(pick(fleet, "name", "provider", "size"), ("ci", "process", None))

    def test_a_bad_one_is_refused_by_line_and_changes_nothing(self):
        self.start_server()
        before = self.start_fleet(size=1)
        text = "name: ci\nsize: 5\nworker:\n  cpus: 2\n  mem: lots\nprovider: {process: {}}\n"
        (self.dir / "bad.yaml").write_text(text)
        for verb in ("check", "apply"):
            refused = self.muster("fleet", verb, "bad.yaml", "--json", code=1)
            self.assertIn('bad.yaml:4: unknown key "cpus"; write "cpu"', refused.err)
            self.assertEqual([each["line"] for each in json.loads(refused.out)["errors"]], [4, 5])
        self.assertIn("stdin:1: the file is empty", self.muster("fleet", "apply", "-", code=1).err)
        self.assertLessEqual(self.fleet().items(), before.items())

    def test_relative_paths_start_at_the_file(self):
        self.start_server()
        (self.dir / "fleets").mkdir()
        self.write_script("fleets/serve", "exec muster worker --node mine")
        text = "{name: ci, size: 1, provider: {process: {command: [./serve]}}}"
        (self.dir / "fleets/ci.yaml").write_text(text)
        self.muster("fleet", "apply", "fleets/ci.yaml", "--wait")
        self.assertEqual([worker["node"] for worker in self.members().values()], ["mine"])

    def test_a_fleet_goes_to_the_partition_that_its_file_names(self):
        names = ("default", "gpu")
        partitions = [{"name": name, "queues": [{"name": "root"}]} for name in names]
        self.start_server("--queues", self.write_partitions(*partitions))
        self.assertEqual(self.start_fleet(size=1, partition="gpu")["partition"], "gpu")
        self.assertEqual(self.query("fleet", "list"), [])
        self.assertEqual(len(self.query("workers", "--partition", "gpu")), 1)
        refused = self.muster("fleet", "apply", "ci.yaml", "--partition", "default", code=1)
        self.assertIn("leave out one", refused.err)


class Commands(FleetTest):
    def setUp(self):
        super().setUp()
        self.start_server()
        self.start_fleet(size=1)

    def test_only_administrators_change_fleets(self):
        file = self.write_fleet(size=2)
        user, worker = self.login("ana"), self.login("rack", role="worker")
        for env in (user, worker):
            for change in (("apply", file), ("scale", "ci", 2), ("delete", "ci")):
                refused = self.muster("fleet", *change, "--json", env=env, code=1)
                self.assertEqual(json.loads(refused.out)["code"], "permission_denied")
        (fleet,) = self.query("fleet", "list", env=user)
        self.assertEqual(pick(fleet, "desired", "deleting"), (1, False))

    def test_the_list_has_the_counts_and_the_reason(self):
        headings, row = self.muster("fleet", "list").out.splitlines()
        cells = dict(zip(headings.split(), row.split(), strict=False))
        self.assertEqual(pick(cells, "DESIRED", "STARTING", "IDLE", "BUSY", "NODES"), (*"10101",))
        self.assertIn(self.fleet()["reason"], row)
        self.assertIn("fleet ci", self.muster("workers").out)

    def test_a_wrong_name_or_size_is_refused(self):
        for words in (("scale", "cd", 1), ("delete", "cd"), ("list", "cd")):
            self.assertIn("cd", self.muster("fleet", *words, code=1).err)
        for size in ("-1", "1.5", "100001"):
            self.muster("fleet", "scale", "ci", size, code=2)

    def test_delete_can_wait_for_the_last_worker(self):
        self.assertEqual(self.muster("fleet", "delete", "ci", "--wait").out, "ci is deleted\n")
        self.assertEqual((self.fleet(), self.living()), ({}, set()))


class Workers(FleetTest):
    def setUp(self):
        super().setUp()
        self.start_server()

    def order(self, **worker):
        self.apply_fleet(size=1, worker=worker, provider=BY_HAND)
        return self.await_lines("ordered", 1)[0]

    def join(self, name, *flags):
        return self.start("muster", "worker", "--name", name, "--fleet", "ci", *flags)

    def test_it_takes_its_template_but_for_its_flags_and_exits_when_retired(self):
        name = self.order(
            cpu="1500m",
            mem="1Gi",
            gpu=2,
            resources={"licence": 3},
            labels={"os": "linux", "rack": "any"},
            size="m",
            generation="g7",
            deployment="ci:v1",
            trust_users=True,
        )
        process = self.join(name, "--node", "n1", "--label", "rack=7")
        self.await_worker(
            name,
            fleet="ci",
            node="n1",
            capacity={"cpu": 1.5, "memory_bytes": 1 << 30, "gpu": 2, "resources": {"licence": 3}},
            labels={"os": "linux", "rack": "7"},
            size="m",
            generation="g7",
            deployment="ci",
            version="v1",
            takes_users=True,
        )
        self.muster("fleet", "scale", "ci", 0)
        self.assertEqual(process.exit_code(), 0)
        self.assertIn("retired", process.err.read_text())

    def test_it_waits_for_a_server_that_is_away_unless_it_is_stopped(self):
        name = self.order()
        self.server.end()
        patient, stopped = self.join(name), self.join(name)
        for process in (patient, stopped):
            process.await_remark("it will keep trying")
        self.assertEqual(stopped.end(signal.SIGTERM), 0)
        self.start_server()
        self.await_fleet(idle=1)

    def test_one_that_was_not_ordered_or_has_a_bad_token_exits(self):
        name = self.order()
        join = ("worker", "--fleet", "ci")
        self.assertIn("stranger", self.muster(*join, "--name", "stranger", code=1).err)
        self.assertIn("token", self.muster(*join, "--name", name, "--token", "wrong", code=1).err)
        self.assertIn("--name", self.muster(*join, env={"MUSTER_WORKER": name}, code=1).err)

    def test_a_worker_that_a_task_starts_is_of_no_fleet(self):
        self.start_fleet(size=1)
        (parent,) = self.members()
        self.assertEqual(self.muster("run", sh="echo ${MUSTER_FLEET-unset}").out, "unset\n")
        self.submit(sh="exec muster worker")
        (child,) = until("it has connected", lambda: self.members(fleet=""))
        self.assertNotEqual(child, parent)


if __name__ == "__main__":
    unittest.main()
