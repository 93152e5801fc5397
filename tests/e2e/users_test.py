"""Users with tokens of their own: where their jobs go, and who runs them."""

import unittest
from pathlib import Path

from harness import pick
from queue_harness import QueueTest, queue

TRUSTING = ("--trust-users",)


class Tokens(QueueTest):
    def setUp(self):
        super().setUp()
        self.start_server()

    def test_one_is_created_listed_and_revoked(self):
        ana = self.login("ana", "web", "oncall")
        (rack,) = self.query("token", "create", "--user", "rack", "--role", "worker")
        listed = self.query("token", "list")
        self.assertEqual(
            [pick(token, "user", "groups", "role") for token in listed],
            [("ana", ["web", "oncall"], "user"), ("rack", [], "worker")],
        )
        self.assertNotIn(ana["MUSTER_TOKEN"], self.muster("token", "list").out + str(listed))
        self.assertEqual(self.job(self.submit(sh="true", env=ana))["user"], "ana")

        self.muster("token", "revoke", listed[0]["id"])
        self.muster("token", "revoke", rack["token"])
        self.muster("token", "revoke", rack["id"], code=1)
        self.assertEqual(self.query("token", "list"), [])
        self.assertIn("refused the token", self.muster("jobs", env=ana, code=1).err)

    def test_a_token_is_blanked_in_the_command_line(self):
        token = self.login("rack", role="worker")["MUSTER_TOKEN"]
        for name, flags in [("w1", ("--token", token)), ("w2", (f"--token={token}",))]:
            shown = Path(f"/proc/{self.start_worker(name, *flags).pid}/cmdline").read_text()
            self.assertIn("--token", shown)
            self.assertNotIn(token, shown)

    def test_a_users_command_waits_for_a_worker_that_takes_users(self):
        self.start_worker("wary")
        submitted = self.muster("submit", sh="true", env=self.login("ana"))
        self.assertRegex(submitted.err, r"warning: .*--trust-users")
        job = int(submitted.out)
        self.muster("run", "--", "true")
        self.assertEqual(self.counts(job), {"queued": 1})

        self.start_worker("trusting", *TRUSTING)
        self.muster("wait", job)
        self.assertEqual(self.task(job)["worker"], "trusting")
        takes = [self.worker(name)["takes_users"] for name in ("wary", "trusting")]
        self.assertEqual(takes, [False, True])
        self.assertEqual(self.muster("submit", sh="true", env=self.login("bo")).err, "")


class Placement(QueueTest):
    def placed(self, who, *flags):
        return self.query("submit", *flags, sh="true", env=who)[0]["queue"]

    def test_acls_say_who_may_submit_and_who_may_step_in(self):
        web = queue("web", submitacl=" web", adminacl="lead")
        self.start_pool(web, queue("ml", submitacl="bo"), submitacl="", worker_flags=TRUSTING)
        ana, bo, lead = self.login("ana", "web"), self.login("bo"), self.login("lead")
        self.assertEqual(self.placed(bo, "-q", "ml"), "root.ml")
        self.assertIn("root.web", self.muster("submit", "-q", "web", sh="true", env=bo, code=1).err)

        job = self.submit("-q", "web", "--in", "1h", sh="true", env=ana)
        self.muster("queue", "move", job, "ml", env=ana, code=1)
        for command in ("logs", "cancel"):
            self.muster(command, job, env=bo, code=1)
            self.muster(command, job, env=lead)
        self.muster("queue", "apply", "queues.yaml", env=lead, code=1)

    def test_rules_place_a_job_by_request_group_tag_and_user(self):
        rules = [
            {"name": "provided"},
            {"name": "fixed", "value": "root.ops", "filter": {"groups": ["oncall"]}},
            {"name": "tag", "value": "project", "create": True},
            {"name": "user", "create": True, "parent": {"name": "fixed", "value": "root.home"}},
        ]
        home = queue("home", parent=True, childtemplate={"resources": {"max": {"vcore": 2}}})
        self.start_server("--queues", self.write_tree(home, queue("ops"), queue("ci"), rules=rules))
        ana, bo = self.login("ana.b"), self.login("bo", "oncall")
        self.assertEqual(self.placed(bo, "-q", "ci"), "root.ci")
        self.assertEqual(self.placed(bo), "root.ops")
        self.assertEqual(self.placed(ana, "--tag", "project=mars"), "root.mars")
        self.assertEqual(self.placed(ana), "root.home.ana_dot_b")
        made = self.tree()["root.home.ana_dot_b"]
        self.assertEqual(pick(made, "origin", "max"), ("dynamic", {"cpu": 2}))

    def test_a_limit_gives_each_user_an_allowance(self):
        limits = [{"limit": "each", "users": ["*"], "maxresources": {"vcore": 2}}]
        flags = (*TRUSTING, "--prefetch", 0)
        self.start_pool(queue("default", limits=limits), cpu=8, worker_flags=flags)
        users = self.login("ana"), self.login("bo")
        for job in [self.submit("--array", "1-3", "--", "sleep", 3600, env=who) for who in users]:
            self.await_counts(job, running=2, queued=1)


if __name__ == "__main__":
    unittest.main()
