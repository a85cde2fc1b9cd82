"""`p4fleet demo`: a throwaway cluster, real deploys, real frames and the latency."""

import json
import random
import shlex
import sys
import time

import typer

from p4fleet_api.kube import kinds
from p4fleet_api.model import MIB
from p4fleet_api.resources.link import P4Link
from p4fleet_api.resources.node import P4Node
from p4fleet_api.resources.program import P4Program
from p4fleet_api.server.tasks import ends_within
from p4fleet_cli import explain, frames, prerequisites
from p4fleet_cli.bench.numbered import Stream
from p4fleet_cli.cluster import Cluster, Target, once_deployed, open_cluster
from p4fleet_cli.local import hosts, lifecycle, network, pods
from p4fleet_cli.local.state import Folder
from p4fleet_cli.move import move_and_tell
from p4fleet_cli.table import Table
from p4fleet_cli.terminal import EXAMPLES, Failure, Format, out

_STAMP = "02:00:00:c0:ff:ee"
_FRAME_SECONDS, _SILENCE_SECONDS = 5, 0.5
_TRANSFER_MIB = 16
_RATE = 200
_DNS = {"table": "rules", "match": {"dstAddr": "10.0.0.2", "protocol": 17, "dstPort": 53}, "action": "allow"}
_ALLOW_DNS = [{"op": "add", "path": "/spec/tableEntries/-", "value": _DNS}]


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
    on_t4p4s = prerequisites.wants_t4p4s()
    if not on_t4p4s and (obstacle := prerequisites.swx_obstacle()):
        raise Failure(f"the demo runs on the SWX switch, or on t4p4s if T4P4S_DIR is set: {obstacle}")
    _step(
        "Using t4p4s, as its variables are set."
        if on_t4p4s
        else "Using DPDK's SWX pipeline. Set T4P4S_DIR to use t4p4s."
    )
    async with (
        lifecycle.temporary(nodes=2) as folder,
        open_cluster(Target(str(folder.kubeconfig))) as cluster,
    ):
        report = P4Node.model_validate(await cluster.api.get(kinds.P4NODE, "", "node-1")).status
        if lacks := report.missing_compilers.get("t4p4s.sh" if on_t4p4s else "p4fleet-swxc"):
            raise Failure(lacks)
        manifest = "t4p4s.yaml" if on_t4p4s else "swx.yaml"
        _step("Deploying a program that rewrites each frame's source address")
        cold = await _deploy(folder, cluster, "stamp", manifest)
        _show_stamp(folder, cold)
        _show_hosts(folder, cold)
        await _place_pod(folder, cluster)

        _step("Deleting it and applying it again, now that the node has the artifact")
        _kubectl(folder, "delete", "p4", "stamp")
        cached = await _deploy(folder, cluster, "stamp", manifest)
        _show_stamp(folder, cached)

        _step("Deploying a firewall")
        firewall = await _deploy(folder, cluster, "firewall", manifest)
        _show_verdict(folder, firewall, passes=False)
        _step("Adding a table entry")
        _kubectl(folder, "patch", "p4", "firewall", "--type=json", "-p", json.dumps(_ALLOW_DNS))
        opened = await _until_ready(cluster, "firewall")
        _show_verdict(folder, opened, passes=True)
        _kubectl(folder, "delete", "p4", "stamp", "firewall")
        moved = await _show_move(folder, cluster, manifest)
        _show_latency(
            {
                "stamp": cold,
                "stamp again": cached,
                "firewall": firewall,
                "its new entry": opened,
                "the move": moved,
            }
        )
        _step("Cleaning up")
    out.print("Done. For a cluster that stays, run `p4fleet local up`.")


def _kubectl(folder: Folder, *arguments: str) -> None:
    out.print(f"$ kubectl {shlex.join(arguments)}".replace(str(EXAMPLES), "examples"), style="dim")
    out.print(lifecycle.kubectl(folder, *arguments), end="")


async def _deploy(folder: Folder, cluster: Cluster, name: str, manifest: str) -> P4Program:
    _kubectl(folder, "apply", "-f", str(EXAMPLES / name / manifest))
    program = await _until_ready(cluster, name)
    _kubectl(folder, "get", "p4", name)
    return program


async def _until_ready(cluster: Cluster, name: str) -> P4Program:
    return await cluster.follow(
        kinds.PROGRAM, await cluster.api.get(kinds.PROGRAM, "default", name), once_deployed
    )


def _send(folder: Folder, program: P4Program, frame: bytes, seconds: float) -> bytes | None:
    """Into the program's port 0. Returns what came out of port 1."""
    wiring = folder.load().nodes[str(program.status.node)]
    first, second = map(network.cable_of, program.status.ports or ())
    with network.open_cable(wiring, first) as into, network.open_cable(wiring, second) as out_of:
        through = frames.first_through(into, frame, [out_of], lambda got: got[12:] == frame[12:], seconds)
    return through[0] if through else None


def _show_stamp(folder: Folder, program: P4Program) -> None:
    sent = frames.ethernet(b"hello, p4fleet")
    received = _send(folder, program, sent, _FRAME_SECONDS)
    if received is None or received[6:12] != frames.mac(_STAMP):
        raise Failure("the switch says that it is ready, but the frame did not come out stamped")
    out.print(f"frame into port 0:    source {sent[6:12].hex(':')}")
    out.print(
        f"frame out of port 1:  source {received[6:12].hex(':')}, rewritten by the program", style="green"
    )


def _show_hosts(folder: Folder, program: P4Program) -> None:
    _step("Plugging a host into each of its two ports, with Linux's default settings")
    wiring = folder.load().nodes[str(program.status.node)]
    first, second = map(network.cable_of, program.status.ports or ())
    with (
        hosts.plugged_in(wiring, first, "10.0.0.1/24") as one,
        hosts.plugged_in(wiring, second, "10.0.0.2/24") as other,
    ):
        ping = ["ping", "-c", "3", "-i", "0.2", "-w", "10", other.address]
        out.print(f"{one.address}$ {shlex.join(ping)}", style="dim")
        pinged = one.run(*ping)
        out.print(pinged.stdout + pinged.stderr, end="")
        data, started = random.randbytes(_TRANSFER_MIB * MIB), time.monotonic()
        if pinged.returncode or not hosts.arrives_whole(one, other, data):
            raise Failure("the switch says that it is ready, but the hosts cannot reach each other")
        seconds = time.monotonic() - started
        out.print(
            f"TCP to {other.address}: {_TRANSFER_MIB} MiB arrived unchanged, in {seconds:.1f} s",
            style="green",
        )


def _show_verdict(folder: Folder, program: P4Program, passes: bool) -> None:
    passed = (
        _send(folder, program, frames.ipv4("10.0.0.2", 53), _FRAME_SECONDS if passes else _SILENCE_SECONDS)
        is not None
    )
    out.print(
        f"UDP to 10.0.0.2 port 53: {'passes' if passed else 'dropped'}", style="green" if passed else "red"
    )
    if passed != passes:
        raise Failure("the firewall did not do what its table says")


async def _show_move(folder: Folder, cluster: Cluster, manifest: str) -> P4Program:
    _step("Deploying a program that numbers its frames in a register, between two pods")
    _kubectl(folder, "apply", "-f", str(EXAMPLES / "sequence" / "pods.yaml"))
    before = await _deploy(folder, cluster, "sequence", manifest)
    for name in ("left", "right"):
        link = await cluster.api.get(kinds.LINK, "default", name)
        await cluster.follow(kinds.LINK, link, lambda raw: P4Link.model_validate(raw).is_ready or None)
    left, right = (pods.holder_of(folder, "default", name) for name in ("left", "right"))
    with network.open_interface(left, "net1") as into, network.open_interface(right, "net1") as out_of:
        _step(f"Moving it off {before.status.node}, while {_RATE} frames a second pass")
        stream, probe = Stream([into, out_of], frames.ethernet(b""), _RATE), frames.ethernet(b"one more")
        async with stream.flowing():
            out.print("$ p4fleet move sequence", style="dim")
            await move_and_tell(cluster, "sequence", None)
            tally = await stream.tally()
        await stream.until_silent()
    with network.open_interface(left, "net1") as into, network.open_interface(right, "net1") as out_of:
        through = frames.first_through(
            into, probe, [out_of], lambda got: got[12:] == probe[12:], _FRAME_SECONDS
        )
    number = int.from_bytes(through[0][8:12]) if through else 0
    is_right = number == stream.frames_sent + 1 and not tally.frames_lost
    out.print(
        f"{stream.frames_sent} frames sent, {tally.frames_lost} lost; the next one got number {number}",
        style="green" if is_right else "red",
    )
    if not is_right:
        raise Failure("the move has lost frames, or the program's register")
    return await _until_ready(cluster, "sequence")


async def _place_pod(folder: Folder, cluster: Cluster) -> None:
    _step("Placing a pod beside the program, by an annotation (there is no kubelet to run it)")
    _kubectl(folder, "apply", "-f", str(EXAMPLES / "placement" / "with-program.yaml"))
    pod = await cluster.api.get(kinds.POD, "default", "collector")
    if not await ends_within(30, cluster.follow(kinds.POD, pod, lambda raw: raw["spec"].get("nodeName"))):
        raise Failure("the pod was not placed within 30 s")
    out.print("$ p4fleet explain pod/collector", style="dim")
    await explain.show(cluster, explain.about_live("pod/collector"), Format.TABLE)


def _show_latency(deploys: dict[str, P4Program]) -> None:
    _step("Deploy latency in ms, from status.latency")
    rows = Table("DEPLOY", "ARTIFACT", "SCHEDULE", "DISPATCH", "COMPILE", "LAUNCH", "TOTAL")
    for name, program in deploys.items():
        if each := program.status.latency:
            phases = (each.schedule_ms, each.dispatch_ms, each.compile_ms, each.launch_ms, each.total_ms)
            rows.add_row(name, "cached" if each.cache_hit else "compiled", *(f"{ms:.1f}" for ms in phases))
    out.print(rows)
