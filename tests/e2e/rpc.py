"""The public API through Python's gRPC, for what the command line cannot or will not send."""

import atexit
import os
import subprocess
import sys
import tempfile
from importlib import import_module

from harness import PATIENCE_S, ROOT

# Tests fork only to exec, and gRPC's fork handlers can stall on open channels.
os.environ["GRPC_ENABLE_FORK_SUPPORT"] = "0"
grpc = import_module("grpc")

_scratch = tempfile.TemporaryDirectory(prefix="muster-stubs-")
atexit.register(_scratch.cleanup)
STUBS = _scratch.name
_SOURCES = sorted([*ROOT.glob("proto/muster/v1/*.proto"), *ROOT.glob("proto/remote/*.proto")])
subprocess.run(["protoc", f"-I{ROOT}/proto", f"--python_out={STUBS}", *_SOURCES], check=True)
sys.path.insert(0, STUBS)
_FILES = [
    import_module(".".join([*file.parent.relative_to(ROOT / "proto").parts, f"{file.stem}_pb2"]))
    for file in _SOURCES
]


def _methods_in(folder):
    return {
        method.name: method
        for file in _FILES
        if file.DESCRIPTOR.name.startswith(folder)
        for service in file.DESCRIPTOR.services_by_name.values()
        for method in service.methods
    }


METHODS = _methods_in("muster/")
REMOTE_METHODS = _methods_in("remote/")
_MESSAGES = {
    message.full_name: getattr(file, name)
    for file in _FILES
    for name, message in file.DESCRIPTOR.message_types_by_name.items()
}


def message_type(full_name):
    return _MESSAGES[full_name]


def shell(script):
    """A TaskSpec."""
    return {"command": {"argv": [b"sh", b"-c", script.encode()]}}


class Api:
    """Talks to the server that a test is running now. Requests are dicts of their fields."""

    def __init__(self, test, token=None, partition=None):
        """With no token, it is the administrator."""
        card = test.card()
        self.channel = test.enterContext(
            grpc.insecure_channel(card["grpc"], [("grpc.enable_http_proxy", 0)])
        )
        self.metadata = [("authorization", f"Bearer {token or card['token']}")]
        if partition:
            self.metadata.append(("muster-partition", partition))

    def call(self, name, *requests):
        """Returns the responses. On the wire, a unary call is a stream of one."""
        return list(self.open(name, iter(requests)))

    def ask(self, method, /, **request):
        (response,) = self.call(method, request)
        return response

    def open(self, name, requests):
        method = METHODS.get(name) or REMOTE_METHODS[name]
        send = self.channel.stream_stream(
            f"/{method.containing_service.full_name}/{name}",
            lambda fields: _MESSAGES[method.input_type.full_name](**fields).SerializeToString(),
            _MESSAGES[method.output_type.full_name].FromString,
        )
        return send(requests, metadata=self.metadata, timeout=PATIENCE_S)

    def refusal(self, name, *requests):
        """The error of a call that must fail."""
        try:
            self.call(name, *requests)
        except grpc.RpcError as error:
            return error
        raise AssertionError(f"{name} was not refused")

    def submit(self, **request):
        return self.call("Submit", request)[0].job
