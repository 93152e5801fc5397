"""muster events and muster ui, and the filters of muster jobs."""

import json
import re
import signal
import unittest
from datetime import UTC, datetime
from http.client import HTTPConnection

from harness import PATIENCE_S, pick, until
from queue_harness import QueueTest, queue


class ServedTest(QueueTest):
    def setUp(self):
        super().setUp()
        self.start_server()


class Events(ServedTest):
    def events(self, *flags):
        return [pick(each, "subject", "name", "action") for each in self.query("events", *flags)]

    def test_it_says_who_did_what_oldest_first(self):
        ana = self.login("ana", role="admin")
        job = self.submit("-n", "sweep", "--in", "2h", sh="true")
        self.muster("cancel", job, env=ana)
        self.start_worker("w1")
        self.muster("disable", "w1", env=ana)
        self.muster("enable", "w1")
        self.muster("rollout", "current", "web", "v1", "--force")
        cancelled, disabled = ("job", str(job), "cancelled"), ("worker", "w1", "disabled")
        self.assertEqual(self.events("--user", "ana"), [cancelled, disabled])
        self.assertEqual(self.events("sweep")[0], ("job", str(job), "submitted"))
        self.assertIn(cancelled, self.events("sweep"))
        actions = [action for _, _, action in self.events("--worker", "w1", "--since", "1h")]
        self.assertEqual(actions, ["joined", "disabled", "enabled"])
        self.assertEqual([name for _, name, _ in self.events("--deployment", "web")], ["web"])
        table = self.muster("events", "--worker", "w1").out
        self.assertRegex(table, r"^TIME +BY +EVENT\n.*\n\S+Z +ana +.*w1.* disabled")
        tree = self.write_tree(queue("ci"))
        self.muster("queue", "apply", tree)
        self.assertEqual(self.events("-q", "ci"), self.events("-q", "root.ci"))
        self.assertEqual([name for _, name, _ in self.events("-q", "ci")], ["root.ci"])
        self.assertIn("no events", self.muster("events", "--fleet", "none").err)

    def test_a_limit_keeps_the_latest_and_says_so(self):
        for version in ("v1", "v2", "v3"):
            self.muster("rollout", "current", "web", version, "--force")
        whole = self.muster("events", "--json", "--deployment", "web", "--limit", 3)
        cut = self.muster("events", "--json", "--deployment", "web", "--limit", 2)
        self.assertEqual((len(whole.out.splitlines()), whole.err), (3, ""))
        self.assertEqual(cut.out.splitlines(), whole.out.splitlines()[1:])
        self.assertIn("--limit shows more", cut.err)

    def test_following_prints_each_once_through_a_restart(self):
        self.muster("rollout", "current", "web", "v1", "--force")
        job = self.submit("--in", "2h", sh="true")
        filters = [("--deployment", "web", "--since", "1h"), (job,)]
        followers = [self.start("muster", "events", "-f", "--json", *each) for each in filters]
        for follower in followers:
            until("it has begun", follower.out.read_text)
        self.restart_server()
        self.muster("rollout", "current", "web", "v2", "--force")
        self.muster("cancel", job)
        for flags, follower in zip(filters, followers, strict=True):
            expected = self.query("events", *flags)
            self.assertGreater(len(expected), 1)
            lines = self.await_lines(follower.out.name, len(expected))
            self.assertEqual([json.loads(line) for line in lines], expected)
            self.assertEqual(follower.end(signal.SIGINT), 130)

    def test_mistakes(self):
        self.assertIn("only one of", self.muster("events", 1, "--worker", "w1", code=2).err)
        self.assertIn("nothing", self.muster("events", "nothing", code=1).err)


class Ui(ServedTest):
    def test_the_link_signs_in(self):
        self.server.await_remark("`muster ui`")
        result = self.muster("ui", "--for", "1h", env=self.login("ana"))
        self.assertIn("ten minutes", result.err)
        self.assertNotIn("ssh", result.err)
        link = re.fullmatch(rf"http://{self.card()['http']}/#ticket=([\w.-]+)\n", result.out)
        self.assertTrue(link, result.out)
        # It is no token, but the server trades it for a pass.
        self.muster("jobs", "--token", link[1], code=1)
        connection = HTTPConnection(self.card()["http"], timeout=PATIENCE_S)
        self.addCleanup(connection.close)
        connection.request("POST", "/v1/passes", headers={"Authorization": f"Bearer {link[1]}"})
        self.assertIn("secret", json.load(connection.getresponse()))

    def test_json_a_partition_and_several_addresses(self):
        address = self.card()["grpc"]
        servers = f"{address},{address.replace('127.0.0.1', 'localhost')}"
        began = datetime.now(UTC)
        (link,) = self.query("ui", "--partition", "default", "--server", servers)
        self.assertRegex(link["url"], r"/#ticket=[^&]+&partition=default$")
        self.assertGreater(datetime.fromisoformat(link["expiry"]), began)
        self.assertIn("nowhere", self.muster("ui", "--partition", "nowhere", code=1).err)

    def test_over_ssh_it_says_how_to_forward_the_port(self):
        address = self.card()["http"]
        remark = self.muster("ui", env={"SSH_CONNECTION": "set"}).err
        self.assertIn(f"ssh -N -L {address.split(':')[1]}:{address} ", remark)


class Jobs(ServedTest):
    def test_by_user_and_state(self):
        ana = self.login("ana")
        queued, cancelled = (self.submit(sh="true", env=ana) for _ in range(2))
        waiting = self.submit("--in", "2h", sh="true")
        self.muster("cancel", cancelled)
        for flags, expected in [
            (("--user", "ana"), [queued, cancelled]),
            (("--state", "waiting", "--state", "cancelled"), [cancelled, waiting]),
            (("--user", "ana", "--state", "queued"), [queued]),
        ]:
            self.assertEqual([job["id"] for job in self.query("jobs", *flags)], expected)


if __name__ == "__main__":
    unittest.main()
