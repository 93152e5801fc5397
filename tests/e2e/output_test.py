"""What tasks print arrives unaltered, and however much it is, it harms nothing else."""

import hashlib
import random
import re
import select
import subprocess
import unittest

from harness import PoolTest, gate, pick, until

CUT = re.compile(rb"\n\[muster: (\d+) bytes cut here\]\n")


class Output(PoolTest):
    def setUp(self):
        super().setUp()
        self.start_server("--lease", "10s")
        self.only_worker = self.start_worker(cpu=2)

    def test_a_flood_and_a_stalled_reader_hold_nothing_up(self):
        self.muster("run", sh="echo warm")
        peaks = {each: each.peak_memory_mib() for each in (self.server, self.only_worker)}
        flood = "yes | head -c 1G; until [ -e go ]; do yes | head -c 10M; done; echo END"
        job = self.submit(sh=flood)
        reader = self.start("muster", "logs", "-f", job, stdout=subprocess.PIPE)
        until("the reader has output", lambda: select.select([reader.stdout], [], [], 0)[0])

        self.assertEqual(self.muster("run", sh="echo small").out, "small\n")
        self.assertEqual(self.counts(job), {"running": 1})
        self.open_gate()
        self.muster("wait", job)
        self.assertEqual(self.task(job)["attempts"], 1)
        for process, before in peaks.items():
            # Holding the 64 MiB that are kept would show.
            self.assertLess(process.peak_memory_mib() - before, 48, process.args)

        kept = reader.stdout.read()
        self.assertLess(len(kept), 65 << 20)
        self.assertTrue(CUT.search(kept[-2 << 20 :]))
        self.assertEqual(kept[-6:], b"y\nEND\n")

    def test_the_cut_keeps_both_ends_and_counts_what_it_drops(self):
        whole = "".join(f"{number}\n" for number in range(1, 100_001)).encode()
        kept = self.muster("run", "--max-output", "4Ki", "--", "seq", 100_000).stdout
        head, dropped, tail = CUT.split(kept)
        self.assertEqual((head, tail), (whole[:2048], whole[-2048:]))
        self.assertEqual(int(dropped), len(whole) - 4096)

    def test_binary_streams_stay_apart_and_unaltered(self):
        out, err = random.Random(1).randbytes(3 << 20), bytes(range(256)) * 5
        (self.dir / "out").write_bytes(out)
        (self.dir / "err").write_bytes(err)
        run = self.muster("run", "--name", "bytes", sh="cat out & cat err >&2; wait")
        self.assertTrue(run.stdout == out)
        self.assertIn(err, run.stderr)  # Muster's own remarks may surround it.

        self.restart_server()
        logs = self.muster("logs", "bytes")
        self.assertTrue((logs.stdout, logs.stderr) == (out, err))
        self.assertEqual(self.blobs(), {hashlib.sha256(data).hexdigest() for data in (out, err)})

    def test_silent_tasks_cost_no_blob(self):
        self.muster("run", "--array", "1-20", "--", "true")
        spooled = [file for file in self.home.glob("blobs/spool/**/*") if file.is_file()]
        self.assertEqual((self.blobs(), spooled), (set(), []))

    def test_output_is_live(self):
        job = self.submit(sh=f"echo early; {gate()}; echo late")
        follower = self.start("muster", "logs", "-f", job)
        until("it shows", lambda: follower.out.read_text() == "early\n")
        self.open_gate()
        self.assertEqual(follower.exit_code(), 0)
        self.assertEqual(follower.out.read_text(), "early\nlate\n")

    def test_a_sweep_prints_in_task_order_whichever_ends_first(self):
        script = f"[ {{task}} = 2 ] || {gate()}; echo {{task}}; touch go"
        self.assertEqual(self.muster("run", "--array", "1-2", sh=script).out, "1\n2\n")

    def test_each_attempt_keeps_its_own(self):
        script = "echo try $MUSTER_ATTEMPT; [ $MUSTER_ATTEMPT = 2 ]"
        job = self.submit("--wait", "--retries", 1, "--backoff", "0s", sh=script)
        self.assertEqual(self.muster("logs", job).out, "try 2\n")
        (chunk,) = self.query("logs", job, "--attempt", 1)
        self.assertEqual(pick(chunk, "attempt", "stream", "data"), (1, "stdout", "try 1\n"))


if __name__ == "__main__":
    unittest.main()
