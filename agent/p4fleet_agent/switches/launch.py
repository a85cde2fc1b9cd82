"""Takes one switch from each of its states to the next."""

import asyncio
import time
from contextlib import suppress
from dataclasses import replace

from p4fleet_agent.build.cache import Artifact, Cache
from p4fleet_agent.build.kits import Kits
from p4fleet_agent.errors import DeployError
from p4fleet_agent.hosts import hugepages
from p4fleet_agent.hosts.base import Host
from p4fleet_agent.hosts.logs import Logs, tail_of
from p4fleet_agent.hosts.processes import Process, Processes, Record, exit_of, new_id
from p4fleet_agent.ports.inventory import NodePorts
from p4fleet_agent.ports.pci import is_pci
from p4fleet_agent.ports.virtual import all_ports
from p4fleet_agent.settings import Settings
from p4fleet_agent.switches import joining
from p4fleet_agent.switches.channel import NoAnswer
from p4fleet_agent.switches.roster import Roster
from p4fleet_agent.switches.spare import Shape, Spare
from p4fleet_agent.switches.spares import Spares
from p4fleet_agent.switches.switch import State, Switch
from p4fleet_agent.targets.base import Driver, Launch
from p4fleet_api.model import amount, now
from p4fleet_api.resources.conditions import Reason
from p4fleet_api.resources.node import Port
from p4fleet_api.resources.program_status import Exit, Release
from p4fleet_api.server.precedence import Precedence

_PRECISION = 0.01  # Of the time so far: how late the first answer may be seen.


class Exited(DeployError):
    def __init__(self, record: Exit, forwarded: bool, cause: str = "") -> None:
        how = f"was ended by {record.signal}" if record.signal else "was ended"
        if record.exit_code is not None:
            how = f"exited with code {record.exit_code}"
        when = "" if forwarded else " before it forwarded"
        said = f": {record.log_tail}" if record.log_tail else ""
        super().__init__(Reason.SWITCH_EXITED, f"{cause}the switch {how}{when}{said}")
        self.record = record


async def last_exit(host: Host, log: str) -> Exit:
    code, signal = await exit_of(host, log)
    return Exit(
        at=now().replace(microsecond=0), exit_code=code, signal=signal, log_tail=await tail_of(host, log)
    )


class Launcher:
    """Of one machine."""

    def __init__(
        self,
        host: Host,
        root: str,
        ports: NodePorts,
        roster: Roster,
        kits: Kits,
        settings: Settings,
        launches: Precedence,
    ) -> None:
        self.host = host
        self.ports = ports
        self.roster = roster
        self.launches = launches
        self.spares = Spares(self._spawn_spare, ports.panel, settings, launches)
        self._processes = Processes(host, root)
        self._kits = kits
        self._root = root
        self._settings = settings

    async def start(
        self,
        uid: str,
        release: Release,
        artifact: Artifact,
        driver: Driver,
        cpus: tuple[int, ...],
        logs: Logs,
    ) -> tuple[Switch, list[str]]:
        """With what the user should be warned of."""
        node, names = self.ports, all_ports(uid, release)
        ports = tuple(node.named.get(name, Port(name=name)) for name in names)
        direct = tuple(name for name in release.ports if is_pci(name) or name in node.direct)
        launch = Launch(
            artifact.files,
            artifact.manifest.options,
            ports,
            cpus,
            release.resources,
            release.first_port,
            direct,
            may_poll=self._settings.polling and not release.resources.is_share,
        )
        launch = replace(launch, pci_capabilities=node.pci_capabilities(direct))
        if launch.has_hugepages:
            size, nodes = amount(release.resources.hugepages), await hugepages.read_nodes(self.host)
            launch = replace(launch, numa_hugepages=hugepages.spread(size, cpus, nodes))
        command = replace(driver.command(launch), network=bool(direct))
        record = Record(
            uid=uid,
            id=new_id(),
            release=release,
            ports=names,
            direct=direct,
            indexes={name: node.links[name].number for name in release.ports if name in node.links},
            cpus=cpus,
            polls=driver.polls and launch.may_poll,
        )
        shape = Shape.of(driver, launch, node.hardware.numa_cpus(cpus))
        process = await self.spares.launch(shape, artifact, command, record, logs) if shape else None
        was_spare = process is not None
        if process is None:
            await logs.start_switch_log(record.id, str(command))
            process = await self._processes.spawn(command, logs.of(record.id), record)
        switch = Switch(
            process, release, artifact.pin, State.STARTING, ordered_at=time.monotonic(), was_spare=was_spare
        )
        switch.pci_without_carrier = list(filter(is_pci, direct))  # Until it says otherwise.
        self.roster.add(switch)
        warnings = driver.warnings(launch)
        if node.panel.lack and not all(map(is_pci, release.ports)):
            warnings.append(
                f"no patch panel on {node.name}, as {node.panel.lack}; TCP needs senders with offloads off"
            )
        return switch, warnings

    async def _spawn_spare(self, shape: Shape) -> Spare:
        """It starts where it disturbs no switch: on a free one of their CPUs, or else on one that is not theirs."""
        taken, free = {cpu for switch in self.roster for cpu in switch.cpus}, self.roster.free_cpus()
        cpu = max(shape.numa_cpus, key=lambda each: (each not in taken, each in free, each))
        return await Spare.spawn(self.host, self._processes, self._kits, f"{self._root}/spares", shape, cpu)

    async def find(self, cache: Cache, uid: str | None = None) -> list[Process]:
        """Adds the switches that run and are not in the roster. Returns the processes that are no switches."""
        found = [each for each in await self._processes.find() if uid in (None, each.record.uid)]
        known = {switch.process.pid for switch in self.roster}
        for process in sorted(found, key=lambda each: int(each.started)):
            if (release := process.record.release) and process.pid not in known:
                self.roster.add(switch := Switch(process, release, cache.pin(release.artifact), State.FOUND))
                self.ports.panel.hold(switch.uid, [each.port for each in switch.patches])
        return [each for each in found if not each.record.release]

    async def adopt(self, switch: Switch) -> None:
        """Asks a switch that was found how far it has got. Its patches are checked before it is called Ready."""
        is_open = False
        with suppress(NoAnswer):
            is_open = await (await switch.channel()).is_open()
        switch.state = State.FORWARDING if is_open else State.STARTING
        self.roster.wake()

    async def prepare(self, switch: Switch, logs: Logs) -> None:
        """Lays its patches while it starts, and waits for its first answer."""
        started, laid = time.monotonic(), False
        while await switch.process.is_alive():
            if not laid and (pid := await switch.find_pid()):
                if not switch.was_spare:
                    await self.ports.panel.lay(switch.patches, pid)
                await joining.take_ports(self.ports, switch, [each.port for each in switch.patches])
                laid = True
            with suppress(NoAnswer):
                if laid:
                    await (await switch.channel()).is_open()
                    switch.state = State.STANDING_BY
                    return
            waited, limit = time.monotonic() - started, self._settings.start_seconds
            if waited > limit:
                tail = await tail_of(self.host, logs.of(switch.id))
                raise DeployError(
                    Reason.START_TIMEOUT, f"the switch did not forward within {limit:g} s: {tail}"
                )
            await asyncio.sleep(max(self.host.poll_seconds, waited * _PRECISION))
        switch.state = State.ENDED

    async def open(self, switch: Switch) -> None:
        """Opens its ports, and moves them from the program's other switch. That one can still send on them."""
        others = [each for each in self.roster.of(switch.uid) if each is not switch]
        for other in others:
            other.links = {}  # Should the move fail half way, it must be joined to its ports again.
        await joining.open_ports(self.ports, switch)
        for other in others:
            other.state = State.DRAINING
        self.roster.wake()
        if switch.process.record.polls and self._settings.polling_nice:
            await self.host.renice(switch.process.pid, self._settings.polling_nice)

    async def give_back_unused_ports(self, uid: str) -> None:
        staying = (each for each in self.roster.of(uid) if each.state != State.DRAINING)
        await self.ports.panel.give_back(
            uid, but=[port for each in staying for port in each.process.record.ports]
        )

    async def stop(self, switch: Switch) -> None:
        """Returns when its ports and CPUs are free."""
        if switch.state != State.ENDED:
            switch.state = State.STOPPING
        await switch.process.stop()
        if not switch.is_isolated:
            await self.ports.panel.remove(switch.patches)
        self.roster.remove(switch)
