"""Why a deploy did not get further."""

from p4fleet_api.resources.conditions import Reason

_PASSING = {Reason.DISK_FULL, Reason.HOST_ERROR, Reason.COMPILER_MISSING, Reason.PORT_MISSING}


class DeployError(Exception):
    """Its reason and message go into a condition as they are."""

    def __init__(self, reason: Reason, message: str) -> None:
        super().__init__(message)
        self.reason = reason

    @property
    def may_pass(self) -> bool:
        """Whether it is the node's fault rather than the program's, and so worth another try."""
        return self.reason in _PASSING


class HostError(DeployError):
    """A command of the agent's own failed, or the host did not answer."""

    def __init__(self, message: str) -> None:
        if "No space left" in message or "quota exceeded" in message:
            super().__init__(Reason.DISK_FULL, f"the node's disk is full; free some space ({message})")
        else:
            super().__init__(Reason.HOST_ERROR, message)
