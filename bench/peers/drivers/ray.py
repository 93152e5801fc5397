"""Ray Core on one node with two CPUs. Tasks live in the submitter's memory: none is durable."""

import json
import os
import subprocess
import sys
import time
from importlib import import_module
from pathlib import Path
from typing import Any

# Ray replaces a given 127.0.0.1 with a detected address unless multi-node mode is off.
os.environ.update(RAY_USAGE_STATS_ENABLED="0", RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0")
# Even with usage stats off, Ray asks cloud metadata services who hosts it unless this file says.
(Path.home() / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")

ray = import_module("ray")  # Only now, since it reads the environment on import.

HOST = "127.0.0.1"
PAYLOAD = b"x" * 100
WARM_UP = 50


def do_nothing(_payload: bytes) -> bool:
    return True


def run_true(_payload: bytes) -> bool:
    return subprocess.run(["/bin/true"]).returncode == 0


noop, spawn = ray.remote(do_nothing), ray.remote(run_true)


def start() -> dict[str, object]:
    started = time.perf_counter()
    subprocess.run(
        [
            "ray",
            "start",
            "--head",
            f"--node-ip-address={HOST}",
            "--port=6379",
            "--num-cpus=2",
            "--num-gpus=0",
            "--include-dashboard=false",
            "--disable-usage-stats",
            f"--temp-dir={Path.cwd()}",
        ],
        check=True,
        stdout=sys.stderr,
    )
    ray.init(address=f"{HOST}:6379", _node_ip_address=HOST, log_to_driver=False)
    return dict(ready_s=time.perf_counter() - started, completed=1)


def throughput(task: Any, n: int) -> dict[str, object]:
    ray.get([task.remote(PAYLOAD) for _ in range(WARM_UP)])
    started = time.perf_counter()
    results = ray.get([task.remote(PAYLOAD) for _ in range(n)])
    return dict(seconds=time.perf_counter() - started, completed=sum(results))


def latency(n: int) -> dict[str, object]:
    ray.get([noop.remote(PAYLOAD) for _ in range(WARM_UP)])
    completed, samples = 0, []
    for _ in range(n):
        started = time.perf_counter()
        completed += ray.get(noop.remote(PAYLOAD))
        samples.append((time.perf_counter() - started) * 1000)
    return dict(samples_ms=samples, completed=completed)


workload, n = sys.argv[1], int(sys.argv[2])
result = start()
if workload == "latency":
    result = latency(n)
elif workload != "startup":
    result = throughput(noop if workload == "queue" else spawn, n)
print(json.dumps(dict(version=ray.__version__, durable=False, **result)), flush=True)
sys.stdin.read()  # Stay connected until `run` stops everything.
