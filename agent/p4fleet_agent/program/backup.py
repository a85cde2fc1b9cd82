"""Keeps a copy of what clients wrote in the API server, a little behind, for a node that gets no hand-over."""

import asyncio
import time
from contextlib import suppress

from p4fleet_agent.errors import DeployError
from p4fleet_agent.p4.records import Record, apply
from p4fleet_agent.program.report import Report
from p4fleet_agent.state.program_state import ENTRIES_LOST, ProgramState
from p4fleet_agent.state.pushed import Pushed
from p4fleet_agent.state.shelf import MAX_BYTES, Shelf, TooLarge
from p4fleet_api.kube.client import ApiError
from p4fleet_api.model import MIB
from p4fleet_api.resources.conditions import PROTECTED, Reason
from p4fleet_api.server.tasks import ends_within

_GATHERING_SECONDS = 0.4
_BEHIND_SECONDS = 2  # Past this, the condition says so.
_TOO_LARGE_SECONDS = 30
_FINAL_SECONDS = 3  # For an agent that has just lost the program to say its last.
_COOKIE, _PUSHED = "cookie", "pushed"  # As keys of records.


class Backup:
    def __init__(self, shelf: Shelf, state: ProgramState, report: Report, node: str) -> None:
        self.backlog: list[Record] = []
        self._shelf = shelf
        self._state = state
        self._report = report
        self._node = node
        self._files: dict[str, str] = {}  # The cookie and the pushed pipeline, as they are on the shelf.
        self._is_in_step = False  # Whether the shelf holds all but the backlog.
        self._is_running = False

    async def restore(self) -> None:
        """Before anything is deployed, unless this node has all. Raises HostError."""
        state, kept_on = self._state, self._report.status.journal_on
        if kept_on is None or (kept_on == self._node and await state.journal.exists()):
            return
        stored, loss = await self._read(kept_on)
        cookie, pushed = stored.pop(_COOKIE, ""), stored.pop(_PUSHED, None)
        await state.inherit(list(stored.items()), afresh=True)
        await state.pushed.store(Pushed.model_validate_json(pushed) if pushed else None)
        await state.cookie.restore("" if loss else cookie)
        await state.store()
        if loss:
            message = f"{loss}; {len(stored)} entities are back. Have the controller write what is missing"
            self._report.event(ENTRIES_LOST, message, warning=True)
        self._report.set(journal_on=self._node)
        await self._report.flush()

    async def _read(self, kept_on: str) -> tuple[dict[str, str], str | None]:
        """With what may be missing."""
        started, stored = time.monotonic(), dict[str, str]()
        while True:
            waited = time.monotonic() - started
            try:
                records, is_final = await self._shelf.read() or ([], False)
                if is_final or waited > _FINAL_SECONDS:
                    apply(records, stored)
                    return (
                        stored,
                        None if is_final else f"{kept_on} may have taken the last writes of clients with it",
                    )
            except ApiError as error:  # To start without would be to overwrite the only copy.
                if waited > _FINAL_SECONDS:
                    self._say(False, Reason.BACKUP_FAILED, f"waiting to read what clients wrote: {error}")
            except ValueError as error:
                if waited > _FINAL_SECONDS:
                    return stored, f"the copy of what clients wrote is damaged: {error}"
            await asyncio.sleep(min(0.02 + waited, 1))

    async def run(self) -> None:
        self._is_running, failing_since = True, None
        while True:
            self._state.written.clear()
            try:
                await self._write(is_final=False)
                failing_since = None
                await self._state.written.wait()
            except TooLarge:
                why = f"what clients wrote is over {MAX_BYTES // MIB} MiB compressed, and would be lost with the node"
                self._say(False, Reason.TOO_LARGE, why)
                await asyncio.sleep(_TOO_LARGE_SECONDS)
                await self._state.written.wait()
            except (ApiError, DeployError) as error:
                failing_since = failing_since or time.monotonic()
                if time.monotonic() - failing_since > _BEHIND_SECONDS:
                    self._say(False, Reason.BACKUP_FAILED, f"cannot copy what clients wrote: {error}")
                await asyncio.sleep(min(0.05 + time.monotonic() - failing_since, _TOO_LARGE_SECONDS))
            if self._report.status.journal_on:  # The first write is told of at once.
                await asyncio.sleep(_GATHERING_SECONDS)

    async def close(self) -> None:
        """When the program has left, and no client can write any more."""

        async def write() -> None:
            while True:
                with suppress(ApiError):
                    return await self._write(is_final=True)
                await asyncio.sleep(0.1)

        if self._is_running:
            await self._state.hand_over(self)
            with suppress(TooLarge, DeployError):
                await ends_within(_FINAL_SECONDS, write())

    async def _write(self, is_final: bool) -> None:
        state = self._state
        files = {_COOKIE: await state.cookie.text(), _PUSHED: await state.pushed.text()}
        is_in_step, self._is_in_step = self._is_in_step and not self._shelf.is_bloated, False
        if is_in_step:
            records, self.backlog = self.backlog, []
            records += ((key, text or None) for key, text in files.items() if text != self._files[key])
            if records or is_final:
                await self._shelf.append(records, is_final)
        else:
            records = [*(await state.follow(self)).items(), *(each for each in files.items() if each[1])]
            if not (records or self._report.status.journal_on):
                return
            await self._replace(records, is_final)
        self._files, self._is_in_step = files, True
        if not is_final:
            self._say(True, Reason.BACKED_UP, "what clients wrote is copied to the API server")

    async def _replace(self, records: list[Record], is_final: bool) -> None:
        if not await self._state.journal.exists():  # Or the next agent here would take it for lost.
            await self._state.store()
        self._report.set(journal_on=self._node)
        try:
            await self._shelf.replace(records, is_final)
        except TooLarge:
            self._state.unfollow(self)
            raise

    def _say(self, holds: bool, reason: Reason, message: str) -> None:
        said = self._report.status.condition(PROTECTED)
        if not said or said.reason != reason:
            self._report.condition(PROTECTED, holds, reason, message, self._report.generation)
