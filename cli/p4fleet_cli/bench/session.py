"""Sets a deploy experiment up, saves each run as it ends, and reports."""

import asyncio
import shlex
import sys
from contextlib import AsyncExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from p4fleet_agent.build.compilers import on_this_machine
from p4fleet_agent.targets.base import Compiler
from p4fleet_cli.bench import report
from p4fleet_cli.bench.deploy import Design, Experiment
from p4fleet_cli.bench.entries import many_entries
from p4fleet_cli.bench.move import NODES, Moves
from p4fleet_cli.bench.peers import Peers, Place
from p4fleet_cli.bench.probe import Probe
from p4fleet_cli.bench.results import Results
from p4fleet_cli.bench.variants import UNDER_TRAFFIC, Mode
from p4fleet_cli.cluster import Target, open_cluster
from p4fleet_cli.local import lifecycle
from p4fleet_cli.local.state import Folder
from p4fleet_cli.terminal import Failure, progress


async def own_compiler(name: str) -> Compiler:
    own = await on_this_machine()
    if name not in own.found:
        raise Failure(f"the peer runs {name} from this shell: {own.lack_of(name)}")
    return own.found[name]


async def run_deploys(
    design: Design, target: Target, local_nodes: int | None, baseline: bool, frame: bytes, out: Path
) -> Results:
    subject = design.subject
    for mode in design.modes:
        subject.variant(mode, 1)  # Fails now, if it is going to.
    is_local = local_nodes or Folder.of_kubeconfig(target.kubeconfig)
    if design.load_seconds and not (is_local and subject.spec.ports_wanted > 1):
        raise Failure("--load-seconds needs a local cluster (add --local), and a program with two ports")
    if {*UNDER_TRAFFIC, Mode.ENTRIES} & set(design.modes) and not is_local:
        raise Failure("modes swap, move and entries send frames, so they need a local cluster; add --local")
    if Mode.ENTRIES in design.modes:
        many_entries(subject, 0)
    if baseline and not (subject.files and is_local):
        raise Failure("--baseline needs a local cluster (add --local), and a manifest that holds the source")
    results = Results.begin(
        "deploy", out, command=shlex.join(["p4fleet", *sys.argv[1:]]), manifest=subject.manifest
    )
    async with AsyncExitStack() as stack:
        stack.callback(report.finish, results, out)
        folder = (
            await stack.enter_async_context(lifecycle.temporary(local_nodes))
            if local_nodes
            else Folder.of_kubeconfig(target.kubeconfig)
        )
        cluster = await stack.enter_async_context(
            open_cluster(Target(str(folder.kubeconfig), None, target.namespace) if folder else target)
        )
        wiring = folder.load().nodes if folder else {}
        if Mode.MOVE in design.modes and not wiring.keys() >= set(NODES):
            raise Failure(f"mode move needs {len(NODES)} nodes")
        probe = Probe(wiring, frame) if folder else None
        if probe:
            stack.callback(probe.close)
        experiment = Experiment(design, cluster, probe, folder)
        stack.callback(asyncio.create_task(experiment.programs.watch()).cancel)
        await experiment.warm_up()
        results.environment |= await experiment.describe()

        peers, places = None, []
        if baseline and probe and design.modes != [Mode.ENTRIES]:  # That mode has a peer of its own.
            scratch = Path(stack.enter_context(TemporaryDirectory(prefix="p4fleet-peers-")))
            peers = Peers(subject, await own_compiler(subject.command.compiler), probe, scratch)
            for status in (home.status for home in experiment.homes):
                node = str(status.node)
                places.append(Place(node, wiring[node], tuple(status.ports or ()), tuple(status.cpus or ())))
        parts = [experiment.rows(peers, places)]
        if folder and Mode.MOVE in design.modes:
            parts.append(experiment.move_rows(Moves(subject, cluster, folder, frame, design.rate)))
        for rows in parts:
            async for row in rows:
                results.runs.append(row)
                results.save(out)
                progress.print(
                    f"{row['mode']} {row['run']}/{design.runs} {row['system']}: {report.outcome_of(row)}"
                )
    return results
