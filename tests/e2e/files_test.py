"""--upload and --fetch: a task sees only what was sent, and what it makes comes back."""

import fcntl
import os
import shutil
import signal
import socket
import unittest
from pathlib import Path

from execution_harness import ExecutionTest
from harness import PoolTest, gate, pick, until
from reapi_harness import Remote, digest_of
from rpc import Api, grpc

LIST = "find . -mindepth 1 | LC_ALL=C sort"
MIB = 1 << 20


class Files(PoolTest):
    """Commands are typed in self.here, of which no worker is told."""

    def setUp(self):
        super().setUp()
        self.here = self.dir / "project"
        self.here.mkdir()

    def _placed(self, env):
        return super()._placed(env) | {"cwd": self.here}

    def start_pool(self, *flags, cpu=2):
        self.start_server(*flags)
        self.add_worker(cpu)

    def add_worker(self, cpu=2):
        here, self.here = self.here, self.dir
        self.start_worker("w1", "--work-dir", self.dir / "work", cpu=cpu)
        self.here = here

    def write(self, name, data=b"x"):
        file = self.here / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(data)
        return file

    def read(self, name):
        return (self.here / name).read_text()

    def names(self):
        return sorted(str(path.relative_to(self.here)) for path in self.here.rglob("*"))

    def seen(self, *paths):
        flags = [word for path in paths for word in ("--upload", path)]
        return [line[2:] for line in self.muster("run", *flags, sh=LIST).out.splitlines()]


class Uploading(Files):
    def test_the_task_needs_nothing_of_the_submitters_directory(self):
        self.start_server()
        large = os.urandom(5 * MIB)
        self.write("large", large)
        self.write(os.fsdecode(b"caf\xe9 \n"), b"odd")
        script = b"#!/bin/sh\ntest -d empty && cp -a large caf* link bin empty out\n"
        self.write("bin/tool", script).chmod(0o755)
        (self.here / "empty").mkdir()
        (self.here / "out").mkdir()
        (self.here / "link").symlink_to("bin/tool")
        job = self.submit("--upload", ".", "--fetch", "out", "--", "./link")
        shutil.rmtree(self.here)
        self.here.mkdir()

        self.add_worker()
        self.muster("wait", job)
        (answer,) = self.query("fetch", job)
        self.assertEqual(pick(answer, "tasks", "files", "unmatched"), (1, 4, []))
        out = self.here / "out"
        self.assertEqual((out / "large").read_bytes(), large)
        self.assertEqual((out / os.fsdecode(b"caf\xe9 \n")).read_bytes(), b"odd")
        self.assertEqual(os.readlink(out / "link"), "bin/tool")
        self.assertTrue(os.access(out / "bin/tool", os.X_OK))
        self.assertFalse(os.access(out / "large", os.X_OK))
        self.assertTrue((out / "empty").is_dir())

    def test_where_each_kind_of_path_goes(self):
        self.start_pool()
        for name in ("a/b/c", "a/other", "../outside/d", "../lone"):
            self.write(name)
        self.assertEqual(self.seen("./a/b/"), ["a", "a/b", "a/b/c"])
        self.assertEqual(self.seen(self.here / "a/other"), ["a", "a/other"])
        self.assertEqual(
            self.seen("../outside", self.dir / "lone"), ["lone", "outside", "outside/d"]
        )
        (self.dir / "alias").symlink_to("project")
        self.assertEqual(self.seen(self.dir / "alias"), self.seen("."))

    def test_only_a_link_that_is_named_is_followed(self):
        self.start_pool()
        self.write("../outside/d")
        (self.here / "data").symlink_to(self.dir / "outside")
        self.assertEqual(self.seen("."), ["data"])
        for paths in (["data"], [".", "data"], [".", "data/d"]):
            self.assertEqual(self.seen(*paths), ["data", "data/d"])

    def test_the_home_and_special_files_stay_behind(self):
        self.home = self.here / ".muster"
        self.env["MUSTER_HOME"] = str(self.home)
        self.start_pool()
        self.write("kept")
        os.mkfifo(self.here / "pipe")
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(str(self.here / "socket"))
        result = self.muster("run", "--upload", ".", sh=LIST)
        self.assertEqual(result.out, "./kept\n")
        self.assertIn("which is MUSTER_HOME", result.err)
        self.assertRegex(result.err, "not uploading sockets.*pipe.*socket")
        for path in (".muster", ".muster/server.json"):
            result = self.muster("submit", "--upload", path, sh="true", code=1)
            self.assertIn("holds the server's token", result.err)

    def test_a_task_that_changes_its_files_changes_no_other_copy(self):
        self.start_pool()
        self.write("notes", b"one\n")
        for _ in range(2):
            result = self.muster("run", "--upload", "notes", sh="echo two >>notes; cat notes")
            self.assertEqual(result.out, "one\ntwo\n")
        self.assertEqual(self.read("notes"), "one\n")

    def test_files_keep_their_times_whatever_the_worker_has_cached(self):
        self.start_pool()
        files = [self.write(f"{name}{size}", bytes(size)) for name in "ab" for size in (0, 1, MIB)]
        for year in (2001, 2000):
            times = [f"{year}-01-01 00:00:0{n}.00000000{n} +0000" for n in range(len(files))]
            for file, time in zip(files, times, strict=True):
                self.call("touch", "-d", time, file)
            shown = self.muster("run", "--upload", ".", sh="TZ=UTC stat -c %y *").out
            self.assertEqual(shown.splitlines(), times)

    def test_only_what_is_new_is_sent(self):
        self.start_server()
        os.truncate(self.write("large"), 64 * MIB)
        self.assertIn("uploading 64Mi", self.muster("submit", "--upload", ".", sh="true").err)
        self.write("small")
        self.assertNotIn("uploading 64", self.muster("submit", "--upload", ".", sh="true").err)

    def test_what_is_evicted_before_the_job_exists_is_sent_again(self):
        self.start_server("--max-blobs", "8Mi")
        data = os.urandom(3 * MIB)
        self.write("large", data)
        # The lines are read after the files are sent, and before the job is submitted.
        os.mkfifo(self.here / "lines")
        flags = ("--upload", "large", "--each-line", "lines")
        submit = self.start("muster", "submit", *flags, "--", "true")
        remote = Remote(self)
        with (self.here / "lines").open("w") as lines:
            self.assertFalse(remote.missing(digest_of(data)))
            for _ in range(4):
                remote.put(os.urandom(3 * MIB))
            self.assertTrue(remote.missing(digest_of(data)))
            lines.write("one\n")
        self.assertEqual(submit.exit_code(), 0)
        self.assertFalse(remote.missing(digest_of(data)))

    def test_what_cannot_be_sent_makes_no_job(self):
        self.start_server("--max-blobs", "4Mi")
        self.write("large", os.urandom(3 * MIB))
        self.write("other", os.urandom(3 * MIB))
        os.truncate(self.write("sparse"), 1 << 40)
        self.write("../elsewhere/large")
        for paths, cause in [
            (["large", "other"], "--max-blobs"),
            (["sparse"], "--max-blobs"),
            (["absent"], "cannot upload 'absent': No such file"),
            (["large", "../elsewhere/large"], "two different things would be at 'large'"),
        ]:
            flags = [word for path in paths for word in ("--upload", path)]
            self.assertIn(cause, self.muster("run", *flags, sh="true", code=125).err)
        self.assertEqual(self.job_ids(), [])


class Fetching(Files):
    def test_run_fetches_after_a_failure_too_and_keeps_the_code(self):
        self.start_pool()
        self.write("out/a.xml", b"old")
        script = "mkdir -p out/deep; echo new >out/a.xml; touch out/deep/b.xml out/c.log; exit 3"
        result = self.muster("run", "--fetch", "**/*.xml", "--fetch", "*.png", sh=script, code=3)
        self.assertEqual(result.err, "muster: --fetch '*.png' matched nothing\n")
        self.assertEqual(self.names(), ["out", "out/a.xml", "out/deep", "out/deep/b.xml"])
        self.assertEqual(self.read("out/a.xml"), "new\n")

    def test_a_private_file_stays_private(self):
        self.start_pool()
        files = [self.write(name) for name in ("key", "tool")]
        for file in files:
            file.chmod(0o600)
        self.muster("run", "--fetch", ".", sh="echo new | tee key tool; chmod +x tool")
        self.assertEqual([file.stat().st_mode & 0o777 for file in files], [0o600, 0o700])
        self.assertEqual(self.read("key"), "new\n")

    def test_what_the_task_left_alone_undoes_no_edit(self):
        self.start_pool()
        for name in ("src/edited", "src/formatted", "src/deep/absent"):
            self.write(name, b"sent")
        link = self.here / "link"
        link.symlink_to("sent")
        job = self.submit("--upload", ".", "--fetch", ".", sh="printf made >src/formatted")
        self.write("src/edited", b"mine")
        shutil.rmtree(self.here / "src/deep")
        link.unlink()
        link.symlink_to("mine")
        self.muster("wait", job)
        self.muster("fetch", job)
        texts = [self.read(f"src/{name}") for name in ("edited", "formatted", "deep/absent")]
        self.assertEqual([*texts, os.readlink(link)], ["mine", "made", "sent", "mine"])
        self.muster("fetch", job, "--into", ".")
        self.assertEqual(self.read("src/edited"), "sent")

    def test_nothing_is_written_through_a_link(self):
        self.start_pool()
        (self.dir / "outside").mkdir()
        (self.here / "out").symlink_to("../outside")
        script = "mkdir out; echo made >out/file"
        result = self.muster("run", "-n", "it", "--fetch", "out", sh=script, code=125)
        self.assertIn("links are not followed", result.err)
        self.muster("run", "--fetch", "out", sh=f"{script}; exit 3", code=3)
        self.assertEqual(list((self.dir / "outside").iterdir()), [])
        self.muster("fetch", "it", "--into", "new/place")
        self.assertEqual(self.read("new/place/out/file"), "made\n")

    def test_each_of_many_tasks_has_a_directory(self):
        self.start_pool()
        script = "[ {task} = 9 ] || echo {task} >result"
        result = self.muster(
            "submit", "-n", "it", "--array", "7-9", "--wait", "--fetch", "result", sh=script
        )
        self.assertIn("matched nothing in 1 task", result.err)
        self.assertEqual(self.names(), ["7", "7/result", "8", "8/result"])
        self.muster("fetch", "it:8")
        self.assertEqual(self.read("result"), "8\n")

    def test_a_job_file_gives_every_member_the_files(self):
        self.start_pool()
        self.write("input", b"in\n")
        self.write(
            "job.yaml",
            b"upload: [input]\nfetch: '*.out'\nnetwork: true\nmembers:\n"
            b"  - command: [cp, input, a.out]\n  - command: [cp, input, b.out]\n",
        )
        self.muster("run", "-f", "job.yaml")
        self.assertEqual((self.read("1/a.out"), self.read("2/b.out")), ("in\n", "in\n"))

    def test_fetch_says_why_there_is_nothing(self):
        self.start_server()
        waiting = self.submit("--fetch", "x", sh="true")
        self.assertIn("1 task yet to end", self.muster("fetch", waiting, code=1).err)
        self.assertIn("with --fetch", self.muster("fetch", self.submit(sh="true"), code=1).err)

    def test_evicted_files_name_the_cure(self):
        self.start_pool("--max-blobs", "8Mi")
        script = f"head -c {3 * MIB} /dev/urandom >out"
        jobs = []
        for _ in range(5):
            jobs.append(self.submit("--fetch", "out", sh=script))
            self.muster("wait", jobs[-1])
        self.assertRegex(self.muster("fetch", jobs[0], code=1).err, "no longer.*--max-blobs")
        self.assertEqual(self.names(), [])

    def test_an_output_that_the_server_could_never_keep_is_refused_unread(self):
        self.start_server()
        token = self.muster("token", "create", "--user", "rack", "--role", "worker").out.strip()
        self.start_worker("w1", "--token", token)
        result = self.muster("run", "--fetch", "out", sh="truncate -s 1T out", code=1)
        self.assertRegex(result.err, "job 1: outputs refused: 'out' has 1Ti bytes.*--max-blobs")

    def test_a_bad_output_does_not_hide_how_the_command_ended(self):
        self.start_pool()
        script = "truncate -s 1T out; kill -KILL $$"
        result = self.muster("run", "--fetch", "out", sh=script, code=137)
        self.assertRegex(result.err, "'out' has.*signal 9")

    def test_run_fetches_across_a_restart(self):
        self.start_pool()
        script = f"touch {self.dir}/began; {gate(self.dir / 'go')}; echo made >out"
        run = self.start("muster", "run", "--fetch", "out", "--", "sh", "-c", script)
        until("it has begun", (self.dir / "began").exists)
        self.server.end()
        self.open_gate()
        self.restart_server()
        self.assertEqual(run.exit_code(), 0)
        self.assertEqual(self.read("out"), "made\n")


class Builds(ExecutionTest):
    def test_an_actions_outputs_are_fetched_for_its_owner(self):
        self.start_server(command="up")
        action = self.action("echo made >out/file; mkdir d; touch d/e", outputs=["out/file", "d"])
        operation = self.execute(action)
        self.result_of(operation)
        self.muster("fetch", operation.task, "--into", "one")
        self.assertEqual(self.lines("one/out/file"), ["made"])
        self.muster("fetch", operation.job, "--into", "all")
        self.assertTrue((self.dir / "all/1/d/e").exists())

        token = self.muster("token", "create", "--user", "eve").out.strip()
        result = self.muster("fetch", operation.job, "--token", token, code=1)
        self.assertIn("for its owner", result.err)


class Interruptions(Files):
    def start_upload(self):
        """Kills the server between its first answer and the sending of the files."""
        self.start_server()
        self.write("large", os.urandom(5 * MIB))
        os.mkfifo(self.here / "pipe")
        # The remark on the FIFO blocks, since stderr is full.
        remarks, stderr = os.pipe()
        self.addCleanup(os.close, remarks)
        os.write(stderr, bytes(fcntl.fcntl(stderr, fcntl.F_GETPIPE_SZ)))
        run = self.start("muster", "run", "--upload", ".", "--", "wc", "-c", "large", stderr=stderr)
        os.close(stderr)
        call = Path(f"/proc/{run.pid}/syscall")
        until("it is blocked on descriptor 2", lambda: call.read_text().split()[1:2] == ["0x2"])
        self.server.end()
        said = b""
        while b"waiting for it" not in said:
            said += (more := os.read(remarks, MIB))
            self.assertTrue(more, said.lstrip(b"\0"))
        return run

    def test_an_upload_outlasts_a_restart(self):
        run = self.start_upload()
        self.restart_server()
        self.add_worker()
        self.assertEqual(run.exit_code(), 0)
        self.assertEqual(run.out.read_text(), f"{5 * MIB} large\n")

    def test_ctrl_c_ends_an_upload(self):
        self.assertEqual(self.start_upload().end(signal.SIGINT), 130)


class Refusals(Files):
    def test_wrong_usage(self):
        for flags, cause in [
            (("--fetch", "/etc/*"), "leads out of"),
            (("--fetch", "a/../../b"), "leads out of"),
            (("--upload", ""), "is empty"),
            (("--upload", ".", "--cwd", "/"), "leave out --cwd"),
            (("--fetch", "x", "--cwd", "/"), "leave out --cwd"),
        ]:
            self.assertIn(cause, self.muster("run", *flags, sh="true", code=2).err)
        for flags in (("--upload", "."), ("--fetch", "x"), ("--network",)):
            result = self.muster("submit", "--handler", "h", *flags, code=2)
            self.assertIn("not for --handler", result.err)

    def test_the_server_checks_too(self):
        self.start_server()

        def spec(**fields):
            return {"command": {"argv": [b"true"], **fields}}

        differing = [{"spec": spec(fetch=[glob])} for glob in (b"a", b"b")]
        for request, cause in [
            ({"spec": spec(fetch=[b"../\xff"])}, "leads out of"),
            ({"spec": spec(fetch=[b"/x"])}, "leads out of"),
            ({"spec": spec(fetch=[b"x\0"])}, "no NUL"),
            ({"spec": spec(fetch=[b"x"] * 257)}, "the limit is 256"),
            ({"spec": spec(upload="../x/1")}, "names no Directory"),
            ({"spec": spec(upload=f"{'0' * 64}/{1 << 40}")}, "the limit is"),
            ({"spec": {"actions": {}}}, "send each to Execute"),
            ({"gang": {}, "members": differing}, "differ in `fetch`"),
        ]:
            error = Api(self).refusal("Submit", request)
            self.assertEqual(error.code(), grpc.StatusCode.INVALID_ARGUMENT)
            self.assertIn(cause, error.details())


if __name__ == "__main__":
    unittest.main()
