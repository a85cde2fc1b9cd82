"""`bench write`: how fast entries go into a switch that forwards, and what the traffic suffers meanwhile."""

import shlex
import sys
import time
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, closing, suppress
from dataclasses import dataclass
from functools import partial
from ipaddress import IPv4Address
from pathlib import Path
from string import Template
from tempfile import TemporaryDirectory

from p4fleet_agent.targets.bmv2.compiler import P4cBm2
from p4fleet_api.kube import kinds
from p4fleet_api.server.tasks import ends_within, uninterrupted
from p4fleet_cli import frames
from p4fleet_cli.bench import report
from p4fleet_cli.bench.peers import running
from p4fleet_cli.bench.probe import Probe
from p4fleet_cli.bench.recovery import Recovery
from p4fleet_cli.bench.results import Results, Row
from p4fleet_cli.bench.session import own_compiler
from p4fleet_cli.bench.writers import PREFIX_BITS, Load, P4RuntimeWriter, run_cli
from p4fleet_cli.cluster import Cluster, Target, once_deployed, open_cluster
from p4fleet_cli.local import lifecycle, network
from p4fleet_cli.local.state import Folder
from p4fleet_cli.terminal import Failure, progress

PEER = "simple_switch_cli"
_COMMANDS = {"swx": "p4fleet-swxc", "bmv2": "p4c-bm2-ss", "t4p4s": "./t4p4s.sh model=v1model"}
SYSTEMS, MATCHES = [*_COMMANDS, PEER], ["exact", "lpm"]
_PROGRAMS = Path(__file__).parent / "programs"
_NODE, _PORTS, _OTHER_PORTS = "node-1", ("p0", "p1"), ("p2", "p3")
_PROBED_HOST, _FIRST_HOST = int(IPv4Address("1.0.0.0")), int(IPv4Address("10.0.0.0"))
_FRAME_SECONDS = 10
Write = Callable[[], Awaitable[float]]


@dataclass(frozen=True)
class Design:
    systems: Sequence[str]
    matches: Sequence[str]
    entries: int
    batch: int
    runs: int
    rate: int
    recover: bool = False


def _file_for(system: str) -> str:
    return "hosts.spec" if system == "swx" else "hosts.p4"


def _frame_for(host: int) -> bytes:
    return frames.ethernet(b"", to=f"02:00:{host.to_bytes(4).hex(':')}")


class _Experiment:
    def __init__(self, design: Design, folder: Folder, cluster: Cluster) -> None:
        self._design = design
        self._folder = folder
        self._cluster = cluster
        self._wiring = {_NODE: folder.load().nodes[_NODE]}

    async def run(self, system: str, match: str) -> Row:
        design = self._design
        load = Load([_FIRST_HOST + (n << 32 - PREFIX_BITS) for n in range(design.entries)], match)
        async with AsyncExitStack() as stack:
            if system == PEER:
                write, writer = await stack.enter_async_context(self._peer(load)), None
            else:
                name = await stack.enter_async_context(self._deployed(system, load, _PORTS))
                recovery = Recovery(self._cluster, self._folder.load().components[f"agent/{_NODE}"], name)
                recovery.reset_peak()
                prepared = P4RuntimeWriter.prepared(name, str(self._folder.kubeconfig), load, design.batch)
                writer = await stack.enter_async_context(prepared)
                write = writer.write
            probe = stack.enter_context(closing(Probe(self._wiring, _frame_for(_PROBED_HOST))))
            async with probe.stream(_NODE, _PORTS, design.rate) as stream:
                seconds = await write()
                tally = await stream.tally()
            last = stack.enter_context(closing(Probe(self._wiring, _frame_for(load.hosts[-1]))))
            if not await ends_within(_FRAME_SECONDS, last.first_frame(_NODE, _PORTS)):
                raise Failure("the last entry was accepted, but forwards no frame")
            row: Row = {
                "seconds": round(seconds, 3),
                "per_second": round(design.entries / seconds),
                **tally._asdict(),
            }
            if design.recover and writer:
                async with self._deployed(system, load, _OTHER_PORTS) as empty:
                    row["bare_fill_ms"] = await recovery.bare_fill_ms(empty)
                row["restart_ms"] = await recovery.restart_ms(partial(last.first_frame, _NODE, _PORTS))
                row["writes_held_ms"] = await recovery.writes_held_ms(
                    writer, self._source(_file_for(system), load)
                )
                row["memory_mib"] = recovery.peak_mib()
        return row

    def _source(self, file: str, load: Load) -> str:
        return Template((_PROGRAMS / file).read_text()).substitute(match=load.match, size=len(load.hosts) + 1)

    @asynccontextmanager
    async def _deployed(self, system: str, load: Load, ports: Sequence[str]) -> AsyncIterator[str]:
        """Yields the program's name."""
        cluster, name = self._cluster, f"bench-write-{uuid.uuid4().hex[:6]}"
        spec = {
            "source": {"inline": self._source(_file_for(system), load)},
            "compilerCommand": _COMMANDS[system],
            "nodeName": _NODE,
            "ports": ports,
            "tableEntries": [
                {
                    "table": "hosts",
                    "match": {"host": _PROBED_HOST},
                    "action": "forward",
                    "params": {"port": 1},
                }
            ],
        }
        made = await cluster.api.create(
            kinds.PROGRAM, cluster.namespace, {"metadata": {"name": name}, "spec": spec}
        )
        try:
            await cluster.follow(kinds.PROGRAM, made, once_deployed)
            yield name
        finally:
            await uninterrupted(self._remove(name))

    async def _remove(self, name: str) -> None:
        """Returns once its ports are free."""
        cluster = self._cluster
        ending = await cluster.api.request("DELETE", kinds.PROGRAM.path(cluster.namespace, name))
        with suppress(Failure):  # That it was deleted.
            if ending["metadata"].get("finalizers"):
                await cluster.follow(kinds.PROGRAM, ending, lambda _: None)

    @asynccontextmanager
    async def _peer(self, load: Load) -> AsyncIterator[Write]:
        """A bare simple_switch on the same ports. The time that its CLI takes to start and end does not count."""
        inside = network.inside(self._wiring[_NODE].ports)
        compiler = await own_compiler(_COMMANDS["bmv2"])
        assert isinstance(compiler, P4cBm2)
        install = compiler.install  # The first python3 on the PATH may lack Thrift.
        cli = [*inside, install.python, f"{install.switch}_CLI"]
        with TemporaryDirectory(prefix="p4fleet-peers-") as scratch:
            source, program, log = (Path(scratch, name) for name in ("hosts.p4", "hosts.json", "log"))
            source.write_text(self._source(source.name, load))
            async with running([compiler.path, str(source), "-o", str(program)], log) as compiling:
                await compiling.wait()
            switch = [install.switch, str(program), "--notifications-addr", "inproc://notifications"]
            switch += [
                word for number, port in enumerate(_PORTS) for word in ("--interface", f"{number}@{port}")
            ]
            deadline = time.monotonic() + _FRAME_SECONDS
            async with running([*inside, *switch], log) as process:
                while True:  # Until it listens.
                    try:
                        await run_cli(cli, Load([_PROBED_HOST], load.match).commands())
                        break
                    except Failure:
                        if process.returncode is not None or time.monotonic() > deadline:
                            raise
                idle, commands = await run_cli(cli, b""), load.commands()

                async def write() -> float:
                    return max(await run_cli(cli, commands) - idle, 0.001)

                yield write


async def run_writes(design: Design, out: Path, own_cluster: bool) -> Results:
    folder = None if own_cluster else Folder.of_kubeconfig(None)
    if not (folder or own_cluster):
        raise Failure("bench write sends frames, so it needs a local cluster; add --local")
    results = Results.begin("write", out, command=shlex.join(["p4fleet", *sys.argv[1:]]))
    async with AsyncExitStack() as stack:
        stack.callback(report.finish, results, out)
        folder = folder or await stack.enter_async_context(lifecycle.temporary(1))
        cluster = await stack.enter_async_context(open_cluster(Target(str(folder.kubeconfig), None, None)))
        experiment = _Experiment(design, folder, cluster)
        for run in range(1, design.runs + 1):
            for match in design.matches:
                for system in design.systems:
                    row: Row = {
                        "system": system,
                        "mode": match,
                        "run": run,
                        "entries": design.entries,
                        "error": "",
                    }
                    try:
                        row |= await experiment.run(system, match)
                    except (Failure, FileNotFoundError) as error:
                        row["error"] = str(error)
                    results.runs.append(row)
                    results.save(out)
                    outcome = (
                        row["error"] or f"{row['per_second']} a second, {row['frames_lost']} frames lost"
                    )
                    progress.print(f"{match} {run}/{design.runs} {system}: {outcome}")
    return results
