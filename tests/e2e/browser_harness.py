"""A real Chromium, on the page that the server embeds."""

import json
import os
import shutil
from urllib.parse import urlsplit

from harness import PoolTest, until
from selenium import webdriver
from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By

FLAGS = (
    "--headless",
    "--window-size=1400,1000",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-first-run",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
)
# More stops than any view in these tests has.
MAX_TABS = 100


def start_browser():
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and driver):
        raise AssertionError("chromium and chromedriver must be on the PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    options.ignore_local_proxy_environment_variables()
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    for flag in FLAGS + (("--no-sandbox",) if os.geteuid() == 0 else ()):
        options.add_argument(flag)
    return webdriver.Chrome(service=Service(driver), options=options)


class BrowserTest(PoolTest):
    """Each test has its own server, and so its own origin. All share one browser, for speed.

    After each, the page must have asked nothing of another origin, and have logged no error but
    those that hold a text of self.expected_errors.
    """

    @classmethod
    def setUpClass(cls):
        cls.browser = start_browser()
        cls.addClassCleanup(cls.browser.quit)

    def setUp(self):
        super().setUp()
        self.start_server()
        self.origin = f"http://{self.card()['http']}"
        self.expected_origins = {self.origin}
        self.expected_errors = []

    def tearDown(self):
        self.last_words.append(f"-- {self.browser.current_url}\n{self.text('body')}")
        self.browser.get("about:blank")
        # A later test's server may get the same port.
        stored = {"origin": self.origin, "storageTypes": "local_storage"}
        self.browser.execute_cdp_cmd("Storage.clearDataForOrigin", stored)
        logged = [entry["message"] for entry in self.browser.get_log("browser")]
        origins = self._origins_asked()
        surprises = [line for line in logged if not any(e in line for e in self.expected_errors)]
        self.assertEqual(surprises, [])
        self.assertEqual(origins, self.expected_origins)

    def _origins_asked(self):
        events = (json.loads(e["message"])["message"] for e in self.browser.get_log("performance"))
        urls = (
            urlsplit(event["params"]["request"]["url"])
            for event in events
            if event["method"] == "Network.requestWillBeSent"
        )
        # The others are the browser's own start page.
        return {f"{url.scheme}://{url.netloc}" for url in urls if url.scheme in ("http", "https")}

    def sign_in(self):
        """Returns the link."""
        link = self.muster("ui").out.strip()
        self.browser.get(link)
        self.await_text(".connection", "Live")
        return link

    def visit(self, place):
        self.browser.get(f"{self.origin}/#/{place}")

    def text(self, selector):
        """Of all that matches, with each run of white space as one space."""
        script = "return [...document.querySelectorAll(arguments[0])].map(e => e.innerText)"
        return " ".join(" ".join(self.browser.execute_script(script, selector)).split())

    def await_text(self, selector, text):
        until(f"{selector} shows {text!r}", lambda: text in self.text(selector))

    def controls(self, name, within="main"):
        """The links and buttons that a screen reader would call so."""
        script = """return [...document.querySelectorAll(arguments[0])]
            .filter(e => (e.ariaLabel ?? e.innerText).trim() === arguments[1])"""
        return self.browser.execute_script(script, f"{within} :is(a, button)", name)

    def click(self, name, within="main"):
        def clicked():
            try:
                for control in self.controls(name, within):
                    control.click()
                    return True
            except StaleElementReferenceException:
                pass
            return False

        until(f"{name} can be clicked", clicked)

    def fill(self, selector, text):
        (field,) = until(selector, lambda: self.browser.find_elements(By.CSS_SELECTOR, selector))
        field.send_keys(Keys.CONTROL, "a", Keys.NULL, text)

    def confirm(self, verb):
        self.click(verb, within="dialog")
        self.await_no_dialog()

    def await_no_dialog(self):
        until("the dialog has closed", lambda: not self.text("dialog"))

    def press(self, *keys):
        ActionChains(self.browser).send_keys(*keys).perform()

    def focused(self):
        return self.browser.switch_to.active_element

    def tab_to(self, name, within="main"):
        (control, *_) = until(f"there is {name}", lambda: self.controls(name, within))
        for _ in range(MAX_TABS):
            if self.focused() == control:
                return
            self.press(Keys.TAB)
        self.fail(f"Tab does not reach {name}")
