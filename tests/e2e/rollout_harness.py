"""A deployment `ci`, with a worker for each of its versions."""

from harness import PoolTest, pick, until

UNVERSIONED = ""
IN_CI = ("--deployment", "ci")


def named(version):
    """As `muster rollout` takes it."""
    return version or "--unversioned"


class RolloutTest(PoolTest):
    def start_version(self, version, *flags, cpu=2):
        """The worker is named after its version."""
        target = f"ci:{version}" if version else "ci"
        return self.start_worker(version or "plain", "--deployment", target, *flags, cpu=cpu)

    def start_ci(self, current, *others):
        """Returns the workers, by version."""
        workers = {version: self.start_version(version) for version in (current, *others)}
        self.rollout("current", named(current))
        return workers

    def rollout(self, verb, *arguments):
        (deployment,) = self.query("rollout", verb, "ci", *arguments)
        return deployment

    def refusal(self, verb, *arguments):
        """What is said of a change that must fail, and leave all as it was."""
        before = self.status()["revision"]
        said = self.muster("rollout", verb, "ci", *arguments, code=1).err
        self.assertEqual(self.status()["revision"], before)
        return said

    def status(self):
        return self.rollout("status")

    def routing(self):
        return pick(self.status(), "current", "ramping", "percent")

    def statuses(self):
        return {version["name"]: version["status"] for version in self.status()["versions"]}

    def version(self, name):
        return next(each for each in self.status()["versions"] if each["name"] == name)

    def kinds(self):
        return [event["kind"] for event in self.status()["history"]]

    def retire(self, worker, version):
        worker.terminate()
        self.assertEqual(worker.exit_code(), 0)
        until(f"{version} has no workers", lambda: self.version(version)["workers"] == 0)

    def submit_keys(self, keys):
        lines = "\n".join(keys).encode()
        return self.submit(*IN_CI, "--each-line", "-", "--route", "{line}", sh="true", stdin=lines)

    def sides(self, job):
        """The version that ran each line."""
        self.muster("wait", job)
        return {task["line"]: task["version"] for task in self.query("tasks", job)}

    def versions_used(self, job):
        """By any attempt."""
        self.muster("wait", job)
        return {each["version"] for task in self.query("tasks", job) for each in task["history"]}
