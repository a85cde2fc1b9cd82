"""`p4fleet status`: the fleet at a glance."""

from http import HTTPStatus

from rich.table import Table
from rich.text import Text

from p4fleet_api.conditions import COMPILED, READY, SCHEDULED, Reason
from p4fleet_api.kube import kinds
from p4fleet_api.kube.client import ignoring
from p4fleet_api.node import P4Node
from p4fleet_api.program import P4Program
from p4fleet_cli.cluster import Cluster
from p4fleet_cli.terminal import Format, out, print_json, table

_COLOURS = {"Running": "green", "Failed": "red", "Pending": "yellow"}
_NO_TROUBLE = {Reason.NOT_STARTED, Reason.STARTING, Reason.COMPILING, Reason.SUSPENDED, Reason.STOPPED}


def trouble(program: P4Program) -> str | None:
    """What stands between the newest spec and a forwarding switch."""
    for condition in filter(None, map(program.status.condition, (SCHEDULED, COMPILED, READY))):
        if condition.reason == Reason.ROLLED_BACK or not (condition.holds or condition.reason in _NO_TROUBLE):
            return f"{condition.reason}: {condition.message}"
    return None


async def show(cluster: Cluster, all_namespaces: bool, output: Format) -> None:
    raw = await cluster.api.list(kinds.PROGRAM, "" if all_namespaces else cluster.namespace)
    programs, nodes = [P4Program.model_validate(each) for each in raw], []
    with ignoring(HTTPStatus.FORBIDDEN):  # Not everyone may see the nodes.
        nodes = [P4Node.model_validate(each) for each in await cluster.api.list(kinds.P4NODE)]
    if output == Format.JSON:
        return print_json(
            {
                "programs": [
                    {
                        "namespace": each.metadata.namespace,
                        "name": each.metadata.name,
                        **each.status.to_json(),
                    }
                    for each in programs
                ],
                "nodes": [{"name": each.metadata.name, **each.status.to_json()} for each in nodes],
            }
        )
    if nodes:
        out.print(_node_table(nodes), "")
    where = "" if all_namespaces else f" in namespace {cluster.namespace}"
    out.print(_program_table(programs) if programs else f"No programs{where}.")
    for program in programs:
        if said := trouble(program):
            out.print(f"\n{program.metadata.namespace}/{program.metadata.name}: {said}", style="yellow")
    for node in nodes:
        for problem in node.status.problems:
            out.print(f"\n{node.metadata.name}: {problem}", style="yellow")


def _node_table(nodes: list[P4Node]) -> Table:
    rows = table("NODE", "PORTS", "CORES", "COMPILERS")
    for node in nodes:
        report = node.status
        rows.add_row(
            node.metadata.name, ",".join(report.ports), str(report.cores), ", ".join(report.compilers)
        )
    return rows


def _program_table(programs: list[P4Program]) -> Table:
    rows = table("PROGRAM", "PHASE", "NODE", "PORTS", "CPUS", "RESTARTS", "LATENCY")
    for program in programs:
        status, latency = program.status, program.status.latency
        rows.add_row(
            f"{program.metadata.namespace}/{program.metadata.name}",
            Text(status.phase, _COLOURS.get(status.phase, "")),
            status.node,
            ",".join(status.ports or ()),
            ",".join(map(str, status.cpus or ())),
            str(status.restart_count),
            f"{latency.total_ms:.0f} ms{' (cached)' if latency.cache_hit else ''}" if latency else "",
        )
    return rows
