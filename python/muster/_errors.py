"""What the package raises."""

from datetime import timedelta


class MusterError(Exception):
    """The base of the rest."""


class InvalidError(MusterError, ValueError):
    """An argument is wrong, and repeating the call cannot help."""


class NotFoundError(MusterError):
    """There is no such job, task, deployment or partition."""


class AccessError(MusterError):
    """The token is missing or refused, or may not do this."""


class ConflictError(MusterError):
    """The present state forbids it, as when a worker's name is taken."""


class QueueFullError(MusterError):
    """Nothing was added. There may be room once `retry_after` has passed."""

    def __init__(self, message: str, retry_after: timedelta = timedelta(0)) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class UnavailableError(MusterError):
    """No server answered in time. The request may or may not have taken effect."""


class TaskFailedError(MusterError):
    """The value of a task that failed or was cancelled was asked for."""


_BY_STATUS_CODE: dict[int, type[MusterError]] = {
    3: InvalidError,
    5: NotFoundError,
    6: ConflictError,
    7: AccessError,
    9: ConflictError,
    10: ConflictError,
    11: ConflictError,
    14: UnavailableError,
    16: AccessError,
}
_RESOURCE_EXHAUSTED = 8


def error_for(status_code: int, message: str, retry_after: timedelta) -> MusterError:
    if status_code == _RESOURCE_EXHAUSTED:
        return QueueFullError(message, retry_after)
    return _BY_STATUS_CODE.get(status_code, MusterError)(message)
