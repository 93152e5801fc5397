"""What bench/compare measures, beside what, and what it should reach."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Target:
    """A bound on the ratio of the medians, or else on Muster's own."""

    bound: float
    is_floor: bool = True
    is_ratio: bool = True

    def judge(self, ours: float, ratio: float | None) -> str:
        side = "at least" if self.is_floor else "at most"
        wish = f"{side} {self.bound:g}{'x' if self.is_ratio else ''}"
        value = ratio if self.is_ratio else ours
        if value is None:
            return wish
        is_met = value >= self.bound if self.is_floor else value <= self.bound
        return f"{wish}: {'met' if is_met else 'MISSED'}"


@dataclass(frozen=True)
class Rival:
    """A peer and its workload, or with no peer the arguments of another muster-bench."""

    peer: str | None
    workload: str
    difference: str

    @property
    def name(self) -> str:
        return self.peer or f"muster-bench {self.workload}"


@dataclass(frozen=True)
class Contest:
    name: str
    figures: dict[str, Target | None]
    rival: Rival | None = None  # The targets are against this one.
    others: tuple[Rival, ...] = ()
    workload: str = ""  # muster-bench's arguments, if they are not just the name.
    on_postgres: bool = False
    in_python: bool = False


def graphile(difference: str) -> Rival:
    return Rival("graphile-worker", "queue", f"Node.js; keeps no result{difference}")


RAY = "Python; stores nothing"
BLOB_RATES = ("up_mib_per_s", "down_mib_per_s", "zstd_up_mib_per_s", "zstd_down_mib_per_s")

CONTESTS = [
    Contest(
        "queue",
        {"tasks_per_s": Target(6)},
        graphile("; on PostgreSQL"),
        others=(
            Rival("bullmq", "queue", "Node.js; its producer reads no result"),
            Rival("beanstalkd", "queue", "Node.js; keeps no result; syncs each task alone"),
            Rival("temporal", "queue", "Node.js; keeps a workflow's history; development server"),
            Rival("ray", "queue", RAY),
        ),
    ),
    Contest("jobs", {"tasks_per_s": Target(3)}, graphile("; one queue, no backlog, in batches")),
    Contest("python-queue", {"tasks_per_s": None}, graphile("; on PostgreSQL"), in_python=True),
    Contest(
        "queue-postgresql",
        {"tasks_per_s": Target(2)},
        graphile(""),
        workload="queue",
        on_postgres=True,
    ),
    Contest(
        "latency",
        {"p50_ms": Target(1.25, is_floor=False), "p99_ms": None},
        Rival("beanstalkd", "latency", "Node.js; plain TCP; the result is a second job"),
        others=(
            Rival("bullmq", "latency", "Node.js"),
            Rival("graphile-worker", "latency", "Node.js; a trigger tells of the end"),
            Rival("temporal", "latency", "Node.js; development server"),
            Rival("ray", "latency", RAY),
        ),
    ),
    Contest(
        "spawn",
        {"tasks_per_s": Target(0.8)},
        Rival("xargs", "spawn", "Stores nothing; captures no output"),
        others=(
            Rival("parallel", "spawn", "Syncs nothing; starts a shell for each"),
            Rival("ray", "spawn", RAY),
            Rival("nomad", "spawn", "Made for long tasks: a directory and an executor for each"),
            Rival("slurm", "spawn", "Made for long tasks; answers before it stores"),
        ),
    ),
    Contest(
        "run",
        {"p50_ms": Target(1, is_floor=False)},
        Rival(None, "call", "A minimal gRPC client makes one call, and runs no task"),
    ),
    Contest(
        "core",
        {
            "placements_per_s": Target(0.5),
            "bytes_per_task": Target(200, is_floor=False, is_ratio=False),
        },
        Rival(None, "core 1000 100000", "A tenth of the workers and tasks"),
        workload="core 10000 1000000",
    ),
    Contest(
        "watched",
        {"tasks_per_s": Target(0.8)},
        Rival(None, "queue 1000000", "No stream of events is open"),
        workload="watched 1000000",
    ),
    Contest("blob", dict.fromkeys([*BLOB_RATES, "extra_server_mib"])),
    Contest("writes", dict.fromkeys(["writes_per_s", "lone_writes_per_s"])),
]
