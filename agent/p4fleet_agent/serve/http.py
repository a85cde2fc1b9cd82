"""What the agent serves. None of it holds source or compiler output."""

import asyncio
from collections import Counter
from contextlib import suppress
from typing import Any, Literal

from fastapi import FastAPI, Response, WebSocket, WebSocketDisconnect
from prometheus_client import REGISTRY, Gauge, Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from p4fleet_agent.agent import Agent
from p4fleet_agent.serve.counter_metrics import ProgramCounters
from p4fleet_agent.serve.tickets import Streams
from p4fleet_api.kube.mirror import Key
from p4fleet_api.model import Json
from p4fleet_api.resources.request import Traffic
from p4fleet_api.server import service, tunnel

WEBSOCKETS: dict[str, Any] = {
    "ws": "websockets-sansio",
    "ws_max_size": 2 * tunnel.PART,
    "ws_per_message_deflate": False,
    "ws_ping_interval": tunnel.PING_SECONDS,
    "ws_ping_timeout": 2 * tunnel.PING_SECONDS,
}
_SHOWN = {"phase", "node", "cpus", "restart_count", "latency"}
_SWITCHES = Gauge("p4fleet_switches", "Switches that this agent runs.")
_SPARES = Gauge(
    "p4fleet_spares", "Switches that wait for a program, and those still to be started.", ["state"]
)


class _FrameCounters(Collector):
    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        self._traffic: dict[Key, Traffic] = {}
        self._link_drops: Counter[Key] = Counter()

    async def refresh(self) -> None:
        self._traffic = await self._agent.traffic()
        self._link_drops = await self._agent.link_drops()

    def collect(self) -> list[Metric]:
        program, port = ["namespace", "program"], ["namespace", "program", "port"]
        received = CounterMetricFamily(
            "p4fleet_frames_in", "Frames that came in since the launch.", labels=port
        )
        sent = CounterMetricFamily(
            "p4fleet_frames_out", "Frames that went out since the launch.", labels=port
        )
        dropped = GaugeMetricFamily(
            "p4fleet_frames_dropped", "Frames dropped since the launch.", labels=program
        )
        drops = CounterMetricFamily(
            "p4fleet_drops", "Frames dropped since the launch.", labels=[*program, "reason"]
        )
        for key, traffic in self._traffic.items():
            for name, frames in traffic.ports.items():
                received.add_metric([*key, name], frames.received)
                sent.add_metric([*key, name], frames.sent)
            for reason, count in traffic.drops.items():
                drops.add_metric([*key, reason], count)
            if traffic.dropped is not None:
                dropped.add_metric(key, traffic.dropped)
        link_drops = CounterMetricFamily(
            "p4fleet_link_drops",
            "Frames in a link's tunnel that came from a stranger, or that no switch took.",
            labels=["namespace", "link"],
        )
        for key, count in self._link_drops.items():
            link_drops.add_metric(key, count)
        return [received, sent, dropped, drops, link_drops]


class _Carrier(tunnel.Carrier):
    def __init__(self, socket: WebSocket) -> None:
        self._socket = socket

    async def receive(self) -> bytes:
        return self.unless_closed((await self._socket.receive()).get("bytes"))

    async def send(self, item: bytes) -> None:
        try:
            await self._socket.send_bytes(item)
        except (WebSocketDisconnect, RuntimeError):  # The latter once it is known to be closed.
            raise ConnectionResetError from None

    async def aclose(self) -> None:
        with suppress(WebSocketDisconnect, RuntimeError):
            await self._socket.close()


def app(agent: Agent, streams: Streams) -> FastAPI:
    frames, counters = _FrameCounters(agent), ProgramCounters(agent)
    REGISTRY.register(frames)
    REGISTRY.register(counters)

    async def refresh() -> None:
        await asyncio.gather(frames.refresh(), counters.refresh())

    routes = service.app_with_probes(lambda: agent.ready, refresh)
    _SWITCHES.set_function(lambda: sum(len(machine.switches) for machine in agent.machines.values()))
    _SPARES.labels("waiting").set_function(
        lambda: sum(len(each.launcher.spares) for each in agent.machines.values())
    )
    _SPARES.labels("missing").set_function(
        lambda: sum(len(each.launcher.spares.missing) for each in agent.machines.values())
    )

    @routes.get("/programs")
    async def programs() -> list[Json]:
        return [
            key._asdict()
            | program.status.model_dump(by_alias=True, exclude_none=True, include=_SHOWN)
            | {"ports": list(program.status.ports_in_use)}
            | ({"pid": switch.pid} if (switch := agent.forwarding_switch(program)) else {})
            for key, program in agent.programs.items()
        ]

    @routes.get("/latency", response_model=None)
    async def latency(format: Literal["json", "csv"] = "json") -> Json | Response:
        return (
            Response(agent.history.csv(), media_type="text/csv")
            if format == "csv"
            else agent.history.summary()
        )

    @routes.websocket("/streams/{ticket}")
    async def stream(socket: WebSocket, ticket: str) -> None:
        async with _Carrier(socket) as carrier:
            if streams.expects(ticket):
                await socket.accept()
                await streams.serve(ticket, carrier)

    return routes
