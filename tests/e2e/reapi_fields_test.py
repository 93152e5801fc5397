"""proto/remote is wire-compatible with the definitions that Debian ships with Bazel's source."""

import subprocess
import tempfile
import unittest
from pathlib import Path

from google.protobuf.descriptor_pb2 import FieldDescriptorProto as Field
from google.protobuf.descriptor_pb2 import FileDescriptorSet
from harness import ROOT

DEBIAN = Path("/usr/src/bazel-bootstrap/third_party")
THEIR_FILES = [
    "build/bazel/remote/execution/v2/remote_execution.proto",
    "google/bytestream/bytestream.proto",
    "google/rpc/error_details.proto",
]
V2 = ".build.bazel.remote.execution.v2."

# Debian's copy is of version 2.2. Later versions of the API added these.
COMPRESSOR, FUNCTION = f"{V2}Compressor.Value", f"{V2}DigestFunction.Value"
LATER = {
    "Compressor.Value.IDENTITY": 0,
    "Compressor.Value.ZSTD": 1,
    "CacheCapabilities.supported_compressors": (6, "repeated", COMPRESSOR),
    "CacheCapabilities.supported_batch_update_compressors": (7, "repeated", COMPRESSOR),
    "CacheCapabilities.max_cas_blob_size_bytes": (8, "one", "TYPE_INT64"),
    "BatchUpdateBlobsRequest.Request.compressor": (3, "one", COMPRESSOR),
    "BatchReadBlobsResponse.Response.compressor": (4, "one", COMPRESSOR),
    "BatchReadBlobsRequest.acceptable_compressors": (3, "repeated", COMPRESSOR),
    "ExecuteRequest.digest_function": (9, "one", FUNCTION),
    "GetActionResultRequest.digest_function": (6, "one", FUNCTION),
    "UpdateActionResultRequest.digest_function": (5, "one", FUNCTION),
    "FindMissingBlobsRequest.digest_function": (3, "one", FUNCTION),
    "BatchUpdateBlobsRequest.digest_function": (5, "one", FUNCTION),
    "BatchReadBlobsRequest.digest_function": (4, "one", FUNCTION),
    "GetTreeRequest.digest_function": (5, "one", FUNCTION),
    "ExecuteOperationMetadata.digest_function": (6, "one", FUNCTION),
    "ExecutionCapabilities.digest_functions": (5, "repeated", FUNCTION),
    "Command.OutputDirectoryFormat.TREE_ONLY": 0,
    "Command.OutputDirectoryFormat.DIRECTORY_ONLY": 1,
    "Command.OutputDirectoryFormat.TREE_AND_DIRECTORY": 2,
    "Command.output_directory_format": (9, "one", f"{V2}Command.OutputDirectoryFormat"),
    "OutputDirectory.is_topologically_sorted": (4, "one", "TYPE_BOOL"),
    "OutputDirectory.root_directory_digest": (5, "one", f"{V2}Digest"),
    "ExecuteRequest.inline_stdout": (10, "one", "TYPE_BOOL"),
    "ExecuteRequest.inline_stderr": (11, "one", "TYPE_BOOL"),
    "ExecuteRequest.inline_output_files": (12, "repeated", "TYPE_BYTES"),
    "ExecuteOperationMetadata.partial_execution_metadata": (
        5,
        "one",
        f"{V2}ExecutedActionMetadata",
    ),
}
# A field's name does not travel.
RENAMED = {"CacheCapabilities.digest_function": "CacheCapabilities.digest_functions"}


def members(scope, enums, messages):
    for enum in enums:
        for value in enum.value:
            yield f"{scope}.{enum.name}.{value.name}", value.number
    for message in messages:
        name = f"{scope}.{message.name}"
        yield from members(name, message.enum_type, message.nested_type)
        for field in message.field:
            # These two are the same on the wire.
            kind = Field.TYPE_BYTES if field.type == Field.TYPE_STRING else field.type
            count = "repeated" if field.label == Field.LABEL_REPEATED else "one"
            shape = (field.number, count, field.type_name or Field.Type.Name(kind))
            yield f"{name}.{field.name}", shape


def declarations(roots, files):
    """What travels of each field, enum value and method, by its full name."""
    with tempfile.NamedTemporaryFile() as out:
        flags = [f"-I{root}" for root in roots] + ["--include_imports", f"-o{out.name}"]
        subprocess.run(["protoc", *flags, *files], check=True)
        compiled = FileDescriptorSet.FromString(out.read())
    found = {}
    for file in compiled.file:
        found.update(members(f".{file.package}", file.enum_type, file.message_type))
        for service in file.service:
            for method in service.method:
                takes = (method.client_streaming, method.input_type)
                gives = (method.server_streaming, method.output_type)
                found[f".{file.package}.{service.name}.{method.name}"] = (takes, gives)
    return found


class Fields(unittest.TestCase):
    maxDiff = None

    @classmethod
    def setUpClass(cls):
        if not DEBIAN.exists():
            raise AssertionError("install bazel-bootstrap-source, as `make test` does")
        cls.ours = declarations([ROOT / "proto"], ROOT.glob("proto/remote/*.proto"))
        cls.theirs = declarations([DEBIAN / "remoteapis", DEBIAN / "googleapis"], THEIR_FILES)
        for old, new in RENAMED.items():
            cls.theirs[V2 + new] = cls.theirs.pop(V2 + old)

    def test_all_that_both_declare_is_the_same(self):
        shared = self.ours.keys() & self.theirs.keys()
        self.assertLessEqual({f"{V2}Digest.hash", ".google.bytestream.ByteStream.Write"}, shared)
        self.assertEqual(
            *({name: side[name] for name in shared} for side in (self.ours, self.theirs))
        )

    def test_the_rest_is_what_later_versions_added(self):
        rest = {name: self.ours[name] for name in self.ours.keys() - self.theirs.keys()}
        self.assertEqual(rest, {V2 + name: shape for name, shape in LATER.items()})

    def test_no_method_of_a_service_is_left_out(self):
        def methods(declared):
            return {
                name
                for name, shape in declared.items()
                if isinstance(shape, tuple) and len(shape) == 2 and "longrunning" not in name
            }

        self.assertEqual(methods(self.ours), methods(self.theirs))


if __name__ == "__main__":
    unittest.main()
