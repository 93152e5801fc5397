"""Fleets of Pods, with a real API server and scheduler, and the example's RBAC and no more."""

import base64
import json
import shutil
import signal
import ssl
import threading
import unittest
from collections import Counter

from fleet_harness import FleetTest
from harness import gate, until
from kubernetes_cluster import (
    CPUS_PER_NODE,
    NODES,
    Cluster,
    Namespace,
    Refusal,
    free_ports,
    make_certificate,
    write_kubeconfig,
)
from kubernetes_kubelet import Kubelet
from kubernetes_manifests import admit_pod, apply_manifest, command_of
from kubernetes_proxy import Handler, Proxy, status

SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict"
CLUSTER = Cluster()


def setUpModule():
    unittest.enterModuleContext(CLUSTER).start()


class KubernetesTest(FleetTest):
    def setUp(self):
        super().setUp()
        self.namespace = self.add_namespace()
        self.kubeconfig = self.write_kubeconfig()
        (self.port,) = free_ports(1)
        self.start_server()

    def start_server(self, *flags):
        """Always on one port, as Pods are told of only one."""
        ports = ("--listen", f"127.0.0.1:{self.port}", "--http", "127.0.0.1:0")
        server = self.start("muster", "server", "--json", *ports, *flags)
        self.server = self.await_ready(server, server.out.read_text)
        self.server_flags = flags

    def add_namespace(self):
        namespace = Namespace(CLUSTER)
        self.addCleanup(namespace.remove_pods)
        namespace.kubelet = self.enterContext(Kubelet(self, namespace))
        return namespace

    def write_kubeconfig(self, name="kubeconfig", cluster=(), user=None):
        user = user or {"token": self.namespace.token}
        cluster = CLUSTER.address() | dict(cluster)
        return write_kubeconfig(self.dir / name, cluster, user, self.namespace.name)

    def provider(self, **settings):
        return {"kubernetes": {"image": "worker:v1", "kubeconfig": self.kubeconfig, **settings}}

    def apply(self, settings=(), **keys):
        self.apply_fleet(provider=self.provider(**dict(settings)), **keys)

    def grow(self, size, settings=(), **keys):
        self.apply(settings, size=size, **keys)
        self.await_fleet(idle=size, outdated=0)

    def pods(self):
        return self.namespace.workers()

    def pods_per_node(self):
        return sorted(Counter(pod["spec"].get("nodeName") for pod in self.pods().values()).values())

    def await_problem(self, text):
        until(f"the fleet's problem is {text!r}", lambda: text in self.fleet()["problem"])

    def await_replacement(self, name, size):
        until(f"{name} is replaced", lambda: len(self.pods().keys() - {name}) == size)
        self.await_fleet(idle=size)
        self.assertNotIn(name, self.pods())

    def delete_fleet(self, name="ci"):
        self.muster("fleet", "delete", name)
        until(f"{name} is gone", lambda: not self.fleet(name))

    def assert_nothing_is_left(self, namespace=None):
        self.assertEqual((namespace or self.namespace).workers(), {})
        self.assertEqual((namespace or self.namespace).list("secrets"), {})


class Pods(KubernetesTest):
    def test_a_sweep_grows_a_fleet_from_zero_and_leaves_nothing_behind(self):
        self.apply(autoscale={"min": 0, "max": 3, "cooldown": "200ms"})
        job = self.submit("--array", "1-6", sh=gate())
        self.await_fleet(busy=3, nodes=1)
        pods = self.pods()
        self.assertEqual(
            {name: pod["spec"]["nodeName"] for name, pod in pods.items()},
            {name: worker["node"] for name, worker in self.members().items()},
        )
        (secret,) = self.namespace.list("secrets").values()
        token = base64.b64decode(secret["data"]["token"]).decode()
        self.assertNotIn(token, json.dumps(pods))
        self.assertNotEqual(token, self.card()["token"])

        self.open_gate()
        self.muster("wait", job)
        self.await_fleet(desired=0)
        self.assert_nothing_is_left()

    def test_a_distributed_fleet_spreads(self):
        self.grow(3, scheduling="distributed")
        self.assertEqual(self.pods_per_node(), [1, 1, 1])

    def test_only_an_idle_worker_is_safe_to_evict(self):
        def marks():
            return [pod["metadata"]["annotations"][SAFE_TO_EVICT] for pod in self.pods().values()]

        self.grow(1)
        until("it is safe to evict", lambda: marks() == ["true"])
        job, _ = self.hold()
        until("it is not", lambda: marks() == ["false"])
        self.open_gate()
        self.assert_undisturbed(job)
        until("it is safe again", lambda: marks() == ["true"])

    def test_a_pod_that_is_deleted_finishes_its_task_and_is_replaced(self):
        self.grow(1)
        job, name = self.hold()
        self.namespace.call("DELETE", f"pods/{name}")
        self.namespace.kubelet.processes[name].await_remark("draining")
        self.open_gate()
        self.assert_undisturbed(job)
        self.await_replacement(name, size=1)

    def test_a_pod_that_fails_is_deleted_and_replaced(self):
        self.grow(1)
        (name,) = self.pods()
        self.namespace.kubelet.processes[name].kill()
        self.await_replacement(name, size=1)

    def test_workers_get_the_authority_of_a_server_with_tls(self):
        certificate, key = make_certificate(self.dir / "muster", "/CN=muster")
        self.server.end(signal.SIGTERM)
        self.env["MUSTER_TLS_CA"] = certificate
        self.start_server("--tls-cert", certificate, "--tls-key", key)
        del self.env["MUSTER_TLS_CA"]
        trust = ("--tls-ca", certificate)
        self.muster("fleet", "apply", self.write_fleet(provider=self.provider(), size=1), *trust)
        self.assertEqual(self.muster("run", *trust, sh="echo private").out, "private\n")

    def test_a_fleet_moves_to_another_namespace(self):
        certificate, key = CLUSTER.admin_identity
        self.write_kubeconfig(user={"client-certificate": certificate, "client-key": key})
        other = self.add_namespace()
        self.grow(2)
        self.grow(2, {"namespace": other.name})
        self.assertEqual(len(other.workers()), 2)
        self.assert_nothing_is_left()
        self.delete_fleet()
        self.assert_nothing_is_left(other)

    def test_a_pod_of_no_member_is_deleted_unless_it_is_another_installations(self):
        self.grow(1)
        ((name, pod),) = self.pods().items()
        labels = pod["metadata"]["labels"]
        self.namespace.add_pod("theirs", labels=labels | {"muster/owner": "another"})
        self.namespace.add_pod("stray", labels=labels)
        until("the stray has gone", lambda: "stray" not in self.pods())
        self.assertEqual(self.pods().keys(), {name, "theirs"})
        self.delete_fleet()
        self.assertEqual(self.pods().keys(), {"theirs"})


class Gathering(KubernetesTest):
    def setUp(self):
        """Three idle workers, each on a node that had room for only one."""
        super().setUp()
        for node in NODES:
            self.namespace.add_pod(f"filler-{node}", node, cpu=CPUS_PER_NODE - 1)
        self.apply(autoscale={"min": 3, "max": 12, "min_idle": 3, "cooldown": "1h"})
        self.await_fleet(idle=3, nodes=3)
        self.strays = self.pods().keys()

    def allow_gathering(self):
        self.apply(autoscale={"min": 3, "max": 12, "min_idle": 3, "cooldown": "200ms"})

    def test_strays_come_together_and_the_buffer_never_dips(self):
        def is_gathered():
            fleet = self.fleet()
            self.assertGreaterEqual(fleet["idle"], 3)
            return fleet["nodes"] == 1 and self.pods_per_node() == [3]

        for node in NODES:
            self.namespace.remove_pods(f"filler-{node}")
        self.allow_gathering()
        until("the workers share one node", is_gathered)

    def test_strays_stay_where_there_is_no_room_for_their_replacements(self):
        since = self.namespace.call("GET", "pods")["metadata"]["resourceVersion"]
        self.allow_gathering()
        deleted = self.namespace.await_deletion(since)
        self.assertNotIn("nodeName", deleted["spec"])
        self.assertLessEqual(self.strays, self.pods().keys())
        self.assertEqual(self.fleet()["idle"], 3)


class Problems(KubernetesTest):
    def assert_shown(self, text, settings=(), **keys):
        """And that the fleet can be deleted all the same."""
        self.apply(settings, size=1, **keys)
        self.await_problem(text)
        self.delete_fleet()
        self.assert_nothing_is_left()

    def test_what_keeps_a_pod_from_running_is_shown_in_the_words_of_kubernetes(self):
        self.assert_shown("3 Insufficient cpu", worker={"cpu": CPUS_PER_NODE + 1})
        self.assert_shown("ErrImagePull: no such image", {"image": "absent"})
        self.assert_shown('unknown field "spec.toleration"', {"pod": {"spec": {"toleration": []}}})
        crash = ["sh", "-c", "echo no licence >&2; exit 3"]
        self.assert_shown("exited with code 3: no licence", {"command": crash})

    def test_credentials_that_do_not_work_are_shown(self):
        stranger, _ = make_certificate(self.dir / "stranger", "/CN=stranger")
        self.assert_shown('cannot list resource "pods"', {"namespace": "default"})
        self.assert_shown('has no context named "typo"', {"context": "typo"})
        self.write_kubeconfig(cluster={"certificate-authority": stranger})
        self.assert_shown("its certificate is not trusted")
        self.write_kubeconfig(cluster={"tls-server-name": "other.invalid"})
        self.assert_shown("hostname mismatch")

    def test_a_token_is_read_again_when_it_is_refused(self):
        (self.dir / "token").write_text("expired")
        self.write_kubeconfig(user={"tokenFile": "token"})
        self.apply(size=1)
        self.await_problem("Unauthorized")
        (self.dir / "token").write_text(self.namespace.token)
        self.await_fleet(idle=1)

    def test_a_plugin_gives_the_token_and_verification_can_be_turned_off(self):
        answer = json.dumps({"status": {"token": self.namespace.token}})
        (command,) = self.write_script("plugin", f"echo '{answer}'")
        careless = {"certificate-authority": "", "insecure-skip-tls-verify": True}
        self.write_kubeconfig(cluster=careless, user={"exec": {"command": command}})
        self.grow(1)


class Stress(KubernetesTest):
    def setUp(self):
        super().setUp()
        self.proxy = self.enterContext(Proxy(CLUSTER))
        self.write_kubeconfig(cluster=CLUSTER.address(self.proxy.server_port))

    def hold_a_create(self, after):
        """Returns an event that lets it go on, and one that says it has."""
        released, landed = threading.Event(), threading.Event()
        self.addCleanup(released.set)

        def hold(handler):
            released.wait()
            try:
                handler.forward()
            finally:
                landed.set()

        self.proxy.plans["create"] = [*[Handler.forward] * after, hold]
        return released, landed

    def await_calls(self, verb, count):
        until(f"{count} calls to {verb}", lambda: len(self.proxy.calls_to(verb)) >= count)
        return self.proxy.calls_to(verb)

    def test_a_server_killed_in_mid_scale_leaves_no_extra_pod(self):
        released, landed = self.hold_a_create(after=3)
        self.apply(size=5)
        self.await_calls("create", 4)
        before = self.pods().keys()
        self.restart_server()
        self.await_fleet(idle=5)
        released.set()
        until("the dead server's create has landed", landed.is_set)
        self.assertEqual(self.pods().keys(), self.members().keys())
        self.assertLess(before, self.pods().keys())
        self.assertTrue(any("continue" in call.query for call in self.proxy.calls_to("list")))

        self.muster("fleet", "scale", "ci", 0)
        self.restart_server()
        self.await_fleet(desired=0)
        self.assert_nothing_is_left()

    def test_a_member_stopped_while_its_pod_is_being_created_leaves_none(self):
        released, landed = self.hold_a_create(after=0)
        self.apply(size=1)
        self.await_calls("create", 1)
        self.muster("fleet", "scale", "ci", 0)
        self.await_fleet(stopping=1)
        released.set()
        self.await_fleet(desired=0)
        until("the create has landed", landed.is_set)
        self.assert_nothing_is_left()

    def test_a_server_stops_while_the_api_server_says_nothing(self):
        self.hold_a_create(after=0)
        self.apply(size=1)
        self.await_calls("create", 1)
        self.server.send_signal(signal.SIGTERM)
        # Well short of the time for which it would wait for an answer.
        self.assertEqual(self.server.wait(15), 0)

    def test_it_waits_as_long_as_it_is_told_to(self):
        def slow_down(handler):
            handler.answer(429, status(429, "too many requests"), **{"Retry-After": 1})

        self.proxy.plans["create"] = [slow_down, lambda handler: handler.answer(503, "down")]
        self.proxy.plans["watch"] = [slow_down]
        self.grow(1)
        for verb in ("create", "watch"):
            first, second, *_ = self.await_calls(verb, 2)
            self.assertGreaterEqual(second.at - first.at, 1)
        self.assertEqual(len(self.proxy.calls_to("create")), 3)

    def test_a_watch_resumes_where_it_broke(self):
        self.grow(1)
        (name,) = self.pods()
        self.lose_unseen(name)
        self.await_replacement(name, size=1)
        first, second = self.proxy.calls_to("watch")
        self.assertGreater(*(int(call.query["resourceVersion"]) for call in (second, first)))
        self.assertEqual(len(self.proxy.calls_to("list")), 1)

    def test_a_watch_that_times_out_resumes_from_its_bookmark(self):
        self.proxy.plans["watch"] = [lambda handler: handler.forward(timeoutSeconds=4)]
        self.apply({"image": "absent"}, size=1)
        self.await_problem("ErrImagePull")
        self.namespace.add_pod("unwatched")
        (pod,) = self.pods().values()
        resumed_from = self.await_calls("watch", 2)[1].query["resourceVersion"]
        self.assertGreater(int(resumed_from), int(pod["metadata"]["resourceVersion"]))

    def test_it_lists_again_after_either_kind_of_410(self):
        def as_status(handler):
            handler.answer(410, status(410, "too old resource version"))

        def as_event(handler):
            handler.forward(resourceVersion=1)

        self.grow(1)
        for lists, refuse in enumerate([as_status, as_event], start=2):
            self.proxy.plans["watch"] = [refuse]
            (name,) = self.pods()
            self.lose_unseen(name)
            self.await_replacement(name, size=1)
            self.assertEqual(len(self.proxy.calls_to("list")), lists)

    def lose_unseen(self, name):
        """The Pod goes while the watch shows nothing, and then the watch breaks."""
        until("there is a watch", lambda: self.proxy.watches)
        self.proxy.drops_events = True
        self.namespace.remove_pods(name)
        self.proxy.break_watches()


class Manifests(FleetTest):
    """Those of packaging/kubernetes."""

    def setUp(self):
        super().setUp()
        self.namespace = Namespace(CLUSTER)
        policy = {"pod-security.kubernetes.io/enforce": "restricted"}
        CLUSTER.call("PATCH", self.namespace.path, {"metadata": {"labels": policy}})

    def refuses_root(self):
        pod = {"metadata": {"name": "p"}, "spec": {"containers": [{"name": "c", "image": "i"}]}}
        try:
            self.namespace.call("POST", "pods?dryRun=All", pod)
        except Refusal as refusal:
            return "runAsNonRoot" in str(refusal)

    def test_they_are_accepted_as_restricted_and_their_commands_make_a_pool(self):
        until("the policy is in force", self.refuses_root)
        objects = apply_manifest(self.namespace, "server.yaml")
        objects |= apply_manifest(self.namespace, "worker.yaml")
        server = admit_pod(self.namespace, objects["StatefulSet"])
        worker = admit_pod(self.namespace, objects["Deployment"])
        (container,) = server["spec"]["containers"]
        ports = {port["name"]: port["containerPort"] for port in container["ports"]}
        service = objects["Service"]["spec"]
        self.assertEqual({port["targetPort"]: port["port"] for port in service["ports"]}, ports)
        self.assertLessEqual(service["selector"].items(), server["metadata"]["labels"].items())
        self.assertIn(server["spec"]["serviceAccountName"], self.namespace.list("serviceaccounts"))

        certificate, _ = make_certificate(self.dir / "tls", "/CN=muster")
        self.env["MUSTER_TLS_CA"] = shutil.copy(certificate, self.dir / "ca.crt")
        grpc, https = (f"127.0.0.1:{port}" for port in free_ports(2))
        here = {mount["mountPath"]: str(self.dir) for mount in container["volumeMounts"]} | {
            f"0.0.0.0:{ports['grpc']}": grpc,
            f"muster:{ports['grpc']}": grpc,
            f"0.0.0.0:{ports['https']}": https,
        }
        command, env = command_of(server, here, {})
        self.await_ready(self.start(*command, env=env), (self.home / "server.json").exists)
        trust = ssl.create_default_context(cafile=certificate)
        for probe in (container[name]["httpGet"] for name in ("livenessProbe", "readinessProbe")):
            self.assertEqual((probe["port"], probe["scheme"]), ("https", "HTTPS"))
            until("it passes", lambda path=probe["path"]: self.http_get(path, trust)[0] == 200)

        token = self.muster("token", "create", "--user", "pods", "--role", "worker").out
        command, env = command_of(worker, here, {"POD": "p1", "NODE": "n1", "MUSTER_TOKEN": token})
        self.start(*command, env=env | {"MUSTER_HOME": str(self.dir / "elsewhere")})
        self.assertEqual(self.muster("run", sh="echo $MUSTER_WORKER").out, "p1\n")


if __name__ == "__main__":
    unittest.main()
