"""`p4fleet status`: the fleet at a glance."""

import asyncio
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from http import HTTPStatus
from typing import Literal

from rich.text import Text

from p4fleet_api.kube import kinds
from p4fleet_api.kube.client import ApiError, ignoring
from p4fleet_api.kube.mirror import Key
from p4fleet_api.model import Json
from p4fleet_api.resources.link import End, P4Link
from p4fleet_api.resources.node import P4Node
from p4fleet_api.resources.program import P4Program
from p4fleet_api.resources.request import RequestSpec, Traffic
from p4fleet_cli import drawing
from p4fleet_cli.cluster import Cluster, read_program
from p4fleet_cli.table import Table
from p4fleet_cli.terminal import Failure, out, print_json, progress

_COLOURS = {"Running": "green", "Failed": "red", "Pending": "yellow"}
_TRAFFIC_SECONDS = 3


async def _traffic(cluster: Cluster, programs: list[P4Program]) -> dict[Key, Traffic]:
    """From the agents that answer in time, if this user may ask."""
    counts: dict[Key, Traffic] = {}

    async def ask(namespace: str, agent: str) -> None:
        with suppress(ApiError, Failure):
            answer = await Cluster(cluster.api, namespace).ask(
                RequestSpec(agent=agent, traffic=True), _TRAFFIC_SECONDS
            )
            counts.update({Key(namespace, name): each for name, each in (answer.traffic or {}).items()})

    running = {
        (each.metadata.namespace, each.status.agent or "")
        for each in programs
        if each.status.phase == "Running"
    }
    await asyncio.gather(*(ask(*pair) for pair in running))
    return counts


def _key(thing: P4Program | P4Link) -> Key:
    return Key(thing.metadata.namespace, thing.metadata.name)


def _readable(listed: list[Json]) -> Iterator[P4Program]:
    for raw in listed:
        try:
            yield read_program(raw)
        except Failure as error:
            progress.print(f"warning: {error}", style="yellow")


async def _cordoned(cluster: Cluster) -> set[str]:
    with ignoring(HTTPStatus.FORBIDDEN):
        listed = await cluster.api.list(kinds.NODE, fieldSelector="spec.unschedulable=true")
        return {each["metadata"]["name"] for each in listed}
    return set()


async def show(cluster: Cluster, all_namespaces: bool, output: Literal["table", "json", "dot"]) -> None:
    namespace = "" if all_namespaces else cluster.namespace
    programs, nodes = list(_readable(await cluster.api.list(kinds.PROGRAM, namespace))), []
    links = [P4Link.model_validate(each) for each in await cluster.api.list(kinds.LINK, namespace)]
    if output == "dot":
        return print(drawing.dot(programs, links))
    with ignoring(HTTPStatus.FORBIDDEN):  # Not everyone may see the nodes.
        nodes = [P4Node.model_validate(each) for each in await cluster.api.list(kinds.P4NODE)]
    cordoned = await _cordoned(cluster)
    traffic = await _traffic(cluster, programs)
    if output == "json":
        counted = {key: {"traffic": each.to_json()} for key, each in traffic.items()}
        return print_json(
            {
                "programs": [
                    _key(each)._asdict() | each.status.to_json() | counted.get(_key(each), {})
                    for each in programs
                ],
                "links": [
                    _key(each)._asdict() | each.status.to_json() | {"spec": each.spec.to_json()}
                    for each in links
                ],
                "nodes": [
                    {
                        "name": each.metadata.name,
                        "cordoned": each.metadata.name in cordoned,
                        **each.status.to_json(),
                    }
                    for each in nodes
                ],
            }
        )
    if nodes:
        out.print(_node_table(nodes, cordoned), "")
    where = "" if all_namespaces else f" in namespace {cluster.namespace}"
    out.print(_program_table(programs, traffic) if programs else f"No programs{where}.")
    if links:
        out.print("", _link_table(links), sep="\n")
    for program in programs:
        if said := program.status.trouble:
            out.print(f"\n{_key(program)}: {said}", style="yellow")
    for link in links:
        if (ready := link.status.ready) and not ready.holds:
            out.print(f"\nlink {_key(link)}: {ready.reason}: {ready.message}", style="yellow")
    for node in nodes:
        for problem in node.status.problems:
            out.print(f"\n{node.metadata.name}: {problem}", style="yellow")


def _node_table(nodes: list[P4Node], cordoned: set[str]) -> Table:
    rows = Table("NODE", "PORTS", "CORES", "COMPILERS")
    for node in nodes:
        name, report = node.metadata.name, node.status
        rows.add_row(
            Text(f"{name} (cordoned)", "yellow") if name in cordoned else name,
            ",".join(report.ports),
            str(report.cores),
            ", ".join(report.compilers),
        )
    return rows


def _program_table(programs: list[P4Program], traffic: dict[Key, Traffic]) -> Table:
    rows = Table("PROGRAM", "PHASE", "NODE", "PORTS", "CPUS", "RESTARTS", "LATENCY", "IN", "OUT", "DROPPED")
    for program in programs:
        status, latency = program.status, program.status.latency
        running = status.last_good if status.cpus else None
        numbers, virtual = (running.virtual_numbers, running.virtual_names) if running else ((), ())
        rows.add_row(
            str(_key(program)),
            Text(status.phase, _COLOURS.get(status.phase, "")),
            f"{status.node} -> {status.moving_to}" if status.moving_to else status.node,
            ",".join([*status.ports_in_use, *map(str, numbers)]),
            ",".join(map(str, status.cpus or ())),
            str(status.restart_count),
            f"{latency.total_ms:.0f} ms{' (cached)' if latency.cache_hit else ''}" if latency else "",
            *_frame_cells(traffic.get(_key(program)), (*status.ports_in_use, *virtual)),
        )
    return rows


def _link_table(links: list[P4Link]) -> Table:
    rows = Table("LINK", "STATE", "FROM", "TO", "NODES")
    for link in links:
        ready = link.status.ready
        is_current = ready and ready.observed_generation == link.metadata.generation
        rows.add_row(
            str(_key(link)),
            Text(ready.reason if ready and is_current else "Pending", "green" if link.is_ready else "yellow"),
            *map(_end_cell, link.spec.ends),
            ",".join(dict.fromkeys(end.node or "-" for end in link.status.ends)),
        )
    return rows


def _end_cell(end: End) -> str:
    return f"pod/{end.pod} {end.address or end.interface}" if end.pod else f"{end.program} port {end.port}"


def _frame_cells(traffic: Traffic | None, order: tuple[str, ...]) -> list[str]:
    """In and out are by port, in the order of PORTS."""
    if traffic is None or not set(order) <= set(traffic.ports):
        return ["-"] * 3
    ports = [traffic.ports[port] for port in order if port in traffic.ports]
    reasons = ", ".join(
        f"{reason} {count}" for reason, count in Counter(traffic.drops).most_common() if count
    )
    return [
        ",".join(str(each.received) for each in ports),
        ",".join(str(each.sent) for each in ports),
        ("?" if traffic.dropped is None else str(traffic.dropped)) + (f" ({reasons})" if reasons else ""),
    ]
