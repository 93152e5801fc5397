"""Queue files, and a pool that is shared through them."""

import json

from harness import FREE_PORTS, PoolTest, pick, until

# For a task that runs until something ends it.
ENDLESS = "exec sleep 3600"


def queue(name, *children, guaranteed=None, max=None, **keys):
    resources = {"guaranteed": guaranteed, "max": max}
    if resources := {kind: amounts for kind, amounts in resources.items() if amounts}:
        keys["resources"] = resources
    return {"name": name, **keys} | ({"queues": list(children)} if children else {})


def partition(*queues, name="default", rules=None, submitacl="*", **root_keys):
    root = queue("root", *queues, submitacl=submitacl, **root_keys)
    return {"name": name, "queues": [root]} | ({"placementrules": rules} if rules else {})


class QueueTest(PoolTest):
    def write_partitions(self, *partitions):
        """As JSON, which is YAML too."""
        (self.dir / "queues.yaml").write_text(json.dumps({"partitions": partitions}, indent=1))
        return "queues.yaml"

    def write_tree(self, *queues, **keys):
        return self.write_partitions(partition(*queues, **keys))

    def start_pool(self, *queues, cpu=1, worker_flags=("--prefetch", 0), **keys):
        self.start_server("--queues", self.write_tree(*queues, **keys))
        self.start_worker("w1", *worker_flags, cpu=cpu)

    def refused_start(self, command, *flags, code=1):
        ports = () if command == "worker" else FREE_PORTS
        return self.muster(command, *ports, *flags, code=code).err

    def apply(self, *queues, flags=(), **keys):
        """The plan's changes, by action and path."""
        (plan,) = self.query("queue", "apply", self.write_tree(*queues, **keys), *flags)
        return {pick(change, "action", "path"): change for change in plan["changes"]}

    def tree(self):
        return {each["path"]: each for each in self.query("queue", "tree")}

    def await_gone(self, path):
        until(f"{path} is gone", lambda: path not in self.tree())

    def occupy(self, queue, *flags, tasks=1):
        """A job whose tasks are all running, and stay so."""
        job = self.submit("-q", queue, "--array", f"1-{tasks}", *flags, sh=ENDLESS)
        self.await_counts(job, running=tasks)
        return job

    def attempts(self, job):
        return [task["attempts"] for task in self.query("tasks", job)]

    def login(self, user, *groups, role="user"):
        """The environment of someone with a token of their own."""
        flags = [word for group in groups for word in ("--group", group)]
        made = self.muster("token", "create", "--user", user, "--role", role, *flags)
        return {"MUSTER_TOKEN": made.out.strip()}
