# Up to eight workers on the server's own machine, and none while there is no work.
# docs/fleets.md explains every key.
#   muster fleet apply examples/fleet.yaml
name: ci
scheduling: packed # Or distributed.

worker:
  cpu: 1
  mem: 1Gi
  labels: {os: linux}

# For a fixed number, write "size: 4" in its place.
autoscale:
  min: 0
  max: 8
  cooldown: 30s

provider:
  process: {}
  # Or, in its place, one of:
  # command: {start: [./start-vm], stop: [./stop-vm]}
  # kubernetes: {namespace: ci, image: example/worker:v1}
