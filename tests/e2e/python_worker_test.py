"""The Python package's handler worker."""

import queue
import signal
import threading
import unittest

from harness import PATIENCE_S, until
from python_harness import PythonTest, echo, muster
from relay import Relay

# Its handler runs until the gate opens or it is cancelled.
PROGRAM = """
import os, muster
worker = muster.Worker(concurrency=1, prefetch=2)

@worker.handler("gated")
def wait_for_gate(task):
    while not os.path.exists("go") and not task.wait_cancelled("10ms"):
        pass
    return os.environ.get("MUSTER_FLEET")

worker.run()
"""


def hold(task):
    """Answers a payload at once, and without one waits to be cancelled."""
    if not task.payload:
        task.wait_cancelled()


class Handlers(PythonTest):
    def setUp(self):
        super().setUp()
        self.start_server()

    def test_whatever_goes_wrong_fails_the_task_and_not_the_worker(self):
        def run(task):
            return eval(task.text())

        self.serve(run, concurrency=1)
        for expression, said in [
            ("1 / 0", r"(?s)^ZeroDivisionError: division by zero\nTraceback.*in run\n"),
            ("__import__('sys').exit(3)", "^SystemExit: 3"),
            ("bytes(1 << 21)", "the result has 2097152 bytes, and the limit is 1048576"),
            ("{1}", "set is not JSON serializable"),
            ("getattr(task, 'é' * 9000)", r"(?s)^AttributeError.*in run\n"),
            ("open('\\udcff')", "^FileNotFoundError"),
        ]:
            with self.subTest(expression):
                result = self.client.call("run", expression)
                self.assertEqual((result.ok, result.reason), (False, muster.Reason.EXIT))
                self.assertRegex(result.message, said)
                self.assertRaises(muster.TaskFailedError, result.text)
        second = self.client.call("run", "1 / (task.attempt - 1)", retries=1, backoff="1ms")
        self.assertEqual(second.json(), 1)

    def test_as_many_run_at_once_as_concurrency_and_resources_allow(self):
        lock, inside, most = threading.Lock(), set(), []

        def meet(task):
            with lock:
                inside.add(task)
                most.append(len(inside))
            meeting.wait(PATIENCE_S)
            with lock:
                inside.remove(task)

        self.serve(meet, concurrency=4, resources={"seat": 1}, prefetch=20)
        for needs, width in [({"cpu": 0.5}, 4), ({"cpu": 2}, 2), ({"resources": {"seat": 1}}, 1)]:
            meeting = threading.Barrier(width)
            most.clear()
            self.assertTrue(
                all(result.ok for result in self.client.map("meet", range(24), **needs))
            )
            self.assertEqual(max(most), width)

    def test_a_handler_sees_its_cancellation_and_its_time_limit(self):
        self.serve(hold)
        job = self.client.submit(handler="hold", grace="1h")
        self.await_counts(job.id, running=1)
        job.cancel()
        self.assertEqual(job.wait().state, "cancelled")
        result = self.client.call("hold", time="20ms", grace="1h")
        self.assertEqual(
            (result.reason, result.message), ("timeout", "ran past its time limit of 0.02s")
        )

    def test_a_handler_that_ignores_both_loses_its_slot_and_is_interrupted(self):
        unblock, spinning, unwound = (threading.Event() for _ in range(3))
        self.addCleanup(unblock.set)

        def block(task):
            unblock.wait()

        def spin(task):
            try:
                spinning.set()
                while True:
                    pass
            finally:
                unwound.set()

        self.serve(block, spin, echo, concurrency=1)
        self.assertEqual(self.client.call("block", time="20ms", grace="20ms").reason, "timeout")
        job = self.client.submit(handler="spin", grace="20ms")
        until("it spins", spinning.is_set)
        job.cancel()
        self.assertEqual(job.wait().state, "cancelled")
        self.assertTrue(unwound.wait(PATIENCE_S))
        self.assertTrue(self.client.call("echo").ok)

    def test_members_of_a_gang_learn_their_places(self):
        def member(task):
            return [task.rank, len(task.peers), task.port > 0, len(task.gpus)]

        self.serve(member, gpu=2)
        job = self.client.submit(handler="member", gang=2, gpu=1)
        self.assertTrue(job.wait().ok)
        self.assertEqual([task.result for task in job.tasks()], [b"[0,2,true,1]", b"[1,2,true,1]"])

    def test_what_waits_behind_a_slow_task_goes_to_another_worker(self):
        self.serve(hold, concurrency=1, prefetch=5)
        job = self.client.submit(handler="hold", inputs=[None, "a", "b"])
        self.await_counts(job.id, running=1, assigned=2)
        self.serve(hold, name="other")
        self.await_counts(job.id, running=1, succeeded=2)

    def test_what_waiting_cannot_cure_ends_the_run(self):
        self.serve(echo)
        for keywords, error in [
            ({"name": "py"}, muster.ConflictError),
            ({"token": "wrong"}, muster.AccessError),
            ({"version": "__v"}, muster.InvalidError),
        ]:
            worker = muster.Worker(**keywords)
            self.assertRaisesRegex(muster.InvalidError, "no handlers", worker.run)
            worker.handler(echo)
            self.assertRaisesRegex(muster.InvalidError, "already", worker.handler, echo)
            self.assertRaises(error, worker.run)


class Lease(PythonTest):
    def test_a_silent_stream_is_replaced_and_a_lost_task_is_abandoned(self):
        self.start_server("--lease", "1s")
        starts, ends = queue.Queue(), queue.Queue()

        def watched(task):
            starts.put(task)
            ends.put(task.wait_cancelled())

        relay = Relay(self)
        self.serve(watched, echo, server=relay.address)
        job = self.client.submit(handler="watched", lost_retries=0)
        starts.get(timeout=PATIENCE_S)
        relay.most_bytes = 1  # Any new connection goes dead too.
        relay.lose_all()
        job.wait()
        relay.most_bytes = None
        self.assertEqual(next(job.tasks()).reason, muster.Reason.WORKER_LOST)
        self.assertTrue(ends.get(timeout=PATIENCE_S))
        self.assertTrue(self.client.call("echo").ok)


class Leaving(PythonTest):
    def setUp(self):
        super().setUp()
        self.start_server()
        self.program = self.write_program(PROGRAM)

    def start_draining(self, how):
        worker = self.start(*self.program)
        job = self.client.submit(handler="gated", array=range(1, 4))
        self.await_counts(job.id, running=1, assigned=2)
        worker.send_signal(how)
        self.await_counts(job.id, running=1, queued=2)
        return worker, job

    def test_a_signal_drains_it_even_across_a_restart(self):
        worker, job = self.start_draining(signal.SIGTERM)
        self.server.end()
        self.open_gate()
        self.restart_server()
        self.assertEqual(worker.exit_code(), 0)
        self.assertEqual(self.counts(job.id), {"succeeded": 1, "queued": 2})
        self.assertEqual([task.attempts for task in job.tasks()], [1, 0, 0])

    def test_a_second_signal_stops_its_task_at_the_cost_of_no_retry(self):
        worker, job = self.start_draining(signal.SIGINT)
        self.assertEqual(worker.end(signal.SIGINT), 0)
        self.assertEqual(self.counts(job.id), {"queued": 3})
        self.assertEqual(self.query("workers"), [])

    def test_a_fleet_shapes_it_and_retires_it(self):
        self.open_gate()
        self.start_fleet(
            worker={"handlers": ["gated"], "deployment": "api:v1", "labels": {"os": "linux"}},
            size=1,
            provider={
                "process": {"command": self.write_script("work", f"exec {' '.join(self.program)}")}
            },
        )
        result = self.client.call("gated", deployment="api:v1", where={"os": "linux"})
        self.assertEqual(result.text(), "ci")
        self.muster("fleet", "scale", "ci", 0)
        self.await_fleet(desired=0, problem="")
        until("its process has ended", lambda: not self.living())


if __name__ == "__main__":
    unittest.main()
