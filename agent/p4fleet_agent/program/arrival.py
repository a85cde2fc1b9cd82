"""The destination's part of a move. Its worker deploys as ever, but takes the state from the source's agent.

Until the controller has made this node the program's, the status is not ours to write. All that goes into it is that
the program has arrived, or why it cannot.
"""

import asyncio
import time
from collections.abc import Sequence
from contextlib import AsyncExitStack, suppress

from p4fleet_agent.errors import DeployError, only_deploy_errors
from p4fleet_agent.links.plan import sides_of
from p4fleet_agent.p4.entities import Refusal
from p4fleet_agent.program.handover import Handover
from p4fleet_agent.program.moving import Messages, amend
from p4fleet_agent.program.surroundings import Surroundings
from p4fleet_agent.state.donors import Counts, Shape, Unreadable
from p4fleet_agent.state.pushed import Pushed
from p4fleet_api.kube import kinds
from p4fleet_api.kube.client import ApiError
from p4fleet_api.kube.mirror import Key
from p4fleet_api.model import Json
from p4fleet_api.resources.conditions import MAX_MESSAGE, SCHEDULED, Reason
from p4fleet_api.resources.link import P4Link
from p4fleet_api.resources.program import P4Program
from p4fleet_api.resources.program_status import Move, ProgramStatus
from p4fleet_api.resources.request import StreamAnswer
from p4fleet_api.server import calling, tunnel
from p4fleet_api.server.tasks import ends_within, until_first_ends

_CALLING_SECONDS = 30
_CALL_SECONDS = 3
_LINK_SECONDS = 15
_PAUSE_SECONDS = 0.005


def as_if_arrived(program: P4Program, move: Move) -> P4Program:
    status = ProgramStatus(
        node=move.node,
        agent=move.agent,
        ports=move.ports,
        grant=move.grant,
        scheduled_at=move.started_at,
        restart_count=program.status.restart_count,
    )
    return program.but(status=status.with_condition(SCHEDULED, True, Reason.PLACED, "", move.generation))


class Arrival:
    def __init__(self, around: Surroundings, move: Move, handover: Handover) -> None:
        self.move = move
        self.may_deploy = asyncio.Event()
        self.shapes: list[Shape] = []
        self._around = around
        self._handover = handover
        self._key = handover.report.subject
        self._messages: Messages | None = None
        self._stream = AsyncExitStack()
        self._is_open = False  # Whether frames may be coming here.
        self._cookie = ""
        self._outcome: asyncio.Future[Json] = asyncio.get_running_loop().create_future()
        self._is_over = asyncio.Event()

    def see_status(self, status: ProgramStatus) -> None:
        """The one that the worker would write."""
        faults = [each for each in status.conditions if each.is_trouble and each.reason != Reason.NO_CARRIER]
        if faults:
            self._fail(
                faults[0].message
                if faults[0].reason == Reason.MOVE_FAILED
                else f"{faults[0].reason}: {faults[0].message}"
            )
        elif status.cpus and status.last_good and not self._outcome.done():
            self._outcome.set_result({"arrived": status.last_good.to_json()})

    def _fail(self, why: str) -> None:
        if not self._outcome.done():
            self._outcome.set_result({"failure": why[:MAX_MESSAGE]})

    async def run(self) -> None:
        """Returns when it has said how the move went."""
        try:
            try:
                with only_deploy_errors():
                    await self._start()
            except DeployError as error:
                self._fail(str(error))
            await self._amend(**await self._outcome)
        finally:
            self._is_over.set()
            await self._stream.aclose()

    async def _amend(self, **fields: object) -> None:
        await amend(self._around.api, self._around.arriving, self._key, self.move, **fields)

    async def _start(self) -> None:
        handover = self._handover
        if self.move.failure:
            raise DeployError(Reason.MOVE_FAILED, self.move.failure)
        has_switch = bool(handover.launcher.roster.of(handover.uid))
        hello = await self._greet(patience=None if has_switch else _CALLING_SECONDS)
        if hello["isDone"] != has_switch:
            raise DeployError(Reason.MOVE_FAILED, "its agent was restarted in the middle of the move")
        if not has_switch:
            await handover.state.pushed.store(hello["pushed"] and Pushed.model_validate(hello["pushed"]))
            handover.source = self
        self.may_deploy.set()

    async def _greet(self, patience: float | None) -> Json:
        started, why = time.monotonic(), "it does not answer; see that it runs, and is of this release"
        while not self._is_over.is_set() and (patience is None or time.monotonic() < started + patience):
            await self._stream.aclose()
            try:
                async with asyncio.timeout(_CALL_SECONDS):
                    self._messages = await self._call()
                await self._messages.send({"ask": "hello"})
                return await self._messages.receive()
            except tunnel.GONE as error:
                why = str(error) or why
                await asyncio.sleep(20 * _PAUSE_SECONDS)
        raise DeployError(Reason.MOVE_FAILED, f"cannot get the state from the source's agent: {why}")

    async def _call(self) -> Messages:
        identity = tunnel.Identity(is_agent=False)
        await self._amend(certificate=identity.certificate, stream=None)
        while not (answer := self._answer()):
            await asyncio.sleep(_PAUSE_SECONDS)
        identity.trust(answer.certificate)
        socket = await calling.straight(await self._stream.enter_async_context(calling.new_session()), answer)
        return Messages(
            await identity.secure(await self._stream.enter_async_context(calling.Carrier(socket)))
        )

    def _answer(self) -> StreamAnswer | None:
        program = self._around.arriving.get(self._key)
        return program.status.move.stream if program and program.status.move else None

    async def _ask(self, ask: str, **more: object) -> Json:
        assert self._messages
        try:
            await self._messages.send({"ask": ask, **more})
            answer = await self._messages.receive()
        except tunnel.GONE:
            if self._is_open and await self._has_source_left():
                return {}
            raise DeployError(Reason.MOVE_FAILED, "the stream from the source's agent has ended") from None
        if "error" in answer:
            raise DeployError(Reason.MOVE_FAILED, answer["error"])
        if "unreadable" in answer:
            raise Unreadable(answer["unreadable"])
        return answer

    async def _has_source_left(self) -> bool:
        """Its frames may be coming here, so our switch forwards them until its agent is back to say."""
        for switch in self._handover.launcher.roster.of(self._handover.uid):
            with suppress(DeployError, Refusal):
                await (await switch.channel()).go()
        greeting = asyncio.ensure_future(self._greet(patience=None))
        await until_first_ends(greeting, self._is_over.wait())
        return not greeting.cancelled() and bool(greeting.result()["isDone"])

    async def begin(self) -> None:
        await self._wait_for_links()
        answer = await self._ask("begin")
        self.shapes = [Shape.model_validate(each) for each in answer["shapes"]]
        await self._handover.state.inherit(answer["records"], afresh=True)

    async def _wait_for_links(self) -> None:
        """Our watch has a link only once it is to come here, so the API server must say which there are."""
        uid, watched = self._handover.uid, self._around.links
        try:
            listed = await self._around.api.list(kinds.LINK, self._key.namespace)
        except ApiError as error:
            raise DeployError(Reason.MOVE_FAILED, f"cannot list its links: {error}") from None
        links = {
            Key.of(raw): P4Link.model_validate(raw)
            for raw in listed
            if any(end.get("uid") == uid for end in raw.get("status", {}).get("ends", ()))
        }

        def unprepared() -> list[str]:
            """A link that carries no frames has none to lose."""
            newest = (watched.get(key) or link for key, link in links.items())
            return [each.metadata.name for each in newest if each.is_ready and not self._is_prepared(each)]

        async def until_prepared() -> None:
            while unprepared():
                await asyncio.sleep(_PAUSE_SECONDS)

        if not await ends_within(_LINK_SECONDS, until_prepared()):
            message = f"link {', '.join(unprepared())} got no route to this node; see its ends' agents and firewalls"
            raise DeployError(Reason.MOVE_FAILED, message)

    def _is_prepared(self, link: P4Link) -> bool:
        other, node = link.status.other, self._handover.launcher.ports
        if other is None or other.is_old or not any(end.node == node.name for end in other.ends):
            return False
        names = (
            name for side in sides_of(link, node.name, 0) for piece in side.pieces for name in piece.names
        )
        is_made = all(name in node.links and node.links[name].takes_all_frames for name in names)
        return is_made and all(end.report and end.report.step == other.step for end in link.status.ends)

    async def registers(self, names: Sequence[str], afresh: bool) -> list[str]:
        return list((await self._ask("registers", names=names, afresh=afresh))["changes"])

    async def catch_up(self, for_good: bool) -> None:
        answer = await self._ask("freeze" if for_good else "backlog")
        self._cookie = answer.get("cookie", "")
        await self._handover.state.inherit(answer["records"], afresh=False)

    async def rest(self) -> None:
        self._is_open = True
        await self._ask("rest")

    async def counts(self) -> Counts:
        return Counts.model_validate(await self._ask("counts"))

    async def finish(self) -> None:
        state = self._handover.state
        await state.store()
        await state.cookie.restore(self._cookie)
        await self._ask("done")
        self._handover.source = None
