"""One P4Node as its agent knows it: the host, what it has, and what runs there."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress

from p4fleet_agent import inventory
from p4fleet_agent.allocator import Allocator
from p4fleet_agent.cache import Cache
from p4fleet_agent.compile import Compiler
from p4fleet_agent.entries import EntryFiles
from p4fleet_agent.errors import DeployError, HostError
from p4fleet_agent.hosts.base import Host
from p4fleet_agent.logs import Logs, trim_logs
from p4fleet_agent.processes import Process, Processes
from p4fleet_agent.sandbox import Sandboxed
from p4fleet_agent.settings import Settings
from p4fleet_agent.survey import find_toolchains
from p4fleet_agent.toolchains.base import Toolchain
from p4fleet_agent.toolchains.eal import is_pci, probe_order
from p4fleet_api.resources.conditions import Reason
from p4fleet_api.resources.node import NodeSpec, NodeStatus, Port
from p4fleet_api.resources.request import Frames, Traffic
from p4fleet_api.server.precedence import Precedence
from p4fleet_api.server.tasks import ends_within

_LOOK_SECONDS = 2
_SURVEY_SECONDS = 30


class Machine:
    def __init__(
        self, name: str, spec: NodeSpec, host: Host, settings: Settings, launches: Precedence
    ) -> None:
        self.name = name
        self.spec = spec
        self.host = host
        self.settings = settings
        self.launches = launches
        self.root = spec.ssh.state_dir if spec.ssh else str(settings.state_dir.absolute())
        self.processes = Processes(host, self.root)
        self.switches: dict[str, Process] = {}  # By program UID, as is the next.
        self.last_good: dict[str, str] = {}  # Keys of the artifacts to fall back on.
        self.cache = Cache(host, self.root, settings.cache_size, self._in_use)
        self.compiler = Compiler(host, self.root, self.processes, self.cache, settings)
        self.allocator = Allocator(lambda: self.cpus)
        self.toolchains: dict[str, Toolchain] = {}
        self.links: dict[str, inventory.Link] = {}
        self.opened = asyncio.Event()  # Its switches are adopted, and it has been surveyed.
        self.looked = asyncio.Event()  # Set, and replaced, after each look.
        self._lacking: dict[str, str] = {}
        self._hardware = inventory.Hardware()
        self._addresses: set[str] = set()
        self._fault: str | None = None
        self._survey_due = 0.0
        self._look_now = asyncio.Event()

    def _in_use(self) -> set[str]:
        running = (switch.record.release for switch in self.switches.values())
        return {*self.compiler.in_use, *self.last_good.values(), *(each.artifact for each in running if each)}

    def logs(self, uid: str) -> Logs:
        return Logs(self.host, f"{self.root}/programs/{uid}", self.settings.log_size)

    def entries(self, uid: str) -> EntryFiles:
        return EntryFiles(self.host, f"{self.logs(uid).folder}/control")

    def traffic(self, uid: str) -> Traffic | None:
        """As of the last look at the links."""
        switch = self.switches.get(uid)
        if switch is None:
            return None
        ports = {
            port: Frames(received=self.links[port].received - received, sent=self.links[port].sent - sent)
            for port, (received, sent) in switch.record.frames_before.items()
            if port in self.links
        }
        lost = sum(each.received - each.sent for each in ports.values())
        return Traffic(ports=ports, dropped=max(lost, 0) if len(ports) == len(switch.record.ports) else None)

    async def refresh_links(self) -> None:
        self.links = await inventory.read_links(self.host)

    @property
    def ports(self) -> dict[str, Port]:
        by_flag = [] if self.spec.ssh else [Port(name=name) for name in self.settings.ports]
        return {port.name: port for port in (by_flag if self.spec.ports is None else self.spec.ports)}

    @property
    def _given_cpus(self) -> Sequence[int]:
        by_flag = () if self.spec.ssh else self.settings.cpus
        return (
            self.spec.cpus
            if self.spec.cpus is not None
            else by_flag or self._hardware.cpus[1:] or self._hardware.cpus
        )

    @property
    def cpus(self) -> list[int]:
        return [cpu for cpu in self._given_cpus if cpu in self._hardware.cpus]

    def cpus_near(self, port: str) -> frozenset[int]:
        device = self._hardware.devices.get(port)
        return device.near_cpus if device else frozenset()

    def port_fault(self, port: str) -> str | None:
        if port not in self.ports:
            return "it is not among the P4Node's ports"
        return inventory.port_fault(port, self._hardware, self.links, self._addresses)

    def without_carrier(self, ports: Sequence[str]) -> list[str]:
        return [
            port
            for port in ports
            if not is_pci(port) and not (port in self.links and self.links[port].has_carrier)
        ]

    def toolchain(self, name: str) -> Toolchain:
        if name not in self.toolchains:
            lacks = (
                self._lacking.get(name) or f"it allows only {', '.join([*self.toolchains, *self._lacking])}"
            )
            raise DeployError(Reason.COMPILER_MISSING, f"{self.name} cannot run {name}: {lacks}")
        return self.toolchains[name]

    @property
    def source_roots(self) -> list[str]:
        checkouts = [each.source_root for each in self.toolchains.values() if each.source_root]
        return [*dict.fromkeys(checkouts), *self.settings.source_roots]

    def status(self) -> NodeStatus:
        faults = {port: self.port_fault(port) for port in self.ports}
        problems = [f"port {port}: {fault}" for port, fault in faults.items() if fault]
        problems += [f"CPU {cpu} is not online" for cpu in self._given_cpus if cpu not in self._hardware.cpus]
        problems += [] if self.ports else ["no ports are named; list them in the P4Node's spec.ports"]
        return NodeStatus(
            compilers={name: toolchain.version for name, toolchain in self.toolchains.items()},
            missing_compilers=self._lacking,
            ports=probe_order([port for port, fault in faults.items() if not fault]),
            cores=len(self.cpus),
            machine=self._hardware.model,
            memory=self._hardware.memory,
            hugepages=self._hardware.hugepages,
            cached=self.cache.hints,
            problems=[self._fault] if self._fault else problems,
        )

    def reconfigure(self, spec: NodeSpec) -> None:
        if spec != self.spec:
            self.spec, self._survey_due = spec, 0
            self.look_soon()

    def look_soon(self) -> None:
        self._look_now.set()

    async def run(self) -> None:
        while True:
            self._look_now.clear()
            try:
                await self._look()
                self._fault = None
            except HostError as error:
                self._fault, self._survey_due = str(error), 0
            self.looked.set()
            self.looked = asyncio.Event()
            await ends_within(_LOOK_SECONDS, self._look_now.wait())

    async def _look(self) -> None:
        if not self.opened.is_set():
            await self._adopt()
        await self.refresh_links()
        if time.monotonic() >= self._survey_due:
            self._survey_due = time.monotonic() + _SURVEY_SECONDS
            await self._survey()
        self.opened.set()
        if self.switches:
            with suppress(HostError):
                await trim_logs(self.host, f"{self.root}/programs", self.settings.log_size)

    async def _adopt(self) -> None:
        for process in await self.processes.find():
            record = process.record
            if record.release:
                self.switches[record.uid] = process
                self.allocator.hold(record.uid, record.ports, record.cpus)
            else:  # A compile of the last agent's.
                await process.stop()
        await self.host.script('mkdir -p -m 700 "$1" && rm -rf "$1/work"', self.root)
        await self.cache.open()

    async def _survey(self) -> None:
        host = self.host
        if not self.opened.is_set():
            await host.run(*Sandboxed(("true",)).command_line())
        toolchains, lacking = await find_toolchains(host, self.settings, self.spec)
        # These two fail if the host went away meanwhile, which is no reason to drop its compilers.
        self._hardware = await inventory.read_hardware(host, list(self.ports))
        self._addresses = await host.own_addresses()
        self.toolchains, self._lacking = toolchains, lacking
        self.allocator.wake()
