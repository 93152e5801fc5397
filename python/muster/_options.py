"""Turns keywords into a SubmitRequest. The server checks whatever needs no conversion."""

import difflib
import os
import secrets
import time
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypedDict

from . import _units
from ._endpoint import FilePath
from ._errors import InvalidError
from ._units import Duration, Quantity
from ._wire import Message, message_type

if TYPE_CHECKING:
    from ._job import Job

Word = str | bytes | os.PathLike[str]

_MAX_RETRIES = 1000
_LEAST_MEMORY = 1 << 20


class Options(TypedDict, total=False):
    """The keywords that `submit`, `map` and `call` share. None is the same as leaving one out."""

    name: str | None
    queue: str | None
    priority: int | None
    tags: Mapping[str, str] | None
    cpu: Quantity | None
    mem: Quantity | None
    gpu: Quantity | None
    resources: Mapping[str, Quantity] | None
    size: str | None
    where: Mapping[str, str | Sequence[str]] | None
    exclusive: bool | None
    deployment: str | None
    version: str | None
    route: str | bytes | None
    time: Duration | None
    grace: Duration | None
    retries: int | None
    backoff: Duration | None
    lost_retries: int | None
    once: bool | None
    after: "Job | int | str | Sequence[Job | int | str] | None"
    delay: Duration | None
    start_within: Duration | None


def new_request_id() -> str:
    """The time comes first, so that the server's index of these grows at one end."""
    return f"{time.time_ns() // 1000:014x}{secrets.token_hex(8)}"


def job_request(options: Options) -> Message:
    """All of a job but its work."""
    request = message_type("SubmitRequest")(queue=os.environ.get("MUSTER_QUEUE"))
    for keyword, value in options.items():
        if keyword not in Options.__annotations__:
            close = difflib.get_close_matches(keyword, Options.__annotations__, 1)
            cure = f"did you mean {close[0]!r}?" if close else "muster.Options lists them"
            raise TypeError(f"unexpected keyword argument {keyword!r}; {cure}")
        if value is None:
            continue
        try:
            request.MergeFrom(type(request)(**_fields_for(keyword, value)))
        except InvalidError:
            raise
        except (TypeError, ValueError, AttributeError) as error:
            raise InvalidError(
                f"{keyword}={value!r} is of the wrong kind ({error}); muster.Options has the types"
            ) from None
    spec = request.spec
    if spec.once and (spec.retries or spec.lost_retries):
        raise InvalidError("once forbids a second start, so leave out retries and lost_retries")
    if options.get("version") is not None and ":" in (options.get("deployment") or ""):
        raise InvalidError("deployment names a version already, so leave out version")
    return request


def _fields_for(keyword: str, value: Any) -> dict[str, Any]:
    match keyword:
        case "name" | "queue" | "tags":
            return {keyword: value}
        case "priority":
            return {keyword: _units.integer(keyword, value, -(1 << 31), (1 << 31) - 1)}
        case "after":
            several = isinstance(value, Iterable) and not isinstance(value, str)
            jobs = value if several else [value]
            return {keyword: [str(getattr(job, "id", job)) for job in jobs]}
        case "delay":
            return {"delay_ms": _units.millis(keyword, value)}
        case "start_within":
            # The API takes 0 for no limit, so "now or never" is its shortest time.
            return {"start_within_ms": max(_units.millis(keyword, value), 1)}
        case "deployment":
            name, _, version = value.partition(":")
            return {"routing": {"deployment": name, "version": version or None}}
        case "version":
            return {"routing": {keyword: value}}
        case "route":
            return {"routing": {keyword: os.fsencode(value)}}
        case "cpu" | "mem" | "gpu" | "resources":
            limit: dict[str, Any] = {keyword: value}
            return {"spec": {"resources": limit_fields(**limit)}}
        case "time":
            return {"spec": limit_fields(time=value)}
        case "size" | "exclusive":
            return {"spec": {"constraints": {keyword: value}}}
        case "where":
            labels = {
                label: wanted if isinstance(wanted, str) else "|".join(wanted)
                for label, wanted in value.items()
            }
            return {"spec": {"constraints": {keyword: labels}}}
        case "grace" | "backoff":
            return {"spec": {f"{keyword}_ms": _units.millis(keyword, value)}}
        case "retries" | "lost_retries":
            return {"spec": {keyword: _units.integer(keyword, value, 0, _MAX_RETRIES)}}
    return {"spec": {keyword: value}}


def limit_fields(
    cpu: Quantity | None = None,
    mem: Quantity | None = None,
    gpu: Quantity | None = None,
    resources: Mapping[str, Quantity] | None = None,
    time: Duration | None = None,
) -> dict[str, Any]:
    """Those that are given, by the names that they have in both a submission and a retry."""
    fields: dict[str, Any] = {}
    if cpu is not None:
        fields["cpu_millis"] = _units.thousandths("cpu", cpu)
        if not fields["cpu_millis"]:
            raise InvalidError("cpu must be above 0; the least is '1m'")
    if mem is not None:
        fields["memory_bytes"] = _units.byte_count("mem", mem)
        if 0 < fields["memory_bytes"] < _LEAST_MEMORY:
            raise InvalidError(f"mem={mem!r} is under 1Mi; a number means bytes, so write '4Gi'")
    if gpu is not None:
        fields["gpu_millis"] = _units.thousandths("gpu", gpu)
    if resources is not None:
        fields["named"] = _units.counts("resources", resources)
    if time is not None:
        fields["time_limit_ms"] = _units.millis("time", time)
        if not fields["time_limit_ms"]:
            raise InvalidError("time must be above 0; leave it out for no limit")
    return fields


def command_message(
    words: Sequence[Word],
    env: Mapping[str, str] | None,
    cwd: FilePath | None,
    max_output: Quantity | None,
) -> Message:
    if isinstance(words, str | bytes):
        raise InvalidError(
            f"a command is a list of words, run with no shell; write ['sh', '-c', {words!r}], "
            "or handler= for a handler"
        )
    if bad := [name for name in env or () if not name or "=" in name]:
        raise InvalidError(f"env has the name {bad[0]!r}; a name is not empty, and has no '='")
    try:
        argv = [os.fsencode(word) for word in words]
    except TypeError as error:
        raise InvalidError(f"a word of the command is not text ({error}); use str()") from None
    return message_type("Command")(
        argv=argv,
        env=[os.fsencode(f"{name}={value}") for name, value in (env or {}).items()],
        cwd=os.fsencode(os.path.join(os.getcwd(), cwd) if cwd else os.getcwd()),
        max_output_bytes=_units.byte_count("max_output", max_output or 0),
    )
