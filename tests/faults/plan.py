"""Which faults come in which order, and how long they last. It depends only on the seed."""

import random
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Step:
    pause_s: float
    kind: str
    pick: int  # Chooses the victim among those that suit the kind.
    length_s: float


@dataclass(frozen=True)
class Lane:
    """Its faults come one after another, and overlap those of other lanes."""

    name: str
    kinds: tuple[str, ...]
    pause_s: tuple[float, float]
    length_s: tuple[float, float]

    def steps(self, seed: int) -> Iterator[Step]:
        """Without end. Dealt like cards, so that even a short run has every kind."""
        chance = random.Random(f"{seed} {self.name}")
        while True:
            for kind in chance.sample(self.kinds, len(self.kinds)):
                pause, length = chance.uniform(*self.pause_s), chance.uniform(*self.length_s)
                yield Step(pause, kind, chance.randrange(1 << 16), length)


# Some of these are shorter than a lease, and some longer.
_WORKERS = Lane(
    "workers", ("kill_worker", "stop_worker", "freeze_worker", "cut_worker"), (0.5, 2), (0.3, 4)
)
_SERVER_KINDS = ("kill_owner", "stop_owner", "freeze_owner", "cut_owner")
_TAKEOVER_KINDS = (
    # The only one in which nothing but the epoch may stand between a deposed owner and the store.
    *["freeze_past_takeover"] * 3,
    "isolate_past_takeover",
    "cut_from_peers",
    "lose_store_answers",
    "kill_all_servers",
)
_DISK_KINDS = ("fill_store", "fill_blobs")

LANES = {
    "sqlite": (
        _WORKERS,
        Lane("servers", _SERVER_KINDS, (2, 5), (0.1, 3)),
        Lane("storage", _DISK_KINDS, (6, 14), (1, 3)),
    ),
    "postgresql": (
        _WORKERS,
        Lane("servers", _SERVER_KINDS + _TAKEOVER_KINDS, (1.5, 4), (0.1, 2)),
        Lane("storage", (*_DISK_KINDS, "stop_postgres", "crash_postgres"), (6, 14), (0.5, 2.5)),
    ),
}


def lanes_of(store: str, only: list[str] | None) -> list[Lane]:
    narrowed = (
        replace(lane, kinds=tuple(kind for kind in lane.kinds if not only or kind in only))
        for lane in LANES[store]
    )
    return [lane for lane in narrowed if lane.kinds]


def kinds_of(lanes: Iterable[Lane]) -> tuple[str, ...]:
    return tuple(sorted({kind for lane in lanes for kind in lane.kinds}))
