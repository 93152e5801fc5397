"""The worker's fetch and report stages: its directory, its cache, its deadlines and its faults."""

import contextlib
import os
import socket
import threading
import unittest

from execution_harness import ExecutionTest
from harness import PoolTest, gate, pick, until
from reapi_harness import Code, Program

LARGE = 8 << 20
# Deadlines are checked at heartbeats, of which a lease has four.
LEASE = ("--lease", "4s")


class Choke:
    """A way to the test's server, on which a connection sticks once it has carried a MiB.

    Heartbeats have a connection of their own, so the worker stays alive.
    """

    def __init__(self, test):
        self.test = test
        self.stuck, self.open = threading.Event(), threading.Event()
        self.listener = test.enterContext(socket.create_server(("127.0.0.1", 0)))
        test.addCleanup(self.listener.shutdown, socket.SHUT_RDWR)
        test.addCleanup(self.open.set)
        self.env = {
            "MUSTER_SERVER": f"127.0.0.1:{self.listener.getsockname()[1]}",
            "MUSTER_TOKEN": test.card()["token"],
        }
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                near, _ = self.listener.accept()
                threading.Thread(target=self._serve, args=(near,), daemon=True).start()

    def _serve(self, near):
        with near, contextlib.suppress(OSError):
            port = int(self.test.card()["grpc"].rsplit(":", 1)[1])
            with socket.create_connection(("127.0.0.1", port)) as far:
                threading.Thread(target=self._pump, args=(near, far), daemon=True).start()
                self._pump(far, near)

    def _pump(self, source, sink):
        carried = 0
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                carried += len(data)
                if carried > 1 << 20:
                    self.stuck.set()
                    self.open.wait()
                sink.sendall(data)
        with contextlib.suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)

    def await_stuck(self):
        until("a transfer is stuck", self.stuck.is_set)


class Staging(PoolTest):
    def setUp(self):
        super().setUp()
        self.data = os.urandom(LARGE)
        (self.dir / "large").write_bytes(self.data)
        (self.dir / "small").write_text("small")
        self.work = self.dir / f"muster-work-{os.geteuid()}"
        self.wait = gate(self.dir / "go")

    def task_directories(self):
        return list(self.work.glob("*/tasks/*"))

    def await_clean(self):
        until("no task has a directory", lambda: not self.task_directories())

    def start_choked(self, *flags, cpu=1):
        choke = Choke(self)
        self.choked = self.start_worker("w1", *flags, cpu=cpu, env=choke.env)
        return choke


class Directories(Staging):
    def setUp(self):
        super().setUp()
        self.start_server()

    def test_only_a_task_with_files_makes_the_worker_touch_its_disk(self):
        self.start_worker()
        self.muster("run", "--", "true")
        self.assertFalse(self.work.exists())
        script = "pwd; mkdir -p a/b; ln -s ../../.. a/up; chmod 0 a/b a ."
        where = self.muster("run", "--upload", "small", sh=script).out
        self.assertTrue(where.startswith(f"{self.work}/0/tasks/"), where)
        self.await_clean()
        self.assertEqual(len(list(self.work.glob("0/cache/*"))), 1)

    def test_a_new_worker_inherits_the_cache_and_clears_what_a_killed_one_left(self):
        worker = self.start_worker()
        script = f"echo >>{self.dir}/starts; {self.wait}; cmp large {self.dir}/large"
        job = self.submit("--upload", "large", sh=script)
        self.await_lines("starts", 1)
        worker.end()
        (cached,) = self.work.glob("0/cache/*")
        with cached.open("r+b") as file:
            file.write(b"torn")
        self.start_worker()
        self.open_gate()
        self.muster("wait", job)
        self.await_clean()
        self.assertEqual([path.name for path in self.work.iterdir()], ["0"])

    def test_tasks_that_tamper_side_by_side_harm_neither_the_cache_nor_each_other(self):
        self.start_worker(cpu=3)
        script = f"""set -e; for f in large small; do
            cmp $f {self.dir}/$f
            touch -r $f was; chmod +w $f; printf ! | dd of=$f conv=notrunc; touch -r was $f
        done"""
        self.muster("run", "--array", "1-12", "--upload", "large", "--upload", "small", sh=script)

    def test_inputs_larger_than_the_cache_run_and_do_not_stay(self):
        self.start_worker("w1", "--max-cache", "1Mi")
        self.muster("run", "--upload", "large", "--", "cmp", "large", self.dir / "large")
        until("the cache is empty", lambda: not list(self.work.glob("0/cache/*")))

    def test_a_worker_raises_its_limit_on_descriptors_and_not_its_tasks(self):
        self.start("sh", "-c", "ulimit -Sn 64; exec muster worker --cpu 1 --prefetch 100")
        script = f"{self.wait}; [ $(ulimit -n) = 64 ]"
        job = self.submit("--array", "1-100", "--upload", "small", sh=script)
        until("all are fetched", lambda: len(list(self.work.glob("0/tasks/*/small"))) == 100)
        self.open_gate()
        self.muster("wait", job)

    def test_a_worker_that_cannot_make_its_directory_passes_the_task_on(self):
        self.start_worker("bad", "--work-dir", self.dir / "small/work")
        job = self.submit("--upload", "small", "--", "cat", "small")
        until("it has failed there", lambda: self.task(job)["attempts"] and self.history(job))
        self.start_worker("good")
        self.muster("wait", job)
        history = self.history(job, "worker", "reason", "message")
        self.assertEqual(history[0][:2], ("bad", "worker_lost"))
        self.assertRegex(history[0][2], "worker bad could not fetch.*small/work.*--work-dir")
        self.assertEqual(history[-1][0], "good")


class Overlap(Staging):
    def setUp(self):
        super().setUp()
        self.start_server("--lease", "1h")

    def submit_behind_a_long_task(self):
        long = self.submit("--upload", "small", sh=self.wait)
        self.await_counts(long, running=1)
        short = self.submit("--upload", "large", "--", "cmp", "large", self.dir / "large")
        self.await_worker("w1", running=1, prefetched=1)
        return short

    def assert_stolen(self, job):
        self.start_worker("w2")
        self.muster("wait", job)
        self.assertEqual(pick(self.task(job), "attempts", "worker"), (1, "w2"))
        until("only the long task has a directory", lambda: len(self.task_directories()) == 1)

    def test_a_task_is_fetched_while_another_runs_and_can_still_be_stolen(self):
        self.start_worker()
        short = self.submit_behind_a_long_task()
        until("it is fetched", lambda: list(self.work.glob("0/tasks/*/large")))
        self.assert_stolen(short)

    def test_a_task_can_be_stolen_in_the_middle_of_its_fetch(self):
        choke = self.start_choked()
        short = self.submit_behind_a_long_task()
        choke.await_stuck()
        self.assert_stolen(short)

    def test_a_stuck_fetch_holds_up_no_other_task_and_ends_with_a_cancel(self):
        choke = self.start_choked(cpu=2)
        job = self.submit("--upload", "large", "--", "true")
        choke.await_stuck()
        self.muster("run", "--", "true")
        self.muster("cancel", job)
        self.await_counts(job, cancelled=1)
        self.await_clean()

    def test_tasks_that_download_nothing_take_no_place_in_the_fetch_stage(self):
        choke = self.start_choked("--fetch-width", 1, cpu=2)
        self.submit("--upload", "large", "--", "true")
        choke.await_stuck()
        self.submit("--fetch", "out", sh=f"echo >{self.dir}/ran")
        self.await_lines("ran", 1)

    def test_a_slot_is_free_while_outputs_go_up(self):
        choke = self.start_choked()
        job = self.submit("--fetch", "out", sh=f"cp {self.dir}/large out")
        choke.await_stuck()
        self.submit(sh=f"echo >{self.dir}/ran")
        self.await_lines("ran", 1)
        self.muster("cancel", job)
        self.await_counts(job, cancelled=1)


class Deadlines(Staging):
    def setUp(self):
        super().setUp()
        self.start_server(*LEASE)

    def assert_moves(self, stage, *flags, sh):
        choke = self.start_choked("--stall", "1s")
        job = self.submit(*flags, sh=sh)
        choke.await_stuck()
        self.start_worker("w2")
        self.muster("wait", job)
        history = self.history(job, "worker", "reason", "message")
        self.assertEqual(history[0][:2], ("w1", "worker_lost"))
        self.assertRegex(history[0][2], f"worker w1 could not {stage}.*no progress for 1s")
        self.assertEqual(history[-1][0], "w2")
        return job

    def test_a_stalled_fetch_moves_the_task(self):
        self.assert_moves("fetch", "--upload", "large", sh="true")

    def test_a_stalled_upload_moves_the_task(self):
        job = self.assert_moves("upload", "--fetch", "out", sh=f"echo hi; cp {self.dir}/large out")
        self.muster("fetch", job)
        self.assertEqual((self.dir / "out").read_bytes(), self.data)

    def test_a_restart_in_the_middle_of_a_fetch_spends_no_retry(self):
        choke = self.start_choked()
        job = self.submit("--upload", "large", "--", "cmp", "large", self.dir / "large")
        choke.await_stuck()
        self.server.end()
        choke.open.set()
        self.choked.await_remark("it will keep trying")
        self.restart_server()
        self.muster("wait", job)
        self.assertEqual(self.task(job)["attempts"], 1)


class Actions(ExecutionTest):
    def setUp(self):
        super().setUp()
        self.start_server()

    def test_it_has_only_its_own_variables_and_finds_a_program_without_a_path(self):
        self.start_worker()
        own = {"arguments": [b"env"], "environment_variables": [{"name": b"A", "value": b"1"}]}
        action = self.action(command=own, platform={"env-var:B": "2"})
        self.assertEqual(self.printed_by(action), "A=1\nB=2\n")
        path = [{"name": b"PATH", "value": b"bin"}]
        action = self.action(
            inputs={"bin": {"env": Program("#!/bin/sh\necho mine")}},
            command={"arguments": [b"env"], "environment_variables": path},
        )
        self.assertEqual(self.printed_by(action), "mine\n")

    def test_it_sees_only_the_cards_that_it_was_granted(self):
        self.start_worker("w1", "--gpu", 1)
        show = 'echo "[${CUDA_VISIBLE_DEVICES-unset}]"'
        self.assertEqual(self.printed_by(self.action(show)), "[]\n")
        self.assertEqual(self.printed_by(self.action(show, platform={"gpu": "1"})), "[0]\n")

    def test_the_older_lists_of_outputs_hold_each_to_its_kind(self):
        self.start_worker()
        lists = {"output_files": [b"f/file"], "output_directories": [b"d/tree"]}
        result = self.result_of(self.execute(self.action(">f/file; mkdir d/tree", command=lists)))
        made = (result.output_files[0].path, result.output_directories[0].path)
        self.assertEqual(made, (b"f/file", b"d/tree"))
        wrong = self.execute(self.action(">d/tree", command=lists))
        self.assertIn("d/tree", self.failure_of(wrong, Code.FAILED_PRECONDITION))

    def test_no_output_is_read_through_a_parent_that_became_a_link(self):
        self.start_worker()
        (self.dir / "secret").write_text("secret")
        action = self.action(f"rmdir out; ln -s {self.dir} out", outputs=["out/secret"])
        self.assertEqual(list(self.result_of(self.execute(action)).output_files), [])

    @unittest.skipUnless(os.geteuid() == 0, "--run-as needs root")
    def test_another_account_can_make_outputs_but_not_alter_inputs(self):
        self.dir.chmod(0o711)
        self.start_worker("w1", "--run-as", "nobody")
        script = "chmod +w d/in; echo more >>d/in; cat d/in >d/out"
        action = self.action(script, inputs={"d": {"in": "text"}}, outputs=["d/out"])
        (out,) = self.result_of(self.execute(action)).output_files
        self.assertEqual(self.remote.get(out.digest), b"text")


if __name__ == "__main__":
    unittest.main()
