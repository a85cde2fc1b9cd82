"""Grants streams to those whom admission has let ask, and serves each for as long as its program is here."""

import asyncio
import logging
import secrets
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from ipaddress import ip_address
from typing import Literal

from anyio.abc import ByteStream

from p4fleet_agent.agent import Agent
from p4fleet_agent.errors import DeployError
from p4fleet_agent.program.moving import amend
from p4fleet_agent.program.worker import Worker
from p4fleet_agent.serve import policies, read, trace
from p4fleet_agent.serve.capture import Capture
from p4fleet_agent.serve.devices import Devices
from p4fleet_agent.serve.write import session
from p4fleet_agent.settings import Settings
from p4fleet_api.kube.client import Api
from p4fleet_api.kube.mirror import Key
from p4fleet_api.model import Metadata
from p4fleet_api.resources.program import P4Program
from p4fleet_api.resources.program_status import Move
from p4fleet_api.resources.request import Purpose, RequestStatus, StreamAnswer, StreamQuestion
from p4fleet_api.server import tunnel
from p4fleet_api.server.tasks import uninterrupted, until_first_ends
from p4fleet_api.server.workers import Workers

log = logging.getLogger(__name__)
# For each program. They are counted apart, so that readers cannot keep a controller out.
MAX_STREAMS = {
    Purpose.DEPLOY: 16,
    Purpose.CONTROL: 16,
    Purpose.INSPECT: 16,
    Purpose.WRITE: 16,
    Purpose.RESET: 4,
    Purpose.READ: 4,
    Purpose.CAPTURE: 4,
    Purpose.TRACE: 4,
}
_OPEN_SECONDS = 20


@dataclass(eq=False)
class _Ticket:
    program: Key
    purpose: Purpose | Literal["move"]
    identity: tunnel.Identity
    serve: Callable[[ByteStream], Awaitable[None]]
    holds_for: Callable[[P4Program], bool]
    expires: float = field(default_factory=lambda: time.monotonic() + _OPEN_SECONDS)
    revoked: asyncio.Event = field(default_factory=asyncio.Event)


class Streams:
    def __init__(self, api: Api, agent: Agent, settings: Settings) -> None:
        self._api = api
        self._moves = Workers(self._grant_move)
        self._agent = agent
        self._settings = settings
        self._devices = Devices()
        self._granted: dict[str, _Ticket] = {}
        self._open: set[_Ticket] = set()
        agent.programs.listeners.append(self._on_program)

    async def grant(self, asked: Metadata, question: StreamQuestion) -> RequestStatus:
        if lack := await policies.lack(self._api, policies.FOR_CLIENTS, asked.creation_timestamp):
            return RequestStatus(error=lack)
        self._forget_expired()
        key, purpose = Key(asked.namespace, question.program), question.purpose  # Never another namespace's.
        if sum(each.purpose == purpose for each in self._tickets_of(key)) >= MAX_STREAMS[purpose]:
            full = f"{key} has {MAX_STREAMS[purpose]} {purpose} streams, which is the most; close one"
            return RequestStatus(error=full, is_full=True)
        try:
            ticket = self._ticket(key, question)
        except ValueError as error:
            return RequestStatus(error=str(error))
        return RequestStatus(stream=self._issue(ticket))

    async def run(self) -> None:
        await self._moves.run(lambda: [key for key, _ in self._agent.programs.items()])

    async def _grant_move(self, key: Key) -> None:
        """Admission lets only the agent of the move's destination write the certificate."""
        program = self._agent.programs.get(key)
        move = program.status.move_under_way if program else None
        if (
            not (program and move and move.certificate)
            or move.stream
            or not (worker := self._agent.worker(program))
        ):
            return
        if lack := await policies.lack(self._api, policies.FOR_AGENTS, move.started_at):
            return (
                None
                if move.failure
                else await amend(self._api, self._agent.programs, key, move, failure=lack)
            )
        identity = tunnel.Identity(is_agent=True)
        with suppress(ValueError):
            identity.trust(move.certificate)
        serve = partial(worker.departure.serve, move)
        ticket = _Ticket(key, "move", identity, serve, lambda newer: _is_called_by(newer, move))
        await amend(self._api, self._agent.programs, key, move, stream=self._issue(ticket).to_json())

    def _forget_expired(self) -> None:
        self._granted = {name: each for name, each in self._granted.items() if self.expects(name)}

    def _issue(self, ticket: _Ticket) -> StreamAnswer:
        self._forget_expired()
        self._granted[name := secrets.token_hex(16)] = ticket
        settings = self._settings
        return StreamAnswer(
            certificate=ticket.identity.certificate,
            host=_address(settings),
            port=settings.http_port,
            path=f"/streams/{name}",
            pod=settings.pod_name and f"{settings.namespace}/{settings.pod_name}",
        )

    def _ticket(self, key: Key, question: StreamQuestion) -> _Ticket:
        program, purpose = self._agent.programs.get(key), question.purpose
        machine = self._agent.machines.get(program.status.node or "") if program else None
        if not program or not machine:
            raise ValueError(f"this agent has no P4Program {key.name} in namespace {key.namespace}")
        identity = tunnel.Identity(is_agent=True)
        identity.trust(question.certificate)
        switch, worker = self._agent.forwarding_switch(program), self._agent.worker(program)
        if purpose == Purpose.CAPTURE and switch:
            capture = Capture(machine, switch, question.port or 0)
            return _Ticket(key, purpose, identity, capture.serve, capture.holds_for)
        if purpose == Purpose.CAPTURE or worker is None:
            raise ValueError(f"no switch of {key} forwards now. {program.status.trouble or ''}")
        if purpose == Purpose.READ:
            serve = partial(read.serve, worker.runtime, question.name)
        elif purpose == Purpose.WRITE:
            serve = partial(session.serve, worker.runtime)
        elif purpose == Purpose.TRACE:
            serve = partial(trace.serve, worker.runtime)
        elif purpose == Purpose.RESET:
            serve = partial(_reset, worker)
        else:
            serve = partial(self._devices.serve, worker, purpose)
        return _Ticket(key, purpose, identity, serve, lambda newer: self._agent.worker(newer) is worker)

    def _tickets_of(self, key: Key) -> list[_Ticket]:
        return [each for each in (*self._granted.values(), *self._open) if each.program == key]

    def _on_program(self, key: Key, old: P4Program | None, new: P4Program | None) -> None:
        if new and new.status.moving_to:
            self._moves.poke(key)
        stays = new is not None and (old is None or old.status.node == new.status.node)
        if old and not stays:
            self._devices.forget(old.metadata.uid)
        for ticket in self._tickets_of(key):
            if not (new and stays and ticket.holds_for(new)):
                ticket.revoked.set()

    def expects(self, name: str) -> bool:
        ticket = self._granted.get(name)
        return ticket is not None and time.monotonic() < ticket.expires and not ticket.revoked.is_set()

    async def serve(self, name: str, carrier: tunnel.Carrier) -> None:
        if (ticket := self._granted.get(name)) is None:
            return
        with suppress(*tunnel.GONE):
            async with asyncio.timeout(ticket.expires - time.monotonic()):
                stream = await ticket.identity.secure(carrier)
            # Only now is it spent, as others in the namespace can read its name in the P4Request.
            if self._granted.pop(name, None):
                log.info("%s: a client opened a %s stream", ticket.program, ticket.purpose)
                self._open.add(ticket)
                try:
                    await until_first_ends(ticket.serve(stream), ticket.revoked.wait())
                finally:
                    self._open.remove(ticket)


def _is_called_by(program: P4Program, move: Move) -> bool:
    latest = program.status.move_under_way
    return (
        latest is not None
        and latest.certificate == move.certificate
        and not program.metadata.deletion_timestamp
    )


async def _reset(worker: Worker, stream: ByteStream) -> None:
    """Answers one line: why it failed, or nothing."""
    try:
        await uninterrupted(worker.supervisor.reset())
        await stream.send(b"\n")
    except DeployError as error:
        await stream.send(f"{' '.join(str(error).split())}\n".encode())


def _address(settings: Settings) -> str:
    with suppress(ValueError):
        if ip_address(settings.http_host).is_unspecified:
            return next(iter(settings.node_addresses), settings.node_name)
    return settings.http_host
