"""One P4Node as its agent knows it. It makes the parts that work on that host, and keeps looking at it."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress

from p4fleet_agent.build.cache import Cache
from p4fleet_agent.build.compile import Builder
from p4fleet_agent.build.images.store import Store
from p4fleet_agent.build.kits import Kits
from p4fleet_agent.build.toolchains import ReadSecret, Toolchains
from p4fleet_agent.errors import HostError
from p4fleet_agent.hosts.base import Host
from p4fleet_agent.hosts.hardware import read_hardware
from p4fleet_agent.hosts.logs import Logs, trim_logs
from p4fleet_agent.hosts.sandbox import Sandboxed
from p4fleet_agent.machine import kubelet
from p4fleet_agent.ports.inventory import NodePorts, tunnel_address
from p4fleet_agent.ports.panel import Panel
from p4fleet_agent.ports.pci import probe_order
from p4fleet_agent.settings import Settings
from p4fleet_agent.switches.launch import Launcher
from p4fleet_agent.switches.roster import Roster
from p4fleet_agent.switches.shares import keep_shares
from p4fleet_api.model import digest
from p4fleet_api.resources.node import NodeSpec, NodeStatus, Port
from p4fleet_api.server.precedence import Precedence
from p4fleet_api.server.tasks import ends_within, until_first_ends

_LOOK_SECONDS = 2
_SURVEY_SECONDS = 30


class Machine:
    def __init__(
        self,
        name: str,
        spec: NodeSpec,
        host: Host,
        settings: Settings,
        launches: Precedence,
        secret: ReadSecret,
    ) -> None:
        self.name = name
        self.host = host
        self.settings = settings
        self.root = spec.ssh.state_dir if spec.ssh else str(settings.state_dir.absolute())
        self.ports = NodePorts(name, Panel(host, self.root, owner=f"p4fleet-{digest(self.root)[:8]}"))
        self.switches = Roster(lambda: self.cpus)
        kits = Kits(host, f"{self.root}/kits")
        self.launcher = Launcher(host, self.root, self.ports, self.switches, kits, settings, launches)
        self.cache = Cache(host, self.root, settings.cache_size)
        self.builder = Builder(host, self.root, self.cache, kits, settings)
        shared_images = None if spec.ssh else settings.image_dir
        images = Store(host, str(shared_images or f"{self.root}/images"), self.root)
        self.toolchains = Toolchains(name, host, images, settings, secret, self.ports.look_soon.set)
        self.opened = asyncio.Event()  # Its switches are found, and it has been surveyed.
        self._pod_cpus: frozenset[int] | None = None
        self._fault: str | None = None
        self.configure(spec)

    def configure(self, spec: NodeSpec) -> None:
        self.spec, self._survey_due = spec, 0.0
        self.toolchains.configure(spec)
        by_flag = [] if spec.ssh else [Port(name=name) for name in self.settings.ports]
        self.ports.named = {port.name: port for port in (by_flag if spec.ports is None else spec.ports)}
        self.ports.look_soon.set()

    def logs(self, uid: str) -> Logs:
        """Their folder has all that the node stores of that program."""
        return Logs(self.host, f"{self.root}/programs/{uid}", self.settings.log_size)

    @property
    def _named_cpus(self) -> Sequence[int]:
        by_flag, online = () if self.spec.ssh else self.settings.cpus, self.ports.hardware.cpus
        return self.spec.cpus if self.spec.cpus is not None else by_flag or online[1:] or online

    @property
    def cpus(self) -> list[int]:
        return [cpu for cpu in self._named_cpus if cpu in self.ports.hardware.cpus]

    @property
    def source_roots(self) -> list[str]:
        return [*self.toolchains.source_roots, *self.settings.source_roots]

    def status(self) -> NodeStatus:
        ports, hardware = self.ports, self.ports.hardware
        faults = {port: ports.fault(port) for port in ports.named}
        awaited = {
            port for claim in self.switches.claims() for port in claim.ports if ports.has_just_gone(port)
        }
        problems = [f"port {port}: {fault}" for port, fault in faults.items() if fault]
        problems += [f"CPU {cpu} is not online" for cpu in self._named_cpus if cpu not in hardware.cpus]
        problems += [] if ports.named else ["no ports are named; list them in the P4Node's spec.ports"]
        return NodeStatus(
            compilers=self.toolchains.versions,
            missing_compilers=self.toolchains.lacking,
            toolchains=self.toolchains.status(),
            ports=probe_order([port for port, fault in faults.items() if not fault or port in awaited]),
            direct=ports.direct,
            address=tunnel_address(ports.addresses),
            vxlan_port=self.settings.vxlan_port,
            cores=len(self.cpus),
            shared_cpus=None if self._pod_cpus is None else sorted(self._pod_cpus.intersection(self.cpus)),
            machine=hardware.model,
            memory=hardware.memory,
            hugepages=hardware.hugepages,
            cached=self.cache.hints,
            problems=[self._fault] if self._fault else problems,
        )

    async def run(self) -> None:
        await until_first_ends(
            self._keep_looking(),
            self._keep_images(),
            self.launcher.spares.run(),
            keep_shares(self.host, self.switches),
        )

    async def _keep_images(self) -> None:
        await self.opened.wait()
        with self.toolchains.kept_for(lambda: (each.release.toolchain for each in self.switches)):
            await self.toolchains.run()

    async def _keep_looking(self) -> None:
        ports = self.ports
        while True:
            ports.look_soon.clear()
            try:
                await self._look()
                self._fault = None
            except HostError as error:
                self._fault, self._survey_due = str(error), 0
            ports.has_looked()
            await ends_within(_LOOK_SECONDS, ports.look_soon.wait())

    async def _look(self) -> None:
        if not self.opened.is_set():
            await self._take_over()
        await self.ports.refresh()
        if time.monotonic() >= self._survey_due:
            self._survey_due = time.monotonic() + _SURVEY_SECONDS
            await self._survey()
        self.opened.set()
        if self.switches:
            with suppress(HostError):
                await trim_logs(self.host, f"{self.root}/programs", self.settings.log_size)

    async def _take_over(self) -> None:
        for process in await self.launcher.find(self.cache):  # The last agent's compiles and spares.
            await process.stop()
        await self.ports.panel.clear_strays([switch.id for switch in self.switches])
        await self.host.script('mkdir -p -m 700 "$1" && rm -rf "$1/work" "$1/spares" "$1/kits"', self.root)
        await self.cache.open()

    async def _survey(self) -> None:
        host, ports = self.host, self.ports
        if not self.opened.is_set():
            await host.run(*Sandboxed(("true",)).command_line())
        if not self.opened.is_set() or ports.panel.lack:
            await ports.panel.probe()
        await self.toolchains.survey()
        if not self.opened.is_set():
            await self.toolchains.open()
        ports.hardware = await read_hardware(host, list(ports.named))
        ports.addresses = await host.own_addresses()
        if self.settings.in_pod and not self.spec.ssh:
            self._pod_cpus = await kubelet.read_pod_cpus(host, ports.hardware.cpus)
        self.switches.wake()
