"""The limits on builds and files."""

import unittest

from execution_harness import code_of
from limits_harness import KIB, MIB, LimitTest, RefusedError, tries
from reapi_harness import Code, digest_of, message, read_name


class Files(LimitTest):
    def setUp(self):
        super().setUp()
        self.start_server("--max-blobs", "256Mi", "--max-action-time", "1h")

    def queue(self, **action):
        """Returns once the action is accepted. No worker runs it."""
        operation = self.execute(self.action(**action))
        operation.advance()
        if operation.last.done and code_of(operation.response()) != Code.OK:
            raise RefusedError(operation.response().status.message)
        operation.leave()

    def folder(self, files=(), folders=()):
        """Both are (name, digest) in order of name."""
        nodes = {
            kind: [{"name": name, "digest": digest} for name, digest in entries]
            for kind, entries in [("files", files), ("directories", folders)]
        }
        return self.remote.put(message("Directory", **nodes))

    @tries("A blob;")
    def test_a_blob(self):
        name = f"uploads/u/blobs/{'0' * 64}/{256 * MIB + 1}"
        said = self.refusal_of(lambda _: self.remote.call("Write", {"resource_name": name}), 0)
        self.assertIn("--max-blobs", said)

    @tries("A tree of files")
    def test_a_tree(self):
        file = self.remote.put("x")
        thousand = self.folder([(b"%03d" % number, file) for number in range(999)])

        def wide(entries):
            folders = [(b"d%04d" % number, thousand) for number in range(entries // 1000)]
            files = [(b"f%03d" % number, file) for number in range(entries % 1000)]
            self.queue(input_root_digest=self.folder(files, folders))

        def deep(names):
            root = self.folder([(names[-1], file)])
            for name in names[:-1]:
                root = self.folder(folders=[(name, root)])
            self.queue(input_root_digest=root)

        def long(size):
            path = (("d" * 199 + "/") * 20).ljust(size, "f")
            self.remote.ask("Upload", files=[{"path": path, "content": b""}])

        self.assert_edge(wide, 4_000_000)
        self.assert_edge(lambda n: deep([b"d"] * (n + 1)), 256)
        self.assert_edge(lambda n: deep([b"n" * n]), 255)
        self.assert_edge(long, 4095)

    @tries("An Action, a Command")
    def test_a_record(self):
        padded = message("Command", arguments=[b"x" * (128 * MIB - 4)])
        self.assertEqual(padded.ByteSize(), 128 * MIB + 1)
        action = message("Action", command_digest=self.remote.put(padded))
        action.input_root_digest.CopyFrom(self.folder())
        error = self.remote.refusal("Execute", {"action_digest": self.remote.put(action)})
        self.assertIn(str(128 * MIB), error.details())

    @tries("A batch of blobs", "A resource name")
    def test_calls(self):
        def batch(size):
            upload = {"digest": digest_of(bytes(size)), "data": bytes(size)}
            self.remote.ask("BatchUpdateBlobs", requests=[upload])

        def read(size):
            name = "/" + read_name(self.remote.put("x"))
            self.remote.call("Read", {"resource_name": name.rjust(size, "i")})

        self.assert_edge(batch, 3 * MIB)
        self.assert_edge(read, 16 * KIB)

    @tries("An action's platform", "An action's timeout")
    def test_an_action(self):
        def platform(size):
            self.queue(platform={b"env-var:A": b"a" * size * KIB})

        self.assert_edge(platform, 63, str(64 * KIB))
        self.assert_edge(lambda n: self.queue(timeout={"seconds": n}), 3600, "1h")

    @tries("Each of its stdout")
    def test_what_an_action_prints(self):
        self.start_worker()
        for size, is_cut in [(64 * MIB, False), (64 * MIB + 1, True)]:
            printed = self.printed_by(self.action(f"head -c {size} /dev/zero"))
            self.assertEqual("cut here" in printed, is_cut)


if __name__ == "__main__":
    unittest.main()
