"""Keeps a program's entities in whichever of its switches forwards, and what clients wrote in the journal.

The supervisor tells it of each switch:

    attach ──> fill ──> hand_over ──> take_over ──> detach

Clients go on writing to the switch in charge while the next is filled, and the next then catches up. Their writes
wait only from `hand_over` to `take_over`, so none can reach just the switch that is about to end.
"""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from typing import TypeVar

from p4fleet_agent.errors import DeployError, HostError
from p4fleet_agent.hosts.base import Host
from p4fleet_agent.p4.entities import Change, Code, EntryKey, Refusal, Stored
from p4fleet_agent.p4.holdings import Edit, Holdings
from p4fleet_agent.p4.records import referred_first
from p4fleet_agent.state.cookie import Cookie
from p4fleet_agent.state.filling import Filled
from p4fleet_agent.state.journal import MAX_BYTES, Journal
from p4fleet_agent.state.manifests import Manifests
from p4fleet_agent.state.pushed import PushedFile
from p4fleet_agent.switches.switch import State, Switch
from p4fleet_api.model import MIB
from p4fleet_api.resources.program import Release
from p4fleet_api.server.tasks import uninterrupted

T = TypeVar("T")
_PATIENCE_SECONDS = 10  # For a switch that is starting, or taking over.
_SHORT_BACKLOG = 200  # Clients may wait while the next switch takes this many.
_NAMED_MISFITS = 5
_DROPPED, _LOST = "EntriesDropped", "EntriesLost"


class ProgramState:
    def __init__(
        self, host: Host, folder: str, manifests: Manifests, warn: Callable[[str, str], None]
    ) -> None:
        self.manifests = manifests
        self.cookie = Cookie(host, f"{folder}/cookie.json")
        self.pushed = PushedFile(host, f"{folder}/pushed.json")
        self.afresh: str | None = None  # The id of a release that is to start with nothing of the clients'.
        self._journal = Journal(host, f"{folder}/written.jsonl")
        self._warn = warn
        self._lock = asyncio.Lock()
        self._changed = asyncio.Event()
        self._records: dict[str, str] | None = None  # What the journal holds, once it has been read.
        self._switches: dict[Switch, Filled | None] = {}
        self._filling: list[Filled] = []  # All but the latest. They get a backlog.
        self._latest: Filled | None = None  # Of the switch that is in charge, or last was.
        self._in_charge: Switch | None = None
        self._successor: Switch | None = None

    def attach(self, switch: Switch) -> None:
        self._switches.setdefault(switch, None)

    def detach(self, switch: Switch) -> None:
        self._forget(self._switches.pop(switch, None))
        self._in_charge, self._successor = (
            None if each is switch else each for each in (self._in_charge, self._successor)
        )
        self._changed.set()

    async def fill(self, switch: Switch, release: Release) -> None:
        """With the manifest's entities, and all that clients wrote and that fits. Raises DeployError."""
        manifest = await self.manifests.load(release)
        filled = Filled(await switch.channel(), manifest, (release.entries, release.artifact))
        async with self._lock:
            stored = await self._stored()
            if release.id == self.afresh:
                filled.holdings, unfitted = manifest.copy(), dict[str, str]()
            elif self._latest and self._latest.made_for == filled.made_for:  # As after a crash.
                filled.holdings, unfitted = self._latest.holdings.copy(), {}
            else:
                filled.holdings, unfitted = manifest.copy(), stored.copy()
            self._filling.append(filled)
        try:
            await filled.fit(referred_first(unfitted))
            if switch.state == State.FORWARDING:
                return await uninterrupted(self._refill(switch, filled, manifest))
            await filled.write_first(manifest)
            while len(filled.backlog) > _SHORT_BACKLOG:
                await filled.catch_up()
        except BaseException:
            self._forget(filled)
            raise
        self._forget(self._switches.get(switch))
        self._switches[switch] = filled

    async def _refill(self, switch: Switch, filled: Filled, manifest: Holdings) -> None:
        """One that forwards gets all at once, so that it never lacks an entry."""
        async with self._lock:
            await filled.fit(filled.backlog)
            filled.backlog = []
            if before := self._switches.get(switch):
                before.in_doubt = True
            await filled.write_first(manifest)
            self._forget(before)
            self._switches[switch] = filled
            if switch is self._in_charge:
                await self._go_on_with(filled)

    async def hand_over(self, switch: Switch) -> None:
        """Before it gets frames. From now on clients wait, until a switch takes over or this one is detached."""
        async with self._lock:
            self._successor = switch
            if (filled := self._switches.get(switch)) and filled.backlog:
                await uninterrupted(filled.catch_up())

    async def take_over(self, switch: Switch) -> None:
        """Only now is dropped what does not fit it, so that an edit that is rolled back loses nothing."""
        async with self._lock:
            filled = self._switches[switch]
            assert filled
            if filled is not self._latest:
                await uninterrupted(filled.catch_up())
                await uninterrupted(self._go_on_with(filled))
            self._in_charge, self._successor = switch, None
            self._changed.set()

    async def _go_on_with(self, filled: Filled) -> None:
        if filled.misfits:
            named = filled.describe_misfits(_NAMED_MISFITS)
            self._warn(_DROPPED, f"dropped {len(filled.misfits)} of what clients wrote: {named}")
        has_changed = filled.holdings.clients != self._records
        self._forget(filled)
        filled.misfits, filled.renamed = {}, {}
        self._latest, self._records = filled, filled.holdings.clients
        with suppress(HostError):  # Then the next write stores all.
            if has_changed or (self._records and not await self._journal.is_intact()):
                await self._journal.replace(self._records)

    def _forget(self, filled: Filled | None) -> None:
        self._filling = [each for each in self._filling if each is not filled]

    async def _stored(self) -> dict[str, str]:
        if self._records is None:
            records, damaged_bytes, _ = await self._journal.read()
            if damaged_bytes:
                self._warn(
                    _LOST,
                    f"{damaged_bytes} bytes of written.jsonl are damaged, so some of what clients wrote is lost; "
                    f"{len(records)} entities are left. Have the controller write them again, and check the node's disk",
                )
                await self.cookie.forget()
                await self._journal.replace(records)
            self._records = records
        return self._records

    async def warn_of_leaving(self, node: str) -> None:
        """The program goes to another node, and the journal does not."""
        if records := await self._stored():
            left = f"all {len(records)} of what clients wrote, as the program has left {node}"
            self._warn(_DROPPED, f"dropped {left}; have its controller write them again")

    async def current(self) -> Filled:
        """Of the switch that forwards. Raises Refusal."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_PATIENCE_SECONDS):
                while self._switches and not self._is_open:
                    self._changed.clear()
                    await self._changed.wait()
        if not (self._is_open and self._latest):
            raise Refusal(Code.UNAVAILABLE, "no switch of the program forwards; `p4fleet status` says why")
        if why := self._latest.holdings.encoder.info.unsupported:
            raise Refusal(Code.UNIMPLEMENTED, why)
        return self._latest

    @property
    def _is_open(self) -> bool:
        return self._in_charge is not None and self._successor is None

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[Filled]:
        """The same, which nobody else changes meanwhile."""
        while True:
            filled = await self.current()
            async with self._lock:
                if self._is_open and filled is self._latest:
                    try:
                        if filled.in_doubt:
                            await filled.write_all()
                        yield filled
                    except DeployError as error:
                        raise Refusal(Code.UNAVAILABLE, str(error)) from None
                    return

    async def write(
        self, filled: Filled, updates: Sequence[tuple[Change, Stored | EntryKey]]
    ) -> list[Refusal | None]:
        """Within a turn. What is accepted is in the switch, and on the disk."""
        if self._journal.is_full and any(change != Change.DELETE for change, _ in updates):
            message = f"clients have written over {MAX_BYTES // MIB} MiB to this program; delete some first"
            raise Refusal(Code.RESOURCE_EXHAUSTED, message)
        return await uninterrupted(
            self._change(filled, updates, lambda update, edit: filled.holdings.update(*update, edit))
        )

    async def clear(self, filled: Filled) -> None:
        """Within a turn. Removes all that clients have written."""
        keys = list(reversed(filled.holdings.clients))
        if refusal := next(
            filter(None, await uninterrupted(self._change(filled, keys, filled.holdings.forget))), None
        ):
            raise refusal

    async def _change(
        self, filled: Filled, changes: Sequence[T], make: Callable[[T, Edit], None]
    ) -> list[Refusal | None]:
        done: list[Edit] = []
        try:
            refusals = await filled.apply(changes, make, done)
            if records := [record for edit in done for record in edit.records]:
                await self._journal.append(records, filled.holdings.clients)
        except DeployError:  # What is not stored must not stay in the switch.
            for edit in reversed(done):
                filled.holdings.undo(edit)
            filled.in_doubt = True
            with suppress(DeployError):
                await filled.write_all()
            raise
        for other in self._filling:
            other.backlog += records
        return refusals
