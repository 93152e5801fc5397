"""Habits of the shell: completion, the manual page, suggestions and colour."""

import contextlib
import itertools
import json
import os
import pty
import re
import select
import unittest

from harness import PATIENCE_S, PROGRAMS, PoolTest, until

SHARE = PROGRAMS / "share"
COLOUR = re.compile(r"\x1b\[\d*m")
# If a shell evaluated it, the line would change or the file would appear.
AWKWARD = "odd $(touch ran) `touch ran` 'a' \"b\" \\c *;!d=e@f é"
FLEET = "name: ci\nworker: {cpu: 1}\nsize: 0\nprovider: {process: {}}\n"


class ShellTest(PoolTest):
    def offers(self, *words):
        kind, *lines = self.muster("__complete", *words).out.splitlines()
        return [line.split("\t")[0] for line in lines] if kind == "words" else kind

    def open_terminal(self):
        screen, terminal = pty.openpty()
        self.addCleanup(os.close, screen)
        return screen, self.enterContext(open(terminal, "wb", buffering=0))


class RealShells(ShellTest):
    def setUp(self):
        super().setUp()
        self.start_server()
        self.submit("-n", AWKWARD, "-q", "nightly", sh="true")
        self.muster("rollout", "current", "ci", "v1", "--force")
        (self.dir / "params.txt").touch()
        (self.dir / "parcels").mkdir()
        recorder = self.dir / "record-arguments"
        recorder.write_text('#!/bin/sh\nprintf "%s\\n" "$@" >part && mv part "line-$1"\n')
        recorder.chmod(0o755)
        self.env |= {"PATH": f"{self.dir}:{self.env['PATH']}", "TERM": "xterm", "LANG": "C.UTF-8"}
        self.numbers = itertools.count()

    def after_tab(self, screen, typed):
        """Presses Tab, and has the shell run the line as the arguments of a recorder."""
        number = next(self.numbers)
        os.write(screen, f"muster {typed}\t\x01record-arguments {number} \r".encode())

        def recorded():
            while select.select([screen], [], [], 0)[0]:
                os.read(screen, 65536)
            return self.lines(f"line-{number}")

        return until(f"the shell has run {typed!r}", recorded)[-1].rstrip("/")

    def check(self, shell, setup):
        screen, terminal = self.open_terminal()
        self.start("setsid", "--ctty", *shell, stdin=terminal, stdout=terminal, stderr=terminal)
        os.write(screen, f"{setup}\r".encode())
        for typed, completed in [
            ("subm", "submit"),
            ("queue ap", "apply"),
            ("submit --each", "--each-line"),
            ("tasks 1 --state suc", "succeeded"),
            ("token create --role=wo", "--role=worker"),
            ("submit --each-line param", "params.txt"),
            ("submit --each-line=param", "--each-line=params.txt"),
            ("submit --cwd par", "parcels"),
            ("run -- record-argu", "record-arguments"),
            ("run -- cat param", "params.txt"),
            ("submit --priority param", "param"),
        ]:
            with self.subTest(typed):
                self.assertEqual(self.after_tab(screen, typed), completed)
        for typed, completed in [
            ("submit -q nigh", "nightly"),
            ("submit --deployment ci:", "ci:v1"),
            ("logs od", AWKWARD),
            ("logs odd\\ \\$", AWKWARD),
            ("logs 'odd $", AWKWARD),
            ('logs "od', AWKWARD),
        ]:
            # On a busy machine the server may be too slow to be waited for.
            until(
                f"{typed!r} is completed",
                lambda typed=typed, completed=completed: self.after_tab(screen, typed) == completed,
            )
        self.assertFalse((self.dir / "ran").exists())

    def test_bash(self):
        self.check(["bash", "--norc"], f"source {SHARE}/bash-completion/completions/muster")

    def test_zsh(self):
        folder = SHARE / "zsh/vendor-completions"
        self.check(["zsh", "-f"], f"bindkey -e; fpath+=({folder}); autoload compinit; compinit -uD")

    def test_fish(self):
        # Or it would start a process of its own, to read every manual page.
        (self.dir / ".local/share/fish/generated_completions").mkdir(parents=True)
        self.check(["fish"], f"source {SHARE}/fish/vendor_completions.d/muster.fish")


class LiveNames(ShellTest):
    def await_offers(self, words, expected):
        until(f"{words} offers {expected}", lambda: self.offers(*words) == expected)

    def test_each_kind_of_name(self):
        self.start_server()
        self.start_worker("w1")
        self.muster("fleet", "apply", "-", stdin=FLEET.encode())
        self.muster("rollout", "current", "web", "v2", "--force")
        for name in ("sweep", "sweep", "c1\u009b"):
            self.submit("-n", name, "-q", "nightly", "--in", "2h", sh="true")
        ana = self.muster("token", "create", "--user", "ana").out.strip()
        self.submit("-n", "hers", "--token", ana, sh="true")
        for words, expected in [
            (("wait", ""), ["3", "sweep", "1"]),
            (("wait", "4"), ["4"]),
            (("--token", ana, "wait", ""), ["hers"]),
            (("drain", ""), ["w1"]),
            (("queue", "move", "1", "root.n"), ["root.nightly"]),
            (("fleet", "scale", ""), ["ci"]),
            (("events", "--fleet=c"), ["--fleet=ci"]),
            (("rollout", "status", "w"), ["web"]),
            (("rollout", "forget", "web", ""), ["v2"]),
            (("jobs", "--partition", ""), ["default"]),
        ]:
            self.await_offers(words, expected)

    def test_it_is_silent_without_an_answer(self):
        def check():
            result = self.muster("__complete", "wait", "")
            self.assertEqual((result.out, result.err), ("words\n", ""))

        check()
        self.start_server()
        self.submit(sh="true")
        self.server.freeze()
        check()
        self.server.end()
        check()


class WithoutAServer(ShellTest):
    def commands(self, *path):
        """Every command's words and help, by what the help lists."""
        text = self.muster("help", *path).out
        yield path, text
        if "[COMMAND]" in text.split("Usage:")[1].splitlines()[0] and path != ("help",):
            for name in re.findall(r"(?m)^  ([a-z]+)  ", text.split("Examples:")[0]):
                yield from self.commands(*path, name)

    def test_the_manual_and_completion_have_every_command_and_flag(self):
        source = self.muster("manual").stdout
        self.assertEqual((SHARE / "man/man1/muster.1").read_bytes(), source)
        page = self.call("groff", "-man", "-ww", "-Tutf8", "-P-cbou", stdin=source)
        self.assertEqual(page.err, "")
        for heading in ("NAME", "SYNOPSIS", "ENVIRONMENT", "FILES", "EXIT STATUS", "EXAMPLES"):
            self.assertIn(f"\n{heading}\n", page.out)
        common, *parts = re.split(r"(?m)^   muster (.*)\n", page.out)
        sections = dict(zip(parts[::2], parts[1::2], strict=True))
        commands = dict(self.commands())
        self.assertIn(("queue", "apply"), commands)
        self.assertEqual({" ".join(path) for path in commands if path}, set(sections))
        for path, text in commands.items():
            flags = set(re.findall(r"(?m)^  (?:-\w,)?(--[\w-]+)", text))
            described = common + sections.get(" ".join(path), "")
            listed = set(re.findall(r"(?m)^ {7}(?:-\w, )?(--[\w-]+)", described))
            self.assertEqual(flags - listed, set(), path)
            self.assertEqual(set(self.offers(*path, "--")) - {"--"}, flags, path)

    def test_what_goes_where(self):
        for words, expected in [
            (("--json", "--server", "run", "tok"), ["token"]),
            (("help", "queue", "t"), ["tree"]),
            (("completion", ""), ["bash", "zsh", "fish"]),
            (("server", "--log-format", ""), ["text", "json"]),
            (("queue", "check", ""), "files"),
            (("backup", ""), "directories"),
            (("submit", "--wait", "--", "ls", "--"), "command"),
            (("jobs", "--", ""), []),
            (("frobnicate", "--"), []),
            (("jobs", "--frobnicate="), []),
        ]:
            with self.subTest(words):
                self.assertEqual(self.offers(*words), expected)

    def test_help_is_a_command_too(self):
        expected = self.muster("queue", "apply", "--help").out
        self.assertEqual(self.muster("help", "queue", "apply").out, expected)
        self.assertEqual(self.query("help", "queue", "apply"), [{"help": expected}])

    def test_a_typo_gets_a_suggestion(self):
        for typed, advice in [
            ("sumbit", "did you mean 'submit'?"),
            ("sumbit --help", "did you mean 'submit'?"),
            ("help sumbit", "did you mean 'submit'?"),
            ("JOBS", "did you mean 'jobs'?"),
            ("kill 3", "did you mean 'cancel'?"),
            ("tree", "did you mean 'queue tree'?"),
            ("apply x", "did you mean 'queue apply' or 'fleet apply'?"),
            ("revok x", "did you mean 'token revoke'?"),
            ("queue aply x", "did you mean 'apply'?"),
            ("queue frobnicate", "write check, apply, tree or move"),
            ("completion", "bash, zsh or fish"),
            ("worker list", "did you mean 'muster workers'?"),
            ("jobs unfinished", "did you mean '--unfinished'?"),
            ("logs --folow", "did you mean '--follow'?"),
            ("jobs -json", "did you mean '--json'?"),
            ("--newest jobs", "'--newest' goes after the command"),
            ("jobs --state faild", "did you mean 'failed'?"),
            ("token create --user ana --role admn", "did you mean 'admin'?"),
            ("server --log-format JSON", "did you mean 'json'?"),
            ("frobnicate", "unknown command 'frobnicate'\n"),
            ("jobs --xy", "unknown flag '--xy'\n"),
        ]:
            with self.subTest(typed):
                self.assertIn(advice, self.muster(*typed.split(), code=2).err)


class Output(ShellTest):
    def on_terminal(self, *arguments, **env):
        screen, terminal = self.open_terminal()
        env = {"TERM": "xterm"} | env
        self.start("muster", *arguments, env=env, stdout=terminal, stderr=terminal)
        terminal.close()
        shown = b""
        with contextlib.suppress(OSError):  # How a terminal says that its program has gone.
            while select.select([screen], [], [], PATIENCE_S)[0]:
                shown += os.read(screen, 65536)
        return shown.decode().replace("\r\n", "\n")

    def test_colour_is_only_for_a_terminal_that_wants_it(self):
        self.start_server(command="up")
        (self.dir / "lines").write_text("ok\n\x1b[31m\x1b]0;title\x07\n")
        self.muster(
            "submit", "--wait", "--each-line", "lines", sh='test "$MUSTER_LINE" = ok', code=1
        )
        piped = self.muster("tasks", 1, env={"TERM": "xterm"}).out
        self.assertNotIn("\x1b", piped)
        coloured = self.on_terminal("tasks", 1, NO_COLOR="")
        self.assertIn("\x1b[32msucceeded\x1b[m", coloured)
        self.assertIn("\x1b[31mfailed\x1b[m", coloured)
        self.assertEqual(COLOUR.sub("", coloured), piped)
        self.assertEqual(self.on_terminal("tasks", 1, NO_COLOR="1"), piped)
        self.assertEqual(self.on_terminal("tasks", 1, TERM="dumb"), piped)

        error = self.on_terminal("\x1b[2J")
        self.assertTrue(error.startswith("\x1b[31mmuster:\x1b[m unknown command '\\x1b[2J'"), error)
        self.assertNotIn("\x1b", self.on_terminal("tasks", 9, "--json"))
        self.assertNotIn("\x1b", self.on_terminal("tasks", 9, NO_COLOR="1"))
        self.assertIn("\x1b[1mPartition", self.on_terminal("top", "--once"))
        self.assertNotIn("\x1b", self.on_terminal("top", "--once", NO_COLOR="1"))
        self.assertNotIn("\x1b", self.on_terminal("top", TERM="dumb"))

    def test_a_json_log_has_nothing_else(self):
        server = self.start_server("--log-format", "json")
        worker = self.start_worker("w1", "--log-format", "json")
        for process, last in [(worker, "draining"), (server, "stopping")]:
            process.terminate()
            self.assertEqual(process.exit_code(), 0)
            entries = [json.loads(line) for line in process.err.read_text().splitlines()]
            self.assertTrue(any(entry["message"].startswith(last) for entry in entries), entries)


if __name__ == "__main__":
    unittest.main()
