"""A job file says what the flags would, and the flags override it."""

import unittest

from harness import PoolTest, pick

FILE = """\
name: train
priority: 3
cpu: 2
exclusive: true
where: {os: linux, gpu.model: [A100, H100]}
tag: [team=ml]
command: [./train]
members:
  - mem: 1Gi
    exclusive: false
  - count: 3
    cpu: 8
    gpu: 0.5
    time: 1h
    where: OS=bsd
"""


class JobFile(PoolTest):
    def write(self, text):
        (self.dir / "job.yaml").write_bytes(text.encode())
        return "job.yaml"

    def needs(self, job, *fields):
        return [pick(each, *fields) for each in self.job(job)["needs"]]

    def test_a_member_overrides_the_top_of_the_file(self):
        self.start_server()
        job = self.submit("-f", self.write(FILE))
        shown = pick(self.job(job), "name", "priority", "tags", "tasks")
        self.assertEqual(shown, ("train", 3, {"team": "ml"}, 4))
        self.assertEqual(
            self.needs(job, "tasks", "cpu", "memory_bytes", "gpu", "exclusive", "time_seconds"),
            [(1, 2, 1 << 30, 0, False, None), (3, 8, 0, 0.5, True, 3600)],
        )
        wanted = [({"os": os, "gpu.model": "a100|h100"},) for os in ("linux", "bsd")]
        self.assertEqual(self.needs(job, "where"), wanted)

    def test_flags_override_all_of_it_even_with_zero(self):
        self.start_server()
        job = self.submit("--priority", 0, "-f", self.write(FILE), "--gpu", 0, "--cpu", 4)
        self.assertEqual(self.job(job)["priority"], 0)
        self.assertEqual(self.needs(job, "cpu", "gpu"), [(4, 0), (4, 0)])

    def test_run_takes_a_sweep_from_stdin_as_windows_saves_it(self):
        self.start_server()
        self.start_worker()
        text = "\ufeffarray: 1-2\r\ncommand: [echo, 'frame {task}']".encode()
        self.assertEqual(self.muster("run", "-f", "-", stdin=text).out, "frame 1\nframe 2\n")
        self.assertEqual(self.muster("run", "-f", "-", stdin=text, sh="echo x").out, "x\nx\n")

    def test_an_error_names_the_file_and_the_line(self):
        for text, error in [
            (FILE.replace("0.5", "1.5"), r"job\.yaml:13: gpu: .*ask for 1 or 2"),
            (FILE.replace("priority", "priorty"), r'job\.yaml:2: .*write "priority"'),
            (FILE.replace("command: [./train]", ""), r"job\.yaml:9: this member has no command"),
            (FILE.replace("time: 1h", "retries: 1"), r"job\.yaml:14: unknown key"),
            (FILE + "gang: 5", r"job\.yaml:9: there are 4 members"),
            ("command: [a\ncpu: 1", r"job\.yaml:\d: this is not well-formed YAML"),
            ("cpu: 1", "give a command"),
        ]:
            with self.subTest(error):
                self.assertRegex(self.muster("submit", "-f", self.write(text), code=2).err, error)
        self.assertIn("absent.yaml", self.muster("submit", "-f", "absent.yaml", code=2).err)


if __name__ == "__main__":
    unittest.main()
