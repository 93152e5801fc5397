"""muster backup, restore and migrate."""

import os
import unittest

from harness import FREE_PORTS, until
from postgres_harness import ClusterTest
from queue_harness import QueueTest, queue
from rpc import Api


class Moving(ClusterTest, QueueTest):
    def make_history(self):
        """Of all kinds, with a job that waits for a worker which has the label "later"."""
        self.apply(queue("team"))
        self.ann = self.login("ann")
        self.start_worker()
        self.done = self.submit("-q", "root.team", "--array", "1-3", sh="echo out $MUSTER_TASK")
        self.muster("wait", self.done)
        self.upload = os.urandom(300_000)
        (self.dir / "in").write_bytes(self.upload)
        files = ("--upload", "in", "--where", "later=yes")
        self.waiting = self.submit("-q", "root.team", *files, "--", "cat", "in")
        (self.dir / "in").unlink()
        self.tasks = self.query("tasks", self.done)

    def assert_history(self):
        self.assertEqual(self.query("tasks", self.done), self.tasks)
        self.assertEqual(self.muster("logs", f"{self.done}:2").out, "out 2\n")
        self.assertIn("root.team", self.tree())
        self.muster("jobs", env=self.ann)
        self.start_worker("w2", "--label", "later=yes")
        self.muster("wait", self.waiting)
        self.assertTrue(self.muster("logs", self.waiting).stdout == self.upload)

    def move_home(self):
        self.home = self.dir / "another home"
        self.env["MUSTER_HOME"] = str(self.home)

    def test_a_backup_made_while_serving_is_restored_and_gives_out_no_id_again(self):
        self.start_server()
        self.make_history()
        former_admin = self.card()["token"]
        (made,) = self.query("backup", "copy")
        self.assertEqual((made["jobs"], made["logs"], made["missing_logs"]), (2, 3, 0))
        later = self.submit("-q", "root.team", "--", "true")

        self.move_home()
        self.muster("restore", "copy")
        self.start_server()
        self.assert_history()
        self.muster("jobs", "--token", former_admin)
        self.assertGreater(self.submit("-q", "root.team", "--", "true"), later)

    def test_a_backup_of_a_busy_store_is_of_one_moment(self):
        self.start_server()
        worker = self.start_worker(cpu=2)
        job = self.submit("--array", "1-2000", sh="echo $MUSTER_TASK")
        until("some have ended", lambda: self.counts(job).get("succeeded", 0) > 100)
        self.muster("backup", "copy")
        worker.end()

        self.move_home()
        self.muster("restore", "copy")
        self.start_server("--lease", "1s")
        self.start_worker("w2", cpu=2)
        self.muster("wait", job)
        printed = [int(line.split()[-1]) for line in self.muster("logs", job).out.splitlines()]
        self.assertEqual(sorted(printed), list(range(1, 2001)))

    def test_a_backup_of_postgres_is_restored_to_sqlite(self):
        server = self.join("a")
        self.make_history()
        self.muster("backup", "copy", *self.shared)
        server.end()
        self.move_home()
        self.muster("restore", "copy")
        self.start_server()
        self.assert_history()

    def test_a_migration_keeps_history_waiting_work_and_a_task_that_is_running(self):
        self.start_server()
        self.make_history()
        running = self.submit_held(
            "-q", "root.team", "--once", first="echo early", then="echo late"
        )
        self.assertIn("already running", self.muster("migrate", *self.shared, code=1).err)
        api = Api(self)
        for _ in range(30):  # With no read among them, so that the last are only in arrears.
            last = api.submit(queue="root.team", spec={"handler": "none"})
        self.server.end()
        self.assertIn(f"Migrated {last} jobs", self.muster("migrate", *self.shared).out)
        self.assertIn("was migrated", self.muster("server", *FREE_PORTS, code=1).err)

        self.join("a")
        self.assert_history()
        self.open_gate()
        self.muster("wait", running)
        self.assertEqual(self.muster("logs", running).out, "early\nlate\n")
        self.assertEqual(self.lines("starts"), ["1"])
        self.assertEqual(self.submit("-q", "root.team", "--", "true"), last + 1)

    def test_a_restore_changes_nothing_in_its_backup_and_tells_of_damage_there(self):
        self.start_server()
        self.make_history()
        self.muster("backup", "copy")
        next(self.dir.glob("copy/blobs/??/*")).write_text("altered")
        before = {file: file.stat().st_mtime_ns for file in self.dir.glob("copy/**/*")}
        self.move_home()
        self.assertIn("left out: 1 log", self.muster("restore", "copy").err)
        self.assertEqual({f: f.stat().st_mtime_ns for f in self.dir.glob("copy/**/*")}, before)

    def test_a_forgotten_flag_for_the_blobs_is_noticed(self):
        self.start_server("--blobs", "elsewhere").end()
        self.assertIn("there are no blobs", self.muster("backup", "copy", code=1).err)
        self.assertIn("--from-blobs", self.muster("migrate", *self.shared, code=1).err)
        self.assertIn("there is no store", self.muster("backup", "copy", *self.shared, code=1).err)
        self.muster("migrate", "--from-blobs", "elsewhere", *self.shared)

    def test_nothing_is_overwritten_and_nothing_is_made_of_nothing(self):
        self.assertIn("there is no store", self.muster("backup", "copy", code=1).err)
        self.start_server()
        job = self.submit("--", "true")
        self.muster("backup", "copy")
        self.assertIn("exists", self.muster("backup", "copy", code=1).err)
        self.assertIn("is not a backup", self.muster("restore", self.dir, code=1).err)
        self.server.end()
        self.assertIn("has been used", self.muster("restore", "copy", code=1).err)
        self.assertIn("another --blobs", self.muster("migrate", *self.shared[:2], code=1).err)
        self.start_server()
        self.assertEqual(self.job_ids(), [job])


if __name__ == "__main__":
    unittest.main()
