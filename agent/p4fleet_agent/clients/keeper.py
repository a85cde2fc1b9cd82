"""Keeps what clients wrote in whichever switch of a program forwards, and in the journal on its node."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any
from weakref import WeakKeyDictionary

from p4fleet_agent.clients.given import holdings_of
from p4fleet_agent.clients.journal import MAX_BYTES, Journal
from p4fleet_agent.clients.loaded import Loaded
from p4fleet_agent.control import stored
from p4fleet_agent.control.encoder import Encoder
from p4fleet_agent.control.entities import Change, Code, Refusal, Update
from p4fleet_agent.control.stored import Record, StoredKey
from p4fleet_agent.errors import DeployError, FilesLost, HostError
from p4fleet_agent.machine.machine import Machine
from p4fleet_agent.program import tables
from p4fleet_agent.switches import launch
from p4fleet_agent.switches.switch import State, Switch
from p4fleet_api.model import MIB
from p4fleet_api.server.tasks import uninterrupted

_PATIENCE_SECONDS = 5  # For a switch that is starting, or taking over.
_LOOK_SECONDS = 0.005
_NAMED_MISFITS = 5
_DROPPED = "EntriesDropped"


class Keeper:
    def __init__(self, machine: Machine, uid: str, warn: Callable[[str, str], None]) -> None:
        self._machine = machine
        self._uid = uid
        self._warn = warn
        self._journal = Journal(machine.host, f"{machine.logs(uid).folder}/written.jsonl")
        self._turn = asyncio.Lock()
        self._loaded: WeakKeyDictionary[Switch, Loaded] = (
            WeakKeyDictionary()
        )  # Made only once a client needs it.
        self._dropped: WeakKeyDictionary[Switch, list[str]] = (
            WeakKeyDictionary()
        )  # By one that takes no client.
        self._encoder: tuple[str, Encoder] | None = None  # With its artifact's key.

    async def give_entries(self, switch: Switch, name: str, manifest: Sequence[str]) -> None:
        """The manifest's, by their name and as lines, and with them all that clients wrote and that fits."""
        async with self._turn:
            self._loaded.pop(switch, None)
            if records := await self._journal.read():
                switch.entries = None
                try:
                    await self._load(switch, name, manifest, records)
                    switch.entries = name
                    return
                except Refusal as refusal:
                    if refusal.code == Code.FAILED_PRECONDITION:  # They may well fit once the files are back.
                        raise FilesLost from None
                    self._dropped[switch] = [f"{stored.describe(key)}: {refusal}" for key in records]
            await launch.write(switch, name, manifest)

    async def reread(self, name: str, artifact: str) -> None:
        """A manifest can take a key from a client and change no line, by giving the program's own default."""
        for switch in list(self._loaded):
            async with self._turn:
                if _may_get_frames(switch) and (switch.entries, switch.release.artifact) == (name, artifact):
                    with suppress(DeployError, Refusal):  # Then it has failed, and its successor reads them.
                        await uninterrupted(self._load_again(switch))
            if switch is self._in_charge():
                await self.drop_misfits(switch)

    async def drop_misfits(self, switch: Switch) -> None:
        """Only once the switch forwards, so that an edit that is rolled back loses nothing."""
        loaded = self._loaded.get(switch)
        if switch in self._dropped or (loaded and loaded.misfits):
            async with self._turn:
                with suppress(HostError):  # They stay stored, and the next switch will try them again.
                    await uninterrupted(self._rewrite_journal(switch))

    async def warn_of_leaving(self) -> None:
        """The program goes to another node, and the journal does not."""
        if records := await self._journal.read():
            left = f"all {len(records)} of what clients wrote, as the program has left {self._machine.name}"
            self._warn(_DROPPED, f"dropped {left}; have its controller write them again")

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[Loaded]:
        """The switch that forwards, which nobody else changes meanwhile. Raises Refusal.

        Once the next switch has its entries, this waits until that forwards or has failed. No write can thus
        reach only the switch that is about to end.
        """
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while True:
            async with self._turn:
                if switch := self._in_charge():
                    try:
                        yield self._loaded.get(switch) or await self._load_again(switch)
                    except DeployError as error:
                        self._loaded.pop(switch, None)  # It may or may not have taken the last request.
                        raise Refusal(Code.UNAVAILABLE, str(error)) from None
                    return
            if time.monotonic() > deadline or not self._machine.switches.of(self._uid):
                raise Refusal(
                    Code.UNAVAILABLE, "no switch of the program forwards; `p4fleet status` says why"
                )
            await asyncio.sleep(_LOOK_SECONDS)

    async def forwarding(self) -> Loaded:
        """For what need not wait for a write. Raises Refusal."""
        for switch in self._machine.switches.of(self._uid):
            if switch.state == State.FORWARDING and switch in self._loaded:
                return self._loaded[switch]
        async with self.turn() as loaded:
            return loaded

    async def write(self, loaded: Loaded, updates: Sequence[Update]) -> list[Refusal | None]:
        """Within a turn."""
        switch, done = self._switch_of(loaded), list[Record]()

        async def write_and_store() -> list[Refusal | None]:
            if not loaded.is_journaled or self._journal.is_bloated:
                await self._rewrite_journal(switch)
            if self._journal.is_full and any(each.change != Change.DELETE for each in updates):
                message = (
                    f"clients have written over {MAX_BYTES // MIB} MiB to this program; delete some first"
                )
                raise Refusal(Code.RESOURCE_EXHAUSTED, message)
            refusals = await loaded.apply(updates, done)
            try:
                if done:
                    await self._journal.append(done)
            except HostError:  # What is not stored must not stay in the switch.
                with suppress(DeployError):
                    await self._load_again(switch)
                raise
            return refusals

        return await uninterrupted(write_and_store())

    async def clear(self, loaded: Loaded) -> None:
        """Within a turn."""
        switch = self._switch_of(loaded)

        async def store_and_write() -> None:
            await self._journal.replace([])
            await self._load_again(switch)

        if loaded.holdings.written:
            await uninterrupted(store_and_write())

    def _switch_of(self, loaded: Loaded) -> Switch:
        return next(switch for switch, each in self._loaded.items() if each is loaded)

    def _in_charge(self) -> Switch | None:
        match [each for each in self._machine.switches.of(self._uid) if _may_get_frames(each)]:
            case [only] if only.state == State.FORWARDING and only.forwarding_since and only.entries:
                return only
        return None

    async def _load_again(self, switch: Switch) -> Loaded:
        self._loaded.pop(switch, None)
        name = switch.entries or ""
        manifest = await self._machine.entries(self._uid).load(name)
        if manifest is None:
            raise Refusal(
                Code.FAILED_PRECONDITION, "the node has lost the manifest's entries; edit the program"
            )
        return await self._load(switch, name, manifest, await self._journal.read())

    async def _load(
        self, switch: Switch, name: str, manifest: Sequence[str], records: Mapping[StoredKey, Any]
    ) -> Loaded:
        given = await self._machine.entries(self._uid).load_given(name, switch.release.artifact)
        if not given:
            message = (
                "an earlier p4fleet deployed this switch; edit the program to get one that takes clients"
            )
            raise Refusal(Code.FAILED_PRECONDITION, message)
        encoder = await self._encoder_of(switch)
        loaded = Loaded(await switch.channel(), *await asyncio.to_thread(holdings_of, encoder, given))
        await loaded.fill(manifest, records)
        self._loaded[switch] = loaded
        return loaded

    async def _encoder_of(self, switch: Switch) -> Encoder:
        key, machine = switch.release.artifact, self._machine
        for other, loaded in self._loaded.items():
            if other.release.artifact == key:
                return loaded.holdings.encoder
        if not self._encoder or self._encoder[0] != key:
            artifact = await machine.cache.load(key)
            if artifact is None:
                raise Refusal(Code.FAILED_PRECONDITION, "the node has lost the compiled program; edit it")
            driver = machine.compiler(artifact.manifest.compiler).driver
            self._encoder = key, driver.encoder(await tables.compiled_of(machine.host, driver, artifact))
        return self._encoder[1]

    async def _rewrite_journal(self, switch: Switch) -> None:
        loaded, misfits = self._loaded.get(switch), self._dropped.pop(switch, [])
        if loaded:
            misfits, loaded.misfits = loaded.misfits, []
        if misfits:
            more = f"; and {len(misfits) - _NAMED_MISFITS} more" if misfits[_NAMED_MISFITS:] else ""
            named = "; ".join(misfits[:_NAMED_MISFITS])
            self._warn(_DROPPED, f"dropped {len(misfits)} of what clients wrote: {named}{more}")
        if loaded or misfits:
            await self._journal.replace(loaded.records() if loaded else [])
        if loaded:
            loaded.is_journaled = True


def _may_get_frames(switch: Switch) -> bool:
    return switch.state == State.FORWARDING or (switch.state == State.STANDING_BY and bool(switch.entries))
