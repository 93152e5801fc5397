"""Clients and workers that are given several addresses, of which some are dead, hung or cut off."""

import os
import socket
import time
import unittest
from concurrent.futures import ThreadPoolExecutor

from fleet_harness import FleetTest
from harness import FREE_PORTS, HELD, gate, until
from relay import Relay
from rpc import grpc

# Longer than a command waits for a server that it has never reached.
TAKEOVER_S = 4


class HangingRelay(Relay):
    """Once hung it is like a frozen server: it accepts connections, and says nothing on any."""

    is_hung = False

    def hang(self):
        self.is_hung = True
        self.lose_all()

    def _carry(self, source, sink, death):
        if not self.is_hung:
            super()._carry(source, sink, death)


class Front(grpc.GenericRpcHandler):
    """A server that forwards every call, except while it is cut off."""

    def __init__(self, test):
        self.is_cut_off = True
        self.loses_answers_to = None
        self.refused = []
        self.forwarded = []
        options = [("grpc.enable_http_proxy", 0)]
        self.owner = test.enterContext(grpc.insecure_channel(test.card()["grpc"], options))
        server = grpc.server(ThreadPoolExecutor(32), handlers=[self])
        self.address = f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
        server.start()
        test.addCleanup(server.stop, None)

    def service(self, details):
        name = details.method.rsplit("/", 1)[1]

        def forward(requests, context):
            if self.is_cut_off:
                self.refused.append(name)
                context.abort(grpc.StatusCode.UNAVAILABLE, "the owner is away")
            self.forwarded.append(name)
            token = [each for each in details.invocation_metadata if each.key == "authorization"]
            answers = self.owner.stream_stream(details.method)(requests, metadata=token)
            if name == self.loses_answers_to:
                list(answers)
                context.abort(grpc.StatusCode.UNAVAILABLE, "the outcome is unknown")
            yield from answers

        return grpc.stream_stream_rpc_method_handler(forward)


class Addresses(FleetTest):
    def setUp(self):
        super().setUp()
        self.start_server()
        (self.dir / "input").write_bytes(os.urandom(3 << 20))

    def before_ours(self, *addresses):
        return {"MUSTER_SERVER": ",".join([*addresses, self.card()["grpc"]])}

    def dead_address(self):
        held = self.enterContext(socket.socket())
        held.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{held.getsockname()[1]}"

    def frozen_address(self):
        home = self.dir / "other"
        other = self.start("muster", "server", "--json", *FREE_PORTS, env={"MUSTER_HOME": home})
        self.await_ready(other, other.out.read_text).freeze()
        return other.out.read_text().split('"')[3]

    def test_everything_passes_over_addresses_that_are_dead_frozen_or_cut_off(self):
        env = self.before_ours(self.frozen_address(), self.dead_address(), Front(self).address)
        self.start_worker(env=env)
        files = ("--upload", "input", "--fetch", "copy")
        run = self.muster("run", *files, sh="cp input copy; echo copied", env=env)
        self.assertEqual(run.out, "copied\n")
        self.assertEqual((self.dir / "copy").read_bytes(), (self.dir / "input").read_bytes())
        self.muster("token", "create", "--user", "ann", env=env)

    def test_a_fleets_worker_finds_its_template_past_a_frozen_address(self):
        servers = self.before_ours(self.frozen_address())["MUSTER_SERVER"]
        command = self.write_script("work", f"exec muster worker --server {servers}")
        self.start_fleet(size=1, provider={"process": {"command": command}})

    def test_work_and_its_watchers_leave_a_server_that_hangs(self):
        relay = HangingRelay(self)
        env = self.before_ours(relay.address)
        worker = self.start_worker(env=env)
        self.muster("run", "--upload", "input", "--", "true")
        run = self.start("muster", "run", "--", "sh", "-c", f"echo a; {HELD}; echo b", env=env)
        until("the first line has come", run.out.read_text)

        relay.hang()
        self.open_gate()
        self.assertEqual(run.exit_code(), 0)
        self.assertEqual((run.out.read_text(), self.lines("starts")), ("a\nb\n", ["1"]))
        self.assertIn(f"is connected to {self.card()['grpc']}", worker.err.read_text())
        (self.dir / "input").write_text("new")
        self.assertEqual(self.muster("run", "--upload", "input", "--", "cat", "input").out, "new")

    def test_an_upload_leaves_a_server_that_hangs_in_the_middle_of_it(self):
        (self.dir / "input").write_bytes(os.urandom(32 << 20))
        env = self.before_ours(Relay(self, most_bytes=1 << 20).address)
        self.submit("--upload", "input", "--", "true", env=env)

    def test_commands_and_workers_wait_out_a_takeover(self):
        job = self.submit("--", "true")
        self.muster("cancel", job)
        front = Front(self)
        commands = [
            ("jobs",),
            ("retry", job, "--cancelled"),
            ("token", "create", "--user", "ann"),
            ("run", "--upload", "input", "--", "true"),
        ]
        env = {"MUSTER_SERVER": front.address}
        self.start("muster", "worker", env=env)
        waiting = [self.start("muster", *command, env=env) for command in commands]
        until("all have been refused", lambda: len(set(front.refused)) > len(commands))
        time.sleep(TAKEOVER_S)
        front.is_cut_off = False
        self.assertEqual([each.exit_code() for each in waiting], [0] * len(commands))

    def test_what_is_not_safe_to_repeat_is_sent_once(self):
        job = self.submit("--", "true")
        self.muster("cancel", job)
        front = Front(self)
        front.is_cut_off = False
        for front.loses_answers_to, command in [
            ("Retry", ("retry", job, "--cancelled")),
            ("CreateToken", ("token", "create", "--user", "ann")),
        ]:
            failed = self.muster(*command, env={"MUSTER_SERVER": front.address}, code=1)
            self.assertIn("it may have", failed.err)
            self.assertEqual(front.forwarded.count(front.loses_answers_to), 1)

    def test_output_is_sent_again_to_a_server_that_has_none_of_it(self):
        self.start_worker()
        job = self.submit(sh=f"echo a; {gate()}; echo b")
        until("the first line has come", lambda: self.muster("logs", job).out)
        self.server.end()
        (spool,) = (file for file in self.home.glob("blobs/spool/**/*") if file.is_file())
        spool.unlink()
        self.start_server()
        until("it has come again", lambda: self.muster("logs", job).out)
        spool.unlink()
        self.open_gate()
        self.assert_undisturbed(job)
        self.assertEqual(self.muster("logs", job).out, "a\nb\n")


if __name__ == "__main__":
    unittest.main()
