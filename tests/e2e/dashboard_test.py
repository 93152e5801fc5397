"""The dashboard, as an operator uses it."""

import functools
import http.server
import threading
import unittest

from browser_harness import BrowserTest
from harness import gate, pick, until
from rollout_harness import RolloutTest
from selenium.common.exceptions import NoAlertPresentException
from selenium.webdriver import Keys

SCRIPT = "<script>alert(1)</script>"
IMAGE = "<img src=x onerror=alert(2)>"
COUNTS = "[aria-label='Tasks by state']"
STATE = ".page-name .state"


class QuietFiles(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


class Dashboard(BrowserTest, RolloutTest):
    def stored(self):
        return self.browser.execute_script("return JSON.stringify([localStorage, sessionStorage])")

    def test_a_link_signs_in_and_each_empty_view_says_what_to_type(self):
        self.visit("")
        self.await_text("main", "muster ui")
        ticket = self.sign_in().partition("ticket=")[2]
        self.assertEqual(self.browser.current_url, f"{self.origin}/#/")
        self.assertNotIn(ticket, self.stored())
        self.assertEqual(self.browser.get_cookies(), [])

        self.browser.refresh()
        for view, command in {
            "Queues": "muster queue apply",
            "Jobs": "muster submit",
            "Nodes": "muster worker",
            "Rollouts": "muster worker --deployment",
            "Fleets": "muster fleet apply",
            "Overview": "muster submit",
        }.items():
            self.click(view, within="nav")
            self.await_text("h1", view)
            self.await_text("main", command)

        self.click("Sign out", within="header")
        self.await_text("h1", "Sign in")
        self.assertEqual(self.stored(), "[{},{}]")

    def test_a_sweep_advances_and_its_failure_is_read_and_retried(self):
        self.start_worker(cpu=2)
        self.sign_in()
        self.click("Jobs", within="nav")
        fail = "[ {task}.$MUSTER_ATTEMPT != 3.1 ] || { echo no such seed >&2; exit 7; }"
        job = self.submit("-n", "sweep", "--array", "1-4", sh=f"{gate('go{task}')}; {fail}")
        self.click("sweep")
        self.await_text(COUNTS, "2 running")
        self.await_text("main", "Why waiting")
        self.open_gate("go1")
        self.await_text(COUNTS, "1 succeeded")
        for task in (2, 3, 4):
            self.open_gate(f"go{task}")
        self.await_text(COUNTS, "3 succeeded 1 failed")
        self.await_text("[aria-label='Failures by cause']", "Exit code 7")
        self.await_text(".chart", "Succeeded 3 Failed 1")
        self.browser.find_elements("css selector", ".chart")[1].send_keys(Keys.HOME)
        self.await_text(".chart", "Succeeded 0 Failed 0")

        self.click("Log of task 3")
        self.await_text(".log", "no such seed")

        self.browser.back()
        self.click("Retry")
        self.confirm("Retry")
        self.await_text(COUNTS, "4 succeeded")
        self.assertEqual([task["attempts"] for task in self.query("tasks", job)], [1, 1, 2, 1])

    def test_a_ramp_is_changed_but_not_over_a_change_that_was_not_seen(self):
        self.expected_errors = ["409 (Conflict)"]
        self.start_ci("v1", "v2")
        self.sign_in()
        self.visit("rollouts/ci")
        self.click("Change ramp")
        self.fill("dialog [name=percent]", "12.5")
        self.confirm("Set the ramp")
        self.assertEqual(self.routing(), ("v1", "v2", 12.5))
        self.await_text(".split", "87.5% to v1 12.5% to v2")

        self.click("Change ramp")
        self.fill("dialog [name=percent]", "90")
        self.rollout("ramp", "v2", 1)
        self.await_text(".split", "1% to v2")
        self.click("Set the ramp", within="dialog")
        self.await_text("dialog [role=alert]", "revision")
        self.assertEqual(self.routing(), ("v1", "v2", 1))

    def test_what_users_wrote_stays_text(self):
        self.start_worker("w1", "--node", IMAGE)
        job = self.submit_held("-n", SCRIPT, "--tag", f"a={IMAGE}", first=f"echo '{IMAGE}'")
        self.sign_in()
        for place, selector, text in (
            ("", "table", SCRIPT),
            ("nodes", ".node", f"{IMAGE} 1 of 1 CPU w1 {SCRIPT}"),
            ("jobs", "table", SCRIPT),
            (f"jobs/{job}", ".log", IMAGE),
        ):
            self.visit(place)
            self.await_text(selector, text)
            self.assertEqual(
                self.browser.find_elements("css selector", "main :is(script, img)"), []
            )
        self.assertEqual(self.text("h1"), SCRIPT)
        self.assertIn(f"a={IMAGE}", self.text(".facts"))
        with self.assertRaises(NoAlertPresentException):
            self.browser.switch_to.alert.dismiss()

    def test_a_worker_is_drained_from_the_map(self):
        self.start_worker()
        job = self.submit_held("-n", "held")
        self.sign_in()
        self.click("Nodes", within="nav")
        self.click("w1")
        self.await_text("[aria-label='Jobs on this worker']", "held")
        self.click("Drain")
        self.confirm("Drain")
        self.await_text(STATE, "draining")
        self.open_gate()
        self.await_text(STATE, "disabled")
        self.assertEqual(pick(self.task(job), "state", "attempts"), ("succeeded", 1))

    def test_the_keyboard_alone_cancels_a_job(self):
        job = self.submit("-n", "stuck", sh="true")
        self.sign_in()
        self.tab_to("Skip to content", within="body")
        self.press(Keys.ENTER)
        self.assertEqual(self.focused().tag_name, "main")
        self.tab_to("stuck")
        self.press(Keys.ENTER)
        self.tab_to("Cancel")
        self.press(Keys.ENTER)
        self.await_text("dialog", "Cancel stuck?")
        self.press(Keys.ESCAPE)
        self.await_no_dialog()
        self.assertEqual(self.counts(job), {"queued": 1})

        self.assertEqual(self.focused().text, "Cancel")
        self.press(Keys.ENTER)
        self.tab_to("Cancel the job", within="dialog")
        self.press(Keys.ENTER)
        self.await_text(STATE, "cancelled")
        self.assertEqual(self.counts(job), {"cancelled": 1})

    def test_a_pasted_token_has_its_own_rights_until_it_is_revoked(self):
        self.expected_errors = ["401 (Unauthorized)"]
        self.start_worker()
        job = self.submit_held()
        token = self.muster("token", "create", "--user", "guest").out.strip()
        self.visit(f"jobs/{job}")
        self.fill("#token", "wrong" + Keys.ENTER)
        until("it is refused", lambda: self.text("[role=alert]"))
        self.fill("#token", token + Keys.ENTER)
        self.await_text("main", "Only admin and the admins of root.default")
        self.await_text(".caller", "guest")
        self.assertNotIn(token, self.stored())
        self.assertEqual(self.controls("Cancel"), [])
        self.visit("nodes/w1")
        self.await_text(STATE, "busy")
        self.assertEqual(self.controls("Drain"), [])

        self.muster("token", "revoke", token)
        self.await_text(".sign-in", "its token was revoked")

    def test_another_origin_can_neither_frame_it_nor_act(self):
        self.expected_errors = ["frame-ancestors", "/cancel"]
        job = self.submit(sh="true")
        self.sign_in()

        frame = f'<link rel=icon href="data:,"><iframe src="{self.origin}/#/jobs/{job}"></iframe>'
        (self.dir / "other.html").write_text(frame)
        handler = functools.partial(QuietFiles, directory=self.dir)
        other = self.enterContext(http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler))
        threading.Thread(target=other.serve_forever, args=(0.05,)).start()
        self.addCleanup(other.shutdown)
        other_origin = f"http://127.0.0.1:{other.server_port}"
        self.expected_origins.add(other_origin)

        self.browser.get(f"{other_origin}/other.html")
        self.browser.switch_to.frame(0)
        self.assertEqual(self.browser.find_elements("id", "app"), [])
        self.browser.switch_to.default_content()

        post = """const [url, options] = arguments;
            return fetch(url, {method: "POST", body: "{}", ...options})
                .then(answer => answer.type, () => "blocked")"""
        url = f"{self.origin}/v1/jobs/{job}/cancel"
        as_a_form_would = {"mode": "no-cors", "credentials": "include"}
        self.assertIn(
            self.browser.execute_script(post, url, as_a_form_would), ("opaque", "blocked")
        )
        even_with_a_token = {"headers": {"Authorization": f"Bearer {self.card()['token']}"}}
        self.assertEqual(self.browser.execute_script(post, url, even_with_a_token), "blocked")
        self.assertEqual(self.counts(job), {"queued": 1})

        # The browser was signed in all along, and the same call works from the page's own origin.
        self.visit(f"jobs/{job}")
        self.await_text(STATE, "queued")
        self.assertEqual(self.browser.execute_script(post, url, even_with_a_token), "basic")
        self.assertEqual(self.counts(job), {"cancelled": 1})


if __name__ == "__main__":
    unittest.main()
