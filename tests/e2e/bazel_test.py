"""Real Bazel builds tests/clients/bazel-workspace on Muster."""

import signal

import bazel_harness
from bazel_harness import CLIENTS, BazelTest
from harness import pick, processes_with, until
from queue_harness import queue

ACTIONS = 17
EVERYTHING = ("test", "//...")
DOWNLOAD_ALL = "--remote_download_outputs=all"
BUILD_FAILED, TESTS_FAILED, INTERRUPTED = 1, 3, 8


class EveryVersion:
    def start_up(self, *flags):
        self.start_server("--cpu", 2, *flags, command="up")

    def assert_consumed_every_output(self):
        expected = CLIENTS / "bazel-workspace/consume.expected"
        self.assertEqual(self.output("consume.out").read_bytes(), expected.read_bytes())

    def test_all_runs_remotely_and_then_comes_from_the_cache(self):
        self.start_up()
        said = self.bazel(*EVERYTHING, DOWNLOAD_ALL)
        self.assert_ran(said, remote=ACTIONS)
        self.assertLessEqual({"to-stdout", "to-stderr"}, set(said.splitlines()))
        self.assert_consumed_every_output()
        (build,) = self.builds()
        self.assertEqual(self.counts(build["id"]), {"succeeded": ACTIONS})
        self.assertLessEqual({"//:answer", "//:passing_test"}, set(build["targets"]))

        self.locally("clean")
        said = self.bazel(*EVERYTHING, DOWNLOAD_ALL)
        self.assert_ran(said, remote=1, cached=ACTIONS - 1)
        self.assert_consumed_every_output()
        self.assertIn(["//:uncached"], [build["targets"] for build in self.builds()])

    def test_blobs_travel_compressed(self):
        self.start_up()
        flags = (DOWNLOAD_ALL, "--remote_cache_compression")
        flags += ("--experimental_remote_cache_compression_threshold=0",)
        self.assert_ran(self.bazel(*EVERYTHING, *flags), remote=ACTIONS)
        self.assert_consumed_every_output()
        self.assertEqual(self.output("big.out").stat().st_size, 20 << 20)

    def test_a_failing_action_shows_its_stderr_and_is_not_cached(self):
        self.start_up()
        for _ in range(2):
            said = self.bazel("build", "//:failing", code=BUILD_FAILED)
            self.assertIn("\nthis action fails on purpose\n", said)
            self.assertIn("(Exit 3)", said)
        self.assertEqual([self.counts(build["id"]) for build in self.builds()], [{"failed": 1}] * 2)

    def start_hanging_test(self, *flags):
        self.start_up()
        self.mark = f"MARK={self.dir}"
        return self.start_bazel("test", "//:hanging_test", f"--test_env={self.mark}", *flags)

    def test_a_test_that_times_out_leaves_no_process(self):
        bazel = self.start_hanging_test("--test_timeout=2", "--test_output=errors")
        said = self.finish(bazel, TESTS_FAILED)
        self.assertRegex(said, "//:hanging_test +TIMEOUT")
        self.assertIn("\nstarted\n", said)
        self.assertEqual(processes_with(self.mark), {})

    def test_ctrl_c_leaves_no_process(self):
        bazel = self.start_hanging_test("--test_timeout=900")
        until("it hangs", lambda: list(processes_with(self.mark).values()).count("sleep 900") == 2)
        bazel.send_signal(signal.SIGINT)
        self.finish(bazel, INTERRUPTED)
        (build,) = self.builds()
        self.await_counts(build["id"], cancelled=1)
        until("its processes are gone", lambda: not processes_with(self.mark))


class Bazel7(EveryVersion, BazelTest):
    version = 7


class Bazel9(EveryVersion, BazelTest):
    version = 9

    def test_a_user_builds_in_sandboxes(self):
        self.start_server()
        self.start_worker("w1", "--sandbox", cpu=2, env=self.login("rack", role="worker"))
        token = self.login("ana")["MUSTER_TOKEN"]
        self.assert_ran(self.bazel(*EVERYTHING, DOWNLOAD_ALL, token=token), remote=ACTIONS)
        self.assert_consumed_every_output()
        self.assertEqual([build["user"] for build in self.builds()], ["ana"])

    def test_outputs_need_never_be_downloaded(self):
        self.start_up()
        flags = (*EVERYTHING, "--remote_download_outputs=minimal")
        self.assert_ran(self.bazel(*flags), remote=ACTIONS)
        self.locally("clean")
        self.assert_ran(self.bazel(*flags), remote=1, cached=ACTIONS - 1)
        self.assertFalse(self.output("big.out").exists())

    def test_the_instance_name_picks_the_queue(self):
        self.start_up("--queues", self.write_tree(queue("blue"), queue("team", queue("main"))))
        self.bazel("build", "//:empty", "--remote_instance_name=blue")
        self.bazel("build", "//:chatty", "--remote_instance_name=team/main")
        self.assertCountEqual(
            [pick(build, "queue", "targets") for build in self.builds()],
            [("root.blue", ["//:empty"]), ("root.team.main", ["//:chatty"])],
        )

    def start_fanout(self):
        """Returns once the build is under way. It cannot end before finish_fanout."""
        flags = ("--jobs=50", f"--define=gate={self.dir}/go")
        bazel = self.start_bazel("build", "//:fanout", *flags)
        self.await_ready(bazel, lambda: self.lines("go.held"))
        return bazel

    def finish_fanout(self, bazel):
        self.open_gate()
        self.assertIn("Build completed successfully", self.finish(bazel))
        numbers = self.output("fanout.out").read_text().split()
        self.assertEqual(numbers, [str(number) for number in range(500)])

    def test_a_build_outlives_its_worker(self):
        self.start_server("--lease", "2s")
        doomed = self.start_worker("w1", cpu=2)
        bazel = self.start_fanout()
        doomed.end()
        self.start_worker("w2", cpu=2)
        self.finish_fanout(bazel)
        self.assertGreater(len(self.lines("go.held")), 5)

    def crash_and_return(self, *flags, command):
        """At the address that Bazel was given."""
        address = self.card()["grpc"]
        self.server.end()
        ports = ("--listen", address, "--http", "127.0.0.1:0")
        server = self.start("muster", command, "--json", *ports, *flags)
        self.server = self.await_ready(server, server.out.read_text)

    def test_a_build_outlives_the_server_and_what_was_running_runs_once(self):
        self.start_server()
        self.start_worker("w1", cpu=2)
        bazel = self.start_fanout()
        self.crash_and_return(command="server")
        self.finish_fanout(bazel)
        self.assertEqual(len(self.lines("go.held")), 5)

    def test_a_build_outlives_the_server_and_its_worker_together(self):
        self.start_up()
        bazel = self.start_fanout()
        self.crash_and_return("--cpu", 2, command="up")
        self.finish_fanout(bazel)
        self.assertGreater(len(self.lines("go.held")), 5)


if __name__ == "__main__":
    bazel_harness.main("bazel-9", "bazel-7")
