"""A pool that is spoken to as build tools speak to it, through the Remote Execution API."""

import hashlib
import uuid
from dataclasses import dataclass

from harness import PoolTest
from rpc import Api, grpc, message_type

Code = grpc.StatusCode
# The most that the helpers here put in one message.
PIECE = 1 << 20


def message(name, /, **fields):
    """Of the API's own package, unless the name is a full one such as google.rpc.Status."""
    return kind_of(name)(**fields)


def kind_of(name):
    return message_type(name if "." in name else f"build.bazel.remote.execution.v2.{name}")


def unpack(name, packed):
    """The message in an Any."""
    unpacked = message(name)
    if not packed.Unpack(unpacked):
        raise AssertionError(f"it holds a {packed.type_url}, and no {name}")
    return unpacked


def details_of(error):
    """Those of the google.rpc.Status in a failed call's trailer."""
    trailer = dict(error.trailing_metadata()).get("grpc-status-details-bin", b"")
    return list(kind_of("google.rpc.Status").FromString(trailer).details)


def digest_of(data):
    return message("Digest", hash=hashlib.sha256(data).hexdigest(), size_bytes=len(data))


def read_name(digest, kind="blobs"):
    return f"{kind}/{digest.hash}/{digest.size_bytes}"


def write_name(digest, kind="blobs"):
    return f"uploads/{uuid.uuid4()}/{read_name(digest, kind)}"


def write_requests(name, data, piece=PIECE):
    starts = range(0, max(len(data), 1), piece)
    requests = [{"write_offset": at, "data": data[at : at + piece]} for at in starts]
    requests[0]["resource_name"] = name
    requests[-1]["finish_write"] = True
    return requests


def as_bytes(text):
    return text.encode() if isinstance(text, str) else text


@dataclass(frozen=True)
class Program:
    """In a tree, an executable file."""

    contents: str | bytes


@dataclass(frozen=True)
class Link:
    """In a tree, a symbolic link."""

    target: str | bytes


class Remote(Api):
    """Its ask, call, open and refusal take the methods of all five services, by name."""

    def put(self, data):
        """Stores bytes, text or a message, and returns its Digest."""
        data = data.SerializeToString() if hasattr(data, "SerializeToString") else as_bytes(data)
        digest = digest_of(data)
        self.call("Write", *write_requests(write_name(digest), data))
        return digest

    def get(self, digest):
        pieces = self.call("Read", {"resource_name": read_name(digest)})
        return b"".join(piece.data for piece in pieces)

    def get_message(self, name, digest):
        return kind_of(name).FromString(self.get(digest))

    def missing(self, *digests):
        return list(self.ask("FindMissingBlobs", blob_digests=digests).missing_blob_digests)

    def put_tree(self, tree):
        """The Digest of the root. A name maps to contents, a Program, a Link or another dict."""
        directory = message("Directory")
        for name, node in sorted((as_bytes(name), node) for name, node in tree.items()):
            if isinstance(node, dict):
                directory.directories.add(name=name, digest=self.put_tree(node))
            elif isinstance(node, Link):
                directory.symlinks.add(name=name, target=as_bytes(node.target))
            elif isinstance(node, Program):
                directory.files.add(name=name, digest=self.put(node.contents), is_executable=True)
            else:
                directory.files.add(name=name, digest=self.put(node))
        return self.put(directory)


class RemoteTest(PoolTest):
    """Once a test has started a server, self.remote is its administrator, across restarts too."""

    def start_server(self, *flags, **options):
        server = super().start_server(*flags, **options)
        self.remote = Remote(self)
        return server

    def remote_as(self, user, *flags, partition=None):
        """With a new token, for which `flags` go to `muster token create`."""
        token = self.muster("token", "create", "--user", user, *flags).out.strip()
        return Remote(self, token, partition)

    def assert_refused(self, code, method, *requests, by=None):
        """Returns the error."""
        error = (by or self.remote).refusal(method, *requests)
        self.assertEqual(error.code(), code, f"{method}: {error.details()}")
        return error
