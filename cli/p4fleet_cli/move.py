"""`p4fleet move`: asks the controller to move a program, and follows it."""

import asyncio

from p4fleet_api import names
from p4fleet_api.kube import kinds
from p4fleet_api.model import Json
from p4fleet_api.resources.conditions import READY
from p4fleet_api.resources.program import P4Program
from p4fleet_cli.cluster import Cluster, if_deployed, read_program
from p4fleet_cli.terminal import Failure, progress

_PATIENCE_SECONDS = 20


async def move(cluster: Cluster, name: str, to: str | None) -> P4Program:
    """Returns once it runs on another node. Raises Failure."""
    before = await cluster.program(name)
    name, node = before.metadata.name, before.status.node
    if node is None:
        raise Failure(f"{name} is on no node. {before.status.trouble or ''}")
    if to == node:
        return before
    if before.status.moving_to or before.status.leaving:
        raise Failure(f"{name} is leaving {node} already; wait for that")
    if to and await cluster.api.find(kinds.P4NODE, "", to) is None:
        raise Failure(f'there is no P4Node "{to}"; `p4fleet status` lists them')
    asked = await _ask(cluster, name, to)

    def once_over(raw: Json) -> P4Program | None:
        status = (program := read_program(raw)).status
        if status.leaving or status.moving_to:
            return None
        if status.node == node:
            raise Failure(f"{name} stays on {node}: {status.move.failure if status.move else status.trouble}")
        is_up = (
            status.cpus or program.spec.suspend or not before.status.holds(READY, before.metadata.generation)
        )
        return program if is_up or (status.trouble and if_deployed(program)) else None

    return await cluster.follow(kinds.PROGRAM, asked, once_over)


async def _ask(cluster: Cluster, name: str, to: str | None) -> Json:
    async def annotate(value: str | None) -> Json:
        return await cluster.api.patch(
            kinds.PROGRAM, cluster.namespace, name, {"metadata": {"annotations": {names.MOVE: value}}}
        )

    try:
        async with asyncio.timeout(_PATIENCE_SECONDS):
            return await cluster.follow(
                kinds.PROGRAM,
                await annotate(to or ""),
                lambda raw: None if names.MOVE in raw["metadata"].get("annotations", {}) else raw,
            )
    except TimeoutError:
        await annotate(None)
        raise Failure(f"the controller did not answer within {_PATIENCE_SECONDS} s; see if it runs") from None


async def move_and_tell(cluster: Cluster, name: str, to: str | None) -> None:
    status = (program := await move(cluster, name, to)).status
    if status.ports:
        progress.print(f"Its ports are now {', '.join(status.ports)} of {status.node}.")
    print(f"{program.metadata.name} is on {status.node}")
