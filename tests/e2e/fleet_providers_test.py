"""The process and command providers, when servers, workers and scripts fail."""

import contextlib
import os
import shutil
import signal
import socket
import unittest
from pathlib import Path

from fleet_harness import PROCESS, FleetTest
from harness import FREE_PORTS, PROGRAMS, gate, until

# With no MUSTER_SERVER it reads server.json, and so follows a server that restarts on a new port.
WORKER = 'env -u MUSTER_SERVER muster worker --name "$MUSTER_WORKER" --fleet "$MUSTER_FLEET"'


class ProviderTest(FleetTest):
    def setUp(self):
        super().setUp()
        # A restarted server shrinks no fleet for one lease.
        self.start_server("--lease", "5s")

    def scripts(self, start=f"{WORKER} &", stop="true"):
        """A command provider that lists its workers in the files `started` and `stopped`."""
        start = self.write_script("start", f'echo "$MUSTER_WORKER" >>started\n{start}')
        stop = self.write_script("stop", f'echo "$MUSTER_WORKER" >>stopped\n{stop}')
        return {"command": {"start": start, "stop": stop}}

    def worker_processes(self):
        """The name and the pid of each, so that two with one name would show."""
        found = []
        for pid, env in self.offspring().items():
            with contextlib.suppress(OSError):
                if Path(f"/proc/{pid}/cmdline").read_text().split("\0")[1:2] == ["worker"]:
                    found.append((env.get("MUSTER_WORKER", ""), pid))
        return sorted(found)

    def await_exactly_the_members(self):
        until(
            "the workers that run are those that the server lists",
            lambda: [name for name, _ in self.worker_processes()] == sorted(self.members()),
        )

    def await_problem(self, text):
        until(f"the problem is {text!r}", lambda: text in self.fleet()["problem"])

    def delete_and_find_nothing_left(self):
        self.muster("fleet", "delete", "ci")
        until("the fleet has gone", lambda: not self.fleet())
        until("only the server runs", lambda: list(self.offspring()) == [self.server.pid])
        kinds = {member.parent.name for member in self.home.glob("fleets/*/*/*")}
        self.assertEqual(kinds, {"gone"})

    def assert_each_script_ran_once_for_each_worker(self):
        started = sorted(self.lines("started"))
        self.assertEqual(started, sorted(set(started)))
        self.assertEqual(started, sorted(self.lines("stopped")))

    def scale_and_crash(self, size, changes):
        """Kills the server as soon as that many processes of workers have come or gone."""
        before = self.living()
        self.muster("fleet", "scale", "ci", size)
        until("it is scaling", lambda: len(self.living() ^ before) >= changes)
        self.restart_server()

    def survive_crashes_in_mid_scale(self, provider):
        self.start_fleet(provider=provider, size=2, worker={"cpu": 1})
        job, _ = self.hold()
        for size, changes in ((8, 0), (2, 0), (10, 1), (1, 1), (6, 3), (3, 2)):
            self.scale_and_crash(size, changes)
            self.await_fleet(desired=size, busy=1, idle=size - 1)
            self.await_exactly_the_members()
        self.open_gate()
        self.assert_undisturbed(job)
        self.delete_and_find_nothing_left()


class Process(ProviderTest):
    def test_a_server_killed_in_mid_scale_leaves_no_extra_worker_and_kills_no_task(self):
        self.survive_crashes_in_mid_scale(PROCESS)

    def test_a_killed_worker_is_replaced_and_its_task_runs_again(self):
        self.start_fleet(size=1)
        job, name = self.hold()
        self.restart_server()
        os.kill(dict(self.worker_processes())[name], signal.SIGKILL)
        until("another has the task", lambda: self.task(job)["worker"] not in (name, "", None))
        self.open_gate()
        self.muster("wait", job)
        self.await_fleet(idle=1)
        self.await_exactly_the_members()

    def test_a_crash_loop_backs_off_and_is_shown_until_it_is_cured(self):
        script = f"[ -e cured ] && exec {WORKER}\necho no licence >&2\nexit 3"
        self.apply_fleet(size=1, provider={"process": {"command": self.write_script("w", script)}})
        self.await_problem("exited with code 3: no licence")
        until("it is backing off", lambda: self.fleet()["next_start"])
        listed = self.muster("fleet", "list")
        self.assertIn("no licence", listed.out + listed.err)
        self.open_gate("cured")
        self.await_fleet(idle=1)

    def test_one_that_never_connects_is_ended(self):
        command = self.write_script("w", "echo $$ >>pids\nexec sleep 1000")
        self.apply_fleet(size=1, start_timeout="500ms", provider={"process": {"command": command}})
        first = int(self.await_lines("pids", 1)[0])
        until("it has ended", lambda: first not in self.offspring())
        self.delete_and_find_nothing_left()

    def test_workers_follow_a_server_whose_port_was_taken(self):
        self.start_fleet(size=2)
        before = self.worker_processes()
        host, port = self.card()["grpc"].split(":")
        self.server.end()
        taken = self.enterContext(socket.socket())
        taken.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        taken.bind((host, int(port)))
        self.start_server()
        self.muster("run", "--", "true")
        self.assertEqual(self.worker_processes(), before)

    def test_it_starts_workers_after_its_program_is_replaced_or_removed(self):
        self.server.end()
        program = Path(shutil.copy(PROGRAMS / "muster", self.dir / "old"))
        server = self.start(program, "server", "--json", *FREE_PORTS)
        self.await_ready(server, server.out.read_text)

        self.write_script("new", 'touch upgraded\nexec muster "$@"')
        (self.dir / "new").replace(program)
        self.start_fleet(size=1)
        self.assertTrue((self.dir / "upgraded").exists())

        program.unlink()
        self.muster("fleet", "scale", "ci", 2)
        self.await_fleet(idle=2)


class Command(ProviderTest):
    def test_a_server_killed_in_mid_scale_leaves_no_extra_worker_and_kills_no_task(self):
        self.survive_crashes_in_mid_scale(self.scripts())
        self.assert_each_script_ran_once_for_each_worker()

    def test_scripts_that_outlive_their_server_are_not_run_again(self):
        provider = self.scripts(start=f"{gate('boot')}\n{WORKER} &", stop=gate("halt"))
        self.apply_fleet(size=3, provider=provider)
        self.await_lines("started", 3)
        self.restart_server()
        self.open_gate("boot")
        self.await_fleet(idle=3)

        self.muster("fleet", "scale", "ci", 0)
        self.await_lines("stopped", 3)
        self.restart_server()
        self.await_fleet(stopping=3)
        self.open_gate("halt")
        self.delete_and_find_nothing_left()
        self.assertEqual(len(self.lines("started")), 3)
        self.assert_each_script_ran_once_for_each_worker()

    def test_a_worker_that_never_connects_times_out_and_is_stopped(self):
        self.apply_fleet(size=1, start_timeout="1s", provider=self.scripts(start="true"))
        self.assertEqual(self.await_lines("stopped", 1)[0], self.lines("started")[0])
        self.await_problem("connect")
        self.delete_and_find_nothing_left()
        self.assert_each_script_ran_once_for_each_worker()

    def test_a_failing_start_is_shown_without_its_token(self):
        self.apply_fleet(size=1, provider=self.scripts(start='echo "bad $MUSTER_TOKEN"; exit 7'))
        self.await_problem("start exited with code 7: bad ***")
        self.delete_and_find_nothing_left()
        self.assert_each_script_ran_once_for_each_worker()

    def test_a_deleted_fleet_stays_until_stop_succeeds(self):
        self.start_fleet(size=1, provider=self.scripts(stop="[ -e go ] || { echo busy; exit 1; }"))
        self.muster("fleet", "delete", "ci")
        self.await_problem("stop exited with code 1: busy")
        self.restart_server()
        self.await_fleet(stopping=1, deleting=True)
        self.open_gate()
        until("the fleet has gone", lambda: not self.fleet())

    def test_a_script_has_a_workers_token_and_not_the_administrators(self):
        secret = self.card()["token"]
        self.server.end()
        self.env |= {"MUSTER_TOKEN": secret, "COPY": f"Bearer {secret}"}
        self.start_server()
        self.start_fleet(size=1, provider=self.scripts(start=f"env >env\n{WORKER} &"))
        env = dict(line.split("=", 1) for line in self.lines("env"))
        self.assertNotIn(secret, str(env))
        self.assertEqual(env["MUSTER_SERVER"], self.card()["grpc"])
        self.muster("fleet", "delete", "ci", env={"MUSTER_TOKEN": env["MUSTER_TOKEN"]}, code=1)


if __name__ == "__main__":
    unittest.main()
