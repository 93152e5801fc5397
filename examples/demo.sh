#!/bin/bash
# Compresses and checksums Muster's own sources on two workers. It keeps to a scratch directory and
# free loopback ports, and leaves nothing behind.
#
#   examples/demo.sh [FOLDER OF THE muster PROGRAM]
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
programs=$(realpath -m "${1:-$root/build/release}")
if [[ ! -x $programs/muster ]]; then
  echo "There is no $programs/muster; 'make demo' builds it." >&2
  exit 1
fi

scratch=$(mktemp -d --tmpdir muster-demo-XXXXXX)
export PATH=$programs:$PATH MUSTER_HOME=$scratch/home
unset MUSTER_SERVER MUSTER_TOKEN MUSTER_TLS_CA MUSTER_PARTITION MUSTER_QUEUE
unset MUSTER_TLS_CLIENT_CERT MUSTER_TLS_CLIENT_KEY
started=()

# The state is scratch, so nothing needs to drain. A worker's tasks end with it.
clean_up() {
  trap '' INT TERM HUP
  for pid in "${started[@]}"; do
    kill -KILL "$pid" || true
    wait "$pid" || true
  done 2>/dev/null
  rm -rf "$scratch"
}
trap clean_up EXIT
trap 'exit 130' INT
trap 'exit 143' TERM HUP

explain() { printf '\n# %s\n' "$1"; }

# Shows a command, and runs exactly that.
type_in() {
  printf '$ %s\n' "$1"
  eval "$1"
}

# start_worker NAME COMMAND: runs it in the background, and returns once that worker has joined.
start_worker() {
  printf '$ %s &\n' "$2"
  eval "exec $2" >"$scratch/$1.log" 2>&1 &
  started+=($!)
  until [[ $(muster workers --json 2>/dev/null) == *"\"$1\""* ]]; do
    if ! kill -0 $! 2>/dev/null; then
      cat "$scratch/$1.log" >&2
      exit 1
    fi
    sleep 0.1
  done
}

cd "$scratch"
cp -r "$root/src" "$root/proto" .
cat >pack <<'END'
#!/bin/sh
gzip --best --keep --force --no-name "$1" && sha256sum "$1.gz"
END
chmod +x pack

explain 'A server with a worker, and then a second worker.'
start_worker first 'muster up --name first --cpu 1 --listen 127.0.0.1:0 --http 127.0.0.1:0'
start_worker second 'muster worker --name second --cpu 1'
type_in 'muster workers'

explain 'One task for each source file, in a copy of the sources.'
type_in 'cat pack'
type_in 'find src proto -type f | sort > files.txt'
type_in 'muster submit --name pack --each-line files.txt --retries 2 -- ./pack {line}'
type_in 'muster wait pack'

explain 'What became of each task, and which worker ran how many.'
type_in 'muster tasks pack | sed -n 1,6p'
type_in 'muster tasks pack --csv | tail -n +2 | cut -d, -f6 | sort | uniq -c'

explain 'Their output is kept, and it checks out.'
type_in 'muster logs pack > SHA256SUMS'
type_in 'head -n 3 SHA256SUMS'
# shellcheck disable=SC2016 # type_in expands it.
type_in 'sha256sum --check --quiet SHA256SUMS && echo "all $(wc -l < SHA256SUMS) match"'

explain "That was the demo. For work of your own, start with: $programs/muster up"
