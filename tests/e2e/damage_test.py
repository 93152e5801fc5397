"""A torn tail recovers. Damage in the middle is reported, and `muster repair` gets past it."""

import re
import signal
import unittest

from harness import FREE_PORTS, PoolTest, pick
from rpc import Api, shell

# The layout is in https://www.sqlite.org/fileformat2.html.
PAGE_BYTES = 2048
LOG_HEADER_BYTES = 32
FRAME_BYTES = 24 + PAGE_BYTES
ZEROS = bytes(8192)


def live_frames(log):
    """Their offsets. Frames left from before a checkpoint have other salts than the header."""
    data = log.read_bytes()
    offsets = range(LOG_HEADER_BYTES, len(data), FRAME_BYTES)
    return [offset for offset in offsets if data[offset + 8 : offset + 16] == data[16:24]]


def write_zeros(file, offset):
    with file.open("r+b") as contents:
        contents.seek(offset)
        contents.write(ZEROS)


class Damage(PoolTest):
    def setUp(self):
        super().setUp()
        self.database, self.log = self.home / "muster.db", self.home / "muster.db-wal"
        self.start_server()

    def submit_many(self):
        """At least 200, and enough since the last checkpoint to give the log a middle."""
        api, jobs = Api(self), []
        while len(jobs) < 200 or len(live_frames(self.log)) < 100:
            jobs.append(api.submit(spec=shell(f"true number-{len(jobs)}")))
        return jobs

    def reported_offset(self, file):
        """A second start says the same: the first has not papered over the damage."""
        first, second = (self.muster("server", *FREE_PORTS, code=1).err for _ in range(2))
        self.assertEqual(first, second)
        self.assertIn("muster repair", first)
        found = re.search(rf"{re.escape(str(file))} .*offset (\d+)", first)
        self.assertTrue(found, first)
        return int(found[1])

    def assert_repair_keeps_some_and_owns_up_to_the_rest(self, jobs):
        (report,) = self.query("repair")
        self.assertTrue(report["was_damaged"])
        self.assertTrue((self.dir / report["originals"] / "muster.db").exists())
        self.start_server()
        kept = self.job_ids()
        self.assertTrue(set() < set(kept) < set(jobs))
        self.assertEqual(pick(report, "jobs_kept", "jobs_lost"), (len(kept), len(jobs) - len(kept)))

        self.start_worker(cpu=2)
        self.assertGreater(self.submit("--wait", sh="true"), jobs[-1], "an id was used again")
        self.muster("wait", kept[-1])

    def test_after_a_torn_tail_every_job_returns_and_running_tasks_are_adopted(self):
        self.start_worker()
        running = self.submit_held()
        jobs = self.submit_many()
        self.server.end()
        write_zeros(self.log, self.log.stat().st_size)
        self.start_server()
        self.assertEqual(self.job_ids(), [running, *jobs])
        self.await_worker("w1", connected=True, running=1)
        self.open_gate()
        self.muster("wait", jobs[-1])
        self.await_counts(running, succeeded=1)
        self.assertEqual(self.lines("starts"), ["1"])

    def test_zeros_in_the_middle_of_the_log(self):
        jobs = self.submit_many()
        self.server.end()
        frames = live_frames(self.log)
        middle = frames[len(frames) // 2]
        write_zeros(self.log, middle)
        self.assertEqual(self.reported_offset(self.log), middle)
        self.assert_repair_keeps_some_and_owns_up_to_the_rest(jobs)

    def test_zeros_in_the_middle_of_the_database(self):
        jobs = self.submit_many()
        self.server.end(signal.SIGTERM)  # Which moves the log into the database.
        middle = self.database.read_bytes().rindex(b"number-100") // PAGE_BYTES * PAGE_BYTES
        write_zeros(self.database, middle)
        self.assertIn(self.reported_offset(self.database), range(middle, middle + len(ZEROS)))
        self.assert_repair_keeps_some_and_owns_up_to_the_rest(jobs)
        self.assertIn(jobs[-1], self.job_ids())

    def test_a_job_that_waits_on_a_lost_one_fails(self):
        lost = self.submit(sh="true precious")
        waiting = self.submit("--after", lost, sh="true")
        self.server.end(signal.SIGTERM)
        self.database.write_bytes(self.database.read_bytes().replace(b"precious", b"perilous"))
        self.assertEqual(self.query("repair")[0]["jobs_lost"], 1)
        self.start_server()
        self.muster("wait", waiting, code=1)
        self.assertEqual(self.task(waiting)["reason"], "dependency")

    def test_a_lost_deployment_is_owned_up_to_and_the_others_keep_their_routing(self):
        for deployment in ("kept", "lost"):
            self.muster("rollout", "current", deployment, "v1", "--force")
        self.muster("rollout", "ramp", "lost", "v2", "12.345", "--force")
        self.server.end(signal.SIGTERM)
        self.database.write_bytes(self.database.read_bytes().replace(b"12.345%", b"54.321%"))
        self.assertIn("muster repair", self.muster("server", *FREE_PORTS, code=1).err)
        self.assertIn("muster rollout status", self.muster("repair").err)
        self.start_server()
        deployments = Api(self).ask("ListDeployments").deployments
        current = {each.name: each.ramp.current for each in deployments}
        self.assertEqual(current, {"kept": "v1", "lost": ""})

    def test_repair_leaves_a_sound_store_alone(self):
        job = self.submit(sh="true")
        self.server.end()
        before = self.database.read_bytes(), self.log.read_bytes()
        self.assertFalse(self.query("repair")[0]["was_damaged"])
        self.assertTrue((self.database.read_bytes(), self.log.read_bytes()) == before)
        self.start_server()
        self.assertEqual(self.job_ids(), [job])

    def test_repair_gets_past_a_damaged_header(self):
        job = self.submit(sh="true")
        self.server.end(signal.SIGTERM)
        self.database.write_bytes(b"?" * 100 + self.database.read_bytes()[100:])
        self.assertEqual(self.reported_offset(self.database), 0)
        self.assertEqual(pick(self.query("repair")[0], "jobs_kept", "jobs_lost"), (1, 0))
        self.start_server()
        self.assertEqual(self.job_ids(), [job])

    def test_a_deleted_database_is_named_with_a_cure_that_works(self):
        self.submit(sh="true")
        self.server.end(signal.SIGTERM)
        self.database.unlink()
        said = self.muster("server", *FREE_PORTS, code=1).err
        self.assertIn(f"{self.database} is missing", said)
        self.assertIn(f"delete {self.database}-last", said)
        (self.home / "muster.db-last").unlink()
        self.start_server()

    def test_damaged_output_is_named_and_a_good_copy_mends_it(self):
        self.start_worker()
        job = self.submit("--wait", sh="echo precious")
        (blob,) = self.home.glob("blobs/??/*")
        for contents in (b"perilous\n", b"pre", b"", None):
            with self.subTest(contents):
                if contents is None:
                    blob.unlink()
                else:
                    blob.write_bytes(contents)
                self.assertIn(str(blob), self.muster("logs", job, code=1).err)
                blob.write_bytes(b"precious\n")
                self.assertEqual(self.muster("logs", job).out, "precious\n")


if __name__ == "__main__":
    unittest.main()
