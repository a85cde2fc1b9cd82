"""`p4fleet bench network`: a topology on BMv2, from the command until every host answers every other's ping."""

import asyncio
import itertools
import os
import shlex
import sys
import time
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryDirectory
from typing import NamedTuple

from p4fleet_agent.targets.bmv2.compiler import P4cBm2
from p4fleet_api.kube import kinds
from p4fleet_api.kube.client import Api, connect
from p4fleet_api.server.tasks import together
from p4fleet_cli.bench import network_script, report
from p4fleet_cli.bench.network_script import Script
from p4fleet_cli.bench.peers import running
from p4fleet_cli.bench.results import Results, Row
from p4fleet_cli.bench.session import own_compiler
from p4fleet_cli.choice import BMV2_COMMAND
from p4fleet_cli.cluster import Cluster
from p4fleet_cli.local import lifecycle, network
from p4fleet_cli.local.pods import holder_of
from p4fleet_cli.local.state import Daemon, Folder
from p4fleet_cli.terminal import Failure, progress
from p4fleet_cli.topology import deploy, file
from p4fleet_cli.topology.model import Host, Topology

MODES = ["new", "cached"]
_SYSTEMS = ("p4fleet", "script")
_NAME = "bench"
_RUN_SECONDS = 120
_PING = ("ping", "-n", "-c", "1", "-w", "10")
_PINGS_AT_ONCE = 32
_POLL_SECONDS = 0.05
_ACCOUNT = kinds.Kind("v1", "ServiceAccount", "serviceaccounts")


class _Up(NamedTuple):
    started: float
    hosts: Mapping[str, Sequence[str]]  # By name, what goes before a command that is to run there.


async def run_networks(main: Path, path: Path, modes: list[str], runs: int, out: Path) -> Results:
    topology = file.read(path, main)
    if len(topology.hosts) < 2:
        raise Failure(f"{path} needs two hosts, to ping each other")
    compiler = await own_compiler(BMV2_COMMAND)
    assert isinstance(compiler, P4cBm2)
    with TemporaryDirectory(prefix="p4fleet-script-") as scratch:
        script = Script(topology, compiler, Path(scratch))
        command = shlex.join(["p4fleet", *sys.argv[1:]])
        results = Results.begin("network", out, command=command, script=script.text(compiles=True))
        try:
            async with (
                lifecycle.temporary(nodes=2) as folder,
                connect(str(folder.kubeconfig)) as api,
            ):
                ours = _Ours(folder, api, topology, [str(main), "--topology", str(path)])
                if error := (await _timed(ours.up(compiles=False), topology))["error"]:
                    raise Failure(f"the warm-up failed: {error}")
                for mode, run, system in itertools.product(modes, range(1, runs + 1), _SYSTEMS):
                    compiles = mode == "new"
                    start = (
                        ours.up(compiles)
                        if system == "p4fleet"
                        else _by_script(script.text(compiles), Path(scratch), topology)
                    )
                    row: Row = {"system": system, "mode": mode, "run": run}
                    results.runs.append(row := row | await _timed(start, topology))
                    results.save(out)
                    progress.print(f"{mode} {run}/{runs} {system}: {report.outcome_of(row)}")
        finally:
            report.finish(results, out)
    return results


async def _timed(start: AbstractAsyncContextManager[_Up], topology: Topology) -> Row:
    turn = asyncio.Semaphore(_PINGS_AT_ONCE)

    async def ping(inside: Sequence[str], source: Host, target: Host) -> None:
        line = [*inside, *_PING, target.address.partition("/")[0]]
        async with turn, _after(f"a ping from {source} to {target}", line):
            pass

    try:
        async with asyncio.timeout(_RUN_SECONDS), start as up:
            times = {"ready_ms": time.monotonic()}
            pairs = itertools.permutations(topology.hosts, 2)
            await together(ping(up.hosts[source.name], source, target) for source, target in pairs)
            times["ping_ms"] = time.monotonic()
    except (Failure, TimeoutError) as error:
        await asyncio.sleep(0)  # Ctrl-C also ends our commands. If it did, it takes effect here.
        return {"error": str(error) or f"it took over {_RUN_SECONDS} s"}
    row: Row = {name: round((at - up.started) * 1000, 1) for name, at in times.items()}
    return row | {"error": None}


class _Ours:
    def __init__(self, folder: Folder, api: Api, topology: Topology, arguments: list[str]) -> None:
        self._folder = folder
        self._api = api
        self._topology = topology
        self._line = [sys.executable, "-m", "p4fleet_cli", "run", *arguments, "--command", BMV2_COMMAND]
        self._line += ["--name", _NAME]

    @asynccontextmanager
    async def up(self, compiles: bool) -> AsyncIterator[_Up]:
        """A node keeps what it has compiled for each namespace apart, so a new one makes it compile."""
        namespace = await self._new_namespace() if compiles else "default"
        line = [*self._line, "--kubeconfig", str(self._folder.kubeconfig), "-n", namespace]
        started = time.monotonic()
        try:
            async with _after("p4fleet run", line):
                names = [host.name for host in self._topology.hosts]
                yield _Up(
                    started,
                    {name: network.inside(holder_of(self._folder, namespace, name)) for name in names},
                )
        finally:
            await deploy.remove(Cluster(self._api, namespace), _NAME)

    async def _new_namespace(self) -> str:
        made = await self._api.create(kinds.NAMESPACE, "", {"metadata": {"generateName": "bench-"}})
        name: str = made["metadata"]["name"]
        while not await self._api.list(_ACCOUNT, name):  # No pod is admitted without it.
            await asyncio.sleep(_POLL_SECONDS)
        return name


@asynccontextmanager
async def _by_script(text: str, folder: Path, topology: Topology) -> AsyncIterator[_Up]:
    as_root = ["--user", "--map-root-user"] if os.geteuid() else []
    line = ["unshare", *as_root, "--net", "--mount", "env", f"--chdir={folder}", "bash", "-c", text]
    started = time.monotonic()
    async with _after("the script", line):
        switch = Daemon(argv=line, pid=int((folder / network_script.PID_FILE).read_text()))
        enter, kept = network.as_node_root(switch) or ["nsenter"], f"/proc/{switch.pid}/root/run/netns"
        yield _Up(started, {host.name: [*enter, f"--net={kept}/{host.name}"] for host in topology.hosts})


@asynccontextmanager
async def _after(what: str, argv: Sequence[str]) -> AsyncIterator[None]:
    """Runs the command to its end. What it has left running stays meanwhile."""
    with NamedTemporaryFile("r", errors="replace") as log:
        async with running(argv, Path(log.name)) as process:
            if await process.wait():
                raise Failure(f"{what} failed: {log.read().strip()[-500:]}")
            yield
