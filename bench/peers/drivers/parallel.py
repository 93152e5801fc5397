"""GNU parallel on two slots, ungrouped, which its manual advises for speed."""

import csv
import json
import os
import subprocess
import sys
import time

n = int(sys.argv[2])
started = time.perf_counter()
subprocess.run(
    ["parallel", "-j2", "--ungroup", "--joblog", "jobs", "/bin/true"],
    input=b"x\n" * n,
    env={**os.environ, "PARALLEL_SHELL": "/bin/sh"},
    check=True,
)
seconds = time.perf_counter() - started
version = subprocess.check_output(["parallel", "--version"], text=True).split()[2]
with open("jobs") as jobs:
    completed = sum(
        job["Exitval"] == job["Signal"] == "0" for job in csv.DictReader(jobs, delimiter="\t")
    )
print(json.dumps(dict(version=version, durable=False, seconds=seconds, completed=completed)))
