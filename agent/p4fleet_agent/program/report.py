"""Writes the agent's part of one program's status, behind the work and only when it differs."""

import asyncio
import logging
from collections.abc import Callable
from http import HTTPStatus

from p4fleet_api.kube import kinds
from p4fleet_api.kube.client import Api, ApiError
from p4fleet_api.kube.events import Events, Subject
from p4fleet_api.kube.mirror import Key, Mirror
from p4fleet_api.resources.conditions import PROTECTED, READY, SCHEDULED, Reason
from p4fleet_api.resources.program import P4Program
from p4fleet_api.resources.program_status import ProgramStatus
from p4fleet_api.server.precedence import Precedence
from p4fleet_api.server.tasks import ends_within

log = logging.getLogger(__name__)
_PASSING = (Reason.CACHE_HIT, Reason.COMPILED, Reason.STARTING)
_PASSING_SECONDS = 0.15
_FLUSH_SECONDS = 2


class Report:
    def __init__(
        self, api: Api, events: Events, launches: Precedence, programs: Mirror[P4Program], program: P4Program
    ) -> None:
        self._launches = launches
        self._api = api
        self._events = events
        self._programs = programs
        self._program = program
        self.instead: Callable[[ProgramStatus], None] | None = None  # Told in place of the API server.
        self._fields: dict[str, object] = {}
        self._conditions: dict[str, tuple[bool | None, Reason, str, int]] = {}
        self._dirty = asyncio.Event()
        self._written = asyncio.Event()
        self._settled = asyncio.Event()  # Unless the last condition set is one that a launch passes through.
        self._settled.set()

    @property
    def subject(self) -> Key:
        return Key(self._program.metadata.namespace, self._program.metadata.name)

    @property
    def program(self) -> P4Program:
        return self._program

    @property
    def generation(self) -> int:
        return self._program.metadata.generation

    @property
    def status(self) -> ProgramStatus:
        """As it will be once written."""
        status = self._program.status.but(**self._fields)
        ready, scheduled = status.condition(READY), status.condition(SCHEDULED)
        # Until the controller has our heartbeat again, its word on Ready stands.
        lost = ready and ready.reason == Reason.NODE_LOST and scheduled and not scheduled.holds
        for kind, condition in self._conditions.items():
            if kind != READY or not lost or condition[1] == Reason.STOPPED:
                status = status.with_condition(kind, *condition)
        return status

    def see(self, program: P4Program) -> None:
        self._program = program
        self._dirty.set()

    def set(self, **fields: object) -> None:
        self._fields |= fields
        self._dirty.set()

    def condition(self, kind: str, holds: bool | None, reason: Reason, message: str, generation: int) -> None:
        old = self.status.condition(kind)
        self._conditions[kind] = (holds, reason, message, generation)
        if kind != PROTECTED:
            self._settled.clear() if reason in _PASSING else self._settled.set()
        self._dirty.set()
        new = self.status.condition(kind)
        if new and (
            not old or (old.reason, old.observed_generation) != (new.reason, new.observed_generation)
        ):
            self.event(reason, message, warning=new.is_trouble)

    def event(self, reason: str, message: str, warning: bool) -> None:
        metadata = self._program.metadata
        self._events.emit(
            Subject(kinds.PROGRAM, metadata.namespace, metadata.name, metadata.uid), reason, message, warning
        )

    async def flush(self) -> None:
        """Returns once the status is written, or the API server has had its chance."""
        self._written.clear()
        self._settled.set()
        self._dirty.set()
        await ends_within(_FLUSH_SECONDS, self._written.wait())

    async def run(self) -> None:
        while await self._dirty.wait():
            if not self._settled.is_set():  # Most launches are over by then, and writing would slow them.
                with self._launches.urgent():
                    await ends_within(_PASSING_SECONDS, self._settled.wait())
                self._settled.set()
            self._dirty.clear()
            program, status = self._program, self.status
            if self.instead:
                self.instead(status)
            if self.instead or status == program.status:
                self._written.set()
                continue
            try:
                self._programs.put(await self._api.put_status(kinds.PROGRAM, program.metadata, status))
            except ApiError as error:
                if error.status not in (HTTPStatus.CONFLICT, HTTPStatus.NOT_FOUND):
                    log.warning("reporting on %s: %s", program.metadata.name, error)
                # After a conflict, the watch is about to bring the newer one.
                await ends_within(1, self._dirty.wait())
                self._dirty.set()
