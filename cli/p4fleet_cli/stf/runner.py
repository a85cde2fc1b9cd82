"""Runs one packet test, and says how it went."""

import uuid
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager
from dataclasses import dataclass
from enum import Enum
from functools import partial
from pathlib import Path

from p4fleet_api.kube import kinds
from p4fleet_api.resources.conditions import READY, Reason
from p4fleet_api.resources.node import NodeStatus, P4Node
from p4fleet_api.resources.program import P4Program
from p4fleet_cli import manifests
from p4fleet_cli.cluster import Cluster, NotDeployed, Target, open_cluster
from p4fleet_cli.local import lifecycle, network
from p4fleet_cli.local.state import Folder
from p4fleet_cli.stf import fit
from p4fleet_cli.stf.cables import Cables, Unsettled
from p4fleet_cli.stf.compare import differences
from p4fleet_cli.stf.deployment import Deployment, deployed
from p4fleet_cli.stf.script import Script
from p4fleet_cli.terminal import progress


class Result(Enum):
    """Each value is the exit code of `p4fleet test`."""

    RIGHT = 0
    WRONG = 1
    NOT_RUN = 2
    REFUSED = 3


@dataclass(frozen=True)
class Outcome:
    result: Result
    details: str
    lost_short_frames: bool = False


@dataclass(frozen=True)
class Test:
    source: Path
    script: Script
    first_port: int

    @classmethod
    def of(cls, source: Path, script: Script, pad_everything: bool = False) -> "Test":
        """Raises CannotRun."""
        first_port = fit.first_port(script)
        return cls(source, fit.padded(script, manifests.gather(source).values(), pad_everything), first_port)


@dataclass(frozen=True)
class LocalCluster:
    folder: Folder
    cluster: Cluster

    async def nodes(self) -> list[NodeStatus]:
        return [P4Node.model_validate(each).status for each in await self.cluster.api.list(kinds.P4NODE)]


@asynccontextmanager
async def local_cluster(path: Path) -> AsyncIterator[LocalCluster]:
    """The one that runs in this folder, whose caches then serve, or else a throwaway one."""
    folder = Folder(path)
    if folder.state_file.exists() and any(each.running for each in folder.load().components.values()):
        async with open_cluster(Target(str(folder.kubeconfig))) as cluster:
            yield LocalCluster(folder, cluster)
        return
    progress.print(f"No cluster runs in {folder.path}, so this takes a throwaway one.")
    async with (
        lifecycle.temporary(nodes=1) as folder,
        open_cluster(Target(str(folder.kubeconfig))) as cluster,
    ):
        yield LocalCluster(folder, cluster)


async def run(local: LocalCluster, test: Test, command: str | None) -> Outcome:
    """Raises CannotRun."""
    outcome = await _run_once(local, test, command)
    if outcome.lost_short_frames and fit.expects_short_frames(test.script):
        return await _run_once(local, Test.of(test.source, test.script, pad_everything=True), command)
    return outcome


async def _run_once(local: LocalCluster, test: Test, command: str | None) -> Outcome:
    made = manifests.make(
        test.source,
        f"test-{uuid.uuid4().hex[:8]}",
        None,
        compilerCommand=command,
        portCount=network.PORTS,
        firstPort=test.first_port,
    )
    async with deployed(local.cluster, made, test.script.name) as deployment:
        try:
            return await _play(local.folder, deployment, test)
        except NotDeployed as error:
            if error.cause.reason == Reason.UNSUPPORTED:
                return Outcome(Result.REFUSED, error.cause.message)
            return Outcome(Result.WRONG if error.cause.type == READY else Result.NOT_RUN, str(error))
        except Unsettled as error:
            return Outcome(Result.WRONG, _crash_of(await deployment.current()) or str(error))


async def _play(folder: Folder, deployment: Deployment, test: Test) -> Outcome:
    script = test.script
    entries = script.packets[0].entries
    status = (await deployment.apply(entries)).status
    wiring = folder.load().nodes[str(status.node)]
    with ExitStack() as stack:
        ends = {
            number: stack.enter_context(network.open_cable(wiring, network.cable_of(port)))
            for number, port in enumerate(status.ports or (), test.first_port)
        }
        cables = Cables(ends, partial(deployment.traffic, str(status.agent)))
        for packet in script.packets:
            if packet.entries != entries:
                await deployment.apply(entries := packet.entries)
            await cables.send(packet)
    if crash := _crash_of(await deployment.current()):
        return Outcome(Result.WRONG, crash)
    drops = {reason: count for reason, count in cables.traffic.drops.items() if count}
    found = differences(script, cables.seen)
    if not found:
        return Outcome(Result.RIGHT, f"{len(script.packets)} in, {len(cables.seen)} out")
    said = [str(each) for each in found]
    if drops:
        said.append(f"The switch dropped: {', '.join(f'{reason} {n}' for reason, n in drops.items())}.")
    if any(each.padding for each in script.packets):
        said.append(
            f"Frames were sent with zeros after them, as a veth takes none under {fit.SHORTEST_FRAME} bytes."
        )
    return Outcome(Result.WRONG, "\n".join(said), "tooShort" in drops)


def _crash_of(program: P4Program) -> str | None:
    if (ended := program.status.last_exit) is None:
        return None
    return f"the switch ended with {ended.signal or f'exit code {ended.exit_code}'}\n{ended.log_tail}"
