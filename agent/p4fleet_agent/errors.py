"""Why a deploy did not get further."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from p4fleet_api.resources.conditions import Reason

log = logging.getLogger(__name__)
_TRANSIENT = {
    Reason.DISK_FULL,
    Reason.HOST_ERROR,
    Reason.COMPILER_MISSING,
    Reason.PORT_MISSING,
    Reason.INTERNAL_ERROR,
    Reason.STALLED,
}


class DeployError(Exception):
    """Its reason and message go into a condition as they are."""

    def __init__(self, reason: Reason, message: str) -> None:
        super().__init__(message.encode(errors="replace").decode())  # JSON can name half a character.
        self.reason = reason

    @property
    def is_transient(self) -> bool:
        """Whether the fault is the node's or ours rather than the program's, and so worth another try."""
        return self.reason in _TRANSIENT


class HostError(DeployError):
    """A command of the agent's own failed, or the host did not answer."""

    def __init__(self, message: str) -> None:
        if "No space left" in message or "quota exceeded" in message:
            super().__init__(Reason.DISK_FULL, f"the node's disk is full; free some space ({message})")
        else:
            super().__init__(Reason.HOST_ERROR, message)


class FilesLost(DeployError):
    def __init__(self) -> None:
        message = "the cached artifact is damaged or gone; compiling again"
        super().__init__(Reason.HOST_ERROR, message)


class InvalidEntry(DeployError):
    """A switch that runs keeps the entries that it had."""

    def __init__(self, message: str) -> None:
        super().__init__(Reason.INVALID_ENTRY, message)


@contextmanager
def only_deploy_errors(*also: type[Exception]) -> Iterator[None]:
    """Turns any other exception into one, so that it too reaches the program's status."""
    try:
        yield
    except Exception as error:
        if isinstance(error, (DeployError, *also)):
            raise
        log.exception("unexpected")
        while isinstance(error, ExceptionGroup):
            error = error.exceptions[0]
        message = f"the agent failed with {error!r}; this is a fault of p4fleet, and its log has the details"
        raise DeployError(Reason.INTERNAL_ERROR, message) from None
