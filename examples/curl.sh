#!/bin/bash
# Submits a job with curl, follows its log, and exits 0 if it succeeded.
# It uses the server of this machine, unless MUSTER_URL and MUSTER_TOKEN name another.
set -euo pipefail

card=${MUSTER_HOME:-${XDG_STATE_HOME:-$HOME/.local/state}/muster}/server.json
url=${MUSTER_URL:-http://$(jq -r .http "$card")}
token=${MUSTER_TOKEN:-$(jq -r .token "$card")}

# The token goes by a pipe, since every account on a machine can read a command line.
api() {
  local path=$1
  shift
  curl --silent --show-error --fail-with-body --no-buffer \
    --header @<(echo "Authorization: Bearer $token") "$url/v1/$path" "$@"
}

# shellcheck disable=SC2016  # The task's shell expands $n.
job=$(api jobs --json '{
  "name": "countdown",
  "spec": {"command": {"argv": ["sh", "-c", "for n in 3 2 1; do echo $n; sleep 0.2; done"]}}
}' | jq .job)
echo "job $job is submitted" >&2

api "jobs/$job/logs?follow=true"

state=$(api "jobs/$job?wait_ms=60000" | jq -r .state)
echo "job $job has $state" >&2
[[ $state == succeeded ]]
