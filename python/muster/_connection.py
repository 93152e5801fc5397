"""One gRPC channel to one server. No other file uses gRPC."""

import functools
from collections.abc import Callable, Iterator
from datetime import timedelta
from typing import Any

import grpc  # type: ignore[import]

from ._endpoint import Target
from ._errors import AccessError, MusterError, UnavailableError, error_for
from ._wire import MAX_MESSAGE_BYTES, Message, method_types

_CHANNEL_OPTIONS = {
    "grpc.max_receive_message_length": MAX_MESSAGE_BYTES,
    "grpc.enable_http_proxy": 0,
    "grpc.service_config_disable_resolution": 1,
    "grpc.enable_retries": 0,
    # Otherwise a new channel inherits the backoff of the one that it replaces.
    "grpc.use_local_subchannel_pool": 1,
    # Despite its name, this is how long one attempt to connect may take.
    "grpc.min_reconnect_backoff_ms": 3000,
    "grpc.http2.max_pings_without_data": 0,
}
# A server that stops in the middle of a call shows as any of these.
_ABSENCES = {"UNAVAILABLE", "CANCELLED", "UNKNOWN", "DEADLINE_EXCEEDED"}


class Connection:
    def __init__(self, target: Target, *, has_others: bool) -> None:
        self.address = target.address
        self._target = target
        # With another server to go to, a silent one is given up sooner.
        silence_ms, answer_ms = (1250, 3000) if has_others else (10_000, 15_000)
        options = [
            *_CHANNEL_OPTIONS.items(),
            ("grpc.keepalive_time_ms", silence_ms),
            ("grpc.keepalive_timeout_ms", answer_ms),
            ("grpc.http2.ping_timeout_ms", answer_ms),
        ]
        uri = f"dns:///{target.address}"
        if target.tls:
            credentials = grpc.ssl_channel_credentials(*target.tls)
            self._channel = grpc.secure_channel(uri, credentials, options)
        else:
            self._channel = grpc.insecure_channel(uri, options)

    def close(self) -> None:
        self._channel.close()

    def ask(self, method: str, request: Message, timeout_s: float | None = None) -> Message:
        try:
            return self._stub(self._channel.unary_unary, method)(request, timeout=timeout_s)
        except grpc.RpcError as error:
            raise self.explain(error) from None

    def open(self, method: str, requests: Iterator[Message]) -> "Call":
        """A thread of gRPC's takes the requests. On the wire, any call is a two-way stream."""
        return Call(self, self._stub(self._channel.stream_stream, method)(requests))

    def _stub(self, shape: Any, method: str) -> Callable[..., Any]:
        request, response = method_types(method)
        stub = shape(f"/muster.v1.{method}", request.SerializeToString, response.FromString)
        return functools.partial(stub, metadata=self._target.metadata)

    def explain(self, error: Any) -> MusterError:
        code, details = error.code(), error.details() or ""
        server = f"the server at {self.address}"
        if code.name in _ABSENCES:
            # gRPC nests its causes, and the innermost is the one that people know.
            cause = details.rpartition(": ")[2]
            if self._target.tls and "failed to connect" in details and "refused" not in cause:
                cause += "; check that it uses TLS, and tls_ca and tls_client_cert"
            return UnavailableError(f"{server} is unavailable ({cause})")
        if code.name == "UNAUTHENTICATED":
            return AccessError(
                f"{server} wants a valid token; set token= or MUSTER_TOKEN to one from "
                "`muster token create`, or to the one in its server.json"
            )
        if code.name == "UNIMPLEMENTED":
            return MusterError(f"{server} does not know this call: it is older, or is not Muster")
        hint = dict(error.trailing_metadata() or ()).get("retry-after", "")
        return error_for(code.value[0], details, timedelta(seconds=int(hint or 0)))


class Call:
    """The responses of a stream."""

    def __init__(self, connection: Connection, responses: Any) -> None:
        self.connection = connection
        self._responses = responses

    def __iter__(self) -> Iterator[Message]:
        try:
            yield from self._responses
        except grpc.RpcError as error:
            raise self.connection.explain(error) from None

    def cancel(self) -> None:
        """From any thread. Its reader then gets an UnavailableError."""
        self._responses.cancel()
