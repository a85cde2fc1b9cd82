"""`p4fleet trace`: what happens to each frame in some programs, from hop to hop."""

import asyncio
import json
import math
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from http import HTTPStatus
from ipaddress import ip_address

from anyio.streams.buffered import BufferedByteReceiveStream

from p4fleet_agent.wire import lines
from p4fleet_agent.wire.hops import Traced
from p4fleet_api.kube import kinds
from p4fleet_api.kube.client import ignoring
from p4fleet_api.resources.link import P4Link
from p4fleet_api.resources.program import P4Program
from p4fleet_api.resources.request import Purpose
from p4fleet_api.server import tunnel
from p4fleet_api.server.tasks import until_first_ends
from p4fleet_cli.cluster import Cluster
from p4fleet_cli.streams.capture import until_unread
from p4fleet_cli.streams.journeys import Journeys, Numbered, Port
from p4fleet_cli.streams.opening import open_stream
from p4fleet_cli.terminal import Failure, Format, progress

_HOLD_SECONDS, _PAUSE_SECONDS = 0.4, 0.05
_LINK_SECONDS = 10  # A frame that takes longer is thought to be lost.
_KINDS = {0x0800: "IPv4", 0x0806: "ARP", 0x86DD: "IPv6"}
_PROTOCOLS = {1: "ICMP", 6: "TCP", 17: "UDP", 58: "ICMPv6"}


async def follow(
    cluster: Cluster, names: Sequence[str], count: int | None, output: Format, direct: bool
) -> None:
    programs = {each.metadata.name: each for each in [await cluster.program(name) for name in names]}
    trace = _Trace(cluster, programs, await _links(cluster), direct)
    with suppress(BrokenPipeError, asyncio.CancelledError):  # Its reader's end and Ctrl-C are how it stops.
        try:
            await until_first_ends(
                *map(trace.listen, programs), trace.show(count, output), until_unread(sys.stdout.buffer)
            )
        finally:
            trace.finish(output if count is None else None)


async def _links(cluster: Cluster) -> list[P4Link] | None:
    with ignoring(HTTPStatus.FORBIDDEN):  # A trace needs only the rights of a capture.
        return [P4Link.model_validate(each) for each in await cluster.api.list(kinds.LINK, cluster.namespace)]
    return None


class _Trace:
    def __init__(
        self, cluster: Cluster, programs: dict[str, P4Program], links: list[P4Link] | None, direct: bool
    ) -> None:
        self._cluster, self._direct = cluster, direct
        self._starting = set(programs)
        self._peers: dict[Port, str] = {}
        far_ends: dict[Port, Port | None] = {}
        for link in links or ():
            for near, far in (link.spec.ends, link.spec.ends[::-1]):
                port = Port(near.program or "", near.port or 0)
                far_ends[port] = (
                    Port(far.name, far.port or 0) if far.program in programs and not link.spec.down else None
                )
                self._peers[port] = f"pod/{far.pod}" if far.pod else far.name
                self._peers[port] += ", but the link is down" * bool(link.spec.down)
        for name, program in programs.items() if links is not None else ():
            first = (program.spec.first_port or 0) + len(program.status.ports or ())
            for number in range(first, first + (program.spec.virtual_ports or 0)):
                self._peers.setdefault(Port(name, number), "nothing, as that port has no link")
        self._journeys = Journeys(far_ends, _HOLD_SECONDS if len(programs) > 1 else 0)
        self._missed = 0

    async def listen(self, name: str) -> None:
        """A stream ends when its program moves, and the next one finds it on its new node."""
        while True:
            node = (await self._cluster.program(name)).status.node
            async with open_stream(self._cluster, name, Purpose.TRACE, self._direct) as stream:
                reports = BufferedByteReceiveStream(stream)
                with suppress(*tunnel.GONE):
                    while True:
                        self._take(name, await lines.receive(reports, Traced))
            if (await self._cluster.program(name)).status.node == node:
                raise Failure(f"the trace was cut off, as {name} or its agent has gone")
            progress.print(f"{name} has moved, and some of its frames are not shown.", style="yellow")

    def _take(self, name: str, traced: Traced) -> None:
        if traced.error:
            raise Failure(f"cannot trace {name}: {traced.error}")
        if self._starting == {name}:
            progress.print("Tracing; stop with Ctrl-C.")
        self._starting.discard(name)
        self._missed += traced.missed
        for hop in traced.hops:
            self._journeys.add(name, hop, time.monotonic())

    async def show(self, count: int | None, output: Format) -> None:
        """The frame that reaches the count is shown to its last hop."""
        left, last, deadline = count or math.inf, 0, math.inf
        while left > 0 or (self._journeys.is_under_way(last) and time.monotonic() < deadline):
            await asyncio.sleep(_PAUSE_SECONDS)
            for hops in self._journeys.take(time.monotonic()):
                if left > 0:
                    left, last, deadline = left - len(hops), hops[0].frame, time.monotonic() + _LINK_SECONDS
                if hops[0].frame == last:
                    self._print(hops, output)
            self._tell_missed()

    def finish(self, output: Format | None) -> None:
        if output:
            for hops in self._journeys.take(time.monotonic() + _HOLD_SECONDS):
                self._print(hops, output)
        self._tell_missed()

    def _tell_missed(self) -> None:
        if self._missed:
            progress.print(f"Frames that came too fast to be traced: {self._missed}.", style="yellow")
        self._missed = 0

    def _print(self, hops: list[Numbered], output: Format) -> None:
        for each in hops:
            whole = {"program": each.program, "frame": each.frame, "hop": each.number}
            text = (
                json.dumps(whole | each.hop.model_dump())
                if output == Format.JSON
                else "\n".join([*self._text(each), ""])
            )
            sys.stdout.write(f"{text}\n")
        sys.stdout.flush()

    def _text(self, numbered: Numbered) -> Iterator[str]:
        frame, count, program, hop = numbered
        peer = self._peers.get(Port(program, hop.port), "").partition(",")[0]
        source = f" from {peer}" if peer else ""
        name = f"frame {frame}" + f", hop {count}" * (count > 1)
        yield f"{name}: {program}, in on port {hop.port}{source}: {_outline(bytes.fromhex(hop.head))}, {hop.length} bytes"
        width = max(len(step.at or "") for step in hop.steps)
        for step in hop.steps:
            to = self._peers.get(Port(program, step.out)) if step.out is not None else None
            yield f"  {step.at or '':{width}}  {step.text}{f' to {to}' if to else ''}"


def _outline(frame: bytes) -> str:
    kind = int.from_bytes(frame[12:14])
    size, source, protocol = {0x0800: (4, 26, 23), 0x86DD: (16, 22, 20)}.get(kind, (0, 0, 0))
    if not size or len(frame) < source + 2 * size:
        return f"{_KINDS.get(kind, f'EtherType {kind:#06x}')} {frame[6:12].hex(':')} > {frame[:6].hex(':')}"
    addresses = " > ".join(str(ip_address(frame[at : at + size])) for at in (source, source + size))
    return f"{_KINDS[kind]} {addresses} {_PROTOCOLS.get(frame[protocol], f'protocol {frame[protocol]}')}"
