"""GPUs are found, handed out by index, shared in parts, and counted against quotas."""

import unittest

from harness import gate, until
from queue_harness import QueueTest, queue

SHOW = 'echo "[${CUDA_VISIBLE_DEVICES-unset}]"'
H100 = "NVIDIA H100 80GB HBM3"


class Gpus(QueueTest):
    def fake_cards(self, *models, **variables):
        """The environment of a machine that has them."""
        listing = [f"GPU {i}: {model} (UUID: GPU-{i}abc)" for i, model in enumerate(models)]
        program = self.dir / "bin/nvidia-smi"
        program.parent.mkdir(exist_ok=True)
        program.write_text("\n".join(["#!/bin/sh", "cat <<END", *listing, "END"]))
        program.chmod(0o755)
        return {"PATH": f"{program.parent}:{self.env['PATH']}", **variables}

    def hold(self, name, *flags, tasks=1):
        """The cards of each task, once all are running. They run until the gate opens."""
        self.submit("--array", f"1-{tasks}", *flags, sh=f"{SHOW} >>{name}; {gate()}")
        return sorted(self.await_lines(name, tasks))

    def test_whole_cards_go_to_one_task_each(self):
        self.start_server()
        self.start_worker("w1", "--gpu", 4, cpu=8)
        (pair,) = self.hold("pair", "--gpu", 2)
        singles = self.hold("singles", "--resource", "nvidia.com/gpu=1", tasks=2)
        cards = [card for held in (pair, *singles) for card in held.strip("[]").split(",")]
        self.assertEqual(sorted(cards), ["0", "1", "2", "3"])
        self.assertEqual(self.worker("w1")["used"]["gpu"], 4)

        late = self.submit("--gpu", "0.1", sh="echo $CUDA_DEVICE_ORDER")
        self.assertEqual(self.muster("run", sh=SHOW).out, "[]\n")
        self.assertEqual(self.counts(late), {"queued": 1})
        self.open_gate()
        self.assertEqual(self.muster("logs", "-f", late).out, "PCI_BUS_ID\n")

    def test_parts_share_a_card_and_leave_the_other_whole_across_a_restart(self):
        self.start_server()
        self.start_worker("w1", "--gpu", 2, cpu=8)
        (shared,) = set(self.hold("parts", "--gpu", "0.25", tasks=3))
        self.restart_server()
        self.assertEqual({shared, *self.hold("whole", "--gpu", 1)}, {"[0]", "[1]"})
        self.assertEqual(self.hold("last", "--gpu", "250m"), [shared])

    def test_cards_and_their_model_are_detected(self):
        self.start_server()
        self.start_worker("plain")
        self.start_worker("found", env=self.fake_cards(H100, H100))
        self.start_worker("named", "--label", "GPU.model=own", env=self.fake_cards(H100))
        self.start_worker("mixed", env=self.fake_cards(H100, "Tesla T4")).await_remark("differ")
        offers = {w["name"]: (w["capacity"]["gpu"], w["labels"]) for w in self.query("workers")}
        self.assertEqual(
            offers,
            {
                "plain": (0, {}),
                "found": (2, {"gpu.model": "H100"}),
                "named": (1, {"GPU.model": "own"}),
                "mixed": (2, {}),
            },
        )
        ran = self.muster("run", "--gpu", 1, "--where", "gpu.model=h100", sh="echo $MUSTER_WORKER")
        self.assertEqual(ran.out, "found\n")

    def test_a_worker_keeps_to_its_own_visible_devices(self):
        self.start_server()
        machine = self.fake_cards(*[H100] * 4, CUDA_VISIBLE_DEVICES="3,GPU-1abc")
        self.start_worker("w1", cpu=4, env=machine)
        self.assertEqual(self.worker("w1")["capacity"]["gpu"], 2)
        self.assertEqual(self.hold("each", "--gpu", 1, tasks=2), ["[3]", "[GPU-1abc]"])
        refused = self.muster("worker", "--gpu", 3, env=machine, code=1)
        self.assertIn("CUDA_VISIBLE_DEVICES", refused.err)

    def test_a_worker_with_no_cards_leaves_the_variable_alone(self):
        self.start_server()
        self.start_worker()
        self.assertEqual(self.muster("run", sh=SHOW).out, "[unset]\n")

    def test_retry_can_ask_for_more_cards(self):
        self.start_server()
        self.start_worker("w1", "--resource", "gpu=2")
        job = self.submit("--gpu", "0.5", sh='[ "$CUDA_VISIBLE_DEVICES" = 0,1 ]')
        self.muster("wait", job, code=1)
        self.muster("retry", job, "--failed", "--gpu", 2)
        self.muster("wait", job)

    def test_a_quota_is_written_and_shown_in_cards(self):
        self.start_pool(queue("a", max={"nvidia.com/gpu": 2}), cpu=8, worker_flags=("--gpu", 4))
        job = self.submit("-q", "a", "--array", "1-5", "--gpu", "0.5", sh=gate())
        self.await_counts(job, running=4, queued=1)
        leaf = self.tree()["root.a"]
        self.assertEqual((leaf["max"]["gpu"], leaf["used"]["gpu"]), (2, 2))
        self.assertRegex(self.muster("queue", "tree").out, r"(?s)gpu 4\n.*root\.a .*gpu 2")
        self.open_gate()
        self.muster("wait", job)
        (usage,) = until("usage is counted", lambda: self.query("usage"))
        self.assertAlmostEqual(usage["gpu_seconds"], usage["task_seconds"] / 2, places=2)


if __name__ == "__main__":
    unittest.main()
