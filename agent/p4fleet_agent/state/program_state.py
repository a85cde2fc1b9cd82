"""Keeps a program's entities in whichever of its switches forwards, and what clients wrote in the journal.

The supervisor tells it of each switch:

    attach ──> fill ──> hand_over ──> take_over ──> detach

Clients go on writing to the switch in charge while the next is filled, and the next then catches up. Their writes
wait only from `hand_over` to `take_over`, so none can reach just the switch that is about to end.
"""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Protocol, TypeVar

from p4fleet_agent.errors import DeployError, FilesLost, HostError, InvalidEntry
from p4fleet_agent.hosts.base import Host
from p4fleet_agent.p4.entities import Change, Code, EntryKey, Refusal, Stored
from p4fleet_agent.p4.holdings import Edit, Holdings
from p4fleet_agent.p4.records import Record, apply, differences, referred_first
from p4fleet_agent.state.cookie import Cookie
from p4fleet_agent.state.filling import Filled
from p4fleet_agent.state.journal import MAX_BYTES, Journal
from p4fleet_agent.state.manifests import Manifests
from p4fleet_agent.state.pushed import PushedFile
from p4fleet_agent.state.tracing import Tracing
from p4fleet_agent.switches.switch import State, Switch
from p4fleet_api.model import MIB
from p4fleet_api.resources.program_status import Release
from p4fleet_api.server.tasks import uninterrupted

T = TypeVar("T")
_PATIENCE_SECONDS = 10  # For a switch that is starting, or taking over.
_SHORT_BACKLOG = 200  # Clients may wait while the next switch takes this many.
_NAMED_MISFITS = 5
_DROPPED, ENTRIES_LOST = "EntriesDropped", "EntriesLost"


class Follower(Protocol):
    backlog: list[Record]  # What clients have written since it last looked.


class ProgramState:
    def __init__(
        self, host: Host, folder: str, manifests: Manifests, warn: Callable[[str, str], None]
    ) -> None:
        self.manifests = manifests
        self.written = asyncio.Event()  # Set when the followers have more, or the next two have changed.
        self.cookie = Cookie(host, f"{folder}/cookie.json", self.written.set)
        self.pushed = PushedFile(host, f"{folder}/pushed.json", self.written.set)
        self.afresh: str | None = None  # The id of a release that is to start with nothing of the clients'.
        self.lost = asyncio.Event()  # Set, and replaced, when clients should find out anew what it holds.
        self.counting = asyncio.Lock()  # While the counters lack what the last switch has counted.
        self.deleted: set[str] = set()  # The keys of what clients have deleted meanwhile.
        self.journal = Journal(host, f"{folder}/written.jsonl")
        self._warn = warn
        self._lock = asyncio.Lock()
        self._changed = asyncio.Event()
        self._records: dict[str, str] | None = None  # What the journal holds, once it has been read.
        self._switches: dict[Switch, Filled | None] = {}
        self.tracing = Tracing(self._switches)
        self._followers: list[Follower] = []  # Among them each Filled but the latest.
        self._latest: Filled | None = None  # Of the switch that is in charge, or last was.
        self._in_charge: Switch | None = None
        self._successor: object = None  # A switch, or a move to another node.

    def attach(self, switch: Switch) -> None:
        self._switches.setdefault(switch, None)

    def detach(self, switch: Switch) -> None:
        self.unfollow(self._switches.pop(switch, None))
        self._in_charge = None if self._in_charge is switch else self._in_charge
        self.call_off(switch)

    def call_off(self, successor: object) -> None:
        self._successor = None if self._successor is successor else self._successor
        self._changed.set()

    async def fill(self, switch: Switch, release: Release) -> None:
        """With the manifest's entities, and all that clients wrote and that fits. Raises DeployError."""
        before = await self._manifest_in(switch, release)
        manifest = await self.manifests.load(release)
        filled = Filled(await switch.channel(), manifest, (release.entries, release.artifact))
        async with self._lock:
            stored = await self._stored()
            if release.id == self.afresh:
                filled.holdings, unfitted = manifest.copy(), dict[str, str]()
            elif self._latest and self._latest.made_for == filled.made_for:  # As after a crash.
                is_in_use = any(each is self._latest for each in self._switches.values())
                filled.holdings, unfitted = (
                    self._latest.holdings.copy() if is_in_use else self._latest.holdings,
                    {},
                )
            else:
                filled.holdings, unfitted = manifest.copy(), stored.copy()
            self._followers.append(filled)
        try:
            await filled.fit(referred_first(unfitted), beside=self._latest)
            if switch.state == State.FORWARDING:
                return await uninterrupted(self._refill(switch, filled, manifest, before))
            await filled.write_first(manifest)
            await filled.initialise(before, is_in_use=False)
            while len(filled.backlog) > _SHORT_BACKLOG:
                await filled.catch_up()
        except BaseException:
            self.unfollow(filled)
            raise
        self.unfollow(self._switches.get(switch))
        self._switches[switch] = filled
        await self.tracing.fetch()

    async def _manifest_in(self, switch: Switch, wanted: Release) -> Holdings | None:
        """With the initial values that its registers were last given, also by an earlier agent."""
        if filled := self._switches.get(switch):
            return filled.holdings
        if switch.state != State.FORWARDING:
            return None
        with suppress(FilesLost, InvalidEntry):
            return await self.manifests.load(switch.release)
        return await self.manifests.load(wanted)

    async def _refill(self, switch: Switch, filled: Filled, manifest: Holdings, had: Holdings | None) -> None:
        """One that forwards gets all at once, so that it never lacks an entry."""
        async with self._lock:
            await filled.fit(filled.backlog)
            filled.backlog = []
            if before := self._switches.get(switch):
                before.in_doubt = True
            await filled.write_first(manifest)
            await filled.initialise(had, is_in_use=True)
            self.unfollow(before)
            self._switches[switch] = filled
            if switch is self._in_charge:
                await self._go_on_with(filled)

    async def hand_over(self, successor: object) -> None:
        """Before it gets frames. From now on clients wait, until a switch takes over or this is called off."""
        async with self._lock:
            self._successor = successor
            if isinstance(successor, Switch) and (filled := self._switches.get(successor)) and filled.backlog:
                await uninterrupted(filled.catch_up())

    async def take_over(self, switch: Switch) -> None:
        """Only now is dropped what does not fit it, so that an edit that is rolled back loses nothing."""
        async with self._lock:
            filled = self.filled(switch)
            if filled is not self._latest:
                await uninterrupted(filled.catch_up())
                await uninterrupted(self._go_on_with(filled))
            self._in_charge, self._successor = switch, None
            self._changed.set()

    async def _go_on_with(self, filled: Filled) -> None:
        if filled.misfits:
            named = filled.describe_misfits(_NAMED_MISFITS)
            self._warn(_DROPPED, f"dropped {len(filled.misfits)} of what clients wrote: {named}")
        self.unfollow(filled)
        if has_changed := filled.holdings.clients != self._records:
            self._tell_followers(differences(self._records or {}, filled.holdings.clients))
        filled.misfits, filled.renamed = {}, {}
        self._latest, self._records = filled, filled.holdings.clients
        with suppress(HostError):  # Then the next write stores all.
            if has_changed or (self._records and not await self.journal.is_intact()):
                await self.journal.replace(self._records)

    async def follow(self, follower: Follower) -> dict[str, str]:
        """All that clients have written so far. The rest will be in its backlog."""
        async with self._lock:
            stored = await self._stored()
            self.unfollow(follower)
            self._followers.append(follower)
            follower.backlog = []
            return stored.copy()

    def unfollow(self, follower: Follower | None) -> None:
        self._followers = [each for each in self._followers if each is not follower]

    def _tell_followers(self, records: Sequence[Record]) -> None:
        for each in self._followers:
            each.backlog += records
        self.written.set()

    async def inherit(self, records: Sequence[Record], afresh: bool) -> None:
        """What clients wrote on another node, while no switch here is in charge. `store` makes it last."""
        async with self._lock:
            if afresh or self._records is None:
                self._records, self._latest = {}, None
            apply(records, self._records)
            self._tell_followers(records)

    async def store(self) -> None:
        async with self._lock:
            await self.journal.replace(await self._stored())

    def end_sessions(self) -> None:
        self.lost.set()
        self.lost = asyncio.Event()

    def filled(self, switch: Switch) -> Filled:
        filled = self._switches[switch]
        assert filled
        return filled

    def fits(self, switch: Switch) -> bool:
        """Whether it is known to hold all that clients wrote."""
        filled = self._switches.get(switch)
        return filled is not None and not filled.misfits

    async def holdings_of(self, switch: Switch) -> Holdings:
        """Also of one that an earlier agent has filled. Raises DeployError."""
        if filled := self._switches.get(switch):
            return filled.holdings
        filled = Filled(await switch.channel(), (await self.manifests.load(switch.release)).copy(), ("", ""))
        if any(each.counter for each in filled.holdings.encoder.info.tables):
            await filled.fit(referred_first((await self._stored()).copy()))
        return filled.holdings

    async def _stored(self) -> dict[str, str]:
        if self._records is None:
            records, damaged_bytes, _ = await self.journal.read()
            if damaged_bytes:
                self._warn(
                    ENTRIES_LOST,
                    f"{damaged_bytes} bytes of written.jsonl are damaged, so some of what clients wrote is lost; "
                    f"{len(records)} entities are left. Have the controller write them again, and check the node's disk",
                )
                await self.cookie.forget()
                await self.journal.replace(records)
                self.end_sessions()
            self._records = records
        return self._records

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
        if self.journal.is_full and any(change != Change.DELETE for change, _ in updates):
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
                await self.journal.append(records, filled.holdings.clients)
        except DeployError:  # What is not stored must not stay in the switch.
            for edit in reversed(done):
                filled.holdings.undo(edit)
            filled.in_doubt = True
            with suppress(DeployError):
                await filled.write_all()
            raise
        if self.counting.locked():
            self.deleted.update(key for key, value in records if value is None)
        self._tell_followers(records)
        return refusals
