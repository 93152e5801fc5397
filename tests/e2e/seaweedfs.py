"""A real S3 on loopback: SeaweedFS, which tools/install-seaweedfs installs."""

import contextlib
import json
import socket
import subprocess
import urllib.request
from pathlib import Path

from bazel_harness import INSTALLED
from harness import PATIENCE_S, Process, until

WEED = INSTALLED / "seaweedfs/bin/weed"
BUCKET = "builds"
KEY_ID, SECRET = "muster", "only/for+tests"
PARTS = ("master", "volume", "filer", "s3")
PORTS = (*(f"{part}.port{kind}" for part in PARTS for kind in ("", ".grpc")), "s3.port.https")


def free_ports(count):
    with contextlib.ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in held]


class SeaweedFs:
    """It has one bucket, and refuses all but one pair of keys."""

    def __init__(self, directory):
        self.dir = directory
        self.ports = dict(zip(PORTS, free_ports(len(PORTS)), strict=True))
        self.url = f"http://127.0.0.1:{self.ports['s3.port']}"
        self.tls_url = f"https://127.0.0.1:{self.ports['s3.port.https']}"
        self.certificate = directory / "s3.pem"
        self.variables = {
            "AWS_ENDPOINT_URL": self.url,
            "AWS_ACCESS_KEY_ID": KEY_ID,
            "AWS_SECRET_ACCESS_KEY": SECRET,
        }
        self._configure()
        self.process = Process(self._command(), directory / "weed", cwd=directory, env={})

    def end(self):
        self.process.end()
        # No flag moves these.
        for part in PARTS:
            port = self.ports[f"{part}.port.grpc"]
            Path(f"/tmp/seaweedfs-{part}-grpc-{port}.sock").unlink(missing_ok=True)

    def _configure(self):
        (self.dir / "data").mkdir()
        identity = {
            "name": "muster",
            "credentials": [{"accessKey": KEY_ID, "secretKey": SECRET}],
            "actions": ["Read", "Write", "List"],
        }
        (self.dir / "s3.json").write_text(json.dumps({"identities": [identity]}))
        command = (
            *("openssl", "req", "-x509", "-days", "1", "-nodes", "-subj", "/CN=s3"),
            *("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1"),
            *("-addext", "subjectAltName=IP:127.0.0.1", "-out", "s3.pem", "-keyout", "s3.key"),
        )
        subprocess.run(command, cwd=self.dir, check=True, capture_output=True)

    def _command(self):
        return [
            *(str(WEED), "server", "-dir=data", "-ip=127.0.0.1", "-ip.bind=127.0.0.1"),
            *("-master.peers=none", "-master.telemetry=false", "-master.volumeSizeLimitMB=256"),
            *("-volume.max=32", "-volume.preStopSeconds=0", "-filer.localSocket=filer.sock"),
            *("-s3", "-s3.ip.bind=127.0.0.1", "-s3.config=s3.json", "-s3.localSocket=s3.sock"),
            *("-s3.cert.file=s3.pem", "-s3.key.file=s3.key", "-s3.port.iceberg=0"),
            *(f"-{name}={port}" for name, port in self.ports.items()),
        ]

    def _ask(self, url, method="GET", body=None):
        """The body of a success, or else None."""
        assert self.process.poll() is None, self.process.err.read_text()
        request = urllib.request.Request(url, body, {"Accept": "application/json"}, method=method)
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with direct.open(request, timeout=PATIENCE_S) as response:
                return response.read()
        except OSError:
            return None

    def _filer(self, path, *request):
        """Its side door, which takes no signature."""
        return self._ask(
            f"http://127.0.0.1:{self.ports['filer.port']}/buckets/{BUCKET}/{path}", *request
        )

    def await_ready(self):
        # The first writes wait for volumes to be made.
        for name in ("first", "second"):
            until(
                "SeaweedFS stores",
                lambda name=name: self._filer(f"warm/{name}", "PUT", b"x" * 9999),
            )
        until("SeaweedFS serves S3", lambda: self._ask(f"{self.url}/healthz") is not None)

    def sizes(self, prefix):
        """Of the objects below it, by key."""
        listing = json.loads(self._filer(f"{prefix}/?limit=10000") or "{}")
        found = {}
        for entry in listing.get("Entries") or []:
            key = entry["FullPath"].removeprefix(f"/buckets/{BUCKET}/")
            is_directory = entry["Mode"] >> 31
            found |= self.sizes(key) if is_directory else {key: entry["FileSize"]}
        return found
