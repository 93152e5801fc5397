"""A queue gets its guarantee back, and no more is evicted than that takes."""

import unittest

from harness import gate
from queue_harness import ENDLESS, QueueTest, queue

SOON = {"preemption.delay": "100ms"}
# These two contend for a seat on a worker that has no room for anything else.
ASIDE = queue("sitter"), queue("witness", guaranteed={"vcore": "1m", "seat": 1})
SEAT = ("--cpu", "1m", "--resource", "seat=1")


class Preemption(QueueTest):
    def start_pool(self, *queues, cpu, gpus=0):
        flags = ("--prefetch", 0, "--gpu", gpus)
        super().start_pool(*queues, *ASIDE, cpu=cpu, worker_flags=flags, properties=SOON)
        self.start_worker("aside", "--prefetch", 0, "--resource", "seat=1", cpu="1m")

    def apply(self, *queues):
        return super().apply(*queues, *ASIDE, properties=SOON)

    def await_a_later_eviction(self):
        """By then, any that an earlier job could cause has happened."""
        sitter = self.occupy("sitter", *SEAT)
        self.submit("--wait", "-q", "witness", *SEAT, sh="true")
        self.muster("cancel", sitter)
        self.await_counts(sitter, cancelled=1)

    def evictions(self, *jobs):
        def count(job):
            attempts = [each for task in self.query("tasks", job) for each in task["history"]]
            return sum(attempt["reason"] == "preempted" for attempt in attempts)

        return [count(job) for job in jobs]

    def test_a_victim_gets_its_grace_is_queued_again_and_spends_no_retry(self):
        self.start_pool(queue("owner", guaranteed={"vcore": 1}), queue("borrower"), cpu=1)
        tidy = f"trap 'echo >>asked; {gate('tidied')}; exit 1' TERM"
        victim = self.submit_held("-q", "borrower", "--grace", "1h", first=tidy)
        owner = self.submit("-q", "owner", sh=ENDLESS)
        self.await_lines("asked", 1)
        self.assertEqual(self.attempts(owner), [0])
        self.open_gate("tidied")
        self.await_counts(owner, running=1)
        self.assertEqual(self.counts(victim), {"queued": 1})
        self.open_gate()
        self.muster("cancel", owner)
        self.muster("wait", victim)
        self.assertEqual(self.history(victim, "attempt", "reason"), [(1, "preempted"), (2, "")])

    def test_a_task_that_may_start_only_once_is_never_a_victim(self):
        self.start_pool(queue("owner", guaranteed={"vcore": 1}), queue("borrower"), cpu=1)
        borrower = self.occupy("borrower", "--once")
        owner = self.submit("-q", "owner", sh="true")
        self.await_a_later_eviction()
        self.assertEqual(self.counts(borrower), {"running": 1})
        self.assertEqual(self.counts(owner), {"queued": 1})

    def test_a_reload_keeps_what_is_inherited_and_drops_what_is_deleted(self):
        owner = queue("owner", guaranteed={"vcore": 1})
        shielded = queue("p", queue("c"), properties={"preemption.policy": "disabled"})
        self.start_pool(owner, shielded, cpu=1)
        borrower = self.occupy("p.c")
        self.apply(owner, shielded, queue("unrelated"))
        job = self.submit("-q", "owner", sh="true")
        self.await_a_later_eviction()
        self.assertEqual((self.evictions(borrower), self.counts(job)), ([0], {"queued": 1}))

        self.apply(owner, queue("p", queue("c")), queue("unrelated"))
        self.muster("wait", job)
        self.assertEqual(self.evictions(borrower), [1])

    def test_only_a_queue_under_its_guarantee_evicts_and_then_evictions_stop(self):
        half = {"vcore": 150}
        self.start_pool(
            queue("a", guaranteed=half), queue("b", guaranteed=half), queue("c"), cpu=300
        )
        running = self.occupy("a", "--cpu", 50, tasks=5), self.occupy("c", "--cpu", 50)
        urgent = self.submit("-q", "a", "--cpu", 50, "--priority", 100, sh=ENDLESS)
        self.await_a_later_eviction()
        self.assertEqual(self.evictions(*running), [0, 0])

        # The room goes to the task that made it, although another has a higher priority.
        entitled = self.occupy("b", "--cpu", 50)
        self.await_a_later_eviction()
        self.assertEqual(sum(self.evictions(*running, entitled)), 1)
        self.assertEqual(self.counts(urgent), {"queued": 1})

    def assert_only_the_lowest_is_evicted(self, *priorities):
        owner = queue("owner", guaranteed={"nvidia.com/gpu": 8})
        self.start_pool(owner, *(queue(f"q{each}") for each in priorities), cpu=8, gpus=12)
        four = ("--gpu", 4)
        jobs = [self.occupy(f"q{each}", *four, "--priority", each) for each in priorities]
        self.occupy("owner", *four, "--priority", max(priorities))
        self.await_a_later_eviction()
        self.assertEqual(self.evictions(*jobs), [each == min(priorities) for each in priorities])

    def test_the_lowest_priority_is_evicted_though_it_is_the_oldest(self):
        self.assert_only_the_lowest_is_evicted(1, 2, 3)

    def test_the_lowest_priority_is_evicted_from_between_the_others(self):
        self.assert_only_the_lowest_is_evicted(2, 1, 3)


if __name__ == "__main__":
    unittest.main()
