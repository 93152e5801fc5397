"""A handle on one deployment's routing."""

from typing import Any

from ._link import Link, log
from ._records import RolloutStatus, read_rollout


class Rollout:
    """From `Client.rollout`. The version "" stands for the workers that state none.

    Changes are for administrators, and return the new status. `force` overrides the server's
    guards, such as that a version must have workers.
    """

    def __init__(self, link: Link, deployment: str) -> None:
        self._link = link
        self._deployment = deployment

    def __repr__(self) -> str:
        return f"<muster.Rollout {self._deployment}>"

    def status(self) -> RolloutStatus:
        """Raises NotFoundError until the deployment has had a worker, a job or a change."""
        answer = self._link.ask("Rollouts/ListDeployments", name=self._deployment)
        return read_rollout(answer.deployments[0])

    def set_current(self, version: str, *, force: bool = False) -> RolloutStatus:
        """Sends it all the work that no ramp takes, and ends a ramp to it."""
        return self._change(change="CHANGE_CURRENT", version=version, force=force)

    def ramp(self, version: str, percent: float, *, force: bool = False) -> RolloutStatus:
        """Sends it this share of the work, from 0 to 100."""
        return self._change(change="CHANGE_RAMP", version=version, percent=percent, force=force)

    def undo(self) -> RolloutStatus:
        """Ends any ramp, and undoes the last change if that replaced the current version."""
        return self._change(change="CHANGE_UNDO")

    def _change(self, **fields: Any) -> RolloutStatus:
        answer = self._link.ask("Rollouts/ChangeRollout", deployment=self._deployment, **fields)
        for warning in answer.warnings:
            log.warning("deployment %s: %s", self._deployment, warning)
        return read_rollout(answer.deployment)
