#!/bin/bash
# A fleet's `start` for Slurm: one batch job for each worker, named after it. Any arguments go to
# sbatch. The nodes need `muster` on their PATH, and a route to MUSTER_SERVER.
set -euo pipefail

# MUSTER_TLS_CA is a file on this machine, so its contents travel instead.
if [[ -n ${MUSTER_TLS_CA:-} ]]; then
  CERTIFICATES=$(<"$MUSTER_TLS_CA")
  export CERTIFICATES
fi

# The token goes with the environment, and so is in neither the arguments nor the script.
sbatch --job-name="$MUSTER_WORKER" --export=ALL --no-requeue "$@" <<'JOB'
#!/bin/bash
set -eu
if [[ -n ${CERTIFICATES:-} ]]; then
  MUSTER_TLS_CA=$(mktemp)
  trap 'rm "$MUSTER_TLS_CA"' EXIT
  echo "$CERTIFICATES" >"$MUSTER_TLS_CA"
fi
muster worker --name "$MUSTER_WORKER" --fleet "$MUSTER_FLEET"
JOB
