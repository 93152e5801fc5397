"""Calls to one server, with no retries, so that the history has the fate of each."""

import os
import queue
import sys
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

# Between calls only this timer drives a reconnection, and by default it ticks every 5 s.
os.environ["GRPC_CLIENT_CHANNEL_BACKUP_POLL_INTERVAL_MS"] = "100"
sys.path.append(str(Path(__file__).resolve().parents[1] / "e2e"))
_rpc = import_module("rpc")
PROGRAMS: Path = import_module("harness").PROGRAMS
RpcError = _rpc.grpc.RpcError
RESOURCE_EXHAUSTED = 8

_CHANNEL_OPTIONS = [
    ("grpc.enable_http_proxy", 0),
    ("grpc.enable_retries", 0),
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.min_reconnect_backoff_ms", 1000),
    ("grpc.max_reconnect_backoff_ms", 300),
]


def enum_names(name: str, prefix: str) -> dict[int, str]:
    """In lower case, and with an empty one for 0."""
    values = _rpc.message_type("muster.v1.Outcome").DESCRIPTOR.file.enum_types_by_name[name].values
    return {each.number: each.name.removeprefix(prefix).lower() for each in values} | {0: ""}


class Session:
    """One stream, which ends with an error when its lifetime is over."""

    def __init__(self, channel: Any, metadata: list[tuple[str, str]], lifetime_s: float) -> None:
        self._requests: queue.SimpleQueue[dict[str, Any] | None] = queue.SimpleQueue()
        begin = channel.stream_stream(*_route("Session"))
        self._call = begin(iter(self._requests.get, None), timeout=lifetime_s, metadata=metadata)

    def send(self, **request: Any) -> Iterator[Any]:
        """Returns the responses from now on."""
        self._requests.put(request)
        return iter(self._call)

    def close(self) -> None:
        self._call.cancel()
        self._requests.put(None)


class Api:
    """Has a connection of its own. Requests are given as their fields."""

    def __init__(self, name: str, address: str, token: str, partition: str, timeout: float) -> None:
        self.name = name
        self.partition = partition
        self._channel = _rpc.grpc.insecure_channel(address, _CHANNEL_OPTIONS)
        self._timeout = timeout
        self._metadata = [("authorization", f"Bearer {token}"), ("muster-partition", partition)]

    def ask(self, method: str, /, **request: Any) -> Any:
        send = self._channel.unary_unary(*_route(method))
        return send(request, timeout=self._timeout, metadata=self._metadata)

    def read_all(self, method: str, /, **request: Any) -> list[Any]:
        send = self._channel.unary_stream(*_route(method))
        return list(send(request, timeout=self._timeout, metadata=self._metadata))

    def open_session(self, lifetime_s: float) -> Session:
        return Session(self._channel, self._metadata, lifetime_s)


def _route(name: str) -> tuple[str, Any, Any]:
    method = _rpc.METHODS.get(name) or _rpc.REMOTE_METHODS[name]
    request_type = _rpc.message_type(method.input_type.full_name)
    return (
        f"/{method.containing_service.full_name}/{name}",
        lambda fields: request_type(**fields).SerializeToString(),
        _rpc.message_type(method.output_type.full_name).FromString,
    )
