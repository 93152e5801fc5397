"""Stands in for the kubelets of a namespace: a Pod's command runs as a plain process."""

import base64
import re
import signal
import threading

from kubernetes_cluster import Refusal

POD_IP = "127.0.0.1"


class Kubelet:
    """It starts bound Pods, reports their status, and finishes their deletion."""

    def __init__(self, test, namespace):
        self.test = test
        self.namespace = namespace
        self.processes = {}  # By the name of the Pod.
        self.signalled = set()
        self.ending = threading.Event()

    def __enter__(self):
        self.thread = threading.Thread(target=self._run)
        self.thread.start()
        return self

    def __exit__(self, *_):
        self.ending.set()
        self.thread.join()

    def _run(self):
        while not self.ending.wait(0.05):
            pods = self.namespace.workers()
            for name in self.processes.keys() - pods.keys():
                self.processes[name].kill()
            for name, pod in pods.items():
                try:
                    self._tend(name, pod)
                except Refusal as refusal:
                    # The Pod or its Secret has just gone.
                    if refusal.status != 404:
                        raise

    def _tend(self, name, pod):
        process = self.processes.get(name)
        is_running = process is not None and process.poll() is None
        if "deletionTimestamp" in pod["metadata"]:
            if not is_running:
                self.namespace.remove_pods(name)
            elif name not in self.signalled:
                self.signalled.add(name)
                process.send_signal(signal.SIGTERM)
        elif process is None:
            if "nodeName" in pod["spec"] and pod["spec"]["containers"][0]["name"] == "worker":
                self._start(name, pod)
        elif not is_running and pod["status"]["phase"] == "Running":
            code = process.returncode if process.returncode >= 0 else 128 - process.returncode
            ending = {"exitCode": code, "message": process.err.read_text()[-200:] if code else ""}
            self._report(name, "Failed" if code else "Succeeded", {"terminated": ending})

    def _report(self, name, phase, state):
        status = {"phase": phase, "containerStatuses": [{"name": "worker", "state": state}]}
        self.namespace.call("PATCH", f"pods/{name}/status", {"status": status})

    def _start(self, name, pod):
        container = pod["spec"]["containers"][0]
        if container["image"] == "absent":
            waiting = {"reason": "ErrImagePull", "message": "no such image"}
            self._report(name, "Pending", {"waiting": waiting})
            return
        env = {each["name"]: self._value_of(each, pod) for each in container["env"]}
        for mount in container.get("volumeMounts", []):
            folder = self._mount(mount["name"], pod)
            env = {key: value.replace(mount["mountPath"], folder) for key, value in env.items()}
        command = [
            re.sub(r"\$\((\w+)\)", lambda found: env.get(found[1], found[0]), word)
            for word in container["command"]
        ]
        # A Pod cannot see the server's home.
        env["MUSTER_HOME"] = str(self.test.dir / name)
        self.processes[name] = self.test.start(*command, env=env)
        self._report(name, "Running", {"running": {}})

    def _secret(self, name, key):
        return base64.b64decode(self.namespace.call("GET", f"secrets/{name}")["data"][key]).decode()

    def _value_of(self, variable, pod):
        source = variable.get("valueFrom", {})
        if "secretKeyRef" in source:
            return self._secret(**source["secretKeyRef"])
        if "fieldRef" in source:
            fields = {"spec.nodeName": pod["spec"]["nodeName"], "status.podIP": POD_IP}
            return fields[source["fieldRef"]["fieldPath"]]
        return variable.get("value", "")

    def _mount(self, volume, pod):
        """Returns the folder that stands for it."""
        (secret,) = (each["secret"] for each in pod["spec"]["volumes"] if each["name"] == volume)
        folder = self.test.dir / f"{pod['metadata']['name']}-{volume}"
        folder.mkdir(exist_ok=True)
        for item in secret["items"]:
            (folder / item["path"]).write_text(self._secret(secret["secretName"], item["key"]))
        return str(folder)
