"""P4State: a piece of the copy of what clients wrote to a program, for when its node is lost. Internal."""

from pydantic import Field

from p4fleet_api import names
from p4fleet_api.model import Metadata, Model

PROGRAM_LABEL = f"{names.GROUP}/program-uid"


class StateSpec(Model):
    version: int = Field(1, ge=1, le=1)
    """Of this format."""
    keeper: str
    """The agent that wrote it."""
    heir: str | None = None
    """The agent that has the program now, if that is another. Only the controller sets it."""
    data: str
    """Base64. In the head, the latest segment; in any other, a part of one. A segment is records in JSON lines and zlib."""
    segments: list[list[str]] = []
    """In the head, which has the program's UID as its name: the parts of each earlier segment."""
    is_final: bool = False
    """In the head: whether its keeper has given the program up, so that no write is missing."""


class P4State(Model):
    """Internal to p4fleet: a part of what clients wrote to a P4Program."""

    metadata: Metadata
    spec: StateSpec
    """What is kept."""
