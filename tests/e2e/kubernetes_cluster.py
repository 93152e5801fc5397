"""A real etcd, API server and scheduler on loopback. tools/install-kubernetes installs them."""

import contextlib
import http.client
import json
import os
import re
import secrets
import socket
import ssl
import subprocess
import tempfile
from pathlib import Path

from harness import PATIENCE_S, ROOT, Process, until

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
PROGRAMS = CACHE / "muster/kubernetes/bin"
QUIET = {"env": {}, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
NODES = ("n1", "n2", "n3")
CPUS_PER_NODE = 4
PATHS = {
    "Service": "/api/v1/namespaces/{}/services",
    "StatefulSet": "/apis/apps/v1/namespaces/{}/statefulsets",
    "Deployment": "/apis/apps/v1/namespaces/{}/deployments",
    "ServiceAccount": "/api/v1/namespaces/{}/serviceaccounts",
    "Role": "/apis/rbac.authorization.k8s.io/v1/namespaces/{}/roles",
    "RoleBinding": "/apis/rbac.authorization.k8s.io/v1/namespaces/{}/rolebindings",
}


def documents_of(manifest):
    """Each with its kind."""
    documents = manifest.read_text().split("---\n")
    return [(re.search(r"^kind: (\w+)", each, re.MULTILINE)[1], each) for each in documents]


def free_ports(count):
    with contextlib.ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in held]


def make_certificate(stem, subject):
    """Self-signed, for 127.0.0.1. Returns the paths of the certificate and its key."""
    paths = (f"{stem}.crt", f"{stem}.key")
    key = ("-noenc", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256")
    names = ("-subj", subject, "-addext", "subjectAltName=IP:127.0.0.1")
    files = ("-out", paths[0], "-keyout", paths[1])
    subprocess.run(
        ["openssl", "req", "-x509", *key, *names, *files], check=True, capture_output=True
    )
    return paths


def write_kubeconfig(file, cluster, user, namespace="default"):
    context = {"cluster": "c", "user": "u", "namespace": namespace}
    config = {
        "current-context": "c",
        "contexts": [{"name": "c", "context": context}],
        "clusters": [{"name": "c", "cluster": cluster}],
        "users": [{"name": "u", "user": user}],
    }
    file.write_text(json.dumps(config))
    return str(file)


class Refusal(Exception):
    def __init__(self, status, body):
        super().__init__(status, body)
        self.status = status


class Cluster(contextlib.ExitStack):
    """It has three nodes, and no kubelet, controller manager or autoscaler."""

    def start(self):
        if not (PROGRAMS / "kube-apiserver").exists():
            raise AssertionError("Kubernetes is not installed: run tools/install-kubernetes")
        self.dir = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="muster-kube-")))
        self.certificate, self.key = make_certificate(self.dir / "server", "/CN=kubernetes")
        self.admin_identity = make_certificate(self.dir / "admin", "/CN=a/O=system:masters")
        self.trust = ssl.create_default_context(cafile=self.certificate)
        self.token = secrets.token_hex()
        self.port, etcd, peers = free_ports(3)
        self._start_etcd(f"http://127.0.0.1:{etcd}", f"http://127.0.0.1:{peers}")
        self._start_api_server(f"http://127.0.0.1:{etcd}")
        admin = write_kubeconfig(self.dir / "admin", self.address(), {"token": self.token})
        self._start("kube-scheduler", kubeconfig=admin, leader_elect="false", secure_port=0)
        for name in NODES:
            metadata = {"name": name, "labels": {"kubernetes.io/hostname": name}}
            room = {"cpu": str(CPUS_PER_NODE), "memory": "64Gi", "pods": "110"}
            self.call("POST", "/api/v1/nodes", {"metadata": metadata, "status": {"capacity": room}})

    def _start(self, program, **flags):
        words = [f"--{name.replace('_', '-')}={value}" for name, value in flags.items()]
        command = [str(PROGRAMS / program), *words]
        process = Process(command, self.dir / program, cwd=self.dir, env={"HOME": str(self.dir)})
        self.callback(process.end)
        return process

    def _start_etcd(self, clients, peers):
        self._start(
            "etcd",
            data_dir="etcd",
            unsafe_no_fsync="true",
            listen_client_urls=clients,
            advertise_client_urls=clients,
            listen_peer_urls=peers,
            initial_advertise_peer_urls=peers,
            initial_cluster=f"default={peers}",
        )
        # So that version 1 is already too old to watch from.
        put = [PROGRAMS / "etcdctl", f"--endpoints={clients}", "put", "age", "1"]
        for _ in range(2):
            until("etcd takes a write", lambda: subprocess.call(put, **QUIET) == 0)

    def _start_api_server(self, etcd):
        (self.dir / "tokens.csv").write_text(f"{self.token},admin,1,system:masters\n")
        server = self._start(
            "kube-apiserver",
            etcd_servers=etcd,
            bind_address="127.0.0.1",
            advertise_address="127.0.0.1",
            secure_port=self.port,
            tls_cert_file=self.certificate,
            tls_private_key_file=self.key,
            client_ca_file=self.admin_identity[0],
            token_auth_file="tokens.csv",
            authorization_mode="RBAC",
            service_account_issuer="muster",
            service_account_key_file=self.certificate,
            service_account_signing_key_file=self.key,
            service_cluster_ip_range="10.0.0.0/24",
            endpoint_reconciler_type="none",
            disable_admission_plugins="ServiceAccount,TaintNodesByCondition",
        )
        until("Kubernetes is ready", lambda: server.poll() is not None or self.answers("/readyz"))
        if server.poll() is not None:
            raise AssertionError(server.err.read_text()[-2000:])

    def address(self, port=None):
        """As a kubeconfig's cluster."""
        url = f"https://127.0.0.1:{port or self.port}"
        return {"server": url, "certificate-authority": self.certificate}

    def connect(self):
        return http.client.HTTPSConnection(
            "127.0.0.1", self.port, context=self.trust, timeout=PATIENCE_S
        )

    def call(self, method, path, body=None, token=None):
        """As the administrator, by default. A body that is text is YAML."""
        kind = "merge-patch+json" if method == "PATCH" else "json"
        if isinstance(body, str):
            kind = "yaml"
        elif body is not None:
            body = json.dumps(body)
        headers = {
            "Authorization": f"Bearer {token or self.token}",
            "Content-Type": f"application/{kind}",
        }
        with contextlib.closing(self.connect()) as connection:
            connection.request(method, path, body, headers)
            response = connection.getresponse()
            answer = response.read()
        if response.status >= 300:
            raise Refusal(response.status, answer)
        return json.loads(answer) if answer.startswith(b"{") else answer

    def answers(self, path, token=None):
        try:
            return bool(self.call("GET", path, token=token))
        except (OSError, Refusal):
            return False


class Namespace:
    """A new one, with the example's RBAC applied. `token` is that of its service account."""

    def __init__(self, cluster):
        self.cluster = cluster
        self.name = f"test-{secrets.token_hex(4)}"
        self.path = f"/api/v1/namespaces/{self.name}"
        cluster.call("POST", "/api/v1/namespaces", {"metadata": {"name": self.name}})
        for kind, document in documents_of(ROOT / "packaging/kubernetes/rbac.yaml"):
            cluster.call("POST", PATHS[kind].format(self.name), document)
        self.token = self.call("POST", "serviceaccounts/muster/token", {})["status"]["token"]
        until("the role is in force", lambda: cluster.answers(f"{self.path}/pods", self.token))

    def call(self, method, path, body=None):
        return self.cluster.call(method, f"{self.path}/{path}", body)

    def list(self, path):
        return {each["metadata"]["name"]: each for each in self.call("GET", path)["items"]}

    def workers(self):
        return self.list("pods?labelSelector=app.kubernetes.io/name=muster-worker")

    def await_deletion(self, version):
        """The first Pod to be deleted since that version of the list."""
        headers = {"Authorization": f"Bearer {self.cluster.token}"}
        with contextlib.closing(self.cluster.connect()) as connection:
            path = f"{self.path}/pods?watch=true&resourceVersion={version}"
            connection.request("GET", path, headers=headers)
            events = map(json.loads, connection.getresponse())
            return next(event["object"] for event in events if event["type"] == "DELETED")

    def add_pod(self, name, node=None, cpu=0, labels=None):
        """One that no kubelet runs."""
        container = {"name": "other", "image": "other", "resources": {"requests": {"cpu": cpu}}}
        spec = {"containers": [container], "nodeName": node}
        self.call("POST", "pods", {"metadata": {"name": name, "labels": labels}, "spec": spec})

    def remove_pods(self, name=""):
        """At once: the one with that name, or else all."""
        self.call("DELETE", f"pods/{name}".rstrip("/"), {"gracePeriodSeconds": 0})
