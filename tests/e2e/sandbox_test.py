"""--sandbox: what a task can reach, and that it starts and ends as it would outside."""

import os
import pwd
import shutil
import signal
import socket
import subprocess
import sys
import unittest
from pathlib import Path

from fleet_harness import FleetTest
from harness import PROGRAMS, gate, pick, proc_status, processes_with, until
from queue_harness import QueueTest

SKIPPED = 77
IS_ROOT = os.geteuid() == 0
NOBODY = pwd.getpwnam("nobody")
AS_NOBODY = {"user": NOBODY.pw_uid, "group": NOBODY.pw_gid, "extra_groups": []}
# Two children that ignore SIGTERM, one of them in a session of its own.
FAMILY = "trap '' TERM; setsid sleep 300 & sleep 300 &"


def has_sandboxes(**account):
    command = ["bwrap", "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "true"]
    return shutil.which("bwrap") and subprocess.run(command, **account).returncode == 0


class Sandboxed(QueueTest):
    """The worker's home lies within the one directory that it adds to its sandboxes."""

    def account(self):
        return {}

    def setUp(self):
        super().setUp()
        self.dir.chmod(0o755)
        self.start_server()
        self.ana = self.login("ana")
        self.token = self.login("rack", role="worker")["MUSTER_TOKEN"]
        self.mount = self.dir / "mount"
        self.workers_home = self.mount / "home"
        self.workers_home.mkdir(parents=True)
        (self.workers_home / "secret").write_text(self.token)
        (self.mount / "tool").write_text("#!/bin/sh\necho tool\n")
        (self.mount / "tool").chmod(0o755)
        (self.dir / "link").symlink_to("mount")
        self.mark = f"MARK={self.dir}"
        self.only_worker = self.join()

    def join(self, program=PROGRAMS / "muster"):
        flags = ("--name", "w1", "--cpu", 2, "--mem", "2Gi", "--gpu", 1, "--token", self.token)
        flags += ("--sandbox", "--sandbox-mount", "link", "--work-dir", self.mount / "work")
        env = {"MUSTER_HOME": str(self.workers_home), "MUSTER_SERVER": self.card()["grpc"]}
        worker = self.start(program, "worker", *flags, env=env, **self.account())
        return self.await_ready(worker, lambda: "is connected" in worker.err.read_text())

    def run_script(self, script, *flags, code=0):
        return self.muster("run", *flags, sh=script, env=self.ana, code=code)

    def outcome(self, *arguments, **options):
        job = self.submit("--env", self.mark, *arguments, env=self.ana, **options)
        self.muster("wait", job, code=None)
        return self.task(job)["history"][-1]

    def start_family(self, *flags, first=FAMILY, then="wait"):
        job = self.submit("--env", self.mark, *flags, sh=f"{first} {then}", env=self.ana)
        until("both sleep", lambda: list(self.processes().values()).count("sleep 300") == 2)
        return job

    def processes(self):
        return processes_with(self.mark)

    def test_it_writes_only_in_places_of_its_own(self):
        places = ". /tmp /var/tmp /dev/shm $HOME"
        script = f"for d in {places}; do [ ! -e $d/made ] && touch $d/made || exit 1; done; pwd; ls"
        for _ in range(2):
            self.assertEqual(self.run_script(script).out, f"{self.dir}\nlink\nmade\nmount\n")
        self.assertFalse((self.dir / "made").exists())
        for place in ("/", "/usr", "/etc", self.mount):
            self.assertIn("Read-only", self.run_script(f"mkdir {place}/made", code=1).err)

    def test_it_reads_mounts_by_either_name_and_may_start_in_one(self):
        self.assertEqual(self.run_script("link/tool; mount/tool").out, "tool\ntool\n")
        run = self.run_script("./tool; pwd; touch /muster/task/made", "--cwd", self.mount)
        self.assertEqual(run.out, f"tool\n{self.mount}\n")

    def test_any_cwd_is_safe(self):
        for cwd, seen in (
            ("/", "/"),
            ("/root", "/root"),
            ("/no/such/../place", "/no/place"),
            ("/proc/1/root", "/muster/task"),
            ("/--bind a b\n", "/--bind a b\n"),
        ):
            self.assertEqual(self.run_script("pwd", "--cwd", cwd).out, f"{seen}\n")
        self.assertIn("sandbox", self.run_script("true", "--cwd", "/usr/absent", code=126).err)
        self.assertIn(
            "cannot enter the directory",
            self.run_script("true", "--cwd", "/" + "x" * 300, code=126).err,
        )

    def test_uploaded_files_are_at_one_path(self):
        (self.dir / "source").mkdir()
        (self.dir / "source/in.txt").write_text("sent\n")
        run = self.run_script("pwd; echo $PWD; cat source/in.txt; touch new", "--upload", "source")
        self.assertEqual(run.out, "/muster/task\n/muster/task\nsent\n")

    def test_it_sees_nothing_of_the_workers(self):
        self.start_family(first=f"echo {self.token} >neighbour; {FAMILY}")
        self.assertTrue(list(self.mount.glob("work/**/neighbour")))
        script = "find mount/home mount/work/* -mindepth 1; cat /proc/[0-9]*/cmdline; env; ps -e"
        seen = self.run_script(script).out
        for secret in ("secret", "neighbour", "sandbox-init", self.token, "worker\0", "sleep"):
            self.assertNotIn(secret, seen)
        for path in ("/etc/shadow", "/proc/1/environ", "/proc/1/fd/1", self.home / "server.json"):
            self.run_script(f"cat {path}", code=1)

    def test_it_has_no_privileges_terminal_or_spare_descriptors(self):
        status = self.run_script("cat /proc/self/status").out
        for line in ("CapPrm:\t0+", "CapAmb:\t0+", "NoNewPrivs:\t1", "SigBlk:\t0+", "SigIgn:\t0+"):
            self.assertRegex(status, f"\n{line}\n")
        self.assertNotRegex(status, "[UG]id:\t0\t")
        self.run_script("cat /dev/tty", code=1)
        run = self.run_script("ls /proc/$$/fd >/dev/stdout; echo e >/dev/stderr; cat")
        self.assertEqual(run.err, "e\n")
        self.assertEqual(self.run_script("ls /proc/$$/fd; true").out.split(), ["0", "1", "2"])

    def test_it_has_the_network_only_if_it_asks_or_is_in_a_gang(self):
        listener = self.enterContext(socket.create_server(("127.0.0.1", 0)))
        dial = f"bash -c ': </dev/tcp/127.0.0.1/{listener.getsockname()[1]}'"
        # Refused, so its own loopback is up.
        self.assertIn("Connection refused", self.run_script(dial, code=1).err)
        self.run_script(f"{dial} && getent hosts localhost", "--network")
        self.submit("--wait", "--gang", 2, sh=dial, env=self.ana)

    def test_a_task_with_a_gpu_is_told_its_card(self):
        self.assertEqual(self.run_script("echo $CUDA_VISIBLE_DEVICES", "--gpu", 1).out, "0\n")

    def test_its_environment_and_arguments_reach_only_itself(self):
        run = self.muster("run", "--env", "LD_PRELOAD=/absent.so", "--", "true", env=self.ana)
        self.assertEqual(run.err.count("absent.so"), 1)
        self.assertEqual(self.outcome("--", "--version")["exit_code"], 127)
        self.start_family()
        main = next(pid for pid, line in self.processes().items() if line.startswith("sh "))
        init = proc_status(main)["PPid"]
        for pid in (init, proc_status(init)["PPid"]):
            self.assertNotRegex(Path(f"/proc/{pid}/cmdline").read_text(), f"sleep|{self.dir}")

    def test_exit_codes_signals_and_failed_starts_stay_distinct(self):
        (self.mount / "orphan").write_text("#!/absent\n")
        (self.mount / "orphan").chmod(0o755)
        for command, expected in (
            (("sh", "-c", "exit 137"), ("exit", 137, 0)),
            (("sh", "-c", "exit 127"), ("exit", 127, 0)),
            (("sh", "-c", "kill -KILL $$"), ("signal", None, 9)),
            (("sh", "-c", "kill -TERM 0"), ("signal", None, 15)),
            (("absent",), ("start_failed", 127, 0)),
            (("mount/orphan",), ("start_failed", 127, 0)),
            (("/etc/passwd",), ("start_failed", 126, 0)),
        ):
            with self.subTest(command):
                reason, code, number = pick(
                    self.outcome("--", *command), "reason", "exit_code", "signal"
                )
                self.assertEqual((reason, code, number or 0), expected)

    def test_a_sandbox_that_cannot_be_built_is_the_workers_fault(self):
        self.only_worker.end()
        (self.dir / "gone").mkdir()
        self.start_worker("bad", "--sandbox", "--sandbox-mount", "gone")
        (self.dir / "gone").rmdir()
        job = self.submit("--fetch", "out", sh="touch out")
        until("it has failed there", lambda: "worker_lost" in str(self.history(job, "reason")))
        self.join()
        self.muster("wait", job)
        history = self.history(job, "worker", "message")
        self.assertRegex(history[0][1], "worker bad could not build.*bwrap: .*gone")
        self.assertEqual(history[-1][0], "w1")

    def test_a_directory_that_cannot_be_made_is_the_tasks_fault(self):
        for cwd in ("/" + "x" * 256, "/xxxxxxxxx" * 409):
            outcome = self.outcome("--cwd", cwd, sh="true")
            self.assertEqual(pick(outcome, "reason", "exit_code"), ("start_failed", 126))

    def test_children_keep_their_grace_after_the_main_process_has_gone(self):
        child = f"trap '{gate('mount/go')}; echo tidied; exit' TERM; sleep 300 & sleep 300 & wait"
        job = self.start_family("--grace", "1h", first=f"({child}) &")
        shells = [pid for pid, line in self.processes().items() if line.startswith("sh ")]
        self.muster("cancel", job)
        until("the main process has gone", lambda: not all(map(proc_status, shells)))
        self.open_gate("mount/go")
        self.await_counts(job, cancelled=1)
        until("it has tidied", lambda: self.muster("logs", job).out == "tidied\n")

    def test_no_process_survives_an_exit_or_a_limit(self):
        hog = "head -c 300000000 /dev/zero | tail | sleep 300"
        for reason, flags, then in (
            ("exit", (), "exit 3"),
            ("timeout", ("--time", "200ms", "--grace", "100ms"), "wait"),
            ("out_of_memory", ("--mem", "32Mi"), hog),
        ):
            self.assertEqual(self.outcome(*flags, sh=f"{FAMILY} {then}")["reason"], reason)
            self.assertEqual(self.processes(), {})

    def test_no_process_survives_the_worker_and_the_guardian_dying_together(self):
        self.start_family()
        pid = next(iter(self.processes()))
        while proc_status(pid)["Name"] != "task-guardian":
            pid = int(proc_status(pid)["PPid"])
        self.only_worker.freeze()
        os.kill(pid, signal.SIGKILL)
        self.only_worker.end()
        until("they are gone", lambda: not self.processes())


@unittest.skipUnless(IS_ROOT and has_sandboxes(**AS_NOBODY), "the class above has tried that")
class UnderAnUnprivilegedWorker(Sandboxed):
    def account(self):
        return AS_NOBODY

    def join(self):
        for path in (self.mount, self.workers_home):
            os.chown(path, NOBODY.pw_uid, NOBODY.pw_gid)
        self.program = shutil.copy(PROGRAMS / "muster", self.dir)
        return super().join(self.program)

    def test_it_goes_on_after_its_program_is_replaced(self):
        os.unlink(self.program)
        self.assertEqual(self.run_script("echo still").out, "still\n")


class Starting(FleetTest):
    def refusal(self, *flags, env=None):
        return self.muster("worker", "--sandbox", *flags, env=env, code=None).err

    def test_a_worker_without_a_working_bubblewrap_says_what_to_do(self):
        self.start_server()
        env = {"PATH": f"{PROGRAMS}:{self.dir}"}
        self.assertIn("apt-get install bubblewrap", self.refusal(env=env))
        (self.dir / "bwrap").write_text("#!/bin/sh\necho 'bwrap: not today' >&2; exit 1\n")
        (self.dir / "bwrap").chmod(0o755)
        self.assertIn("cannot work here: bwrap: not today; it needs", self.refusal(env=env))

    def test_a_mount_must_exist_and_spare_what_is_private(self):
        self.start_server()
        for mount, complaint in (
            ("absent", "that exists"),
            ("/", "has its own /tmp"),
            ("/proc/self", "the machine's /proc"),
            (self.home / "server.json", f"must not see {self.home}"),
        ):
            self.assertIn(complaint, self.refusal("--sandbox-mount", mount))

    def test_muster_up_hides_its_key_and_store_within_a_mount(self):
        etc = self.dir / "etc"
        etc.mkdir()
        self.call(
            *("openssl", "req", "-x509", "-nodes", "-subj", "/CN=up", "-newkey", "rsa:2048"),
            *("-addext", "subjectAltName=IP:127.0.0.1", "-out", "etc/cert", "-keyout", "etc/key"),
        )
        (etc / "key").chmod(0o644)
        flags = ("--tls-cert", "etc/cert", "--tls-key", "etc/key", "--store", "sqlite:etc/store")
        self.start_server("--sandbox", "--sandbox-mount", etc, *flags, command="up")
        (etc / "store").chmod(0o644)
        run = self.muster("run", "--tls-ca", "etc/cert", sh="cat etc/*", code=1)
        self.assertEqual(run.out, (etc / "cert").read_text())

    @unittest.skipUnless(IS_ROOT, "--run-as needs root")
    def test_run_as_names_the_account_in_the_sandbox(self):
        self.start_server("--sandbox", "--run-as", "daemon", command="up")
        run = self.muster("run", sh="touch made; id -un; echo $USER $HOME")
        self.assertEqual(run.out, "daemon\ndaemon /muster/home\n")

    def test_a_fleet_asks_for_it_in_its_file(self):
        self.start_server()
        self.apply_fleet(size=1, worker={"sandbox": True})
        self.assertEqual(self.muster("run", sh="echo $HOME").out, "/muster/home\n")
        self.assertEqual([each["takes_users"] for each in self.query("workers")], [True])


if __name__ == "__main__":
    if not has_sandboxes():
        print("skipped: bubblewrap is missing, or cannot work here")
        sys.exit(SKIPPED)
    unittest.main()
