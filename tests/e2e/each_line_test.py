"""Sweeps over files of lines, from awkward to huge."""

import contextlib
import subprocess
import unittest

from harness import PoolTest, pick
from rpc import Api, shell


def numbered_lines(count):
    return b"".join(b"sample-%07d\n" % number for number in range(1, count + 1))


class EachLine(PoolTest):
    def setUp(self):
        super().setUp()
        self.start_server()

    def arguments_from(self, contents, *flags):
        self.start_worker()
        (self.dir / "lines").write_bytes(contents)
        run = self.muster("run", "--each-line", "lines", *flags, "--", "printf", r"%s\0", "{line}")
        return run.stdout.split(b"\0")[:-1]

    def start_upload(self):
        """Returns once the client has read, and so sent, several messages' worth."""
        command = ("muster", "submit", "--key", "k", "--each-line", "-", "--", "true")
        upload = self.start(*command, stdin=subprocess.PIPE)
        upload.stdin.write(numbered_lines(600_000))
        upload.stdin.flush()
        return upload

    def assert_no_job_and_the_key_is_free(self):
        self.assertEqual(self.job_ids(), [])
        self.restart_server()
        self.assertEqual(self.job_ids(), [])
        (job,) = self.query("submit", "--key", "k", sh="true")
        self.assertEqual(pick(job, "existing", "tasks"), (False, 1))

    def test_a_spreadsheets_export(self):
        contents = b"\xef\xbb\xbffirst\r\n\r\nsecond\r\n\n\rthird\rlast"
        self.assertEqual(self.arguments_from(contents), [b"first", b"second", b"third", b"last"])

    def test_a_line_is_one_argument_and_is_never_interpreted(self):
        lines = [b"a  b", b"$(false); *", b"{task} {line}", b" 'quoted\" ", b"caf\xe9", b"-n"]
        self.assertEqual(self.arguments_from(b"\n".join(lines)), lines)

    def test_with_nul_separators_line_breaks_are_kept(self):
        self.assertEqual(self.arguments_from(b"a\nb\0\0c\r\n\0", "-0"), [b"a\nb", b"c\r\n"])

    def test_files_that_are_surely_mistakes_make_no_job(self):
        for contents in (b"", b"\r\n\n", "a\nb\n".encode("utf-16"), b"a\nb\0c\n"):
            with self.subTest(contents):
                self.muster("submit", "--each-line", "-", sh="true", stdin=contents, code=1)
        self.assertIn("absent", self.muster("submit", "--each-line", "absent", sh=":", code=1).err)
        self.assertEqual(self.job_ids(), [])

    def test_a_million_lines_are_one_job_that_can_be_cancelled(self):
        (self.dir / "lines").write_bytes(numbered_lines(1_000_000))
        job = self.submit("--each-line", "lines", sh="echo {line} >>ran")
        self.restart_server()
        self.assertEqual((self.job_ids(), self.counts(job)), ([job], {"queued": 1_000_000}))
        self.assertEqual(self.task(f"{job}:1000000")["line"], "sample-1000000")

        self.start_worker()
        self.assertIn("sample-0000001", self.await_lines("ran", 10))
        self.muster("cancel", job)
        self.muster("wait", job, code=1)
        counts = self.counts(job)
        self.assertEqual(counts["cancelled"] + counts["succeeded"], 1_000_000)

    def test_a_client_killed_during_its_upload_leaves_no_job(self):
        upload = self.start_upload()
        self.assertEqual(self.job_ids(), [])
        upload.end()
        self.assert_no_job_and_the_key_is_free()

    def test_a_server_killed_during_an_upload_from_a_pipe_leaves_no_job(self):
        upload = self.start_upload()
        self.restart_server()
        with contextlib.suppress(BrokenPipeError):
            upload.stdin.close()
        self.assertEqual(upload.exit_code(), 1)
        self.assert_no_job_and_the_key_is_free()

    def test_a_bad_line_late_in_the_file_leaves_no_job(self):
        flags = ("--key", "k", "--each-line", "-")
        contents = numbered_lines(300_000) + b"bad\0line\n"
        self.assertIn("300001", self.muster("submit", *flags, sh=":", stdin=contents, code=1).err)
        self.assert_no_job_and_the_key_is_free()

    def test_a_stream_that_closes_without_its_last_message_leaves_no_job(self):
        first = {"spec": shell("true"), "key": "k", "inputs": [b"a"]}
        Api(self).refusal("SubmitStream", first, {"inputs": [b"b"]})
        self.assert_no_job_and_the_key_is_free()


if __name__ == "__main__":
    unittest.main()
