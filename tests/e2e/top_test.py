"""muster top, in a real terminal emulator and under a shell with job control."""

import os
import re
import signal
import unittest

from harness import PoolTest, gate, proc_status, until


class OneFrame(PoolTest):
    def test_an_empty_pool_says_what_to_do(self):
        self.start_server()
        frame = self.muster("top", env={"TERM": "xterm"}).out
        self.assertTrue(frame.isascii() and "\x1b" not in frame, frame)
        self.assertIn("`muster submit` adds one", frame)
        self.assertIn("`muster worker` starts one", frame)

    def test_what_runs_comes_first_and_the_rest_is_counted(self):
        self.start_server()
        self.start_worker(cpu=2)
        for _ in range(21):
            self.submit("--in", "2h", sh="true")
        job = self.submit("-n", "sweep", "--array", "1-3", sh=f"[ {{task}} != 3 ] || {gate()}")
        self.addCleanup(self.open_gate)
        self.await_counts(job, succeeded=2, running=1)
        frame = self.muster("top").out
        self.assertRegex(frame, r"CPU +#+\.+  1 of 2\n")
        self.assertRegex(frame, r"\nJOB .*\n22 +sweep +running +#+\.+ +2/3 ")
        self.assertIn("\nand 2 more jobs\n", frame)
        self.assertRegex(frame, r"\nw1 +busy +1 ")
        (pool,) = self.query("top")
        self.assertEqual((pool["unfinished_jobs"], pool["running"], pool["backlog"]), (22, 1, 21))
        self.assertEqual((pool["used"]["cpu"], pool["capacity"]["cpu"]), (1, 2))
        self.assertEqual([each["id"] for each in pool["jobs"]], [job, *range(1, 20)])

    def test_wrong_usage(self):
        self.assertIn("the least is 100ms", self.muster("top", "--every", "1ms", code=2).err)


class Live(PoolTest):
    def setUp(self):
        super().setUp()
        self.start_server()
        self.env["LANG"] = "C.UTF-8"
        socket = self.dir / "tmux"
        self.await_ready(self.start("tmux", "-S", socket, "-f", os.devnull, "-D"), socket.exists)
        # Unlike bash, dash does not put the terminal's mode right by itself.
        session = ("new-session", "-d", "-x", 100, "-y", 30, "dash", "-i")
        until("tmux listens", lambda: self.tmux(*session, code=None).returncode == 0)
        self.usual_state = self.state()

    def tmux(self, *words, **options):
        return self.call("tmux", "-N", "-S", self.dir / "tmux", *words, **options)

    def state(self):
        fields = "#{pane_tty} #{alternate_on} #{cursor_flag} #{wrap_flag}"
        terminal, *flags = self.tmux("display-message", "-p", fields).out.split()
        return flags, self.call("stty", "-g", "-F", terminal).out

    def await_screen(self, pattern):
        until(
            f"the screen shows {pattern!r}",
            lambda: re.search(pattern, self.tmux("capture-pane", "-p").out),
        )

    def start_top(self, every="100ms"):
        """Returns its pid."""
        line = f"clear; sh -c 'echo $$ >pid; exec muster top --every {every}'"
        self.tmux("send-keys", line, "Enter")
        self.await_screen("Partition default")
        self.assertNotEqual(self.state(), self.usual_state)
        return int(self.lines("pid")[0])

    def await_exit(self, pid, code):
        until("it has gone", lambda: not proc_status(pid))
        self.assertEqual(self.state(), self.usual_state)
        self.tmux("send-keys", "echo code=$?", "Enter")
        self.await_screen(f"code={code}\n")

    def test_it_follows_the_pool_and_outlasts_the_server(self):
        pid = self.start_top()
        self.submit("-n", "sweep", "--array", "1-4", sh="true")
        self.await_screen(r"sweep +queued +·{10} +0/4")
        self.server.end()
        self.await_screen(r"Waiting: the server[^$]*sweep")
        self.start_server()
        self.start_worker()
        self.await_screen(r"Partition default[^$]*Throughput .*█[^$]*No job is unfinished")
        self.server.freeze()
        self.tmux("send-keys", "q")
        self.await_exit(pid, 0)

    def test_it_follows_the_window_at_once(self):
        for _ in range(12):
            self.submit(sh="true")
        self.start_top(every="1h")
        self.await_screen(r"USER +QUEUE\n(.*root.default\n){12}")
        self.tmux("resize-window", "-x", 50, "-y", 16)
        self.await_screen(r"^Partition[^$]*RUNNING\n(\d.*\n){2}and 10 more jobs")

    def test_signals_give_the_terminal_back(self):
        pid = self.start_top()
        self.tmux("send-keys", "C-c")
        self.await_exit(pid, 130)
        pid = self.start_top()
        os.kill(pid, signal.SIGTERM)
        self.await_exit(pid, 143)

    def test_it_can_be_suspended(self):
        pid = self.start_top(every="1h")
        self.tmux("send-keys", "C-z")
        self.await_screen("Stopped")
        self.assertEqual(self.state(), self.usual_state)
        self.tmux("send-keys", "fg", "Enter")
        self.await_screen("Partition default")
        self.tmux("send-keys", "q")
        self.await_exit(pid, 0)


if __name__ == "__main__":
    unittest.main()
