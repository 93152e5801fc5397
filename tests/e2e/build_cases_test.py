"""What users have reported of other build farms, each with the outcome that is right."""

import os
import unittest

from execution_harness import ExecutionTest, code_of
from harness import pick, until
from reapi_harness import Code, digest_of, message
from relay import Relay

MB = 1_000_000


class Cases(ExecutionTest):
    def attempts_of(self, operation):
        (task,) = self.query("tasks", operation.task)
        return task["history"]

    def test_1_short_actions_do_not_wait_behind_a_long_one(self):
        self.start_server("--lease", "1h")
        self.start_worker("w1", "--prefetch", 10)
        long = self.execute(self.action(self.held()))
        self.await_lines("starts", 1)
        short = [self.execute(self.action("cat in", {"in": f"{n}"})) for n in range(10)]
        self.await_worker("w1", running=1, prefetched=10)
        self.start_worker("w2")
        workers = {self.result_of(each).execution_metadata.worker for each in short}
        self.assertEqual(workers, {"w2"})
        self.open_gate()
        self.result_of(long)

    def test_2_an_action_that_no_worker_could_run_fails_with_what_is_on_offer(self):
        self.start_server("--action-wait", "1s")
        self.start_worker("w1", "--gpu", 0, "--label", "container-image=img@sha256:aa")
        busy = self.execute(self.action(self.held()))
        self.await_lines("starts", 1)
        behind = self.execute(self.action())
        self.assertTrue(behind.name)

        gpu = self.execute(self.action(platform={"gpu": "1"}))
        self.assertRegex(self.failure_of(gpu, Code.FAILED_PRECONDITION), "gpu 1.*has no gpu")
        image = self.execute(self.action(platform={"container-image": "img@sha256:ab"}))
        self.assertRegex(
            self.failure_of(image, Code.FAILED_PRECONDITION),
            "container-image=img@sha256:ab.*On offer.*container-image=img@sha256:aa",
        )
        # This one has now waited for longer than either.
        self.open_gate()
        self.result_of(busy)
        self.result_of(behind)

    def test_3_an_empty_file_and_directory_need_no_upload(self):
        self.start_server()
        self.start_worker()
        empty = digest_of(b"")
        root = message(
            "Directory",
            files=[{"name": b"file", "digest": empty}],
            directories=[{"name": b"directory", "digest": empty}],
        )
        action = self.action("wc -c <file; ls directory", input_root_digest=self.remote.put(root))
        self.assertEqual(self.printed_by(action), "0\n")
        self.assertEqual((self.remote.missing(empty), self.remote.get(empty)), ([], b""))

    def test_4_inputs_larger_than_the_store_are_refused_as_such(self):
        self.start_server("--max-blobs", "10M")
        action = self.action(inputs={f"{n:02}": os.urandom(MB) for n in range(15)})
        error = self.assert_refused(Code.FAILED_PRECONDITION, "Execute", {"action_digest": action})
        self.assertRegex(error.details(), "too small.*--max-blobs")
        self.assertNotIn("grpc-status-details-bin", dict(error.trailing_metadata()))

    def test_4_inputs_stay_until_their_action_ends(self):
        def press():
            for _ in range(30):
                self.remote.put(os.urandom(MB))

        self.start_server("--max-blobs", "10M")
        files = {f"{n}": os.urandom(MB) for n in range(6)}
        digests = list(map(digest_of, files.values()))
        name = self.execute(self.action("cat in/* | wc -c", {"in": files})).name
        follower = self.wait_on(name)
        press()
        self.restart_server()
        follower = self.wait_on(name)
        press()
        self.start_worker()
        self.assertEqual(self.remote.get(self.result_of(follower).stdout_digest), b"6000000\n")
        press()
        self.assertEqual(self.remote.missing(*digests), digests)

    def test_5_a_merged_action_never_gives_a_dead_name(self):
        self.start_server()
        self.start_worker()
        action = self.action(self.held())
        first = self.execute(action, invocation="first")
        first.await_worker()
        second = self.execute(action, invocation="second")
        self.assertEqual(second.name, first.name)
        first.leave()
        # Once this has been cancelled, the first has been gone for a whole grace period too.
        witness = self.execute(self.action("false"))
        self.assertTrue(witness.name)
        witness.leave()
        self.await_task(witness, "cancelled")

        third = self.execute(action, invocation="third")
        self.assertEqual(third.name, second.name)
        self.open_gate()
        for operation in (second, third, self.wait_on(first.name)):
            self.result_of(operation)
        self.assertTrue(self.execute(action).response().cached_result)
        self.assertEqual(len(self.lines("starts")), 1)

    def test_5_an_action_whose_twin_was_abandoned_or_has_expired_runs_anew(self):
        self.start_server("--keep", "1s")
        action = self.action()
        first = self.execute(action, invocation="first")
        name = first.name
        first.leave()
        until("its job has expired", lambda: not self.job_ids())
        self.assert_refused(Code.NOT_FOUND, "WaitExecution", {"name": name})
        self.start_worker()
        self.result_of(self.execute(action, invocation="third"))

    def test_6_an_action_that_cannot_be_prepared_fails_alone(self):
        self.start_server()
        # Its output's parent cannot be made, where a file is in the way.
        bad = self.execute(self.action(inputs={"file": "x"}, outputs=["file/out"]))
        self.assertTrue(bad.name)
        good = [self.execute(self.action(f"echo {n}")) for n in range(100)]
        self.start_worker()
        self.assertIn("file", self.failure_of(bad, Code.INVALID_ARGUMENT))
        for operation in good:
            self.result_of(operation)
        self.assertEqual([each["reason"] for each in self.attempts_of(bad)], ["start_failed"])
        self.assertNotIn("set aside", self.server.err.read_text())

    def test_7_an_action_whose_upload_stalls_moves(self):
        result = self.result_despite_a_stall("head -c 9000000 /dev/urandom >out")
        self.assertEqual(result.output_files[0].digest.size_bytes, 9 * MB)

    def test_7_and_one_whose_stdout_stalls(self):
        result = self.result_despite_a_stall("head -c 9000000 /dev/urandom")
        self.assertEqual(result.stdout_digest.size_bytes, 9 * MB)

    def result_despite_a_stall(self, script):
        self.start_server("--lease", "6s")
        relay = Relay(self, most_bytes=20_000)
        self.start_worker("wedged", "--server", relay.address, "--stall", "1s", env=self.token())
        operation = self.execute(self.action(script, outputs=["out"]))
        self.assertEqual(operation.await_worker(), "wedged")
        self.start_worker("sound")
        result = self.result_of(operation)
        stalled, moved = self.attempts_of(operation)
        self.assertEqual((stalled["worker"], moved["worker"]), ("wedged", "sound"))
        self.assertRegex(stalled["message"], "wedged.*progress")
        return result

    def token(self):
        return {"MUSTER_TOKEN": self.card()["token"]}

    def test_8_a_workers_own_fault_does_not_fail_the_build(self):
        self.start_server()
        (self.dir / "file").touch()
        self.start_worker("bad", "--work-dir", self.dir / "file" / "work")
        self.start_worker("good", "--prefetch", 0)
        operations = [self.execute(self.action(f"echo {n}")) for n in range(5)]
        for operation in operations:
            self.assertEqual(self.result_of(operation).execution_metadata.worker, "good")
        history = [attempt for each in operations for attempt in self.attempts_of(each)]
        faults = [attempt for attempt in history if attempt["worker"] == "bad"]
        self.assertEqual(pick(faults[0], "state", "reason"), ("failed", "worker_lost"))
        self.assertIn("file", faults[0]["message"])
        self.server.await_remark("worker bad is set aside")

    def test_8_with_no_other_worker_the_fault_is_reported(self):
        self.start_server("--action-wait", "1s")
        (self.dir / "file").touch()
        self.start_worker("bad", "--work-dir", self.dir / "file" / "work")
        response = self.execute(self.action()).response()
        self.assertEqual(code_of(response), Code.FAILED_PRECONDITION)
        self.assertRegex(response.status.message, "set aside.*file")

    def test_9_one_input_under_more_names_than_a_file_can_have_links(self):
        self.start_server()
        self.start_worker()
        digest = self.remote.put("x")
        files = [{"name": b"%05d" % n, "digest": digest} for n in range(70_000)]
        root = self.remote.put(message("Directory", files=files))
        action = self.action("ls | wc -l; cat 69999", input_root_digest=root)
        self.assertEqual(self.printed_by(action), "70000\nx")

    def test_10_an_idle_worker_whose_connection_is_lost_comes_back(self):
        self.start_server("--lease", "2s")
        relay = Relay(self)
        self.start_worker("w1", "--server", relay.address, env=self.token())
        self.assertEqual(self.printed_by(self.action("cat in", {"in": "before"})), "before")
        relay.lose_all()
        operation = self.execute(self.action("cat in", {"in": "after"}))
        self.assertEqual(self.remote.get(self.result_of(operation).stdout_digest), b"after")
        self.assertNotIn("set aside", self.server.err.read_text())


if __name__ == "__main__":
    unittest.main()
