"""The Execution service: actions as tasks, their outcomes, merging, cancelling and restarts."""

import os
import unittest

from execution_harness import QUEUED, ExecutionTest, code_of, missing_in
from harness import is_alive, pick, until
from queue_harness import queue
from reapi_harness import Code, Link, Program, details_of, digest_of, message, read_name
from rpc import grpc


class Outcomes(ExecutionTest):
    def setUp(self):
        super().setUp()
        self.start_server("--max-action-time", "1h")
        self.start_worker(cpu=2)

    def cached(self, action):
        return self.remote.ask("GetActionResult", action_digest=action)

    def test_every_kind_of_input_and_output(self):
        script = "../bin/tool <../data >out/file; mkdir out/tree; ln -s file out/link; echo e >&2"
        action = self.action(
            script,
            inputs={"bin": {"tool": Program("#!/bin/sh\ntr a-z A-Z")}, "data": Link("w/in")}
            | {"w": {"in": "text"}},
            outputs=["out/absent", "out/file", "out/link", "out/tree"],
            command={"working_directory": b"w"},
        )
        result = self.result_of(self.execute(action, inline_stderr=True))
        (file,), (tree,), (link,) = (
            result.output_files,
            result.output_directories,
            result.output_symlinks,
        )
        self.assertEqual((file.path, self.remote.get(file.digest)), (b"out/file", b"TEXT"))
        self.assertEqual((tree.path, link.path, link.target), (b"out/tree", b"out/link", b"file"))
        self.assertEqual((result.stderr_raw, result.stdout_digest), (b"e\n", digest_of(b"")))

        metadata = result.execution_metadata
        times = [v.ToMicroseconds() for f, v in metadata.ListFields() if f.name != "worker"]
        self.assertEqual((metadata.worker, len(times), min(times)), ("w1", 9, times[0]))

    def test_a_success_is_cached_unless_that_is_refused_or_skipped(self):
        action = self.action("cat /proc/sys/kernel/random/uuid")
        first = self.printed_by(action)
        self.assertTrue(self.execute(action).response().cached_result)
        self.assertEqual(self.printed_by(action), first)
        second = self.printed_by(action, skip_cache_lookup=True)
        self.assertNotEqual(second, first)
        self.assertEqual(self.remote.get(self.cached(action).stdout_digest).decode(), second)

        uncached = self.action("true", do_not_cache=True)
        self.result_of(self.execute(uncached))
        self.assert_refused(Code.NOT_FOUND, "GetActionResult", {"action_digest": uncached})

    def test_a_failure_is_a_result_and_is_not_cached(self):
        for script, exit_code in [("exit 3", 3), ("kill -TERM $$", 143)]:
            action = self.action(f"echo why >&2; echo half >out; {script}", outputs=["out"])
            operation = self.execute(action)
            result = self.result_of(operation, exit_code)
            self.assertEqual(self.remote.get(result.stderr_digest), b"why\n")
            self.assertEqual(result.output_files[0].digest, digest_of(b"half\n"))
            self.assertIn(f"task {operation.task}, on worker w1", operation.response().message)
            self.assertEqual(self.muster("logs", operation.task).err, "why\n")
            self.assert_refused(Code.NOT_FOUND, "GetActionResult", {"action_digest": action})

    def test_a_timeout_gives_the_output_so_far(self):
        script = "echo $$; exec sleep 3600"
        response = self.execute(self.action(script, timeout={"seconds": 2})).response()
        self.assertEqual(code_of(response), Code.DEADLINE_EXCEEDED)
        self.assertFalse(is_alive(int(self.remote.get(response.result.stdout_digest))))

    def test_what_cannot_start_or_be_returned(self):
        absent = self.action(command={"arguments": [b"no-such-program"]})
        said = self.failure_of(self.execute(absent), Code.INVALID_ARGUMENT)
        self.assertIn("no-such-program", said)
        absolute = self.action("ln -s /etc out", outputs=["out"])
        self.assertIn("out", self.failure_of(self.execute(absolute), Code.FAILED_PRECONDITION))

    def test_malformed_actions_are_refused_with_the_cause(self):
        deep = vast = self.remote.put_tree({})
        for _ in range(300):
            deep = self.remote.put(
                message("Directory", directories=[{"name": b"d", "digest": deep}])
            )
        for _ in range(40):
            twice = [{"name": name, "digest": vast} for name in (b"a", b"b")]
            vast = self.remote.put(message("Directory", directories=twice))
        for cause, action in {
            "is not one": self.remote.put(b"\xff\xff"),
            "names no program": self.action(command={"arguments": []}),
            "'../out'": self.action(outputs=["../out"]),
            "'/tmp'": self.action(command={"working_directory": b"/tmp"}),
            "'..'": self.action(inputs={"d": {"..": "x"}}),
            "absolute": self.action(inputs={"link": Link("/etc")}),
            "directories deep": self.action(input_root_digest=deep),
            "files and directories": self.action(input_root_digest=vast),
            "--max-action-time": self.action(timeout={"seconds": 3601}),
            "negative": self.action(timeout={"seconds": -1}),
            "min-cores": self.action(platform={"min-cores": "many"}),
            "env-vars": self.action(platform={"env-vars": "[1]"}),
            "SHA-256": {"hash": "abc", "size_bytes": 1},
        }.items():
            error = self.assert_refused(Code.INVALID_ARGUMENT, "Execute", {"action_digest": action})
            self.assertIn(cause, error.details())
        self.assert_refused(Code.INVALID_ARGUMENT, "Execute")
        self.assertEqual(self.job_ids(), [])

    def test_missing_blobs_are_all_named(self):
        def lacking(count):
            files = [{"name": b"%04d" % i, "digest": digest_of(b"%d" % i)} for i in range(count)]
            root = self.remote.put(message("Directory", files=files))
            wanted = {("MISSING", read_name(file["digest"])) for file in files}
            return self.action(input_root_digest=root), wanted

        unknown = digest_of(b"no action")
        for action, wanted in [lacking(3), (unknown, {("MISSING", read_name(unknown))})]:
            error = self.assert_refused(
                Code.FAILED_PRECONDITION, "Execute", {"action_digest": action}
            )
            self.assertEqual(missing_in(details_of(error)), wanted)

        # So many would not fit in a trailer.
        action, wanted = lacking(1000)
        response = self.execute(action).response()
        self.assertEqual(code_of(response), Code.FAILED_PRECONDITION)
        self.assertEqual(missing_in(response.status.details), wanted)


class AsTasks(ExecutionTest):
    def test_an_invocation_is_a_job_of_its_user_in_the_queue_of_its_instance(self):
        self.start_server()
        self.start_worker("w1", "--trust-users")
        ann = self.remote_as("ann")
        asked = {"by": ann, "instance_name": "team/main", "execution_policy": {"priority": -5}}
        for target, invocation in [("//:a", "one"), ("//:b", "one"), (b"//:\xff\n", "two")]:
            action = self.action(salt=repr(target).encode())
            self.result_of(self.execute(action, invocation=invocation, target=target, **asked))
        first, second = self.query("jobs")
        self.assertEqual(
            pick(first, "name", "user", "queue", "priority", "tasks", "targets", "tags"),
            ("bazel", "ann", "root.team.main", 5, 2, ["//:b", "//:a"], {"invocation": "one"}),
        )
        self.assertEqual(second["targets"], ["//:\\xff\\n"])
        self.assertIn("//:b //:a", self.muster("jobs").out)
        targets = [task["action"]["target"] for task in self.query("tasks", first["id"])]
        self.assertEqual(targets, ["//:a", "//:b"])

        self.muster("wait", first["id"])
        late = self.execute(self.action("false"), **asked)
        self.result_of(late, exit_code=1)
        self.assertEqual(late.job, first["id"])
        self.assertIn("is a build", self.muster("retry", late.job, "--failed", code=1).err)

    def test_platform_properties(self):
        self.start_server()
        platform = {
            "OSFamily": "Linux",
            "Pool": "Large",
            "choose-queue": "chosen",
            "deployment": "ci:v2",
            "env-var:ONE": "1",
            "env-vars": '{"TWO": "2"}',
            "max-cores": "8",
            "min-cores": "2",
            "min-mem": "1000",
            "resource:licence": "1",
            "unset": "",
        }
        operation = self.execute(self.action("echo $ONE$TWO", platform=platform))
        job = self.job(operation.job)
        self.assertEqual(pick(job, "queue", "deployment", "pinned"), ("root.chosen", "ci", "v2"))
        self.assertEqual(
            pick(job["needs"][0], "cpu", "memory_bytes", "resources", "where", "time_seconds"),
            (2, 1000, {"licence": 1}, {"pool": "large"}, 600),
        )
        flags = ("--deployment", "ci:v2", "--label", "pool=large", "--resource", "licence=1")
        self.start_worker("w1", *flags, cpu=2)
        self.assertEqual(self.remote.get(self.result_of(operation).stdout_digest), b"12\n")

    def test_max_mem_is_a_limit(self):
        self.start_server()
        self.start_worker()
        script = "x=$(head -c 200000000 /dev/zero | tr '\\0' x); sleep 3600"
        operation = self.execute(self.action(script, platform={"max-mem": "20000000"}))
        self.assertNotEqual(operation.response().result.exit_code, 0)
        self.assertEqual(self.await_task(operation, "failed")["reason"], "out_of_memory")

    def test_a_users_action_needs_a_worker_that_takes_users(self):
        self.start_server("--action-wait", "1s")
        self.start_worker()
        operation = self.execute(self.action(), by=self.remote_as("ann"))
        self.assertIn("--sandbox", self.failure_of(operation, Code.FAILED_PRECONDITION))

    def test_the_upload_of_an_unfinished_job_is_never_evicted(self):
        self.start_server("--max-blobs", "4M")
        (self.dir / "data").write_bytes(data := os.urandom(1 << 20))
        job = self.submit("--upload", "data", sh="wc -c <data")
        self.restart_server()
        for _ in range(12):
            self.remote.put(os.urandom(1 << 20))
        self.start_worker()
        self.muster("wait", job)
        for _ in range(12):
            self.remote.put(os.urandom(1 << 20))
        self.assertEqual(self.remote.missing(digest_of(data)), [digest_of(data)])
        self.assertEqual(self.muster("logs", job).out, f"{1 << 20}\n")

    def test_an_acl_holds(self):
        self.start_server("--queues", self.write_tree(queue("ci", submitacl="ann"), submitacl=""))
        request = {"action_digest": self.action(), "instance_name": "ci"}
        self.assert_refused(Code.PERMISSION_DENIED, "Execute", request, by=self.remote_as("bob"))

    def test_an_acl_that_changes_shuts_out_an_open_build(self):
        self.start_server("--queues", self.write_tree(queue("ci", submitacl="bob"), submitacl=""))
        as_bob = {"by": self.remote_as("bob"), "instance_name": "ci"}
        first = self.execute(self.action(), **as_bob)
        self.assertEqual(first.advance().stage, QUEUED)
        self.apply(queue("ci", submitacl="ann"), submitacl="")
        with self.assertRaises(grpc.RpcError) as refused:
            self.execute(self.action("false"), **as_bob).advance()
        self.assertEqual(refused.exception.code(), Code.PERMISSION_DENIED)

    def test_nothing_can_wait_for_a_build(self):
        self.start_server()
        operation = self.execute(self.action())
        said = self.muster("submit", "--after", operation.job, "--", "true", code=1).err
        self.assertIn("is a build", said)

    def test_what_a_canary_made_is_not_cached(self):
        self.start_server()
        for version in ("v1", "v2"):
            self.start_worker(version, "--deployment", f"ci:{version}")
        self.muster("rollout", "current", "ci", "v1")
        self.muster("rollout", "start", "ci", "v2", "--steps", 100, "--every", "1h")
        action = self.action(platform={"deployment": "ci"})
        self.assertEqual(self.result_of(self.execute(action)).execution_metadata.worker, "v2")
        self.muster("rollout", "undo", "ci")
        self.assertEqual(self.result_of(self.execute(action)).execution_metadata.worker, "v1")
        self.assertTrue(self.execute(action).response().cached_result)

    def test_a_full_queue_holds_actions_rather_than_refuse_them(self):
        self.start_server("--max-ready", 1, "--max-arrivals", 0)
        actions = [self.action(f"echo {number}") for number in range(6)]
        operations = [self.execute(action) for action in actions]
        self.assertEqual({operation.advance().stage for operation in operations}, {QUEUED})
        self.muster("submit", "--", "true", code=75)
        self.start_worker()
        for operation in operations:
            self.result_of(operation)


class Following(ExecutionTest):
    def setUp(self):
        super().setUp()
        self.start_server()

    def test_identical_actions_share_a_task_unless_they_must_not_be_cached(self):
        for do_not_cache, tasks in [(False, 1), (True, 2)]:
            action = self.action(do_not_cache=do_not_cache)
            first = self.execute(action)
            self.assertEqual(first.advance().stage, QUEUED)
            self.assertEqual(len({first.name, self.execute(action, invocation="two").name}), tasks)

    def test_an_action_does_not_wait_on_its_twin_in_another_queue(self):
        action = self.action(self.held())
        first = self.execute(action, instance_name="a")
        self.assertNotEqual(first.name, (second := self.execute(action, instance_name="b")).name)
        self.start_worker(cpu=2)
        self.assertEqual((first.await_worker(), second.await_worker()), ("w1", "w1"))
        self.assertEqual(self.execute(action, instance_name="c").name, first.name)

    def test_twins_are_told_apart_by_where_the_rules_put_them(self):
        self.apply(rules=[{"name": "user", "create": True}], parent=True)
        action = self.action()
        ann, bob = self.remote_as("ann"), self.remote_as("bob")
        first = self.execute(action, by=ann)
        self.assertNotEqual(first.name, self.execute(action, by=bob).name)
        again = self.execute(action, by=ann, invocation="two", instance_name="ignored")
        self.assertEqual(first.name, again.name)

    def test_a_build_can_be_cancelled_in_a_lull(self):
        self.start_worker()
        self.result_of(first := self.execute(self.action()))
        self.muster("wait", first.job)
        self.muster("cancel", first.job)
        with self.assertRaises(grpc.RpcError) as refused:
            self.execute(self.action("false")).advance()
        self.assertEqual(refused.exception.code(), Code.CANCELLED)

    def test_an_action_that_nobody_follows_is_cancelled(self):
        self.start_worker()
        running = self.execute(self.action(self.held()))
        (pid,) = self.await_lines("starts", 1)
        queued = self.execute(self.action())
        names = running.name, queued.name
        queued.leave()
        self.await_task(queued, "cancelled")
        self.assertTrue(is_alive(pid))
        running.leave()
        self.await_task(running, "cancelled")
        self.assertFalse(is_alive(pid))
        for name in names:
            until("it is unknown", lambda name=name: self.is_unknown(name))

    def is_unknown(self, name):
        try:
            self.wait_on(name).response()
        except grpc.RpcError as error:
            return error.code() == Code.NOT_FOUND
        return False

    def test_cancelling_a_build_ends_it_and_spares_those_that_shared_with_it(self):
        action = self.action()
        own = self.execute(action)
        self.assertEqual(own.name, (other := self.execute(action, invocation="two")).name)
        self.muster("cancel", own.job)
        self.failure_of(own, Code.CANCELLED)
        self.failure_of(other, Code.UNAVAILABLE)
        with self.assertRaises(grpc.RpcError) as refused:
            self.execute(self.action("false")).advance()
        self.assertEqual(refused.exception.code(), Code.CANCELLED)
        self.start_worker()
        self.result_of(self.execute(action, invocation="two"))

    def test_operations_outlive_a_crash(self):
        self.start_worker("w1", "--prefetch", 0)
        ended = self.execute(self.action("echo ended"))
        self.result_of(ended)
        running = self.execute(self.action(f"{self.held()}; echo running"))
        self.await_lines("starts", 1)
        queued = self.execute(self.action("echo queued"))
        names = {"ended": ended.name, "running": running.name, "queued": queued.name}
        self.restart_server()

        followed = {word: self.wait_on(name) for word, name in names.items()}
        self.assertEqual(followed["running"].await_worker(), "w1")
        self.open_gate()
        for word, operation in followed.items():
            printed = self.remote.get(self.result_of(operation).stdout_digest)
            self.assertEqual(printed.decode(), f"{word}\n")
        self.assertEqual(len(self.lines("starts")), 1)

    def test_a_server_that_stops_closes_streams_with_no_error(self):
        operation = self.execute(self.action())
        name = operation.name
        self.server.terminate()
        self.assertEqual([each for each in operation.stream if each.done], [])
        self.assertEqual(self.server.exit_code(), 0)
        self.start_server()
        self.start_worker()
        self.result_of(self.wait_on(name))

    def test_a_name_must_be_whole(self):
        name = self.execute(self.action()).name
        job = self.submit(sh="true")
        other = digest_of(b"another")
        for wrong in [
            "",
            "operations/1/1",
            name.replace("/1/1/", "/1/2/"),
            name.replace("/1/1/", f"/{job}/1/"),
            f"operations/1/1/{other.hash}/{other.size_bytes}",
        ]:
            self.assert_refused(Code.NOT_FOUND, "WaitExecution", {"name": wrong})


if __name__ == "__main__":
    unittest.main()
