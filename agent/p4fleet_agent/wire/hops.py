"""What happened to frames, as the stream of `p4fleet trace` carries it: each line is a Traced."""

from p4fleet_api.model import Model


class Lookup(Model):
    name: str
    key: dict[str, int | str]
    hit: bool
    action: str
    params: dict[str, int | str]


class Step(Model):
    text: str
    at: str | None = None  # A file and a line.
    out: int | None = None  # The port by which the frame has left with this step.
    head: str | None = None  # Then its first bytes, in hex.


class Hop(Model):
    """One frame in one switch, with all its copies."""

    port: int
    states: list[str]
    tables: list[Lookup]
    out: list[int]
    dropped: str | None  # Why, if no copy has left.
    time: float  # Of its arrival, in seconds since 1970.
    length: int
    head: str
    steps: list[Step]


class Traced(Model):
    """The first one says that the trace has begun."""

    hops: list[Hop] = []
    missed: int = 0  # Frames that were forwarded as ever, but came too fast to be traced.
    error: str | None = None
