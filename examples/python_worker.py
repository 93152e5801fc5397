#!/usr/bin/python3
"""A worker written straight from work.proto, which serves the handler `shout`.

It keeps the rules of docs/worker-protocol.md in the simplest way: it prefetches nothing, and lets
a handler that has started finish. With `muster up` running, and Debian's python3-grpcio:

    mkdir stubs && protoc -Iproto --python_out=stubs proto/muster/v1/*.proto
    PYTHONPATH=stubs examples/python_worker.py NAME [DEPLOYMENT[:VERSION]] &
    muster run --handler shout --payload hello
"""

import asyncio
import contextlib
import json
import os
import random
import sys
import time
from pathlib import Path
from typing import Any

import grpc  # type: ignore[import]
from muster.v1 import task_pb2, work_pb2  # type: ignore[import]

HANDLERS = {"shout": lambda payload: payload.decode().upper().encode()}
INCURABLE = {"INVALID_ARGUMENT", "NOT_FOUND", "ALREADY_EXISTS", "UNAUTHENTICATED"}


def find_server() -> dict[str, str]:
    """Read for each connection, since a restarted server may have another port."""
    state = os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state"
    home = os.environ.get("MUSTER_HOME") or Path(state, "muster")
    card: dict[str, str] = json.loads(Path(home, "server.json").read_text())
    return card


class Worker:
    def __init__(self, name: str, target: str = "") -> None:
        deployment, _, version = target.partition(":")
        self.hello = work_pb2.Hello(
            name=name,
            incarnation=random.randrange(1, 2**64),
            capacity={"cpu_millis": 2000},
            handlers=HANDLERS,
            deployment=deployment,
            version=version,
        )
        self.running: dict[int, asyncio.Task[None]] = {}
        self.reports: dict[int, Any] = {}  # Sent in every message until one is acknowledged.
        self.given_back: list[int] = []
        self.sent: dict[int, tuple[float, list[int]]] = {}  # By sequence: when, and which reports.
        self.sequence = 0
        self.lease_s = 1.0
        self.lease_ends = 0.0
        self.news = asyncio.Event()

    async def run(self) -> None:
        while True:
            try:
                await self.converse(find_server())
            except grpc.aio.AioRpcError as error:
                if error.code().name in INCURABLE:
                    sys.exit(error.details())
            except TimeoutError:
                pass
            await asyncio.sleep(random.uniform(0, min(self.lease_s / 4, 1)))

    async def converse(self, card: dict[str, str]) -> None:
        async with grpc.aio.insecure_channel(card["grpc"]) as channel:
            stream = channel.stream_stream(
                "/muster.v1.Work/Sync",
                work_pb2.WorkerMessage.SerializeToString,
                work_pb2.ServerMessage.FromString,
            )(metadata=[("authorization", f"Bearer {card['token']}")])
            speaker = asyncio.create_task(self.speak(stream))
            try:
                # Every heartbeat is answered, so a stream that is silent for long is of no use.
                while message := await asyncio.wait_for(stream.read(), max(self.lease_s, 5)):
                    self.hear(message)
            finally:
                # If a write failed, reading has met the same error.
                speaker.cancel()
                speaker.add_done_callback(lambda task: task.cancelled() or task.exception())

    async def speak(self, stream: Any) -> None:
        self.hello.connection += 1
        self.hello.held[:] = [*self.running, *self.reports]
        hello = self.hello
        while True:
            self.news.clear()
            self.sequence += 1
            self.sent[self.sequence] = (time.monotonic(), list(self.reports))
            message = work_pb2.WorkerMessage(
                sequence=self.sequence,
                hello=hello,
                started=self.running,
                finished=self.reports.values(),
                given_back=self.given_back,
            )
            hello, self.given_back = None, []
            await stream.write(message)
            # With no news, the next message is a heartbeat.
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self.news.wait(), self.lease_s / 4)

    def hear(self, message: Any) -> None:
        self.lease_s = message.lease_ms / 1000 or self.lease_s
        for sequence in [each for each in self.sent if each <= message.acknowledged]:
            sent_at, reported = self.sent.pop(sequence)
            self.lease_ends = sent_at + self.lease_s
            for attempt in reported:
                self.reports.pop(attempt, None)
        for assignment in message.assignments:
            for grant in assignment.grants:
                # Without a lease, the task may have gone to another worker by now.
                if time.monotonic() < self.lease_ends:
                    call = self.call(assignment.spec, grant)
                    self.running[grant.attempt] = asyncio.create_task(call)
                else:
                    self.given_back.append(grant.attempt)
                self.news.set()

    async def call(self, spec: Any, grant: Any) -> None:
        outcome = task_pb2.Outcome()
        began = time.monotonic()
        try:
            outcome.result = await asyncio.to_thread(HANDLERS[spec.handler], grant.input)
        except Exception as error:
            outcome.reason, outcome.message = task_pb2.REASON_EXIT, repr(error)[:1000]
        outcome.run_us = int((time.monotonic() - began) * 1e6)
        if 0 < spec.time_limit_ms * 1000 < outcome.run_us:
            outcome = task_pb2.Outcome(reason=task_pb2.REASON_TIMEOUT, run_us=outcome.run_us)
        del self.running[grant.attempt]
        self.reports[grant.attempt] = work_pb2.Report(attempt=grant.attempt, outcome=outcome)
        self.news.set()


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit("usage: python_worker.py NAME [DEPLOYMENT[:VERSION]]")
    asyncio.run(Worker(*sys.argv[1:]).run())
