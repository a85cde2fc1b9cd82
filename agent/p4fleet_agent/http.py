"""What the agent serves. None of it holds source or compiler output."""

from typing import Literal

from fastapi import FastAPI, Response
from prometheus_client import Gauge

from p4fleet_agent.agent import Agent
from p4fleet_api import service
from p4fleet_api.model import Json

_SHOWN = {"phase", "node", "ports", "cpus", "restart_count", "latency"}
_SWITCHES = Gauge("p4fleet_switches", "Switches that this agent runs.")


def app(agent: Agent) -> FastAPI:
    routes = service.app_with_probes(lambda: agent.ready)
    _SWITCHES.set_function(lambda: sum(len(machine.switches) for machine in agent.machines.values()))

    @routes.get("/programs")
    async def programs() -> list[Json]:
        return [
            {**key._asdict(), **program.status.model_dump(by_alias=True, exclude_none=True, include=_SHOWN)}
            for key, program in agent.programs.items()
        ]

    @routes.get("/latency", response_model=None)
    async def latency(format: Literal["json", "csv"] = "json") -> Json | Response:
        return (
            Response(agent.history.csv(), media_type="text/csv")
            if format == "csv"
            else agent.history.summary()
        )

    return routes
