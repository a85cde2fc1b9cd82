"""What p4fleet is measured against, on a local node's own ports: stock t4p4s.sh, and the bare switch."""

import asyncio
import os
import shutil
import signal
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from subprocess import DEVNULL, STDOUT

import psutil

from p4fleet_agent.build.diagnosis import diagnosis
from p4fleet_agent.hosts.local import renice
from p4fleet_agent.hosts.sandbox import SYSTEM_PATH, Sandboxed, in_place
from p4fleet_agent.p4.entities import MAX_PRIORITY, Call, Entry
from p4fleet_agent.p4.manifest import drafts_in, entities_of
from p4fleet_agent.p4.p4info_json import read_p4info
from p4fleet_agent.targets import native
from p4fleet_agent.targets.base import Compiler, Launch
from p4fleet_agent.targets.bmv2.compiler import P4cBm2
from p4fleet_agent.targets.dpdk import eal
from p4fleet_agent.targets.swx.p4c_dpdk import P4cDpdk
from p4fleet_agent.targets.swx.swxc import Swxc
from p4fleet_agent.targets.t4p4s.compiler import T4p4s
from p4fleet_api.resources.node import Port
from p4fleet_cli.bench.probe import Probe
from p4fleet_cli.bench.variants import Mode, Subject
from p4fleet_cli.local import network
from p4fleet_cli.local.state import Network
from p4fleet_cli.terminal import Failure, progress

# af_packet names its fanout group by process id XOR interface index, so two switches could clash.
_OWN_PIDS = ("unshare", "--pid", "--fork")
_POLLING_NICE = 19  # So that a switch that polls does not slow the benchmark's own work.
_THRIFT_PORT = 9090
_PIPELINE = "pipeline"  # What a bare compile makes: a shared object, or JSON.
# The client starts with the switch, and again only if it came too early.
_WITH_ENTRIES = """
python=$1 commands=$2 port=$3; shift 3
"$@" &
for _ in $(seq 50); do "$python" "$(command -v simple_switch_CLI)" --thrift-port "$port" <"$commands" && wait && exit; done
exit 1
"""


@dataclass(frozen=True)
class Place:
    node: str
    wiring: Network
    ports: tuple[str, ...]
    cpus: tuple[int, ...]


class Peers:
    """None of p4fleet's speed-ups applies here: no sandbox on the switch, no preload, no precompiled header."""

    def __init__(self, subject: Subject, compiler: Compiler, probe: Probe, folder: Path) -> None:
        self.systems = ["stock", "bare"] if isinstance(compiler, T4p4s) else ["bare"]
        self._subject = subject
        self._compiler = compiler
        self._options = compiler.options(subject.command.options, None, ["p0"])
        self._probe = probe
        self._folder = folder
        self._built = folder / "built"  # The binary or pipeline that `bare` launches.
        self._commands = folder / "commands.txt"

    async def warm_up(self, place: Place) -> None:
        spec = self._subject.spec
        if isinstance(self._compiler, P4cBm2) and spec.table_entries:
            await self._write_commands(self._compiler)
        elif spec.table_entries or spec.entries_from:
            progress.print(
                "The peers get none of this manifest's entries. If the probe needs one, they will never "
                "forward it: press Ctrl-C, and give its table a default_action that does."
            )
        async with self.run(self.systems[0], Mode.EDIT, self._subject.files, 0, place):
            pass
        made = self._folder.glob(
            "stock/checkout/build/program@*/build/program" if "stock" in self.systems else f"0/{_PIPELINE}"
        )
        shutil.copy(next(made), self._built)

    @asynccontextmanager
    async def run(
        self, system: str, mode: Mode, files: dict[str, str], number: int, place: Place
    ) -> AsyncIterator[float]:
        """Yields the milliseconds to the first frame, while the switch still runs."""
        workdir = self._folder / str(number)
        workdir.mkdir(parents=True, exist_ok=True)
        steps = (
            self._stock(mode, files, number, place)
            if system == "stock"
            else self._bare(mode, files, workdir, place)
        )
        log, started = workdir / f"{system}.log", time.monotonic()
        first_frame = asyncio.create_task(self._probe.first_frame(place.node, place.ports))
        try:
            for argv in steps:
                async with running([*network.inside(place.wiring.ports), *argv], log) as process:
                    ended = asyncio.create_task(process.wait())
                    await asyncio.wait([first_frame, ended], return_when=asyncio.FIRST_COMPLETED)
                    if first_frame.done():
                        if self._compiler.driver.polls:
                            renice(process.pid, _POLLING_NICE)
                        yield (first_frame.result() - started) * 1000
                        return
                    if process.returncode:
                        break
            raise Failure(f"{system} ended before it forwarded: {diagnosis(log.read_text(errors='replace'))}")
        finally:
            first_frame.cancel()

    def _arguments(self, place: Place) -> list[str]:
        """p4fleet's own launch line, but with DPDK's af_packet driver on the node's ports."""
        ports = tuple(Port(name=name) for name in place.ports)
        launch = Launch("", self._options, ports, place.cpus, self._subject.spec.resources)
        instead = {}
        for n, (port, device) in enumerate(zip(place.ports, eal.devices(launch), strict=True)):
            instead[device] = f"net_af_packet{n}"
            instead[f"{device},no-rx=1"] = f"net_af_packet{n},iface={port},qpairs={len(place.cpus)}"
        return [instead.get(word, word) for word in self._compiler.driver.command(launch).argv]

    def _bare(self, mode: Mode, files: dict[str, str], workdir: Path, place: Place) -> list[Sequence[str]]:
        compiler = self._compiler
        if isinstance(compiler, P4cBm2):
            return self._bare_bmv2(compiler, mode, files, workdir, place)
        binary, *arguments = self._arguments(place)
        if isinstance(compiler, T4p4s):
            return [[*_OWN_PIDS, str(self._built), *arguments]]
        library, steps = self._built, list[Sequence[str]]()
        if mode != Mode.CACHED:
            _write(workdir, files)
            source, library = str(workdir / self._subject.main), workdir / _PIPELINE
            if isinstance(compiler, P4cDpdk):
                spec = str(workdir / "pipeline.spec")
                steps = [
                    [compiler.path, *self._options, source, "-o", spec],
                    [compiler.swx.path, spec, "-o", str(library)],
                ]
            elif isinstance(compiler, Swxc):
                steps = [[compiler.path, *self._options, source, "-o", str(library)]]
        arguments[arguments.index("--") + 1] = str(library)
        return [*steps, [*_OWN_PIDS, binary, *arguments]]

    def _bare_bmv2(
        self, compiler: P4cBm2, mode: Mode, files: dict[str, str], workdir: Path, place: Place
    ) -> list[Sequence[str]]:
        """As its manual has it. Switches that share a node must not share their control addresses."""
        program, steps = self._built, list[Sequence[str]]()
        if mode != Mode.CACHED:
            _write(workdir, files)
            program = workdir / _PIPELINE
            steps = [[compiler.path, *self._options, str(workdir / self._subject.main), "-o", str(program)]]
        switch = [
            "taskset",
            "--cpu-list",
            ",".join(map(str, place.cpus)),
            compiler.install.switch,
            str(program),
        ]
        thrift_port = str(_THRIFT_PORT + int(place.ports[0].removeprefix("p")))
        switch += ["--thrift-port", thrift_port]
        switch += ["--notifications-addr", "inproc://notifications"]
        for number, port in enumerate(place.ports, self._subject.spec.first_port or 0):
            switch += ["--interface", f"{number}@{port}"]
        if not self._subject.spec.table_entries:
            return [*steps, switch]
        client = [compiler.install.python, str(self._commands), thrift_port]
        return [*steps, ["sh", "-c", _WITH_ENTRIES, "p4fleet", *client, *switch]]

    async def _write_commands(self, compiler: P4cBm2) -> None:
        """The manifest's entries for simple_switch_CLI, which a user would have at hand."""
        _write(self._folder, self._subject.files)
        source, p4info = self._folder / self._subject.main, self._folder / "p4info.json"
        argv = [
            compiler.path,
            *self._options,
            str(source),
            "-o",
            os.devnull,
            "--p4runtime-files",
            str(p4info),
        ]
        async with running(argv, self._folder / "p4info.log") as process:
            await process.wait()
        placed = entities_of(read_p4info(p4info.read_text()), drafts_in(self._subject.spec))
        entries = [each for _, each in placed if isinstance(each, Entry)]
        self._commands.write_text("".join(f"{_command_for(each)}\n" for each in entries))

    def _stock(self, mode: Mode, files: dict[str, str], number: int, place: Place) -> list[Sequence[str]]:
        """All three phases, in a copy of the checkout, where its mounts and its killall reach nothing."""
        assert isinstance(self._compiler, T4p4s)
        installed = self._compiler.installed
        home = self._folder / ("stock" if mode != Mode.COLD else f"{number}/stock")
        if not home.exists():
            shutil.copytree(
                installed.checkout, home / "checkout", ignore=shutil.ignore_patterns(".git", "build")
            )
        name = f"program{number if mode == Mode.NEW else ''}{Path(self._subject.main).suffix}"
        _write(
            home / "source", {name if key == self._subject.main else key: text for key, text in files.items()}
        )
        _, *arguments = self._arguments(place)
        split = arguments.index("--")
        running = f"ealopts += {' '.join(arguments[:split])}\ncmdopts += {' '.join(arguments[split + 1 :])}\n"
        _write(home, {"rules.cfg": f"{installed.rules_cfg}\n{running}", "hosts": "127.0.0.1 localhost\n"})
        if not (p4test := home / "p4c/build/p4test").exists():  # It takes no p4c but a built one.
            p4test.parent.mkdir(parents=True)
            p4test.symlink_to(installed.environment["P4FLEET_P4TEST"])
        environment = {
            "P4C": "/stock/p4c",
            "PATH": f"/tools:{SYSTEM_PATH}",
            "HOME": "/stock",
            "ARCH_OPTS_FILE": "/stock/rules.cfg",
            "XDG_RUNTIME_DIR": "/tmp",
        }
        command = Sandboxed(
            (f"./{self._compiler.name}", f"/stock/source/{name}", *self._options),
            cwd="/stock/checkout",
            env=installed.environment | environment | {"RUNTIME_DIRECTORY": "/tmp"},
            readable={
                **in_place("/sys", *installed.mounts),
                "/tools/sudo": str(native.FOLDER / "t4p4s/native/sudo"),
                "/etc/hosts": str(home / "hosts"),
            },
            writable={"/stock": str(home)},
            capabilities=("CAP_NET_RAW", "CAP_NET_ADMIN", "CAP_IPC_LOCK"),
            network=True,
        )
        return [command.command_line()]


def _command_for(entry: Entry) -> str:
    if not isinstance(entry.call, Call):
        raise Failure("the peer takes no entries for a table with an action profile")
    call, params = f"{entry.table.name} {entry.call.action.name}", list(map(str, entry.call.params))
    if entry.match is None:
        return " ".join(["table_set_default", call, *params])
    forms = {"exact": "{0}", "lpm": "{0}/{2}", "range": "{0}->{1}"}
    keys = [
        forms.get(key.match, "{0}&&&{1}").format(value, other, other.bit_count())
        for key, (value, other) in zip(entry.table.keys, entry.match, strict=True)
    ]
    priority = [str(MAX_PRIORITY - 1 - entry.priority)] if entry.table.has_priorities else []
    return " ".join(["table_add", call, *keys, "=>", *params, *priority])


def _write(folder: Path, files: dict[str, str]) -> None:
    """Leaves unchanged files alone, as t4p4s goes by their times."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        if not (folder / name).exists() or (folder / name).read_text() != text:
            (folder / name).write_text(text)


@asynccontextmanager
async def running(argv: Sequence[str], log: Path) -> AsyncIterator[asyncio.subprocess.Process]:
    with log.open("ab") as file:
        process = await asyncio.create_subprocess_exec(
            *argv, stdin=DEVNULL, stdout=file, stderr=STDOUT, start_new_session=True
        )
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            while _runs_on(process.pid):  # Until the ports are free.
                os.killpg(process.pid, signal.SIGKILL)
                await asyncio.sleep(0.01)


def _runs_on(group: int) -> bool:
    """A zombie does not count. Some inits take a second to reap one, which would lengthen a peer's gap."""
    for each in psutil.process_iter():
        with suppress(psutil.Error, ProcessLookupError):
            if os.getpgid(each.pid) == group and (
                each.status() != psutil.STATUS_ZOMBIE or each.num_threads() > 1
            ):
                return True
    return False
