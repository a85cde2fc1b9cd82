"""`p4fleet demo`: a throwaway cluster, a deploy, real frames and the latency."""

import asyncio
import os
import sys

import typer

from p4fleet_api.conditions import READY
from p4fleet_api.kube import kinds
from p4fleet_api.model import Json
from p4fleet_api.node import P4Node
from p4fleet_api.program import Latency, P4Program
from p4fleet_cli import explain, frames, prerequisites
from p4fleet_cli.cluster import Cluster, open_cluster
from p4fleet_cli.local import lifecycle, network
from p4fleet_cli.local.state import Folder
from p4fleet_cli.status import trouble
from p4fleet_cli.terminal import EXAMPLES, Failure, Format, out, table

_PROGRAM = "stamp"
_STAMP = "02:00:00:c0:ff:ee"
_FRAME_SECONDS = 5


def _step(text: str) -> None:
    out.print(f"\n{text}", style="bold")


def _offer_packages(unasked: bool) -> None:
    packages = prerequisites.missing_packages()
    if not packages:
        return
    if not unasked and not (
        sys.stdin.isatty() and typer.confirm(f"Install {', '.join(packages)} with apt?", True)
    ):
        raise Failure(f"this machine lacks {', '.join(packages)}; run `p4fleet doctor --fix`")
    prerequisites.install_packages(packages)


async def run_demo(unasked: bool) -> None:
    _offer_packages(unasked)
    on_t4p4s = bool(os.environ.get("T4P4S_DIR"))
    _step(
        "Using t4p4s, as T4P4S_DIR is set."
        if on_t4p4s
        else "Using DPDK's SWX pipeline. Set T4P4S_DIR to use t4p4s."
    )
    async with (
        lifecycle.temporary(nodes=2) as folder,
        open_cluster(str(folder.kubeconfig), None, None) as cluster,
    ):
        report = P4Node.model_validate(await cluster.api.get(kinds.P4NODE, "", "node-1")).status
        if lacks := report.missing_compilers.get("t4p4s.sh" if on_t4p4s else "p4fleet-swxc"):
            raise Failure(lacks)
        manifest = f"{_PROGRAM}/{'t4p4s' if on_t4p4s else 'swx'}.yaml"
        cold = await _deploy(folder, cluster, manifest)
        _show_frames(folder, cold)
        await _place_pod(folder, cluster, cold)

        _step("Deleting it and applying it again, now that the node has the artifact")
        _kubectl(folder, "delete", "p4", _PROGRAM)
        cached = await _deploy(folder, cluster, manifest)
        _show_frames(folder, cached)
        _show_latency([program.status.latency for program in (cold, cached) if program.status.latency])
        _step("Cleaning up")
    out.print("Done. For a cluster that stays, run `p4fleet local up`.")


def _kubectl(folder: Folder, *arguments: str) -> None:
    out.print(f"$ kubectl {' '.join(arguments)}".replace(str(EXAMPLES), "examples"), style="dim")
    out.print(lifecycle.kubectl(folder, *arguments), end="")


async def _deploy(folder: Folder, cluster: Cluster, manifest: str) -> P4Program:
    def once_ready(raw: Json) -> P4Program | None:
        program = P4Program.model_validate(raw)
        if said := trouble(program):
            raise Failure(said)
        return program if program.status.holds(READY, program.metadata.generation) else None

    _step("Deploying")
    _kubectl(folder, "apply", "-f", str(EXAMPLES / manifest))
    program = await cluster.follow(
        kinds.PROGRAM, await cluster.api.get(kinds.PROGRAM, "default", _PROGRAM), once_ready
    )
    _kubectl(folder, "get", "p4")
    return program


def _show_frames(folder: Folder, program: P4Program) -> None:
    wiring = folder.load().nodes[str(program.status.node)]
    first, second = (port.replace("p", "h") for port in program.status.ports or ())
    sent = frames.ethernet(b"hello, p4fleet")
    with network.open_cable(wiring, first) as into, network.open_cable(wiring, second) as out_of:
        through = frames.first_through(
            into, sent, [out_of], lambda frame: frame[12:] == sent[12:], _FRAME_SECONDS
        )
    if through is None or through[0][6:12] != frames.mac(_STAMP):
        raise Failure("the switch says that it is ready, but the frame did not come out stamped")
    out.print(f"frame into {first}:    source {sent[6:12].hex(':')}")
    out.print(
        f"frame out of {second}:  source {through[0][6:12].hex(':')}, rewritten by the program", style="green"
    )


async def _place_pod(folder: Folder, cluster: Cluster, program: P4Program) -> None:
    _step("Placing a pod beside the program, by an annotation (there is no kubelet to run it)")
    _kubectl(folder, "apply", "-f", str(EXAMPLES / "placement" / "with-program.yaml"))
    async with asyncio.timeout(30):
        pod = await cluster.api.get(kinds.POD, "default", "collector")
        await cluster.follow(kinds.POD, pod, lambda raw: raw["spec"].get("nodeName"))
    out.print("$ p4fleet explain pod/collector", style="dim")
    await explain.show(cluster, explain.about_live("pod/collector"), Format.TABLE)


def _show_latency(deploys: list[Latency]) -> None:
    _step("Deploy latency in ms, from status.latency")
    rows = table("ARTIFACT", "SCHEDULE", "DISPATCH", "COMPILE", "LAUNCH", "TOTAL")
    for each in deploys:
        phases = (each.schedule_ms, each.dispatch_ms, each.compile_ms, each.launch_ms, each.total_ms)
        rows.add_row("cached" if each.cache_hit else "compiled", *(f"{ms:.1f}" for ms in phases))
    out.print(rows)
