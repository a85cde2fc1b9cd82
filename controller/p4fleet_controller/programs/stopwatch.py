"""When the controller first saw the change that starts each program's deploy."""

import time

from p4fleet_api.model import now
from p4fleet_api.resources.conditions import SCHEDULED
from p4fleet_api.resources.program import P4Program

_LATE_SECONDS = 2  # creationTimestamp is rounded down, so up to a second means nothing.


class Stopwatch:
    def __init__(self) -> None:
        self._started: dict[str, tuple[int, float, bool]] = {}

    def start(self, program: P4Program, live: bool = True) -> None:
        """Does nothing if it runs for this generation already. `live`: seen as it happened."""
        metadata = program.metadata
        if self._started.get(metadata.uid, (0,))[0] == metadata.generation:
            return
        started, coarse = time.monotonic(), False
        if metadata.creation_timestamp and metadata.generation == 1 and not program.status.scheduled_at:
            age = max((now() - metadata.creation_timestamp).total_seconds(), 0)
            if not live or age > _LATE_SECONDS:
                started, coarse = started - age, True
        self._started[metadata.uid] = (metadata.generation, started, coarse)

    def observe(self, old: P4Program | None, new: P4Program | None, live: bool) -> None:
        if new and not new.status.holds(SCHEDULED, new.metadata.generation):
            self.start(new, live)
        elif old and (
            new is None
            or (old.status.scheduled_at, old.status.moving_to)
            != (new.status.scheduled_at, new.status.moving_to)
        ):
            self.forget(old)

    def forget(self, program: P4Program) -> None:
        self._started.pop(program.metadata.uid, None)

    def read(self, program: P4Program) -> tuple[float, bool]:
        """Milliseconds so far, and whether that is coarse."""
        self.start(program)
        _, started, coarse = self._started[program.metadata.uid]
        return round((time.monotonic() - started) * 1000, 1), coarse
