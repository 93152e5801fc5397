"""The HTTP API: its routes and who may use them, its JSON, its streams and its limits."""

import base64
import http.client
import json
import re
import socket
import unittest
from urllib.parse import quote

import jsonschema
from harness import HELD, PATIENCE_S, ROOT, gate, pick, until
from postgres_harness import ClusterTest
from roles import ROLE_OF, queue_file
from rpc import METHODS, Api

from web import EVENTS, Web, WebTest, shell

YAML = {"Content-Type": "application/yaml"}
# They are for workers, or stream both ways.
ONLY_GRPC = {"Sync", "AppendOutput", "GetTemplate", "Session", "SubmitStream"}
NOT_FOR_BROWSERS = {"Submit", "Upload", "ApplyQueues", "ApplyFleet", "DeleteFleet"}
NOT_FOR_BROWSERS |= {"CreateToken", "ListTokens", "RevokeToken", "CreateTicket", "SignIn"}


class Routes(WebTest):
    def operations(self):
        """(name, method, path) of each that needs a token."""
        yield "GetOpenApi", "GET", "/openapi.json"
        for path, methods in self.web.get("/openapi.json")["paths"].items():
            for method, operation in methods.items():
                if operation.get("security") != []:
                    yield operation["operationId"], method.upper(), re.sub("{.*}", "x", path)

    def test_every_route_refuses_no_token_and_the_wrong_role(self):
        role_of = ROLE_OF | {"GetMetrics": "user", "GetOpenApi": "user"}
        ticket = Web(self, self.web.post("/v1/tickets")["secret"])
        callers = {role: self.web.user("ann", role) for role in ("user", "worker", "admin")}
        callers |= {"none": Web(self, ""), "wrong": Web(self, "x" * 64), "ticket": ticket}
        callers["pass"] = Web(self, ticket.post("/v1/passes")["secret"])
        seen = set()
        for name, method, path in self.operations():
            seen.add(name)
            for role, web in callers.items():
                with self.subTest(name, role=role), web.open(method, path) as response:
                    is_allowed = {
                        "ticket": name == "SignIn",
                        "pass": name not in NOT_FOR_BROWSERS,
                    }.get(role, role in ("admin", role_of[name]) or role_of[name] == "any")
                    wanted = 401 if role in ("none", "wrong") else None if is_allowed else 403
                    got = response.status if response.status in (401, 403) else None
                    self.assertEqual(got, wanted)
                    self.assertLess(response.status, 500)
        self.assertEqual(seen - {"GetMetrics", "GetOpenApi"}, set(METHODS) - ONLY_GRPC)

    def test_the_manual_has_every_route(self):
        manual = (ROOT / "docs/http.md").read_text()
        listed = set(re.findall(r"`(\w+) (/v1/\S+)` \| (\w+)", manual))
        paths = self.web.get("/openapi.json")["paths"]
        served = {
            (method.upper(), path, operation["operationId"])
            for path in paths
            for method, operation in paths[path].items()
            if path.startswith("/v1/")
        }
        self.assertEqual(listed, served)

    def test_answers_match_their_schemas(self):
        self.start_worker()
        self.web.wait(self.web.submit("printf '\\377'; exit 3", name="x", tags={"a": "b"}))
        document = self.web.get("/openapi.json")
        self.assertIn("Higher goes first", json.dumps(document["components"]))
        for schema in document["components"]["schemas"].values():
            schema.setdefault("additionalProperties", "properties" not in schema)
        for path, methods in document["paths"].items():
            content = methods.get("get", {"responses": {"200": {}}})["responses"]["200"]
            if described := content.get("content", {}).get("application/json"):
                with self.subTest(path):
                    schema = described["schema"] | {"components": document["components"]}
                    jsonschema.validate(self.web.get(path.replace("{job}", "x")), schema)

    def test_the_page_needs_no_token_and_nothing_is_open_to_other_sites(self):
        page = Web(self, "").open("GET", "/", headers={"Origin": "http://localhost:1"})
        self.assertIn(b"app.js", page.read())
        self.assertIn("frame-ancestors 'none'", page.headers["Content-Security-Policy"])
        asked = Web(self, "").open("OPTIONS", "/v1/jobs", headers={"Origin": "http://localhost:1"})
        self.assertEqual((asked.status, asked.headers["Allow"]), (405, "POST, GET"))
        for response in (page, asked, self.web.open("POST", "/v1/passes")):
            self.assertNotRegex(str(response.headers), "(?i)access-control|set-cookie")


class Vouchers(WebTest):
    def sign_in(self, web, **request):
        ticket = Web(self, web.post("/v1/tickets", **request)["secret"])
        return Web(self, ticket.post("/v1/passes")["secret"])

    def test_a_pass_is_its_tokens_user_outlasts_a_restart_and_ends_with_the_token(self):
        ann = self.web.user("ann")
        secret = self.sign_in(ann).token
        self.assertNotIn(ann.token, secret)
        self.restart_server()
        browser = Web(self, secret)
        self.assertEqual(pick(browser.get("/v1/caller"), "user", "role"), ("ann", "user"))
        changes = browser.stream("/v1/changes")
        next(changes)
        self.web.read("DELETE", f"/v1/tokens/{self.web.get('/v1/tokens')['tokens'][0]['id']}")
        self.assertEqual(list(changes)[-1]["data"]["error"]["code"], "unauthenticated")
        browser.refusal(401, "GET", "/v1/caller")

    def test_a_pass_expires_and_no_part_of_it_can_be_changed(self):
        brief = self.sign_in(self.web, pass_ms=1)
        until("it has expired", lambda: brief.open("GET", "/v1/caller").status == 401)
        self.assertIn("expired", brief.refusal(401, "GET", "/v1/caller"))
        parts = self.sign_in(self.web.user("ann")).token.split(".")
        admins = brief.token.split(".")[3]
        for index, other in enumerate(["ticket", "9" * 14, "1", admins, "0" * 32]):
            changed = ".".join([*parts[:index], other, *parts[index + 1 :]])
            Web(self, changed).refusal(401, "GET", "/v1/caller")
        self.assertIn("90d", self.web.refusal(400, "POST", "/v1/tickets", {"pass_ms": 10**10}))


class Work(WebTest):
    def test_the_curl_example(self):
        self.start_worker()
        self.assertEqual(self.call(ROOT / "examples/curl.sh").out, "3\n2\n1\n")

    def test_a_sweep_from_submission_to_retry(self):
        self.start_worker(cpu=2)
        odd = {"base64": base64.b64encode(b"\xff 3").decode()}
        spec = shell('echo "$0"; exit ${0#* }', sweep=True)
        spec["command"]["argv"].append("{line}")
        request = {"name": "a/b é", "spec": spec, "inputs": ["é 0", "b 3", odd, "d 4"]}
        job = self.web.post("/v1/jobs", **request)["job"]
        done = self.web.wait("a%2Fb%20%C3%A9")
        self.assertEqual((done["id"], done["state"], done["counts"]["failed"]), (job, "failed", 3))

        page = self.web.get(f"/v1/jobs/{job}/tasks", states=["failed", "cancelled"], limit=2)
        self.assertEqual([task["input"] for task in page["tasks"]], ["b 3", odd])
        (attempt,) = page["tasks"][0]["history"]
        self.assertEqual(pick(attempt["outcome"], "reason", "exit_code"), ("exit", 3))
        times = pick(attempt, "started_unix_ms", "finished_unix_ms")
        self.assertTrue(done["submitted_unix_ms"] <= times[0] <= times[1])
        rest = self.web.get(f"/v1/jobs/{job}/tasks", from_task=page["next_task"])
        self.assertEqual((len(rest["tasks"]), "next_task" in rest), (1, False))
        self.assertEqual(self.web.read("GET", f"/v1/jobs/{job}/logs", task=3), b"\xff 3\n")

        summary = self.web.get(f"/v1/jobs/{job}/summary")
        failures = [pick(each, "exit_code", "tasks", "samples") for each in summary["failures"]]
        self.assertEqual(failures, [(3, 2, [2, 3]), (4, 1, [4])])
        self.assertEqual(sum(each["succeeded"] for each in summary["timeline"]), 1)

        self.web.post("/v1/workers/w1", change="disable")
        self.assertEqual(self.web.post(f"/v1/jobs/{job}/retry", failed=True)["retried"], 3)
        self.assertEqual(self.web.get(f"/v1/jobs/{job}/summary")["failures"], [])
        self.assertEqual(self.web.get(f"/v1/jobs/{job}/why")["cause"], "no_fit")
        self.assertEqual(self.web.post(f"/v1/jobs/{job}/cancel")["cancelled"], 3)

    def test_a_filter_skips_to_the_few_tasks_that_match(self):
        job = self.web.post("/v1/jobs", spec={"handler": "absent"}, count=10**6)["job"]
        page = self.web.get(f"/v1/jobs/{job}/tasks", states=["failed", "running"])
        self.assertEqual(page, {"tasks": []})
        page = self.web.get(f"/v1/jobs/{job}/tasks", states="queued", from_task=5, limit=1)
        self.assertEqual(page["tasks"][0]["task"], 5)
        late = self.web.submit("true", count=20_000, start_within_ms=1)
        self.web.wait(late)
        page = self.web.get(f"/v1/jobs/{late}/tasks", states="failed", from_task=9, limit=1)
        self.assertEqual(page["tasks"][0]["task"], 9)

    def test_lists_have_filters_and_cursors(self):
        for name in "abc":
            self.start_worker(name)
        held = self.web.submit(HELD, name="held", tags={"git.branch": "a b"})
        self.await_counts(held, running=1)
        other = self.web.user("ann").submit("true")

        def ids(**query):
            return [job["id"] for job in self.web.get("/v1/jobs", **query)["jobs"]]

        self.assertEqual(ids(**{"tags.git.branch": "a b"}), [held])
        self.assertEqual((ids(user="ann"), ids(states="running")), ([other], [held]))
        self.assertEqual(ids(cursor=self.web.get("/v1/jobs", limit=1)["next_cursor"]), [other])

        first = self.web.get("/v1/workers", limit=2, with_occupants="")
        last = self.web.get("/v1/workers", limit=2, with_occupants=1, cursor=first["next_cursor"])
        workers = first["workers"] + last["workers"]
        self.assertEqual(([each["name"] for each in workers], last["next_cursor"]), ([*"abc"], ""))
        (occupant,) = [each for worker in workers for each in worker["occupants"]]
        self.assertEqual(pick(occupant, "job", "name", "tasks"), (held, "held", 1))

    def test_files_go_up_and_come_back(self):
        self.start_worker()
        first = self.web.post("/v1/uploads", files=[{"path": "in/a", "content": "one\n"}])
        script = "#!/bin/sh\nmkdir out; cat link in/a >out/é; : >out/empty; seq 200000 >out/big"
        files = [*first["files"], {"path": "link", "link": "in/a"}]
        files.append({"path": "go", "content": script, "executable": True})
        upload = self.web.post("/v1/uploads", files=files)["upload"]
        job = self.web.post("/v1/jobs", spec=shell("./go", upload=upload, fetch=["out"]))["job"]
        self.assertEqual(self.web.wait(job)["state"], "succeeded")
        listed = self.web.get(f"/v1/jobs/{job}/files")["files"]
        self.assertEqual([each["path"] for each in listed], ["out/big", "out/empty", "out/é"])
        big = "".join(f"{number}\n" for number in range(1, 200_001)).encode()
        for path, content in [("out/é", b"one\none\n"), ("out/empty", b""), ("out/big", big)]:
            response = self.web.open("GET", f"/v1/jobs/{job}/file?path=" + quote(path))
            self.assertEqual(response.read(), content)
        self.web.refusal(404, "GET", f"/v1/jobs/{job}/file?path=out")
        self.web.user("ann").refusal(403, "GET", f"/v1/jobs/{job}/file?path=out/big")
        for status, bad in [
            (400, [{"path": "../a"}]),
            (400, [{"path": "a", "link": "/etc"}]),
            (400, [{"path": "a"}, {"path": "a/b"}]),
            (400, [{"path": f"{top}/{'d/' * 200}a"} for top in range(100)]),
            (404, [{"path": "a", "digest": "0" * 64 + "/1"}]),
        ]:
            self.web.refusal(status, "POST", "/v1/uploads", {"files": bad})

    def test_files_of_yaml_are_bodies_and_partitions_are_parameters(self):
        text = queue_file(default=["a"], gpu=["b"])
        self.web.read("PUT", "/v1/queues", text, headers=YAML, dry_run=True)
        self.web.refusal(404, "GET", "/v1/queues", partition="gpu")
        self.web.read("PUT", "/v1/queues", text, headers=YAML)
        self.assertEqual(self.web.get("/v1/queues", partition="gpu")["queues"][1]["path"], "root.b")
        self.assertIn("application/yaml", self.web.refusal(400, "PUT", "/v1/queues", text))

        self.assertIn("no file", self.web.refusal(400, "PUT", "/v1/queues", "", headers=YAML))
        latin = text + b"\n      resources: {max: {h\xe9: 2}}"
        self.assertIn("UTF-8", self.web.refusal(400, "PUT", "/v1/queues", latin, headers=YAML))

        fleet = "name: ci\npartition: gpu\nsize: 0\nworker: {cpu: 1}\nprovider: {process: {}}"
        self.web.read("POST", "/v1/fleets", fleet, headers=YAML)
        self.web.read("POST", "/v1/jobs", {"spec": shell("true"), "queue": "b"}, partition="gpu")
        self.assertIn("fleet.yaml:1", self.web.refusal(400, "POST", "/v1/fleets", {"text": "a: b"}))
        self.web.refusal(400, "POST", "/v1/fleets/ci/scale", partition="gpu")
        self.web.read("DELETE", "/v1/fleets/ci", partition="gpu")

    def test_a_ramp_keeps_its_digits(self):
        ramp = {"change": "ramp", "version": "v2", "percent": 33.3, "force": True}
        changed = self.web.post("/v1/deployments/api", **ramp)["deployment"]
        self.assertEqual(changed["ramp"], {"current": "", "ramping": "v2", "percent": 33.3})


class Streams(WebTest):
    def test_a_log_is_followed_from_before_it_starts_and_resumed_by_its_id(self):
        job = self.web.submit(f"echo one; {gate()}; echo two >&2")
        path = f"/v1/jobs/{job}/logs"
        events = self.web.stream(path, follow=True)
        bare = self.web.open("GET", path, follow=True)
        self.start_worker()
        first = next(events)
        self.assertEqual(pick(first["data"], "stream", "data"), ("stdout", "one\n"))
        self.assertEqual(bare.readline(), b"one\n")
        self.open_gate()
        self.assertEqual(bare.read(), b"two\n")
        for rest in (events, self.web.stream(path, {"Last-Event-ID": first["id"]})):
            second, end = rest
            self.assertEqual((second["data"]["data"], end["event"]), ("two\n", "end"))

    def test_a_stream_that_cannot_begin_has_a_status(self):
        job = self.web.submit("true")
        ann = self.web.user("ann")
        for query in ({}, {"follow": True}, {"follow": True, "task": 1}):
            self.web.refusal(404, "GET", "/v1/jobs/99/logs", headers=EVENTS, **query)
            ann.refusal(403, "GET", f"/v1/jobs/{job}/logs", **query)
        self.web.refusal(404, "GET", f"/v1/jobs/{job}/logs", follow=True, task=2)
        self.web.post(f"/v1/jobs/{job}/cancel")
        self.web.refusal(404, "GET", f"/v1/jobs/{job}/logs", follow=True, task=1, attempt=7)
        self.web.refusal(400, "GET", "/v1/changes", iter([b"{}"]))
        self.web.refusal(404, "GET", "/v1/changes", job="absent")
        self.web.refusal(400, "GET", f"/v1/jobs/{job}/logs", headers={"Last-Event-ID": "1.x"})

    def test_bare_bytes_that_break_off_do_not_look_whole(self):
        ann = self.web.user("ann")
        response = ann.open("GET", f"/v1/jobs/{ann.submit('true')}/logs", follow=True)
        host, port = ann.address.split(":")
        old = self.enterContext(socket.create_connection((host, int(port)), PATIENCE_S))
        head = f"GET /v1/jobs/1/logs?follow HTTP/1.0\r\nAuthorization: Bearer {ann.token}\r\n\r\n"
        old.sendall(head.encode())
        self.assertIn(b" 200 ", old.recv(4096))
        self.web.read("DELETE", f"/v1/tokens/{ann.token}")
        self.assertRaises(http.client.IncompleteRead, response.read)
        self.assertRaises(ConnectionResetError, old.recv, 4096)

    def test_changes_of_all_and_of_one_job(self):
        everything = self.web.stream("/v1/changes")
        self.assertTrue(next(everything)["data"]["missed"])
        job = self.web.submit("true", count=3, name="three")
        one = self.web.stream("/v1/changes", job="three")
        by_grpc = Api(self).open("Watch", iter([{"job": "three"}]))
        self.assertEqual(next(one)["data"]["jobs"][0]["counts"]["queued"], 3)
        self.start_worker()
        *_, last, end = one
        self.assertEqual(last["data"]["jobs"][0]["counts"]["succeeded"], 3)
        self.assertEqual(end["event"], "end")
        self.assertTrue(list(by_grpc)[-1].jobs[0].finished)
        for event in everything:
            if any(pick(each, "id", "finished") == (job, True) for each in event["data"]["jobs"]):
                break
        else:
            self.fail("the stream ended")

    def test_readers_that_stall_hold_up_nobody_and_those_that_leave_are_forgotten(self):
        self.start_worker()
        loud = self.web.submit("head -c 20000000 /dev/zero")
        self.web.wait(loud)
        quiet = self.web.submit("true", delay_ms=10**9)
        paths = [f"/v1/jobs/{loud}/logs", f"/v1/jobs/{quiet}/logs?follow", "/v1/changes"]
        stalled = [self.web.open("GET", path) for path in paths * 10]
        self.assertEqual(self.web.wait(self.web.submit("true"))["state"], "succeeded")
        watchers = 'muster_watchers{partition="default"}'
        self.assertEqual(self.web.metrics()[watchers], 10)
        self.assertEqual(len(stalled[0].read()), 20_000_000)
        for response in stalled:
            response.close()
        until("they are forgotten", lambda: self.web.metrics()[watchers] == 0)

    def test_the_server_stops_with_streams_open(self):
        job = self.web.submit("true")
        for path in (f"/v1/jobs/{job}/logs?follow", "/v1/changes", f"/v1/changes?job={job}"):
            self.web.open("GET", path)
        self.server.terminate()
        self.assertEqual(self.server.exit_code(), 0)


class BadInput(WebTest):
    def exchange(self, text):
        """All that the server says before it closes the connection."""
        host, port = self.web.address.split(":")
        with socket.create_connection((host, int(port)), PATIENCE_S) as connection:
            connection.sendall(text.replace("TOKEN", self.web.token).encode())
            return connection.makefile("rb").read().decode()

    def test_each_mistake_in_a_body_is_named(self):
        for body, cause in [
            ("{", "not JSON"),
            (b'{"name": "\xff"}', "not JSON"),
            ("[]", "the body must be a JSON object"),
            ("[" * 100_000, "nested more than 16"),
            ('{"inputs": [' + "0," * 2_000_000 + "0]}", "more than 2000000 values"),
            ({"nmae": "x"}, "no field 'nmae'; it has name, queue"),
            ({"name": 1}, "name must be a string"),
            ({"priority": 2**31}, "priority must be a whole number from -2147483648"),
            ({"count": -1}, "count must be a whole number from 0"),
            ({"count": 1.5}, "count must be a whole number"),
            ({"tags": ["a"]}, "tags must be an object"),
            ({"spec": {"command": {"argv": "ls -l"}}}, "spec.command.argv must be a list"),
            ({"spec": {"command": {"argv": [1]}}}, "each of spec.command.argv must be a string"),
            ({"inputs": [{"base64": "!"}]}, "base64"),
            ({"spec": {"command": {}, "handler": "h"}}, "spec.handler cannot go with command"),
            ({"spec": {"once": "yes"}}, "spec.once must be true or false"),
        ]:
            with self.subTest(cause):
                self.assertIn(cause, self.web.refusal(400, "POST", "/v1/jobs", body))
        self.assertEqual(self.job_ids(), [])

    def test_a_body_as_editors_save_it(self):
        text = json.dumps({"spec": shell("true"), "key": "k", "name": None}, indent=2)
        for body in (text.encode(), text.replace("\n", "\r\n").encode("utf-8-sig")):
            self.assertEqual(json.loads(self.web.read("POST", "/v1/jobs", body))["job"], 1)

    def test_numbers_as_programs_write_them(self):
        first = self.web.submit("true")
        later = self.web.submit("true", after=[first], count=3.0)
        self.assertEqual(pick(self.web.get(f"/v1/jobs/{later}"), "waiting_on", "tasks"), ([1], 3))

    def test_each_mistake_in_a_url_is_named(self):
        for status, path, cause in [
            (400, "/v1/jobs?limit=many", "limit must be a whole number"),
            (400, "/v1/jobs?states=done", "one of waiting, queued"),
            (400, "/v1/jobs?name=%ff", "UTF-8"),
            (400, "/v1/jobs?tags.%ff=1", "UTF-8"),
            (400, "/v1/jobs?name=%4", "%25"),
            (400, "/v1/jobs?name.x=1", "no parts"),
            (400, "/v1/partitions?x", "it has none"),
            (400, "/v1/history?period_ms=90000000", "a day"),
            (400, "/v1/events?name=x", "subject"),
            (404, "/v1/jobs/", "/openapi.json"),
            (405, "/v1/uploads", "POST"),
        ]:
            with self.subTest(path):
                self.assertIn(cause, self.web.refusal(status, "GET", path))

    def test_limits_are_met_before_a_body_is_read(self):
        post = "POST /v1/jobs HTTP/1.1\r\nAuthorization: Bearer {}\r\nContent-Length: {}\r\n\r\n"
        self.assertRegex(self.exchange(post.format("TOKEN", 2**24 + 1)), "(?s)413.*16 MiB")
        self.assertIn(" 401 ", self.exchange(post.format("no", 2**24)))
        self.assertRegex(self.exchange(f"GET /{'a' * 2**14} HTTP/1.1\r\n\r\n"), "(?s)431.*16 KiB")
        self.assertIn("gRPC", self.exchange("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"))
        edge = json.dumps({"spec": shell("true")}).ljust(2**24)
        self.web.read("POST", "/v1/jobs", edge)
        chunks = iter([edge.encode(), b" "])
        self.assertIn("16 MiB", self.web.refusal(413, "POST", "/v1/jobs", chunks))

    def test_what_other_clients_send(self):
        head = "HTTP/1.1\r\nauthorization: bearer TOKEN\r\n"
        body = json.dumps({"spec": shell("true")})
        said = self.exchange(
            f"HEAD /healthz {head}\r\n"
            f"POST /v1/jobs {head}Expect: 100-continue\r\nContent-Length: {len(body)}\r\n\r\n{body}"
            f"GET /v1/jobs/1 {head}Connection: close\r\n\r\n"
        )
        self.assertEqual(re.findall(r"HTTP/1.1 (\d+)", said), ["200", "100", "200", "200"])
        self.assertNotIn("ok\n", said)
        self.web.post("/v1/jobs/1/cancel")
        old = self.exchange("GET /v1/changes?job=1 HTTP/1.0\r\nAuthorization: Bearer TOKEN\r\n\r\n")
        self.assertRegex(old, r"\r\n\r\ndata: .*cancelled.*\n\nevent: end\ndata: {}\n\n$")


class FullQueue(WebTest):
    server_options = ("--max-ready", 1, "--max-arrivals", 1)

    def test_it_says_when_to_try_again(self):
        self.web.submit("true", count=2)
        response = self.web.open("POST", "/v1/jobs", {"spec": shell("true")})
        self.assertEqual(response.status, 429)
        self.assertGreaterEqual(int(response.headers["Retry-After"]), 1)


class SeveralServers(ClusterTest):
    def test_any_server_takes_any_call_and_any_pass(self):
        owner, other = self.join("a"), self.join("b")
        self.await_owner(owner)
        browser = Web(self, Web(self).post("/v1/passes")["secret"], other.http)
        web = Web(self, other.token, other.http)
        job = web.submit(f"echo one; {gate()}; echo two")
        log, changes = web.stream(f"/v1/jobs/{job}/logs", follow=1), browser.stream("/v1/changes")
        self.assertTrue(next(changes)["data"]["missed"])
        self.start_worker()
        self.assertEqual(next(log)["data"]["data"], "one\n")
        self.open_gate()
        self.assertEqual([event.get("event") for event in log], [None, "end"])
        self.assertIn("w1 has joined", browser.get("/v1/events")["events"][0]["sentence"])
        web.refusal(404, "GET", "/v1/jobs/99")
        self.assertEqual(web.metrics()['muster_partition_owned{partition="default"}'], 0)

        owner.terminate()
        self.assertEqual(list(changes)[-1]["data"]["error"]["code"], "unavailable")
        self.use(other)
        self.await_owner(other)
        self.assertTrue(next(browser.stream("/v1/changes"))["data"]["missed"])
        self.assertEqual(len(browser.get("/v1/events", subject="worker", name="w1")["events"]), 1)


if __name__ == "__main__":
    unittest.main()
