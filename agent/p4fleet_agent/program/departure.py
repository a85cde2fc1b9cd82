"""The source's part of a move. It answers the destination, which asks in this order:

    hello ──> begin ──> registers, backlog... ──> freeze ──> rest ──> registers ──> counts ──> done

Clients wait from `freeze` on, and frames go to the destination from `rest` on. If the stream ends before `done`, the
switch here takes all back. After it, the switch stands still until the controller has ended the move, either way.
"""

import asyncio
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, field

from anyio.abc import ByteStream

from p4fleet_agent.errors import DeployError, only_deploy_errors
from p4fleet_agent.p4.entities import Refusal
from p4fleet_agent.p4.records import Record
from p4fleet_agent.ports.virtual import TRANSIT, is_virtual, lettered
from p4fleet_agent.program.handover import Handover
from p4fleet_agent.program.moving import Messages, is_under_way
from p4fleet_agent.program.recovery import retrying_host
from p4fleet_agent.program.supervisor import Supervisor
from p4fleet_agent.state.donors import Running, Unreadable, shapes_of
from p4fleet_agent.switches import joining
from p4fleet_agent.switches.channel import Hold
from p4fleet_agent.switches.switch import Switch
from p4fleet_api.model import Json
from p4fleet_api.resources.conditions import Reason
from p4fleet_api.resources.program_status import Move
from p4fleet_api.server.tasks import ends_within, uninterrupted

_SETTLING_SECONDS = 30
_HOLD_SECONDS = (
    10  # For the node's own ports, which cannot be diverted. Should we be killed, they forward again.
)
_FOR_GOOD_SECONDS = 1e7


def _failure(why: str) -> DeployError:
    return DeployError(Reason.MOVE_FAILED, why)


@dataclass(eq=False)
class Departure:
    supervisor: Supervisor
    handover: Handover
    mark_path: str  # The file has a word from `freeze` on, and from `done` on the time of the move.
    backlog: list[Record] = field(default_factory=list)
    _given: tuple[Switch, Running] | None = None
    _pushed: str | None = None  # The artifact that ran at `hello`, if a client had pushed it.
    _is_marked: bool = False
    _has_rested: bool = False
    _done: Move | None = None
    _pause: AsyncExitStack = field(default_factory=AsyncExitStack)
    _serving: asyncio.Lock = field(default_factory=asyncio.Lock)
    _seen: asyncio.Event = field(default_factory=asyncio.Event)

    async def recover(self) -> None:
        """Before the supervisor starts, which would take the ports back."""
        handover = self.handover
        mark = (
            await handover.launcher.host.read(self.mark_path)
            if handover.launcher.roster.of(handover.uid)
            else b""
        )
        self._is_marked = self._has_rested = bool(mark)
        if (move := handover.report.status.move_under_way) and mark == move.started_at.isoformat().encode():
            await self._pause.enter_async_context(self.supervisor.paused())
            self._done = move
        else:
            await self._take_back()

    @property
    def is_done(self) -> bool:
        return self._done is not None

    def see(self) -> None:
        self._seen.set()

    async def run(self) -> None:
        while True:
            program = self.handover.report.program
            if self._done and (program.metadata.deletion_timestamp or not is_under_way(self._done, program)):
                await self._take_back()
            await self._seen.wait()
            self._seen.clear()

    async def serve(self, move: Move, stream: ByteStream) -> None:
        async with self._serving:
            messages = Messages(stream)
            try:
                while True:
                    await messages.send(await self._answer_or_error(move, await messages.receive()))
            finally:
                self.handover.state.unfollow(self)
                self.backlog = []
                if not self._done:
                    await uninterrupted(self._take_back())

    async def _answer_or_error(self, move: Move, question: Json) -> Json:
        try:
            with only_deploy_errors(Unreadable):
                return await self._answer(move, question)
        except Unreadable as why:
            return {"unreadable": str(why)}
        except DeployError as error:
            return {"error": str(error)}

    async def _answer(self, move: Move, question: Json) -> Json:
        state = self.handover.state
        match question["ask"], self._given:
            case "hello", _:
                pushed, self._pushed = await state.pushed.load(), self._pushed_artifact()
                return {"isDone": self._done is not None, "pushed": pushed and pushed.to_json()}
            case "begin", _:
                return await self._begin()
            case "registers", (_, donor):
                return {"changes": await donor.registers(question["names"], question["afresh"])}
            case "backlog", _:
                return self._take_backlog()
            case "freeze", (switch, _):
                await self._freeze(switch)
                return self._take_backlog() | {"cookie": await state.cookie.text()}
            case "rest", (switch, donor):
                await uninterrupted(self._rest(switch, donor))
            case "counts", (_, donor):
                return (await donor.counts()).to_json()
            case "done", (switch, donor):
                await self.handover.launcher.host.write(
                    self.mark_path, move.started_at.isoformat().encode(), sync=True
                )
                self._done = move
                self.see()
                await self._hold(switch, donor, _FOR_GOOD_SECONDS)
            case ask, _:
                raise _failure(f"the source cannot answer {ask} now")
        return {}

    def _pushed_artifact(self) -> str | None:
        good = self.supervisor.last_good
        return good.artifact if good and good.pushed else None

    async def _begin(self) -> Json:
        if not await ends_within(_SETTLING_SECONDS, self.supervisor.settled()):
            raise _failure(f"no switch of the program has forwarded for {_SETTLING_SECONDS} s")
        switch = await self.supervisor.settled()
        donor = await self.handover.running(switch)
        if donor is None or self._pushed_artifact() != self._pushed:
            raise _failure("its switch has changed meanwhile")
        self._given = switch, donor
        records = await self.handover.state.follow(self)
        return {"shapes": [each.to_json() for each in donor.shapes], "records": list(records.items())}

    def _take_backlog(self) -> Json:
        records, self.backlog = self.backlog, []
        return {"records": records}

    async def _freeze(self, switch: Switch) -> None:
        handover = self.handover
        await self._pause.enter_async_context(self.supervisor.paused())
        if handover.launcher.roster.of(handover.uid) != [switch] or not await switch.process.is_alive():
            raise _failure("its switch has changed meanwhile")
        self._is_marked = True
        await handover.launcher.host.write(self.mark_path, b"frozen")
        await handover.state.hand_over(self)
        await handover.launcher.ports.refresh()
        self._given = switch, Running(await switch.channel(), await handover.state.holdings_of(switch))

    async def _rest(self, switch: Switch, donor: Running) -> None:
        node, self._has_rested = self.handover.launcher.ports, True
        ways = joining.links_of(node, switch).items()
        transits = ((way.names[0], lettered(port, TRANSIT), way) for port, way in ways if is_virtual(port))
        await node.panel.divert(
            [(socket, transit) for socket, transit, way in transits if transit in way.names]
        )
        await self._hold(switch, donor, _HOLD_SECONDS)
        await self.handover.drain(switch)

    async def _hold(self, switch: Switch, donor: Running, seconds: float) -> None:
        if switch.release.ports:
            with suppress(Refusal):
                await donor.channel.is_open()  # By then it has taken what was diverted last.
                if await donor.channel.hold(seconds) == Hold.EXPIRED and donor.shapes:
                    self.handover.lose(
                        ["the old switch went on while its cells were copied; what it changed is lost"]
                    )

    async def _take_back(self) -> None:
        handover, given = self.handover, self._given
        if self._has_rested:
            for switch in handover.launcher.roster.of(handover.uid):
                switch.links = {}
                with suppress(DeployError, Refusal):
                    await (await switch.channel()).go()
            if shapes_of(given[1].holdings.encoder.info) if given else handover.report.status.has_cells:
                handover.lose(
                    [
                        "the move failed when frames had begun to pass the new switch; what they changed is lost"
                    ]
                )
        if self._is_marked:
            await retrying_host(lambda: handover.launcher.host.write(self.mark_path, b""))
        self._given, self._is_marked, self._has_rested, self._done = None, False, False, None
        handover.state.call_off(self)
        await self._pause.aclose()
