"""What a worker tells the server of itself: its keywords, else its fleet's, else the machine's."""

import math
import os
import secrets
import socket
from dataclasses import dataclass

from ._wire import Message, message_type

_GPU_NAMES = ("gpu", "nvidia.com/gpu")


@dataclass(frozen=True)
class Offer:
    hello: Message
    prefetch: int | None

    @property
    def slots(self) -> int:
        return math.ceil(int(self.hello.capacity.cpu_millis) / 1000)


def identify(given: Message) -> Message:
    """A Hello with the name, and the fleet if one started this process."""
    fleet, name = os.environ.get("MUSTER_FLEET"), os.environ.get("MUSTER_WORKER")
    host = socket.gethostname()
    hello = message_type("Hello")(name=f"{host}-{os.getpid()}", node=host)
    # The environment counts as a whole or not at all.
    if fleet and name and given.name in ("", name):
        hello.fleet, hello.name = fleet, name
        # A Pod's host name is its own, and not its node's.
        hello.node = os.environ.get("MUSTER_POD_NODE") or host
        hello.address = os.environ.get("MUSTER_POD_IP", "")
    hello.MergeFrom(given)
    hello.incarnation = secrets.randbits(64) | 1
    return hello


def complete(identified: Message, prefetch: int | None, template: Message) -> Offer:
    """Outside a fleet, the template is an empty one."""
    is_same_deployment = identified.deployment in ("", template.deployment)
    hello = message_type("Hello")(
        capacity={
            "cpu_millis": 1000 * _cpu_count(),
            "memory_bytes": os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"),
        },
        labels=dict(template.labels),
        size=template.size,
        generation=template.generation,
        deployment=template.deployment,
        version=template.version if is_same_deployment else "",
    )
    # A merge replaces only with what is set.
    hello.capacity.MergeFrom(template.capacity)
    hello.MergeFrom(identified)
    capacity = hello.capacity
    for name in _GPU_NAMES:
        if name in capacity.named:
            capacity.gpu_millis = max(capacity.gpu_millis, 1000 * capacity.named[name])
            del capacity.named[name]
    if prefetch is None and template.HasField("prefetch"):
        prefetch = template.prefetch
    return Offer(hello, prefetch)


def _cpu_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
