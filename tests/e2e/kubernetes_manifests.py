"""Applies packaging/kubernetes, and stands in for the kubelet of its Pods."""

import re

from harness import ROOT
from kubernetes_cluster import PATHS, documents_of


def apply_manifest(namespace, name):
    """The objects as the API server has stored them, by kind. An unknown field is refused."""
    return {
        kind: namespace.cluster.call(
            "POST", f"{PATHS[kind].format(namespace.name)}?fieldValidation=Strict", document
        )
        for kind, document in documents_of(ROOT / "packaging/kubernetes" / name)
    }


def admit_pod(namespace, workload):
    """The Pod that its controller would make. Only a Pod is held to the namespace's policy."""
    pod = workload["spec"]["template"]
    for claim in workload["spec"].get("volumeClaimTemplates", []):
        name = claim["metadata"]["name"]
        pod["spec"]["volumes"].append({"name": name, "persistentVolumeClaim": {"claimName": name}})
    pod["metadata"]["name"] = workload["metadata"]["name"]
    return namespace.call("POST", "pods?dryRun=All", pod)


def command_of(pod, replacements, given):
    """Its command and environment. `given` has the values that come from the cluster."""

    def localize(text):
        return re.sub("|".join(map(re.escape, replacements)), lambda m: replacements[m[0]], text)

    (container,) = pod["spec"]["containers"]
    env = {
        each["name"]: localize(each["value"]) if "value" in each else given[each["name"]]
        for each in container["env"]
    }
    words = [re.sub(r"\$\((\w+)\)", lambda m: env[m[1]], localize(w)) for w in container["args"]]
    return ["muster", *words], env
