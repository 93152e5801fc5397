#!/bin/bash
# A fleet's `stop` for Slurm. It finds the job by name, so it needs nothing from `start`, and it
# succeeds if the job has ended or was never submitted.
set -euo pipefail

scancel --user="$(id -un)" --name="$MUSTER_WORKER"
