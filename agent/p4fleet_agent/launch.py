"""Starts one switch, waits until it forwards, and stops it."""

import asyncio
import time
from collections.abc import Sequence

from p4fleet_agent.cache import Artifact
from p4fleet_agent.errors import DeployError
from p4fleet_agent.machine import Machine
from p4fleet_agent.processes import Process, Record, exit_of
from p4fleet_agent.toolchains.base import Toolchain
from p4fleet_agent.toolchains.eal import Launch, is_pci
from p4fleet_api.model import now
from p4fleet_api.resources.conditions import Reason
from p4fleet_api.resources.program import Exit, Release

_PRECISION = 0.01  # Of the time so far: how late the sign of readiness may be seen.


class Exited(DeployError):
    def __init__(self, record: Exit, forwarded: bool) -> None:
        how = f"was ended by {record.signal}" if record.signal else "was ended"
        if record.exit_code is not None:
            how = f"exited with code {record.exit_code}"
        when = "" if forwarded else " before it forwarded"
        said = f": {record.log_tail}" if record.log_tail else ""
        super().__init__(Reason.SWITCH_EXITED, f"the switch {how}{when}{said}")
        self.record = record


async def last_exit(machine: Machine, uid: str) -> Exit:
    logs = machine.logs(uid)
    code, signal = await exit_of(machine.host, logs.switch)
    return Exit(
        at=now().replace(microsecond=0), exit_code=code, signal=signal, log_tail=await logs.switch_tail()
    )


async def prepare_ports(machine: Machine, ports: Sequence[str]) -> None:
    """The switch lacks the capability to bring its interfaces up itself."""
    await machine.refresh_links()
    for port in ports:
        if fault := machine.port_fault(port):
            raise DeployError(Reason.PORT_MISSING, f"port {port} of {machine.name}: {fault}")
        if not is_pci(port) and not machine.links[port].flags >= {"UP", "PROMISC"}:
            await machine.host.run("ip", "link", "set", "dev", port, "up", "promisc", "on", network=True)
            machine.look_soon()  # For its carrier.


async def start(
    machine: Machine,
    uid: str,
    artifact: Artifact,
    release: Release,
    ports: tuple[str, ...],
    cpus: tuple[int, ...],
) -> Process:
    logs, entries, manifest = machine.logs(uid), machine.entries(uid), artifact.manifest
    given = tuple(machine.ports[name] for name in ports)
    launch = Launch(artifact.files, entries.folder, manifest.options, given, cpus, release.resources)
    command = machine.toolchain(manifest.compiler).launch(launch)
    counts = {port: (link.received, link.sent) for port in ports if (link := machine.links.get(port))}
    record = Record(uid=uid, release=release, ports=ports, cpus=cpus, frames_before=counts)
    await entries.make_current(release.entries)
    await logs.start_switch_log(str(command))
    switch = machine.switches[uid] = await machine.processes.spawn(command, logs.switch, record)
    return switch


async def until_ready(machine: Machine, switch: Process, toolchain: Toolchain) -> None:
    host, uid = machine.host, switch.record.uid
    started, sign = time.monotonic(), toolchain.ready_line.encode()
    while await switch.is_alive():
        if (await host.read(machine.logs(uid).switch)).count(sign) >= len(switch.record.cpus):
            if toolchain.polls and machine.settings.polling_nice:
                await host.renice(switch.pid, machine.settings.polling_nice)
            return
        waited = time.monotonic() - started
        if waited > machine.settings.start_seconds:
            tail = await machine.logs(uid).switch_tail()
            message = f"the switch did not forward within {machine.settings.start_seconds:g} s: {tail}"
            raise DeployError(Reason.START_TIMEOUT, message)
        await asyncio.sleep(max(host.poll_seconds, waited * _PRECISION))
    raise Exited(await last_exit(machine, uid), forwarded=False)


async def stop(machine: Machine, uid: str) -> None:
    if switch := machine.switches.get(uid):
        await switch.stop()
        del machine.switches[uid]
    machine.allocator.release(uid)
