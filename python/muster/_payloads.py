"""How Python's values become payloads and results."""

import json
from typing import Any

from ._errors import InvalidError

MAX_BYTES = 1 << 20

_to_json = json.JSONEncoder(separators=(",", ":")).encode


def encode(value: object, what: str) -> bytes:
    """Bytes go as they are, text as UTF-8, None as nothing, and the rest as JSON."""
    if isinstance(value, bytes):
        data = value
    elif value is None:
        data = b""
    elif type(value) is int:
        data = b"%d" % value  # The same as JSON, and ten times as quick.
    elif isinstance(value, bytearray | memoryview):
        data = bytes(value)
    else:
        try:
            data = (value if isinstance(value, str) else _to_json(value)).encode()
        except (TypeError, ValueError) as error:
            raise InvalidError(
                f"{what} cannot be sent ({error}); use bytes, text, or what json.dumps takes"
            ) from None
    if len(data) > MAX_BYTES:
        raise InvalidError(
            f"{what} has {len(data)} bytes, and the limit is {MAX_BYTES}; "
            "store it elsewhere, and pass a reference to it"
        )
    return data


def decode_json(data: bytes) -> Any:
    return json.loads(data.decode()) if data else None
