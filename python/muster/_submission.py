"""Sends one job, in as many messages as its inputs need."""

from collections.abc import Iterator, Sequence

from ._connection import Connection
from ._link import Link, Retrier, log
from ._options import new_request_id
from ._wire import FULL_MESSAGE_BYTES, Message

FRAMING_BYTES = 4  # Of one input.


def send_job(link: Link, request: Message, inputs: Sequence[bytes]) -> int:
    """Returns its id, once it is durable."""
    request.request_id = "" if request.key else new_request_id()
    fits = sum(map(len, inputs)) + FRAMING_BYTES * len(inputs) <= FULL_MESSAGE_BYTES
    if fits:
        request.inputs.extend(inputs)

    def attempt(connection: Connection) -> Message:
        if fits:
            return connection.ask("Jobs/Submit", request)
        call = connection.open("Jobs/SubmitStream", _in_pieces(request, inputs))
        try:
            (answer,) = call
        finally:
            call.cancel()
        return answer

    accepted = Retrier(link).repeat(attempt)
    for warning in accepted.warnings:
        log.warning("job %d: %s", accepted.job, warning)
    return int(accepted.job)


def _in_pieces(request: Message, inputs: Sequence[bytes]) -> Iterator[Message]:
    yield request
    first = size = 0
    for end, data in enumerate(inputs, 1):
        size += len(data) + FRAMING_BYTES
        if size >= FULL_MESSAGE_BYTES or end == len(inputs):
            yield type(request)(inputs=inputs[first:end], last=end == len(inputs))
            first, size = end, 0
