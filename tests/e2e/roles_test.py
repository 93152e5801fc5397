"""Who may make which call, and the calls that reach across partitions."""

import json
import queue
import signal
import unittest

from harness import FREE_PORTS, PoolTest, until
from roles import ROLE_OF, queue_file
from rpc import METHODS, REMOTE_METHODS, Api, grpc, shell

Code = grpc.StatusCode


class RolesTest(PoolTest):
    def setUp(self):
        super().setUp()
        self.start_server()
        self.admin = Api(self)

    def restart_server(self):
        super().restart_server()
        self.admin = Api(self)

    def token(self, user, role="user", groups=()):
        return self.admin.ask("CreateToken", user=user, role=f"ROLE_{role.upper()}", groups=groups)

    def api(self, *arguments, **options):
        return Api(self, self.token(*arguments, **options).secret)

    def apply(self, **partitions):
        return self.admin.ask("ApplyQueues", text=queue_file(**partitions))

    def assert_refused(self, code, api, method, /, **request):
        error = api.refusal(method, request)
        self.assertEqual(error.code(), code, f"{method}: {error.details()}")
        return error.details()

    def hold_open(self, api, method, first):
        """The responses of a stream whose caller never closes its side."""
        outbox = queue.Queue()
        self.addCleanup(outbox.put, None)
        outbox.put(first)
        return api.open(method, iter(outbox.get, None))


class Roles(RolesTest):
    def test_every_call_is_for_its_roles_and_for_administrators(self):
        self.assertEqual(set(ROLE_OF), set(METHODS | REMOTE_METHODS))
        callers = {role: self.api("ann", role) for role in ("user", "worker", "admin")}
        callers[None] = Api(self)
        callers[None].metadata = []
        for method, wanted in ROLE_OF.items():
            for role, api in callers.items():
                with self.subTest(method, role=role):
                    try:
                        next(api.open(method, iter([{}])), None) if method == "Watch" else api.call(
                            method, {}
                        )
                        code = Code.OK
                    except grpc.RpcError as error:
                        code = error.code()
                    self.assertEqual(code == Code.UNAUTHENTICATED, role is None)
                    is_wrong = wanted != "any" and role not in (None, wanted, "admin")
                    self.assertEqual(code == Code.PERMISSION_DENIED, is_wrong)

    def test_a_job_is_for_its_owner_and_its_queues_admins(self):
        self.apply(default=["a", "b"])
        owner, keeper, stranger = self.api("ann"), self.api("kim", groups=["ops"]), self.api("sam")
        calls = {"ListTasks": {}, "ReadLogs": {}, "Cancel": {}, "Retry": {"cancelled": True}}
        calls |= {"Explain": {}, "SummarizeJob": {}, "MoveJob": {"queue": "b"}}
        cases = [(owner, "a", True), (keeper, "a", True), (self.admin, "a", True)]
        cases += [(stranger, "a", False), (keeper, "b", False)]
        for number, (api, leaf, is_allowed) in enumerate(cases):
            with self.subTest(number):
                keys = {"key": f"key{number}", "routing": {"route": b"customer"}}
                job = owner.submit(queue=leaf, spec=shell("true"), **keys)
                got = api.ask("GetJob", job=str(job), wait_ms=1)
                listed = api.ask("ListJobs").jobs[-1]
                self.assertEqual((got.user, listed.id), ("ann", job))
                seen = [got.HasField("spec"), bool(got.key), bool(listed.key)]
                seen += [bool(got.routing.route), bool(listed.routing.route)]
                self.assertEqual(seen, [is_allowed] * 5)
                for method, fields in calls.items():
                    request = fields | {"job": str(job)}
                    if is_allowed:
                        api.call(method, request)
                    else:
                        self.assert_refused(Code.PERMISSION_DENIED, api, method, **request)
                after = owner.ask("GetJob", job=str(job))
                self.assertEqual(
                    (after.queue, after.counts.queued),
                    ("root.b" if is_allowed else f"root.{leaf}", 1),
                )

                ended = owner.submit(queue=leaf, spec=shell("true"))
                owner.ask("Cancel", job=str(ended))
                (progress,) = api.ask("Session", follows=[{"job": ended}]).progress
                self.assertEqual(bool(progress.results), is_allowed)
                self.assertEqual(
                    progress.refused.code, 0 if is_allowed else Code.PERMISSION_DENIED.value[0]
                )

    def test_a_users_command_waits_for_a_worker_that_takes_users(self):
        ann = self.api("ann")
        self.start_worker("wary", env={"MUSTER_TOKEN": self.token("", "worker").secret})
        self.server.await_remark("worker wary has joined")
        self.assertFalse(self.admin.ask("Submit", spec=shell("true")).warnings)
        answer = ann.ask("Submit", spec=shell("true"))
        job = str(answer.job)
        self.assertEqual(answer.queue, "root.default")
        self.assertRegex(answer.warnings[0], "--run-as USER.*--trust-users")
        self.assertEqual(ann.ask("Cancel", job=job).cancelled, 1)
        self.assertEqual(ann.ask("Retry", job=job, cancelled=True).warnings, answer.warnings)

        trusting = self.start_worker("trusting", "--trust-users")
        until("it has run", lambda: ann.ask("GetJob", job=job, wait_ms=1000).counts.succeeded)
        self.assertEqual(ann.ask("ListTasks", job=job).tasks[0].worker, "trusting")
        self.assertEqual(
            [each.takes_users for each in ann.ask("ListWorkers").workers], [True, False]
        )
        rows = ann.ask("GetUsage", since_ms=3_600_000, by_user=True).rows
        self.assertIn(("ann", 1), [(row.user, row.attempts) for row in rows])
        trusting.end(signal.SIGTERM)
        self.server.await_remark("worker trusting has left")

    def test_what_a_job_does_not_have_is_named(self):
        job = str(self.admin.submit(spec=shell("true")))
        self.assert_refused(Code.NOT_FOUND, self.admin, "ReadLogs", job=job, task=1, attempt=2)
        said = self.assert_refused(Code.INVALID_ARGUMENT, self.admin, "GetJob", job=f"{job}:1")
        self.assertIn("whole job", said)
        self.assertFalse(self.admin.ask("ListJobs", queue="root.preserved.a~2").jobs)


class Tokens(RolesTest):
    def test_names_are_checked(self):
        many = [f"g{number}" for number in range(65)]
        wrong = [{}, {"user": "a b"}, {"user": "admin"}, {"user": "admin", "role": "ROLE_WORKER"}]
        wrong += [{"user": "ann", "groups": groups} for groups in (["a,b"], [""], many)]
        for request in [*wrong, {"user": "ann", "role": 9}]:
            self.assert_refused(Code.INVALID_ARGUMENT, self.admin, "CreateToken", **request)
        self.assertFalse(self.admin.ask("ListTokens").tokens)
        self.assertEqual(self.token("", "worker").token.user, "worker")
        self.token("admin", "admin")

    def test_they_outlast_a_crash_and_no_secret_is_written_down(self):
        kept, revoked = self.token("ann", groups=["ops"]), self.token("bob")
        self.assertEqual(self.admin.ask("RevokeToken", token=revoked.secret), revoked.token)
        self.assert_refused(Code.NOT_FOUND, self.admin, "RevokeToken", token=revoked.token.id)
        self.assert_refused(
            Code.FAILED_PRECONDITION, self.admin, "RevokeToken", token=self.card()["token"]
        )
        files = [*self.home.glob("muster.db*"), self.server.out, self.server.err]
        written = b"".join(file.read_bytes() for file in files)
        self.assertIn(kept.token.id.encode(), written)
        for secret in (kept.secret, revoked.secret, self.card()["token"]):
            self.assertFalse(secret.encode() in written)

        self.restart_server()
        self.assertEqual(list(self.admin.ask("ListTokens").tokens), [kept.token])
        Api(self, kept.secret).ask("ListJobs")
        for wrong in (revoked.secret, kept.token.id):
            self.assert_refused(Code.UNAUTHENTICATED, Api(self, wrong), "ListJobs")

    def test_revoking_ends_the_calls_that_are_open(self):
        self.server_flags = ("--lease", "3s")
        self.restart_server()
        tokens = [self.token("ann"), self.token("", "worker")]
        ann, worker = (Api(self, token.secret) for token in tokens)
        self.start_worker("w1", "--trust-users")
        job = ann.submit(spec=shell("echo begun; until [ -e go ]; do sleep 0.02; done"))
        wait = ann.open("GetJob", iter([{"job": str(job), "wait_ms": 60_000}]))
        hello = {"name": "w2", "incarnation": 1, "connection": 1, "handlers": ["h"]}
        hello["capacity"] = {"cpu_millis": 1000}
        streams = [
            ann.open("ReadLogs", iter([{"job": str(job), "follow": True}])),
            self.hold_open(ann, "Session", {"submissions": [{"job": {"spec": shell("true")}}]}),
            self.hold_open(worker, "Sync", {"sequence": 1, "hello": hello}),
        ]
        for stream in streams:
            next(stream)
        for token in tokens:
            self.admin.ask("RevokeToken", token=token.token.id)
        for stream in [*streams, wait]:
            with self.assertRaises(grpc.RpcError):
                list(stream)
            self.assertEqual(stream.code(), Code.UNAUTHENTICATED)
        self.server.await_remark("worker w2 is lost")


class Rollouts(RolesTest):
    def assert_invalid(self, cause, method, /, **request):
        with self.subTest(cause, **request):
            said = self.assert_refused(Code.INVALID_ARGUMENT, self.admin, method, **request)
            self.assertIn(cause, said)

    def make_current(self, api, version):
        change = {"deployment": "ci", "change": "CHANGE_CURRENT", "version": version}
        return api.ask("ChangeRollout", force=True, **change)

    def test_a_change_is_signed_and_logged_once_and_users_can_read_it(self):
        self.make_current(self.api("kim", "admin"), "v1")
        self.server.await_remark("(by kim)")
        self.restart_server()
        self.make_current(self.admin, "v:2")
        self.server.await_remark("(by admin)")
        self.assertNotIn("(by kim)", self.server.err.read_text())

        ann = self.api("ann")
        (named,) = ann.ask("ListDeployments", name="ci").deployments
        self.assertEqual([line.user for line in named.history], ["kim", "admin"])
        self.assertEqual([version.name for version in named.versions], ["v1", "v:2"])
        (listed,) = ann.ask("ListDeployments").deployments
        self.assertEqual((listed.name, listed.ramp.current), ("ci", "v:2"))
        self.assertFalse(listed.history or listed.versions)
        self.assert_refused(Code.NOT_FOUND, ann, "ListDeployments", name="other")

    def test_names_are_checked_wherever_they_come_in(self):
        hello = {"name": "w", "incarnation": 1, "connection": 1, "handlers": ["h"]}
        hello["capacity"] = {"cpu_millis": 1000}
        for cause, names in [
            ("colons", {"deployment": "a:b"}),
            ("reserved", {"deployment": "__a"}),
            ("reserved", {"version": "__a"}),
            ("shorten", {"version": "v" * 256}),
            ("control character", {"deployment": "a\n"}),
        ]:
            self.assert_invalid(cause, "Submit", spec=shell("true"), routing=names)
            self.assert_invalid(cause, "Sync", sequence=1, hello=hello | names)
            self.assert_invalid(cause, "ChangeRollout", change="CHANGE_CURRENT", **names)
        self.assert_invalid("colons", "ListDeployments", name="a:b")

    def test_a_changes_numbers_and_fields_are_checked(self):
        for cause, request in [
            ("say which change", {}),
            ("say which change", {"change": 8}),
            ("name a version", {"change": "CHANGE_FORGET"}),
            ("no version", {"change": "CHANGE_UNDO", "version": "v1"}),
            ("only a ramp", {"change": "CHANGE_CURRENT", "percent": 5}),
            ("only a start", {"change": "CHANGE_RAMP", "plan": {"steps": [5]}}),
        ]:
            self.assert_invalid(cause, "ChangeRollout", **request)
        for percent in (-1, 100.01, float("nan"), float("inf")):
            self.assert_invalid("0 to 100", "ChangeRollout", change="CHANGE_RAMP", percent=percent)

        start = {"change": "CHANGE_START", "version": "v1", "force": True}
        plan = {"steps": [5, 100], "every_ms": 60_000}
        for cause, wrong in [
            ("0 steps", {"steps": []}),
            ("101 steps", {"steps": [(1 + step) / 2 for step in range(101)]}),
            ("step 1 is 0%", {"steps": [0, 5]}),
            ("step 2 is 5%", {"steps": [5, 5]}),
            ("0 to 100", {"steps": [5, float("nan")]}),
            ("--every", {"every_ms": 0}),
            ("--every", {"every_ms": -1}),
            ("--max-failure-rise", {"max_failure_rise_millionths": -1}),
            ("--max-failure-rise", {"max_failure_rise_millionths": 1_000_001}),
            ("--min-sample", {"min_sample": 0}),
        ]:
            self.assert_invalid(cause, "ChangeRollout", plan=plan | wrong, **start)

    def test_a_plan_has_defaults_and_may_allow_no_rise(self):
        for name, given, wanted in [
            ("a", {}, (20_000, 20)),
            ("b", {"max_failure_rise_millionths": 0, "min_sample": 1}, (0, 1)),
        ]:
            start = {"deployment": name, "change": "CHANGE_START", "version": "v1", "force": True}
            plan = {"steps": [5], "every_ms": 60_000} | given
            plan = self.admin.ask("ChangeRollout", plan=plan, **start).deployment.rollout.plan
            self.assertEqual((plan.max_failure_rise_millionths, plan.min_sample), wanted)

    def test_no_key_may_be_empty(self):
        call = {"spec": {"handler": "h"}}
        self.assert_invalid("--route is empty", "Submit", routing={"route": b""}, **call)
        self.assert_invalid("1001 bytes", "Submit", routing={"route": b"k" * 1001}, **call)
        sweep = call | {"routing": {"route": b"{line}", "sweep": True}}
        parts = [sweep, {"inputs": [b"a", b"b"]}, {"inputs": [b""], "last": True}]
        self.assertIn("line 3 is empty", self.admin.refusal("SubmitStream", *parts).details())
        self.assertFalse(self.admin.ask("ListJobs").jobs)

        self.admin.submit(routing={"route": b"{line}"}, inputs=[b""], **call)
        self.admin.submit(routing={"route": b"k{line}", "sweep": True}, inputs=[b""], **call)
        self.assertEqual(len(self.admin.ask("ListJobs").jobs), 2)


class Fleets(RolesTest):
    """No worker is started: the provider only writes down what it is given."""

    def fleet_file(self, start='echo "$MUSTER_WORKER $MUSTER_TOKEN"', **fields):
        command = {"start": ["sh", "-c", f"{start} >> {self.dir}/started"], "stop": ["true"]}
        command["env"] = {"KEY": "hush"}
        return json.dumps({"name": "ci", "size": 0, "provider": {"command": command}} | fields)

    def apply_fleet(self, api=None, **fields):
        return (api or self.admin).ask("ApplyFleet", text=self.fleet_file(**fields).encode())

    def started(self, count):
        """Each worker's name and token."""
        return [line.split() for line in self.await_lines("started", count)]

    def test_an_apply_says_what_it_changed_and_users_see_no_settings(self):
        def outcome(**fields):
            answer = self.apply_fleet(**fields)
            return answer.created, answer.changed, len(answer.warnings)

        self.assertEqual(outcome(), (True, True, 0))
        self.assertEqual(outcome(), (False, False, 0))
        self.assertEqual(outcome(scheduling="distributed"), (False, True, 0))
        versioned = {"scheduling": "distributed", "worker": {"deployment": "ci:v1"}}
        self.assertEqual(outcome(**versioned), (False, True, 0))
        self.assertTrue(self.admin.ask("ScaleFleet", name="ci", size=0).HasField("size_by_hand"))
        self.assertEqual(outcome(**versioned), (False, True, 1))

        (fleet,) = self.api("ann").ask("ListFleets").fleets
        self.assertEqual((fleet.name, fleet.version, fleet.provider), ("ci", "v1", "command"))
        self.assertNotIn(b"hush", fleet.SerializeToString())

    def test_a_refusal_changes_nothing(self):
        self.apply_fleet()
        before = self.admin.ask("ListFleets")
        bad = b"name: ci\nsize: -1\nscheduling: tight\nprovider: {process: {}}\n"
        said = self.assert_refused(
            Code.INVALID_ARGUMENT, self.admin, "ApplyFleet", text=bad, file_name="f.yaml"
        )
        self.assertRegex(said, r"\Af\.yaml:2: .*\nf\.yaml:3: .*\Z")
        for size in (None, -1, 100_001):
            self.assert_refused(
                Code.INVALID_ARGUMENT, self.admin, "ScaleFleet", name="ci", size=size
            )
        self.assert_refused(Code.NOT_FOUND, self.admin, "ScaleFleet", name="other", size=1)
        for method in ("DeleteFleet", "ListFleets"):
            self.assert_refused(Code.NOT_FOUND, self.admin, method, name="other")
        self.assertEqual(self.admin.ask("ListFleets"), before)

    def test_the_files_partition_overrides_the_calls(self):
        elsewhere = self.fleet_file(partition="gpu").encode()
        self.assert_refused(Code.NOT_FOUND, self.admin, "ApplyFleet", text=elsewhere)
        self.apply(default=["a"], gpu=["b"])
        gpu = Api(self, partition="gpu")
        self.assertEqual(self.apply_fleet(partition="gpu", size=1).fleet.partition, "gpu")
        self.assertFalse(self.admin.ask("ListFleets").fleets)
        self.assertEqual(self.apply_fleet(gpu, name="other").fleet.partition, "gpu")
        self.assertEqual(
            self.apply_fleet(gpu, partition="default", size=1).fleet.partition, "default"
        )
        self.assertEqual(len({token for _, token in self.started(2)}), 2)

    def test_its_token_only_works_outlasts_a_crash_and_ends_with_it(self):
        self.apply_fleet(size=1, worker={"cpu": 2, "labels": {"os": "linux"}, "prefetch": 0})
        ((name, token),) = self.started(1)
        self.server.await_remark("fleet ci is to have 1 worker")
        self.assert_refused(Code.PERMISSION_DENIED, Api(self, token), "ListFleets")
        self.assert_refused(Code.FAILED_PRECONDITION, self.admin, "RevokeToken", token=token)
        self.assertFalse(self.admin.ask("ListTokens").tokens)
        for file in [*self.home.glob("muster.db*"), self.server.err]:
            self.assertNotIn(token.encode(), file.read_bytes())

        self.restart_server()
        worker = Api(self, token)
        given = worker.ask("GetTemplate", fleet="ci", worker=name).worker
        self.assertEqual((given.capacity.cpu_millis, given.labels), (2000, {"os": "linux"}))
        self.assertTrue(given.HasField("prefetch"))
        self.assert_refused(Code.NOT_FOUND, worker, "GetTemplate", fleet="ci", worker="stranger")

        self.assertTrue(self.admin.ask("DeleteFleet", name="ci").deleting)
        self.server.await_remark("fleet ci is gone")
        until(
            "its token is refused",
            lambda: worker.refusal("GetTemplate", {}).code() == Code.UNAUTHENTICATED,
        )

        self.apply_fleet(name="next", size=1)
        self.assertNotEqual(self.started(2)[1][1], token)

    def test_with_tls_workers_get_a_certified_name_and_never_the_key(self):
        self.call(
            *("openssl", "req", "-x509", "-days", 1, "-nodes", "-subj", "/CN=pool"),
            *("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1"),
            *("-addext", "subjectAltName=DNS:pool.invalid,DNS:localhost"),
            *("-out", "cert.pem", "-keyout", "key.pem"),
        )
        certificate, key = ((self.dir / name).read_text() for name in ("cert.pem", "key.pem"))
        (self.dir / "both.pem").write_text(key + certificate)
        self.server.end()
        self.start_server("--tls-cert", "both.pem", "--tls-key", "both.pem")
        address = self.card()["grpc"].replace("127.0.0.1", "grpcs://localhost")

        start = f'cp "$MUSTER_TLS_CA" {self.dir}/given.pem; echo "$MUSTER_SERVER"'
        (self.dir / "f.yaml").write_text(self.fleet_file(start, size=1))
        access = {"MUSTER_SERVER": address, "MUSTER_TOKEN": self.card()["token"]}
        self.muster("fleet", "apply", "f.yaml", "--tls-ca", "cert.pem", env=access)
        self.assertEqual(self.started(1), [[address]])
        self.assertEqual((self.dir / "given.pem").read_text(), certificate)


class Partitions(RolesTest):
    def trees(self):
        names = [each.name for each in self.admin.ask("ListPartitions").partitions]
        listings = {name: Api(self, partition=name).ask("ListQueues").queues for name in names}
        return {name: [each.path for each in queues] for name, queues in listings.items()}

    def test_they_are_apart_and_outlast_a_crash(self):
        self.assert_refused(Code.NOT_FOUND, Api(self, partition="gpu"), "ListJobs")
        changes = self.apply(default=["a"], gpu=["b"]).changes
        self.assertIn(("gpu", "root.b"), [(each.partition, each.path) for each in changes])
        self.assertEqual(self.admin.submit(queue="a", spec=shell("echo plain")), 1)
        self.assertEqual(Api(self, partition="gpu").submit(queue="b", spec=shell("echo fast")), 1)

        self.restart_server()
        self.assertEqual(self.trees(), {"default": ["root", "root.a"], "gpu": ["root", "root.b"]})
        self.start_worker("g1", "--partition", "gpu")
        self.assertEqual(self.muster("logs", "-f", 1, "--partition", "gpu").out, "fast\n")
        self.assertEqual(self.counts(1), {"queued": 1})
        self.assertEqual(self.query("workers"), [])

    def test_one_that_a_file_leaves_out_drains(self):
        self.apply(default=["a"], gpu=["b"])
        gpu = Api(self, partition="gpu")
        job = gpu.submit(queue="b", spec=shell("true"))
        self.apply(default=["a"])
        gpu.refusal("Submit", {"queue": "b", "spec": shell("true")})
        self.start_worker("g1", "--partition", "gpu")
        self.muster("wait", job, "--partition", "gpu")

    def test_a_refusal_or_a_dry_run_changes_nothing(self):
        self.apply(default=["a"])
        before = self.trees()
        bad = queue_file(default=["b"], gpu=[f"é {number}" for number in range(500)])
        said = self.assert_refused(
            Code.INVALID_ARGUMENT, self.admin, "ApplyQueues", text=bad, file_name="q.yaml"
        )
        self.assertRegex(said, r"\A(q\.yaml:\d+: .*\n)+and \d+ more")
        plan = self.admin.ask(
            "ApplyQueues", text=queue_file(default=["b"], gpu=["c"]), dry_run=True
        )
        self.assertLessEqual({"root.a", "root.b", "root.c"}, {each.path for each in plan.changes})
        self.assertEqual(self.trees(), before)
        self.restart_server()
        self.assertEqual(self.trees(), before)

    def test_the_servers_own_file_is_applied_at_the_start_and_on_a_hangup(self):
        file = self.dir / "q.yaml"
        self.server.end()
        file.write_bytes(queue_file(default=["a b"]))
        self.assertIn("q.yaml:7", self.muster("server", *FREE_PORTS, "--queues", file, code=1).err)
        file.write_bytes(queue_file(default=["a"]))
        self.start_server("--queues", file)
        self.admin = Api(self)

        file.write_bytes(queue_file(default=["a b"]))
        self.server.send_signal(signal.SIGHUP)
        self.server.await_remark("q.yaml:7")
        self.assertEqual(self.trees(), {"default": ["root", "root.a"]})
        file.write_bytes(queue_file(default=["b"]))
        self.server.send_signal(signal.SIGHUP)
        self.server.await_remark("queue root.b is added")
        self.assertEqual(self.trees(), {"default": ["root", "root.b"]})


if __name__ == "__main__":
    unittest.main()
