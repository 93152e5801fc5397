"""Submit work to Muster with a `Client`, and serve handlers with a `Worker`."""

import pkgutil

from ._client import Client
from ._errors import (
    AccessError,
    ConflictError,
    InvalidError,
    MusterError,
    NotFoundError,
    QueueFullError,
    TaskFailedError,
    UnavailableError,
)
from ._job import Job
from ._options import Options
from ._records import (
    Cause,
    Explanation,
    JobStatus,
    LogChunk,
    Reason,
    Result,
    RolloutStatus,
    State,
    TaskStatus,
    VersionState,
    VersionStatus,
)
from ._rollout import Rollout
from ._task import Task
from ._worker import Worker

# Otherwise this package would hide a muster/v1 that its user has generated with protoc.
__path__ = pkgutil.extend_path(__path__, __name__)

__all__ = [
    "AccessError",
    "Cause",
    "Client",
    "ConflictError",
    "Explanation",
    "InvalidError",
    "Job",
    "JobStatus",
    "LogChunk",
    "MusterError",
    "NotFoundError",
    "Options",
    "QueueFullError",
    "Reason",
    "Result",
    "Rollout",
    "RolloutStatus",
    "State",
    "Task",
    "TaskFailedError",
    "TaskStatus",
    "UnavailableError",
    "VersionState",
    "VersionStatus",
    "Worker",
]
