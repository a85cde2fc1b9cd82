"""One P4Node as its agent knows it: the host, what it has, and what runs there."""

import asyncio
import math
import time
from collections.abc import Sequence
from contextlib import suppress

from p4fleet_agent.build.cache import Cache
from p4fleet_agent.build.compile import Builder
from p4fleet_agent.errors import DeployError, HostError
from p4fleet_agent.hosts.base import Host
from p4fleet_agent.machine import inventory, kubelet
from p4fleet_agent.machine.survey import find_compilers
from p4fleet_agent.ports.panel import Panel
from p4fleet_agent.ports.pci import capabilities, is_pci, probe_order
from p4fleet_agent.ports.virtual import is_virtual
from p4fleet_agent.sandbox import Sandboxed
from p4fleet_agent.settings import Settings
from p4fleet_agent.switches.entries import EntryFiles
from p4fleet_agent.switches.logs import Logs, trim_logs
from p4fleet_agent.switches.processes import Process, Processes
from p4fleet_agent.switches.roster import Roster
from p4fleet_agent.switches.spare import Shape, Spare
from p4fleet_agent.switches.spares import Spares
from p4fleet_agent.switches.switch import State, Switch
from p4fleet_agent.targets.base import Compiler
from p4fleet_api.model import digest
from p4fleet_api.resources.conditions import Reason
from p4fleet_api.resources.node import NodeSpec, NodeStatus, Port
from p4fleet_api.server.precedence import Precedence
from p4fleet_api.server.tasks import ends_within, until_first_ends

_LOOK_SECONDS = 2
_SURVEY_SECONDS = 30
_ABSENCE_SECONDS = 60  # For so long, a program keeps an interface that has gone, and is not placed again.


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
        self.switches = Roster(lambda: self.cpus)
        self.panel = Panel(host, self.root, owner=f"p4fleet-{digest(self.root)[:8]}")
        self.spares = Spares(self._spawn_spare, self.panel, settings, launches)
        self.cache = Cache(host, self.root, settings.cache_size)
        self.builder = Builder(host, self.root, self.processes, self.cache, settings)
        self.compilers: dict[str, Compiler] = {}
        self.links: dict[str, inventory.Link] = {}
        self.opened = asyncio.Event()  # Its switches are adopted, and it has been surveyed.
        self.looked = asyncio.Event()  # Set, and replaced, after each look.
        self._lacking: dict[str, str] = {}
        self._hardware = inventory.Hardware()
        self._pod_cpus: frozenset[int] | None = None
        self._addresses: set[str] = set()
        self._absent_since: dict[str, float] = {}
        self._fault: str | None = None
        self._survey_due = 0.0
        self._look_now = asyncio.Event()

    def logs(self, uid: str) -> Logs:
        return Logs(self.host, f"{self.root}/programs/{uid}", self.settings.log_size)

    def entries(self, uid: str) -> EntryFiles:
        return EntryFiles(self.host, f"{self.logs(uid).folder}/control")

    async def refresh_links(self) -> None:
        self.links = await inventory.read_links(self.host)
        absent = (port for port in self.ports if not is_pci(port) and port not in self.links)
        self._absent_since = {port: self._absent_since.get(port, time.monotonic()) for port in absent}

    @property
    def ports(self) -> dict[str, Port]:
        by_flag = [] if self.spec.ssh else [Port(name=name) for name in self.settings.ports]
        return {port.name: port for port in (by_flag if self.spec.ports is None else self.spec.ports)}

    @property
    def direct_ports(self) -> dict[str, str]:
        """The kernel ports that a switch must open itself, and why."""
        reasons = {
            name: "the P4Node says so" if port.direct else self.panel.lack
            for name, port in self.ports.items()
        }
        return {name: reason for name, reason in reasons.items() if reason and not is_pci(name)}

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

    def pci_capabilities(self, ports: Sequence[str]) -> tuple[str, ...]:
        devices = self._hardware.devices
        drivers = (devices[port].driver for port in ports if is_pci(port) and port in devices)
        return capabilities(drivers, self._hardware.no_iommu)

    def numa_cpus(self, cpus: Sequence[int]) -> frozenset[int]:
        """All that share a NUMA node with one of these."""
        return frozenset(cpus).union(
            *(node for node in self._hardware.numa_nodes if not node.isdisjoint(cpus))
        )

    async def _spawn_spare(self, shape: Shape) -> Spare:
        """It starts where it disturbs no switch: on a free one of their CPUs, or else on one that is not theirs."""
        taken = {cpu for switch in self.switches for cpu in switch.cpus}
        cpu = max(shape.numa_cpus, key=lambda each: (each not in taken, each in self.cpus, each))
        return await Spare.spawn(self.host, self.processes, f"{self.root}/spares", shape, cpu)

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

    def compiler(self, name: str) -> Compiler:
        if name not in self.compilers:
            lacks = (
                self._lacking.get(name) or f"it allows only {', '.join([*self.compilers, *self._lacking])}"
            )
            raise DeployError(Reason.COMPILER_MISSING, f"{self.name} cannot run {name}: {lacks}")
        return self.compilers[name]

    @property
    def source_roots(self) -> list[str]:
        checkouts = [each.source_root for each in self.compilers.values() if each.source_root]
        return [*dict.fromkeys(checkouts), *self.settings.source_roots]

    def status(self) -> NodeStatus:
        faults = {port: self.port_fault(port) for port in self.ports}
        problems = [f"port {port}: {fault}" for port, fault in faults.items() if fault]
        problems += [f"CPU {cpu} is not online" for cpu in self._given_cpus if cpu not in self._hardware.cpus]
        problems += [] if self.ports else ["no ports are named; list them in the P4Node's spec.ports"]
        return NodeStatus(
            compilers={name: compiler.version for name, compiler in self.compilers.items()},
            missing_compilers=self._lacking,
            ports=probe_order(
                [port for port, fault in faults.items() if not fault or self._is_awaited(port)]
            ),
            direct=self.direct_ports,
            address=inventory.tunnel_address(self._addresses),
            cores=len(self.cpus),
            shared_cpus=None if self._pod_cpus is None else sorted(self._pod_cpus.intersection(self.cpus)),
            machine=self._hardware.model,
            memory=self._hardware.memory,
            hugepages=self._hardware.hugepages,
            cached=self.cache.hints,
            problems=[self._fault] if self._fault else problems,
        )

    def _is_awaited(self, port: str) -> bool:
        is_held = any(port in share.ports for share in self.switches.shares())
        return is_held and time.monotonic() < self._absent_since.get(port, -math.inf) + _ABSENCE_SECONDS

    def reconfigure(self, spec: NodeSpec) -> None:
        if spec != self.spec:
            self.spec, self._survey_due = spec, 0
            self.look_soon()

    def look_soon(self) -> None:
        self._look_now.set()

    async def run(self) -> None:
        await until_first_ends(self._keep_looking(), self.spares.run())

    async def _keep_looking(self) -> None:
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

    async def find_switches(self, uid: str) -> None:
        self._enrol([each for each in await self.processes.find() if each.record.uid == uid])

    def _enrol(self, processes: Sequence[Process]) -> None:
        known = {switch.process.pid for switch in self.switches}
        for process in sorted(processes, key=lambda each: int(each.started)):
            if (release := process.record.release) and process.pid not in known:
                # Version 1 has them only there.
                release = release.but(
                    ports=tuple(each for each in process.record.ports if not is_virtual(each))
                )
                switch = Switch(process, release, self.cache.pin(release.artifact), State.FOUND)
                self.switches.add(switch)
                self.panel.hold(
                    process.record.uid, [each.port for each in switch.patches if switch.has_channel]
                )

    async def _adopt(self) -> None:
        found = await self.processes.find()
        self._enrol(found)
        for process in found:
            if not process.record.release:  # A compile or a spare of the last agent's.
                await process.stop()
        await self.panel.clear_strays([switch.id for switch in self.switches])
        await self.host.script('mkdir -p -m 700 "$1" && rm -rf "$1/work" "$1/spares"', self.root)
        await self.cache.open()

    async def _survey(self) -> None:
        host = self.host
        if not self.opened.is_set():
            await host.run(*Sandboxed(("true",)).command_line())
        if not self.opened.is_set() or self.panel.lack:
            await self.panel.probe()
        compilers, lacking = await find_compilers(host, self.settings, self.spec)
        # These two fail if the host went away meanwhile, which is no reason to drop its compilers.
        self._hardware = await inventory.read_hardware(host, list(self.ports))
        self._addresses = await host.own_addresses()
        if self.settings.in_pod and not self.spec.ssh:
            self._pod_cpus = await kubelet.read_pod_cpus(host, self._hardware.cpus)
        self.compilers, self._lacking = compilers, lacking
        self.switches.wake()
