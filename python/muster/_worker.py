"""The way in for programs that serve handlers."""

import contextlib
import inspect
import math
from collections.abc import Callable, Mapping
from typing import TypeVar, Unpack, overload

from . import _offer, _units
from ._endpoint import Access, Endpoint
from ._errors import InvalidError
from ._holdings import MAX_PREFETCH
from ._link import Link
from ._pipeline import Handler
from ._supervisor import Orders, fetch_template, serve
from ._units import Quantity
from ._wire import message_type

Function = TypeVar("Function", bound=Handler)

_MAX_CONCURRENCY = 10_000
_MAX_GPUS = 64


class Worker:
    """Serves handlers on up to `concurrency` threads, and offers the pool that many CPUs.

    What is left out comes from the fleet that started the process, or else from the machine.
    """

    def __init__(
        self,
        server: str | None = None,
        *,
        deployment: str | None = None,
        version: str | None = None,
        concurrency: int | None = None,
        name: str | None = None,
        node: str | None = None,
        mem: Quantity | None = None,
        gpu: int | None = None,
        resources: Mapping[str, Quantity] | None = None,
        labels: Mapping[str, str] | None = None,
        size: str | None = None,
        generation: str | None = None,
        address: str | None = None,
        prefetch: int | None = None,
        **access: Unpack[Access],
    ) -> None:
        deployment, _, named_version = (deployment or "").partition(":")
        if named_version and version is not None:
            raise InvalidError("deployment names a version already, so leave out version")
        if concurrency is not None:
            _units.integer("concurrency", concurrency, 1, _MAX_CONCURRENCY)
        if prefetch is not None:
            _units.integer("prefetch", prefetch, 0, MAX_PREFETCH)
        self._given = message_type("Hello")(
            name=name,
            node=node,
            deployment=deployment,
            version=named_version or version,
            capacity={
                "cpu_millis": 1000 * (concurrency or 0),
                "memory_bytes": _units.byte_count("mem", mem or 0),
                "gpu_millis": 1000 * _units.integer("gpu", gpu or 0, 0, _MAX_GPUS),
                "named": _units.counts("resources", resources or {}),
            },
            labels=dict(labels or {}),
            size=size,
            generation=generation,
            address=address,
        )
        self._prefetch = prefetch
        self._endpoint = Endpoint(server, access)
        self._handlers: dict[str, Handler] = {}
        self._orders = Orders()
        self._has_run = False

    @overload
    def handler(self, function: Function, /) -> Function: ...

    @overload
    def handler(self, name: str, /) -> Callable[[Function], Function]: ...

    def handler(self, function_or_name: Handler | str, /) -> object:
        """Serves a function under its own name, or with `@worker.handler("name")` another.

        It takes a `Task`, and returns bytes, text, None or a value for JSON. An exception fails
        the task.
        """
        if isinstance(function_or_name, str):
            return lambda function: self._add(function_or_name, function)
        return self._add(function_or_name.__name__, function_or_name)

    def _add(self, name: str, function: Handler) -> Handler:
        if self._has_run:
            raise InvalidError(f"the handler {name} comes too late; add it before run()")
        if name in self._handlers:
            raise InvalidError(f"there is a handler {name} already; use @worker.handler('other')")
        if inspect.iscoroutinefunction(function):
            raise InvalidError(f"the handler {name} is async; call asyncio.run in a plain function")
        self._handlers[name] = function
        return function

    def run(self) -> None:
        """Works until it is drained, stopped or retired, waiting for the server when that is away.

        On the main thread, SIGTERM or SIGINT drains it, and a second one stops it. It raises only
        what waiting cannot cure, such as a refused token.
        """
        if not self._handlers:
            raise InvalidError("the worker has no handlers; add one with @worker.handler")
        if self._has_run:
            raise InvalidError("a worker runs once; make another")
        self._has_run = True
        hello = _offer.identify(self._given)
        hello.handlers.extend(self._handlers)
        link = Link(self._endpoint, patience_s=math.inf)
        with self._orders.from_signals(), contextlib.closing(link):
            template = message_type("WorkerTemplate")()
            if hello.fleet and (template := fetch_template(link, hello, self._orders)) is None:
                return
            offer = _offer.complete(hello, self._prefetch, template)
            serve(link, offer, self._handlers, self._orders)

    def drain(self) -> None:
        """Takes nothing new, and makes `run` return once the running tasks are reported.

        Like `stop`, it returns at once, and may be called from any thread or signal handler.
        """
        self._orders.leave(at_once=False)

    def stop(self) -> None:
        """As `drain`, but cancels the running tasks, which go elsewhere at the cost of no retry."""
        self._orders.leave(at_once=True)
