"""A capture of one kernel port. It listens on the node's own interface, so it outlives any one switch."""

import asyncio
import logging
import sys
from contextlib import suppress
from subprocess import PIPE

from anyio.abc import ByteStream

from p4fleet_agent.machine.machine import Machine
from p4fleet_agent.ports.inventory import way_of
from p4fleet_agent.ports.pci import is_pci
from p4fleet_agent.ports.virtual import is_virtual
from p4fleet_agent.switches.switch import Switch
from p4fleet_agent.wire import sniffer
from p4fleet_api.resources.program import P4Program
from p4fleet_api.server import tunnel
from p4fleet_api.server.tasks import uninterrupted, until_first_ends

log = logging.getLogger(__name__)


class Capture:
    def __init__(self, machine: Machine, switch: Switch, number: int) -> None:
        """Raises ValueError if that port cannot be captured."""
        ports = dict(enumerate(switch.process.record.ports, switch.release.first_port))
        if number not in ports:
            has = (
                ", ".join(
                    f"{each} ({'virtual' if is_virtual(name) else name})" for each, name in ports.items()
                )
                or "none"
            )
            raise ValueError(f"the switch has no port {number} on its node; it has {has}")
        self._host = machine.host
        self._port = ports[number]
        way = way_of(self._port, machine.ports.links)
        self._interface = way.names[0] if way else self._port
        if why := _why_not(machine, self._interface):
            raise ValueError(f"cannot capture port {number} ({self._port} of {machine.name}): {why}")

    def holds_for(self, program: P4Program) -> bool:
        """A port that the program has given up may carry another's frames."""
        return is_virtual(self._port) or self._port in program.status.ports_in_use

    async def serve(self, stream: ByteStream) -> None:
        argv = self._host.entering([sys.executable, "-IS", sniffer.__file__, self._interface], network=True)
        process = await asyncio.create_subprocess_exec(*argv, stdin=PIPE, stdout=PIPE, stderr=PIPE)

        async def pass_on() -> None:
            while process.stdout and (part := await process.stdout.read(tunnel.PART)):
                await stream.send(part)

        try:
            await until_first_ends(pass_on(), stream.receive())  # The client says nothing but goodbye.
        finally:
            with suppress(ProcessLookupError):
                process.kill()
            if errors := (await uninterrupted(process.communicate()))[1]:
                log.warning("capturing %s: %s", self._port, errors.decode(errors="replace").splitlines()[-1])


def _why_not(machine: Machine, port: str) -> str | None:
    if is_pci(port):
        return "it is a PCI port, whose frames the kernel never sees"
    if machine.spec.ssh:
        return f"p4fleet captures only on an agent's own node; run `tcpdump -i {port}` on that SSH host"
    if port in machine.ports.direct and "qdisc_bypass=0" not in (machine.ports.named[port].device_args or ""):
        return "a switch sends past every capture on a direct port; add qdisc_bypass=0 to its deviceArgs"
    if is_virtual(port):
        return None if port in machine.ports.links else "it has no link"
    return machine.ports.fault(port)
