"""One run of a worker, from joining the pool to leaving it.

Its thread is the one that gets signals, so it runs no handler and never waits on the network.
"""

import contextlib
import itertools
import math
import os
import queue
import signal
import threading
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor

from ._agent import FLEET_PATIENCE_S, Agent
from ._holdings import Holdings
from ._link import Link, Retrier, build_request, log
from ._offer import Offer
from ._pipeline import Handler, Pipeline
from ._wire import Message

_TICK_S = 0.25
_PATIENCE_WHEN_STOPPING_S = 3.0
_SIGNALS = signal.SIGINT, signal.SIGTERM


class Orders:
    """Given from any thread, or from a signal handler, which a SimpleQueue alone is safe in."""

    def __init__(self) -> None:
        self.is_draining = False
        self.is_stopping = False
        self._bell: queue.SimpleQueue[None] = queue.SimpleQueue()

    def leave(self, *, at_once: bool) -> None:
        self.is_draining = True
        if at_once:
            self.is_stopping = True
        self.ring()

    def ring(self) -> None:
        self._bell.put(None)

    def wait(self, timeout_s: float) -> None:
        with contextlib.suppress(queue.Empty):
            self._bell.get(timeout=timeout_s)

    @contextlib.contextmanager
    def from_signals(self) -> Iterator[None]:
        """The first drains, the second stops, and the third does what it did before."""
        is_main = threading.current_thread() is threading.main_thread()
        before = {number: signal.getsignal(number) for number in _SIGNALS if is_main}
        process = os.getpid()
        signals = itertools.count()

        def restore() -> None:
            for number, handler in before.items():
                signal.signal(number, signal.SIG_DFL if handler is None else handler)

        def on_signal(number: int, _: object) -> None:
            # A handler's forked child inherits this, and must still die when it is told to.
            if os.getpid() != process:
                restore()
                signal.raise_signal(number)
                return
            is_second = next(signals) > 0
            if is_second:
                restore()
            self.leave(at_once=is_second)

        for number in before:
            signal.signal(number, on_signal)
        try:
            yield
        finally:
            restore()


def fetch_template(link: Link, hello: Message, orders: Orders) -> Message | None:
    """What its fleet wants the worker to be, or None if it is to leave."""
    with ThreadPoolExecutor(1, "muster-template") as pool:
        asked = pool.submit(_ask_for_template, link, hello)
        asked.add_done_callback(lambda _: orders.ring())
        while not asked.done() and not orders.is_draining:
            orders.wait(_TICK_S)
        if orders.is_draining:
            link.close()
            return None
    answer = asked.result()
    return None if answer.retired else answer.worker


def _ask_for_template(link: Link, hello: Message) -> Message:
    request = build_request("Fleets/GetTemplate", fleet=hello.fleet, worker=hello.name)
    return Retrier(link, time.monotonic() + FLEET_PATIENCE_S).ask("Fleets/GetTemplate", request)


def serve(link: Link, offer: Offer, handlers: Mapping[str, Handler], orders: Orders) -> None:
    name = offer.hello.name
    holdings = Holdings(offer.hello, offer.slots, offer.prefetch)
    pipeline = Pipeline(holdings, handlers, orders.ring)
    agent = Agent(
        name, link, pipeline, holdings, in_fleet=bool(offer.hello.fleet), on_end=orders.ring
    )
    agent.start()
    give_up_at = math.inf
    try:
        while not agent.has_ended and time.monotonic() < give_up_at:
            if orders.is_draining and not holdings.is_leaving and (count := len(holdings.running)):
                log.warning("worker %s leaves once its running tasks (%d) have ended", name, count)
            if orders.is_draining:
                pipeline.leave("stop" if orders.is_stopping else "")
            if orders.is_stopping and not holdings.running:
                give_up_at = min(give_up_at, time.monotonic() + _PATIENCE_WHEN_STOPPING_S)
            agent.drop_silent_stream()
            orders.wait(pipeline.keep_time(_TICK_S))
        error = agent.error  # Any later one only comes of closing the link.
    finally:
        link.close()
        pipeline.leave("abandon")
        pipeline.close()
    # So that no handler is still at work when `run` returns.
    while holdings.running:
        orders.wait(pipeline.keep_time(_TICK_S / 10))
    agent.join()
    if error:
        raise error
