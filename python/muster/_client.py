"""The way in for programs that submit work."""

import os
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from typing import Self, Unpack

from . import _units
from ._endpoint import Access, Endpoint, FilePath
from ._errors import InvalidError
from ._job import Job
from ._link import Link
from ._map import close_maps, stream_results
from ._options import Options, Word, command_message, job_request
from ._payloads import encode
from ._records import JobStatus, Payload, Result, read_job
from ._rollout import Rollout
from ._submission import send_job
from ._units import Duration, Quantity

_MAX_TASKS = 100_000_000
_MAX_GANG = 10_000


class Client:
    """Talks to a server, which it finds as the command line does. Threads may share one.

    While the server is away, calls are repeated for as long as `patience`; None is for ever.
    """

    def __init__(
        self,
        server: str | None = None,
        *,
        patience: Duration | None = "1m",
        **access: Unpack[Access],
    ) -> None:
        self._link = Link(Endpoint(server, access), _units.seconds("patience", patience))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Cancels what is left of any `map`. Jobs from `submit` go on."""
        try:
            close_maps(self._link)
        finally:
            self._link.close()

    def submit(
        self,
        command: Sequence[Word] | None = None,
        *,
        handler: str | None = None,
        inputs: Iterable[object] | None = None,
        array: range | None = None,
        gang: int | None = None,
        spread: bool = False,
        same: str | None = None,
        key: str | None = None,
        pin: bool = False,
        env: Mapping[str, str] | None = None,
        cwd: FilePath | None = None,
        max_output: Quantity | None = None,
        network: bool = False,
        **options: Unpack[Options],
    ) -> Job:
        """Submits a command, or calls of a handler, and returns once the job is durable.

        There is a task for each of `inputs`, which is a handler's payload or replaces "{line}" in
        a command, or for each number of `array`, which replaces "{task}". Otherwise there is one.
        """
        has_command_options = env or cwd or max_output or network
        for is_mistake, advice in [
            ((command is None) == (handler is None), "give either a command or handler="),
            (handler and has_command_options, "env, cwd, max_output and network are for commands"),
            (
                array is not None and (inputs is not None or gang),
                "array goes with no inputs or gang",
            ),
            (gang is None and (spread or same), "spread and same need gang="),
        ]:
            if is_mistake:
                raise InvalidError(advice)

        request = job_request(options)
        request.key = key or ""
        request.routing.pin = pin
        request.routing.sweep = gang is None and (array is not None or inputs is not None)
        if command is None:
            request.spec.handler = handler
        else:
            request.spec.command.CopyFrom(command_message(command, env, cwd, max_output))
            request.spec.command.sweep = request.routing.sweep
            request.spec.command.network = network
        encoded = [] if inputs is None else _encode_inputs(inputs)
        if array is not None:
            request.first_task, request.count = _span_of(array)
        if gang is not None:
            _units.integer("gang", gang, 1, _MAX_GANG)
            if encoded and len(encoded) != gang:
                raise InvalidError(f"a gang of {gang} needs {gang} inputs, not {len(encoded)}")
            request.count = 0 if encoded else gang
            request.gang.spread, request.gang.same = spread, same or ""
        return Job(self._link, send_job(self._link, request, encoded))

    def map(
        self,
        handler: str,
        payloads: Iterable[Payload],
        *,
        window: int = 10_000,
        **options: Unpack[Options],
    ) -> Generator[Result[Payload], None, None]:
        """Calls the handler on each payload, and yields one result for each, as they finish.

        Nothing is sent until the first result is asked for, and at most `window` payloads are
        taken ahead of the results. Stopping early, in any way, cancels the unfinished calls.
        """
        _check_several("payloads", payloads)
        _units.integer("window", window, 1, _MAX_TASKS)
        request = job_request(options)
        request.spec.handler = handler
        request.routing.sweep = True
        return stream_results(self._link, request, iter(payloads), window)

    def call(
        self, handler: str, payload: object = None, **options: Unpack[Options]
    ) -> Result[object]:
        """One call of a handler, there and back. Ctrl-C cancels it."""
        (result,) = self.map(handler, [payload], **options)
        return result

    def job(self, id_or_name: int | str) -> Job:
        """A name means your newest job of that name."""
        return Job(self._link, self._link.ask("Jobs/GetJob", job=str(id_or_name)).id)

    def jobs(
        self,
        *,
        name: str | None = None,
        queue: str | None = None,
        tags: Mapping[str, str] | None = None,
        unfinished: bool = False,
        newest_first: bool = False,
    ) -> Iterator[JobStatus]:
        """The jobs that match, fetched a page at a time."""
        filters = {"name": name, "queue": queue, "tags": tags, "unfinished_only": unfinished}
        cursor = 0
        while True:
            page = self._link.ask(
                "Jobs/ListJobs", cursor=cursor, newest_first=newest_first, **filters
            )
            yield from map(read_job, page.jobs)
            if not (cursor := page.next_cursor):
                return

    def rollout(self, deployment: str = "default") -> Rollout:
        """The routing of a deployment's work among its versions."""
        return Rollout(self._link, deployment or "default")


def _check_several(keyword: str, values: Iterable[object]) -> None:
    if isinstance(values, str | bytes):
        raise InvalidError(f"{keyword} would make a task of each character; put it in a list")


def _encode_inputs(inputs: Iterable[object]) -> list[bytes]:
    _check_several("inputs", inputs)
    encoded = [
        encode(os.fsencode(each) if isinstance(each, os.PathLike) else each, "an input")
        for each in inputs
    ]
    if not encoded:
        raise InvalidError("inputs is empty, and a job needs at least one task")
    return encoded


def _span_of(array: range) -> tuple[int, int]:
    """The first task's number, and the count."""
    if not isinstance(array, range) or array.step != 1 or not 0 <= array.start < array.stop < 2**32:
        raise InvalidError(
            f"array={array!r} must be a range that rises by 1, from 0 or more and to under 2**32, "
            "such as range(1, 11); give other values as inputs="
        )
    return array.start, len(array)
