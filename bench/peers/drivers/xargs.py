"""xargs on two slots: little more than the cost of fork, exec and wait."""

import json
import subprocess
import sys
import time
from pathlib import Path

n = int(sys.argv[2])
with open("launched", "w") as launched:
    started = time.perf_counter()
    # -t lists every launch, and the exit status is zero only if all of them succeeded.
    subprocess.run(
        ["xargs", "-t", "-P2", "-n1", "/bin/true"], input=b"x\n" * n, stderr=launched, check=True
    )
    seconds = time.perf_counter() - started
version = subprocess.check_output(["xargs", "--version"], text=True).splitlines()[0].split()[-1]
completed = len(Path("launched").read_text().splitlines())
print(json.dumps(dict(version=version, durable=False, seconds=seconds, completed=completed)))
