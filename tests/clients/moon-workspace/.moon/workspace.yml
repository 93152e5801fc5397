projects:
  app: app
telemetry: false
remote:
  # Tests name the real one in MOON_REMOTE_HOST.
  host: grpc://127.0.0.1:7420
  auth:
    token: MUSTER_TOKEN
