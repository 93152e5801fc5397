"""Please and moon, which use the batch calls and the cache writes that Bazel does not."""

import shutil

import bazel_harness
from bazel_harness import CLIENTS, INSTALLED, FarmTest


class Please(FarmTest):
    def build(self):
        """In a fresh checkout, so that only the server can remember anything."""
        shutil.rmtree(self.dir / "checkout", ignore_errors=True)
        checkout = shutil.copytree(CLIENTS / "please-workspace", self.dir / "checkout")
        card = self.card()
        (self.dir / "token").write_text(card["token"])
        settings = f"[remote]\nurl = {card['grpc']}\ntokenfile = {self.dir}/token\n"
        (checkout / ".plzconfig.local").write_text(settings)
        self.call(INSTALLED / "please/bin/plz", "--repo_root", checkout, "build", "-p", "//:use")
        self.assertEqual((checkout / "plz-out/gen/use.txt").read_text(), "leaf\n")

    def executions(self):
        return sum(job["counts"]["succeeded"] for job in self.query("jobs"))

    def test_it_builds_remotely_and_then_from_the_cache(self):
        self.start_server(command="up")
        self.build()
        self.assertEqual(self.executions(), 2)
        self.build()
        self.assertEqual(self.executions(), 2)


class Moon(FarmTest):
    def setUp(self):
        super().setUp()
        self.start_server()

    def token(self, *flags):
        return self.muster("token", "create", "--user", "ci", *flags).out.strip()

    def build(self, token):
        """In a fresh checkout. The task adds a line to `runs` whenever it really runs."""
        shutil.rmtree(self.dir / "checkout", ignore_errors=True)
        checkout = shutil.copytree(CLIENTS / "moon-workspace", self.dir / "checkout")
        git = ("git", "-C", checkout, "-c", "user.name=ci", "-c", "user.email=ci@example.com")
        self.call(*git, "init", "--initial-branch=master")
        self.call(*git, "commit", "--allow-empty", "--message=moon wants a HEAD")
        (moon,) = INSTALLED.glob("moon/node_modules/@moonrepo/core-*-gnu/moon")
        env = {
            "MOON_REMOTE_HOST": f"grpc://{self.card()['grpc']}",
            "MUSTER_TOKEN": token,
            "PROTO_OFFLINE": "1",
        }
        run = self.call("env", "--chdir", checkout, moon, "run", "app:build", env=env)
        self.assertEqual((checkout / "app/built.txt").read_text(), "MOONLIGHT\n")
        self.assertIn("building", run.out)
        return run.out + run.err

    def test_what_a_writer_stored_is_a_hit_for_any_user(self):
        self.build(self.token("--write-cache"))
        self.assertIn("cached from remote", self.build(self.token()))
        self.assertEqual(self.lines("runs"), ["ran"])

    def test_another_token_stores_nothing(self):
        token = self.token()
        self.build(token)
        self.build(token)
        self.assertEqual(self.lines("runs"), ["ran", "ran"])


if __name__ == "__main__":
    bazel_harness.main("please", "moon")
