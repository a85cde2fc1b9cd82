"""Gives a new switch the program's ports and cells, from whichever switch had them.

copy registers ──> hold ──> move the ports ──> drain the old ──> copy the changes ──> go ──> add the counters
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Protocol

from pydantic import ValidationError

from p4fleet_agent.errors import DeployError, FilesLost, InvalidEntry
from p4fleet_agent.p4.entities import Refusal
from p4fleet_agent.program.readiness import Readiness
from p4fleet_agent.program.report import Report
from p4fleet_agent.state.carrying import Carry
from p4fleet_agent.state.donors import Counts, Donor, Running, SavedDonor, Unreadable, shapes_of
from p4fleet_agent.state.program_state import ProgramState
from p4fleet_agent.switches.channel import Hold, NoAnswer
from p4fleet_agent.switches.drain import drain
from p4fleet_agent.switches.launch import Launcher
from p4fleet_agent.switches.switch import State, Switch
from p4fleet_api.model import MIB
from p4fleet_api.server.tasks import uninterrupted

_NOBODY = SavedDonor(shapes=[], cells={}, counted=Counts())
_STOPPING_SECONDS = 60
_MAX_SAVED = 512 * MIB


class Source(Donor, Protocol):
    """The program's switch on the node that it comes from."""

    async def catch_up(self, for_good: bool) -> None:
        """Brings what clients have written there. `for_good`, they wait from now on."""

    async def begin(self) -> None: ...
    async def rest(self) -> None: ...
    async def finish(self) -> None: ...


@dataclass
class Handover:
    uid: str
    launcher: Launcher
    state: ProgramState
    readiness: Readiness
    report: Report
    saved_path: str
    source: Source | None = None  # During a move to this node.

    async def open(self, switch: Switch) -> None:
        heir, source = await self.running(switch), self.source
        if heir is None:
            return await self._open_without_state(switch)
        donor = source or await self._donor_for(switch)
        carry = Carry(donor or _NOBODY, heir)
        if donor is None and shapes_of(heir.holdings.encoder.info):
            carry.losses.append("the registers and counters start empty, as the switch that had them is gone")
        await (carry.resume() if switch.state == State.FORWARDING else carry.prepare())
        if isinstance(donor, SavedDonor) and donor.shapes:  # Once frames pass, the file would be out of date.
            await carry.add(await carry.read_counts(), ())
            await self.launcher.host.write(self.saved_path, b"", sync=True)
        if source:
            await source.catch_up(for_good=False)
            await self.state.filled(switch).catch_up()
        await uninterrupted(self._change_over(switch, carry, source))

    async def _open_without_state(self, switch: Switch) -> None:
        """One that an earlier agent has opened, and whose files are lost since."""
        if switch.state != State.FORWARDING:
            raise NoAnswer("open")
        await self.launcher.open(switch)
        await self._drain(olds := self._others(switch))
        self._retire(olds)
        if self.report.status.has_cells:
            self.lose(["the old switch's last changes and its counts are lost, as the program's files are"])

    async def let_go(self, switch: Switch) -> None:
        """Of the only switch, which an earlier agent may have been about to stop."""
        with suppress(NoAnswer, Refusal):
            if await (await switch.channel()).go() != Hold.FREE:
                await self.launcher.host.write(self.saved_path, b"", sync=True)

    async def _change_over(self, switch: Switch, carry: Carry, source: Source | None) -> None:
        state, olds = self.state, self._others(switch)
        if source:
            await source.catch_up(for_good=True)
        await state.hand_over(switch)
        try:
            async with carry.holding():
                await self.launcher.open(switch)
                await (source.rest() if source else self._drain(olds))
        except DeployError:
            for old in olds:
                old.state = State.FORWARDING if old.state == State.DRAINING else old.state
            raise
        self._retire(olds)  # There is no way back, as clients are about to write to the new one alone.
        async with state.counting:
            state.deleted.clear()
            if state.fits(switch):  # What does not is dropped only once it is seen to forward.
                await state.take_over(switch)
            await carry.add(await carry.read_counts(), but_for=state.deleted)
        if source:
            await source.finish()
        self.lose(carry.losses, carry.concerns_clients)

    def _others(self, switch: Switch) -> list[Switch]:
        return [each for each in self.launcher.roster.of(self.uid) if each is not switch]

    @staticmethod
    def _retire(olds: Sequence[Switch]) -> None:
        for old in olds:
            old.state = State.STOPPING

    async def _drain(self, olds: Sequence[Switch]) -> None:
        if olds:
            await self.launcher.give_back_unused_ports(
                self.uid
            )  # Or those that only it has would go on feeding it.
        for old in olds:
            await self.drain(old)

    async def drain(self, switch: Switch) -> None:
        if not await drain(switch):
            self.readiness.did_not_drain()

    def lose(self, losses: Sequence[str], ends_sessions: bool = True) -> None:
        if losses:
            self.report.event("StateLost", "; ".join(losses), warning=True)
        if losses and ends_sessions:
            self.state.end_sessions()

    async def _donor_for(self, switch: Switch) -> Donor | None:
        """None if there should be one."""
        switches, status = self.launcher.roster.of(self.uid), self.report.status
        is_edit = status.last_good is not None and status.last_good.id != switch.release.id
        if switch is not switches[-1] or switch.release.id == self.state.afresh or (is_edit and self._resets):
            return _NOBODY
        if len(switches) > 1:
            return await self.running(switches[0])
        if not status.has_cells or switch.state == State.FORWARDING:
            return _NOBODY
        with suppress(ValidationError):
            saved = SavedDonor.model_validate_json(
                await self.launcher.host.read(self.saved_path, limit=_MAX_SAVED)
            )
            return saved if status.last_good is None or status.last_good.id == saved.release else None
        return None

    async def running(self, switch: Switch) -> Running | None:
        with suppress(NoAnswer, FilesLost, InvalidEntry):
            return Running(await switch.channel(), await self.state.holdings_of(switch))
        return None

    @property
    def _resets(self) -> bool:
        return self.report.program.spec.state_on_edit == "Reset"

    async def save(self, switch: Switch) -> None:
        """Before a switch is stopped with no successor beside it."""
        is_wanted = not (self._resets or switch.is_spent or self.report.program.metadata.deletion_timestamp)
        donor = await self.running(switch) if is_wanted and switch.state == State.FORWARDING else None
        if donor and donor.shapes:
            await self.state.hand_over(switch)
            with suppress(DeployError, Refusal, Unreadable):  # Then the next switch tells of the loss.
                await donor.channel.hold(_STOPPING_SECONDS)
                await self.drain(switch)
                saved = (await SavedDonor.of(donor)).but(release=switch.release.id)
                await self.launcher.host.write(self.saved_path, saved.model_dump_json().encode(), sync=True)
