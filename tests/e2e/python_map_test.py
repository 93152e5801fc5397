"""`Client.map`: one result for each payload, whatever happens to the server or the consumer."""

import contextlib
import itertools
import signal
import socket
import threading
import unittest

from harness import PATIENCE_S, until
from python_harness import PythonTest, echo, in_background, muster, square
from relay import Relay


class AnswerLosingRelay(Relay):
    """While it is mute, requests reach the server and nothing comes back."""

    is_mute = False

    def _carry(self, source, sink, death):
        with contextlib.suppress(OSError):
            is_from_server = source.getpeername() == self.server
            if not is_from_server:
                self.near = source
            while data := source.recv(1 << 16):
                if not (is_from_server and self.is_mute):
                    sink.sendall(data)

    def hang_up(self):
        self.near.shutdown(socket.SHUT_RDWR)


class Map(PythonTest):
    def assert_squares(self, results, count):
        self.assertEqual(
            sorted((result.index, result.payload, result.json()) for result in results),
            [(number, number, number**2) for number in range(count)],
        )

    def tasks_made(self):
        return sum(sum(job.counts.values()) for job in self.client.jobs())

    def test_results_come_as_they_finish_and_values_travel_by_their_type(self):
        self.start_server()
        may_finish = threading.Event()

        def slow_first(task):
            if task.payload == b"slow":
                may_finish.wait(PATIENCE_S)
            return task.payload

        self.serve(slow_first)
        results = self.client.map("slow_first", ["slow", "é", b"\xff", {"a": [1.5]}, None, True])
        quick = {result.index: result.value for result in itertools.islice(results, 5)}
        self.assertEqual(
            quick, {1: "é".encode(), 2: b"\xff", 3: b'{"a":[1.5]}', 4: b"", 5: b"true"}
        )
        may_finish.set()
        self.assertEqual([result.text() for result in results], ["slow"])
        self.assertEqual(list(self.client.map("slow_first", [])), [])

    def test_an_endless_source_is_read_only_a_window_ahead(self):
        self.start_server()
        self.serve(square)
        source = itertools.count()
        results = self.client.map("square", source, window=50)
        self.assertEqual(len(list(itertools.islice(results, 500))), 500)
        self.assertLessEqual(next(source), 550)

    def test_payloads_go_out_while_the_source_blocks(self):
        self.start_server()
        self.serve(square)

        def source():
            yield from range(3)
            until("they have run", lambda: self.tasks_made() == 3 and "queued" not in self.states())
            yield 3

        self.assert_squares(self.client.map("square", source()), 4)

    def test_restarts_lose_and_repeat_nothing(self):
        self.start_server()
        self.serve(square)
        results = []
        for result in self.client.map("square", range(9000), window=2000):
            results.append(result)
            if len(results) in (1, 4000):
                self.restart_server()
        self.assert_squares(results, 9000)
        self.assertEqual(self.tasks_made(), 9000)

    def test_a_submission_whose_answer_is_lost_makes_one_job(self):
        self.start_server()
        self.serve(square)
        relay = AnswerLosingRelay(self)
        client = self.enterContext(muster.Client(relay.address))
        self.assertEqual(list(client.jobs()), [])
        relay.is_mute = True
        results = in_background(list, client.map("square", range(5)))
        until("the jobs exist", lambda: self.tasks_made() == 5)
        relay.is_mute = False
        relay.hang_up()
        self.assert_squares(results.result(PATIENCE_S), 5)
        self.assertEqual(self.tasks_made(), 5)

    def test_a_full_queue_only_slows_it(self):
        self.start_server("--max-ready", 10, "--max-arrivals", 10)
        self.serve(square)
        self.assert_squares(self.client.map("square", range(200)), 200)

    def test_a_cancel_from_elsewhere_gives_each_payload_a_result(self):
        self.start_server()
        results = in_background(list, self.client.map("unserved", range(4)))
        until("the jobs exist", lambda: self.tasks_made() == 4)
        for job in self.job_ids():
            self.muster("cancel", job)
        results = results.result(PATIENCE_S)
        self.assertEqual(
            sorted((result.payload, result.state) for result in results),
            [(number, "cancelled") for number in range(4)],
        )
        self.assertRaisesRegex(muster.TaskFailedError, "was cancelled$", results[0].json)

    def test_every_way_of_stopping_early_cancels_the_rest(self):
        self.start_server()
        answers = threading.Semaphore(0)

        def hold(task):
            if not answers.acquire(blocking=False):
                task.wait_cancelled()

        self.serve(hold)
        payloads = range(2500)

        def by_break():
            for _ in self.client.map("hold", payloads):
                break

        def by_closing_the_client():
            with muster.Client() as client:
                next(results := client.map("hold", payloads))
            self.assertRaisesRegex(muster.MusterError, "closed", list, results)

        def by_a_bad_payload():
            with self.assertRaisesRegex(muster.InvalidError, "the limit is 1048576"):
                list(self.client.map("hold", [*payloads, bytes(2 << 20)]))

        def by_ctrl_c():
            program = self.start(*self.write_program(MAPS_UNTIL_INTERRUPTED))
            until("a result has come", program.out.read_text)
            self.assertEqual(program.end(signal.SIGINT), -signal.SIGINT)

        for stop in by_break, by_closing_the_client, by_ctrl_c, by_a_bad_payload:
            answers.release()
            stop()
            until(f"{stop.__name__} left nothing", lambda: not self.query("jobs", "--unfinished"))
        self.assertIn("cancelled", self.states())

    def test_refusals_and_absences_are_raised(self):
        self.start_server()
        self.assertRaisesRegex(
            muster.InvalidError, "parent|root", self.client.call, "h", queue="root"
        )
        self.serve(echo)
        client = self.enterContext(muster.Client(patience="50ms"))
        results = client.map("echo", itertools.count(), window=1)
        next(results)
        self.server.end()
        self.assertRaises(muster.UnavailableError, list, results)


# The signal finds it outside the generator, and nothing closes the client.
MAPS_UNTIL_INTERRUPTED = """
import signal, time, muster
signal.signal(signal.SIGINT, signal.default_int_handler)
results = muster.Client().map("hold", range(4))
print(next(results), flush=True)
while True:
    time.sleep(0.05)
"""

if __name__ == "__main__":
    unittest.main()
