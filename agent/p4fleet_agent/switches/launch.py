"""Takes one switch from each of its states to the next."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from p4fleet_agent.build.cache import Artifact
from p4fleet_agent.errors import DeployError
from p4fleet_agent.machine import hugepages
from p4fleet_agent.machine.machine import Machine
from p4fleet_agent.ports.pci import is_pci
from p4fleet_agent.ports.virtual import all_ports
from p4fleet_agent.switches import entries, joining
from p4fleet_agent.switches.channel import NoAnswer
from p4fleet_agent.switches.logs import tail_of
from p4fleet_agent.switches.processes import Record, exit_of, new_id
from p4fleet_agent.switches.spare import Shape
from p4fleet_agent.switches.switch import State, Switch
from p4fleet_agent.targets.base import Launch
from p4fleet_api.model import amount, now
from p4fleet_api.resources.conditions import Reason
from p4fleet_api.resources.node import Port
from p4fleet_api.resources.program import Exit, Release

_PRECISION = 0.01  # Of the time so far: how late the first answer may be seen.


class Exited(DeployError):
    def __init__(self, record: Exit, forwarded: bool) -> None:
        how = f"was ended by {record.signal}" if record.signal else "was ended"
        if record.exit_code is not None:
            how = f"exited with code {record.exit_code}"
        when = "" if forwarded else " before it forwarded"
        said = f": {record.log_tail}" if record.log_tail else ""
        super().__init__(Reason.SWITCH_EXITED, f"the switch {how}{when}{said}")
        self.record = record


async def last_exit(machine: Machine, log: str) -> Exit:
    code, signal = await exit_of(machine.host, log)
    return Exit(
        at=now().replace(microsecond=0),
        exit_code=code,
        signal=signal,
        log_tail=await tail_of(machine.host, log),
    )


async def start(
    machine: Machine, uid: str, release: Release, artifact: Artifact, cpus: tuple[int, ...]
) -> list[str]:
    """Returns what the user should be warned of."""
    driver, logs = machine.compiler(artifact.manifest.compiler).driver, machine.logs(uid)
    names = all_ports(uid, release)
    ports = tuple(machine.ports.get(name, Port(name=name)) for name in names)
    direct = tuple(name for name in release.ports if is_pci(name) or name in machine.direct_ports)
    launch = Launch(
        artifact.files, artifact.manifest.options, ports, cpus, release.resources, release.first_port, direct
    )
    launch = replace(launch, pci_capabilities=machine.pci_capabilities(direct))
    if launch.has_hugepages:
        size, nodes = amount(release.resources.hugepages), await hugepages.read_nodes(machine.host)
        launch = replace(launch, numa_hugepages=hugepages.spread(size, cpus, nodes))
    command = replace(driver.command(launch), network=bool(direct))
    record = Record(
        uid=uid,
        id=new_id(),
        release=release,
        ports=names,
        direct=direct,
        indexes={name: machine.links[name].number for name in release.ports if name in machine.links},
        cpus=cpus,
        polls=driver.polls,
    )
    shape = Shape.of(driver, launch, machine.numa_cpus(cpus))
    process = await machine.spares.launch(shape, artifact, command, record, logs) if shape else None
    was_spare = process is not None
    if process is None:
        await logs.start_switch_log(record.id, str(command))
        process = await machine.processes.spawn(command, logs.of(record.id), record)
    switch = Switch(
        process, release, artifact.pin, State.STARTING, ordered_at=time.monotonic(), was_spare=was_spare
    )
    switch.pci_without_carrier = list(filter(is_pci, direct))  # Until it says otherwise.
    machine.switches.add(switch)
    warnings = driver.warnings(launch)
    if machine.panel.lack and not all(map(is_pci, release.ports)):
        warnings.append(
            f"no patch panel on {machine.name}, as {machine.panel.lack}; TCP needs senders with offloads off"
        )
    return warnings


async def adopt(switch: Switch) -> None:
    """Asks a switch that was found how far it has got. Its patches are checked before it is called Ready."""
    state = State.STARTING
    with suppress(NoAnswer):
        channel = await switch.channel()
        if await channel.is_open():
            switch.entries, state = entries.name_of(await channel.read()), State.FORWARDING
    switch.state = state


async def prepare(machine: Machine, switch: Switch) -> None:
    """Lays its patches while it starts, and waits for its first answer."""
    record, started, laid = switch.process.record, time.monotonic(), False
    while await switch.process.is_alive():
        if not laid and (pid := await switch.find_pid()):
            if not switch.was_spare:
                await machine.panel.lay(switch.patches, pid)
            await joining.take_ports(machine, switch, [each.port for each in switch.patches])
            laid = True
        with suppress(NoAnswer):
            if laid:
                await (await switch.channel()).is_open()
                switch.state = State.STANDING_BY
                return
        waited = time.monotonic() - started
        if waited > machine.settings.start_seconds:
            tail = await tail_of(machine.host, machine.logs(record.uid).of(record.id))
            message = f"the switch did not forward within {machine.settings.start_seconds:g} s: {tail}"
            raise DeployError(Reason.START_TIMEOUT, message)
        await asyncio.sleep(max(machine.host.poll_seconds, waited * _PRECISION))
    switch.state = State.ENDED


async def write(switch: Switch, name: str, lines: Sequence[str]) -> None:
    switch.entries = None  # Until it has answered, either set may be in.
    await (await switch.channel()).write(lines)
    switch.entries = name


async def stop(machine: Machine, switch: Switch) -> None:
    """Returns when its ports and CPUs are free."""
    if switch.state != State.ENDED:
        switch.state = State.STOPPING
    await switch.process.stop()
    if not switch.is_isolated:
        await machine.panel.remove(switch.patches)
    machine.switches.remove(switch)
