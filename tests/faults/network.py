"""Hosts on one bridge, each a network namespace, and cuts between them. There is no route out."""

import itertools
import re
from collections.abc import Iterable
from dataclasses import dataclass

from isolation import run

SUBNET = "10.77.0"


@dataclass(frozen=True)
class Host:
    name: str
    ip: str

    def enter(self) -> list[str]:
        """Goes before a command, which keeps the process id."""
        return ["nsenter", f"--net=/run/netns/{self.name}", f"--uts=/run/names/{self.name}"]


class Network:
    """The harness itself is the host `clients`, and holds the bridge."""

    def __init__(self) -> None:
        self.clients = Host("clients", f"{SUBNET}.1")
        self.hosts = [self.clients]
        self._cut_numbers = itertools.count()
        run("mkdir", "/run/names")
        _configure(
            "link set lo up",
            "link add name hub type bridge",
            f"address add {self.clients.ip}/24 dev hub",
            "link set hub up",
        )

    def add_host(self, name: str) -> Host:
        number = len(self.hosts) + 1
        host = Host(name, f"{SUBNET}.{number}")
        _configure(
            f"netns add {name}",
            f"link add name port{number} type veth peer name eth0 netns {name}",
            f"link set port{number} master hub up",
        )
        run("touch", f"/run/names/{name}")
        run("unshare", f"--uts=/run/names/{name}", "hostname", name)
        _configure(
            "link set lo up", f"address add {host.ip}/24 dev eth0", "link set eth0 up", on=host
        )
        self.hosts.append(host)
        return host

    def cut(self, host: Host, others: Iterable[Host], *, only_inbound: bool = False) -> str:
        """Drops packets without a word, until heal() is given the result."""
        table = f"cut{next(self._cut_numbers)}"
        addresses = ", ".join(other.ip for other in others if other != host)
        rules = f"ip saddr {{ {addresses} }} ip daddr {host.ip} counter drop;"
        if not only_inbound:
            rules += f"ip saddr {host.ip} ip daddr {{ {addresses} }} counter drop;"
        chains = "\n".join(
            f"chain {hook}_rules {{ type filter hook {hook} priority 0; {rules} }}"
            for hook in ("prerouting", "output")
        )
        run("nft", "-f", "-", stdin=f"table bridge {table} {{\n{chains}\n}}\n")
        return table

    def heal(self, cut: str) -> int:
        """Returns the number of packets that it had dropped."""
        listing = run("nft", "list", "table", "bridge", cut)
        run("nft", "delete", "table", "bridge", cut)
        return sum(map(int, re.findall(r"packets (\d+)", listing)))


def _configure(*lines: str, on: Host | None = None) -> None:
    run(*(on.enter() if on else []), "ip", "-batch", "-", stdin="\n".join(lines) + "\n")
