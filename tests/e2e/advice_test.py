"""Commands say what is holding a job up, and what was probably meant."""

import os
import pty
import select
import unittest

from harness import PoolTest, until


class Advice(PoolTest):
    def setUp(self):
        super().setUp()
        self.start_server()

    def await_on_terminal(self, text, *arguments):
        screen, terminal = pty.openpty()
        self.addCleanup(os.close, screen)
        self.addCleanup(os.close, terminal)
        self.start("muster", *arguments, stderr=terminal)
        shown = bytearray()

        def is_shown():
            if select.select([screen], [], [], 0)[0]:
                shown.extend(os.read(screen, 4096))
            return text.encode() in shown

        until(f"{arguments} shows {text!r}", is_shown)

    def test_a_job_that_is_held_says_by_what(self):
        first = self.submit("--in", "2h", sh="true")
        second = self.submit("--after", first, sh="true")
        delayed, dependent = "delayed for another", f"waiting for job {first} to succeed"
        self.assertRegex(self.muster("jobs").out, f"{delayed}.*\n.*{dependent}")
        self.await_on_terminal(delayed, "wait", first)
        self.await_on_terminal(dependent, "wait", second)
        self.await_on_terminal(delayed, "run", "--in", "2h", "--", "true")
        self.await_on_terminal(dependent, "run", "--after", first, "--", "true")

    def test_a_failed_dependency_is_to_be_retried_first(self):
        self.start_worker()
        build = self.submit(sh="test -e mended")
        check = self.submit("--after", build, sh="true")
        ship = self.submit("--after", check, sh="true")
        steps = [f"`muster retry {job} --failed`" for job in (build, check, ship)]
        self.assertIn(", then ".join(steps), self.muster("wait", ship, code=1).err)
        (self.dir / "mended").touch()
        for job in (build, check, ship):
            self.muster("retry", job, "--failed")
        self.muster("wait", ship)

    def test_a_placeholder_of_the_wrong_kind_draws_a_warning(self):
        self.start_worker()
        for flags, words, advice in [
            (("--each-line", "-"), ("{}",), "write {line}"),
            (("--array", "1-2"), ("{line}",), "write {task}"),
            (("--each-line", "-"), ("{}", "{line}"), ""),
            ((), ("{}", "{line}"), ""),
        ]:
            with self.subTest(flags=flags, words=words):
                said = self.muster("submit", *flags, "--", "echo", *words, stdin=b"a\n").err
                self.assertIn(advice, said)
                self.assertEqual(bool(said), bool(advice))

    def test_logs_can_label_each_line_with_its_task(self):
        self.start_worker()
        job = self.submit("--wait", "--array", "7-8", sh=r"printf 'a\nb'; echo c >&2")
        logs = self.muster("logs", job, "--prefix")
        self.assertEqual((logs.out, logs.err), ("7: a\n7: b\n8: a\n8: b\n", "7: c\n8: c\n"))

    def test_up_says_that_its_worker_is_disabled(self):
        self.server.end()
        self.start_server("--name", "own", command="up")
        self.await_worker("own", connected=True)
        self.muster("disable", "own")
        self.server.end()
        self.start_server("--name", "own", command="up").await_remark("muster enable own")


if __name__ == "__main__":
    unittest.main()
