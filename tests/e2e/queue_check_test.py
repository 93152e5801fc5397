"""`queue check`, which needs no server."""

import json
import textwrap
import unittest

from harness import PoolTest, pick

GOOD = """\
partitions:
  - name: default
    queues:
      - name: root
        queues:
          - name: CI
            resources:
              guaranteed: {vcore: 1500m}
              max: {vcore: 4, memory: 8Gi, nvidia.com/gpu: 0}
            properties: {no.such.property: x}
  - name: gpu
    queues:
      - name: root
"""

BAD = """\
partitions:
  - name: default
    queues:
      - name: root
        queues:
          - name: no spaces
          - name: b
            resources:
              max: {memory: 1GB}
"""

PATHS = [("default", "root"), ("default", "root.ci"), ("gpu", "root")]


class QueueCheck(PoolTest):
    def setUp(self):
        super().setUp()
        (self.dir / "good.yaml").write_text(GOOD)
        (self.dir / "bad.yaml").write_text(BAD)

    def test_it_lists_the_queues_and_warns_on_stderr(self):
        check = self.muster("queue", "check", "good.yaml")
        self.assertEqual([tuple(row.split()[:2]) for row in check.out.splitlines()[1:]], PATHS)
        self.assertRegex(check.out, r"root\.ci +cpu 1\.5 +cpu 4, mem 8Gi, gpu 0")
        self.assertRegex(check.err, r"warning: good\.yaml:10: .*no\.such\.property")

    def test_json_has_an_object_for_each_queue(self):
        queues = self.query("queue", "check", "good.yaml")
        self.assertEqual([pick(each, "partition", "path") for each in queues], PATHS)
        self.assertEqual(queues[1]["guaranteed"], {"cpu": 1.5})
        self.assertEqual(queues[1]["max"], {"cpu": 4, "memory": 8 << 30, "gpu": 0})

    def test_a_config_map_can_come_on_stdin(self):
        head = "apiVersion: v1\nkind: ConfigMap\ndata:\n  queues.yaml: |\n"
        text = head + textwrap.indent(GOOD, "    ")
        queues = self.query("queue", "check", "-", stdin=text.encode())
        self.assertEqual([pick(each, "partition", "path") for each in queues], PATHS)

    def test_every_error_has_its_line_and_apply_needs_no_server_to_say_so(self):
        for command in ("check", "apply"):
            refusal = self.muster("queue", command, "bad.yaml", code=1)
            self.assertEqual(refusal.out, "")
            self.assertRegex(refusal.err, r"(?m)^bad\.yaml:6: .*\nbad\.yaml:9: root\.b: ")

    def test_json_lists_the_errors(self):
        refusal = json.loads(self.muster("queue", "check", "bad.yaml", "--json", code=1).out)
        self.assertEqual(refusal["code"], "invalid")
        self.assertIn("bad.yaml:9", refusal["error"])
        places = [pick(error, "file", "line") for error in refusal["errors"]]
        self.assertEqual(places, [("bad.yaml", 6), ("bad.yaml", 9)])

    def test_what_is_not_a_file_of_text_is_named(self):
        for path in ("absent.yaml", str(self.dir), "/dev/zero"):
            self.assertIn(path, self.muster("queue", "check", path, code=1).err)


if __name__ == "__main__":
    unittest.main()
