"""The API's messages, in a descriptor pool that cannot clash with anyone's generated code."""

import functools
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory  # type: ignore[import]

from ._schema import read_schema

# The classes are made at run time, so no type checker knows them. None leaves the package.
Message = Any

MAX_MESSAGE_BYTES = 16 << 20
# A sender closes a message at this size, which leaves room for one more of anything.
FULL_MESSAGE_BYTES = 1 << 20

_POOL = descriptor_pool.DescriptorPool()
for _file in descriptor_pb2.FileDescriptorSet.FromString(read_schema()).file:
    _POOL.AddSerializedFile(_file.SerializeToString())

# Protobuf 4.22 brought the first, and later releases dropped the second.
_class_of = (
    getattr(message_factory, "GetMessageClass", None)
    or message_factory.MessageFactory(_POOL).GetPrototype
)


@functools.cache
def message_type(name: str) -> Any:
    return _class_of(_POOL.FindMessageTypeByName(f"muster.v1.{name}"))


@functools.cache
def method_types(method: str) -> tuple[Any, Any]:
    """The classes of the request and the response of a method such as "Jobs/Submit"."""
    service, name = method.split("/")
    found = _POOL.FindServiceByName(f"muster.v1.{service}").methods_by_name[name]
    return message_type(found.input_type.name), message_type(found.output_type.name)


def enum_names(name: str) -> dict[int, str]:
    return {each.number: each.name for each in _POOL.FindEnumTypeByName(f"muster.v1.{name}").values}
