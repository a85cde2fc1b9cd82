"""Takes a new switch from what the node has stored to forwarding."""

import asyncio

from p4fleet_agent.build.cache import Artifact
from p4fleet_agent.clients.keeper import Keeper
from p4fleet_agent.errors import DeployError, FilesLost
from p4fleet_agent.machine.machine import Machine
from p4fleet_agent.program.readiness import Readiness
from p4fleet_agent.program.steps import Launch, Open, Prepare, Step, Write
from p4fleet_agent.switches import joining, launch
from p4fleet_agent.switches.switch import State, Switch
from p4fleet_api.resources.conditions import Reason
from p4fleet_api.resources.program import Release
from p4fleet_api.server.tasks import uninterrupted


class BringUp:
    def __init__(self, machine: Machine, uid: str, readiness: Readiness, keeper: Keeper) -> None:
        self._keeper = keeper
        self._machine = machine
        self._uid = uid
        self._readiness = readiness

    async def check(self, release: Release, checked: Artifact | None) -> Artifact:
        """Raises what would keep a launch from working, while no switch has been stopped for it."""
        machine = self._machine
        artifact = (
            checked
            if checked and checked.key == release.artifact
            else await machine.cache.load(release.artifact)
        )
        if artifact is None:
            raise FilesLost
        if release.virtual_ports and machine.panel.lack:
            message = (
                f"virtual ports need the patch panel, and {machine.name} has none, as {machine.panel.lack}"
            )
            raise DeployError(Reason.PORT_MISSING, message)
        await self._entries_of(release)
        # They are checked again while the switch starts, but that is too late for one that it replaces.
        await joining.check_ports(machine, release.ports, trust_last_look=not machine.switches.of(self._uid))
        await machine.logs(self._uid).check_writable()
        return artifact

    async def launch(self, step: Launch, artifact: Artifact) -> None:
        machine, release = self._machine, step.release
        self._readiness.launching(step)
        if not step.beside:
            for old in machine.switches.of(self._uid):
                await uninterrupted(self._stop_first(old))
            await machine.panel.give_back(self._uid, but=release.ports)
        near = machine.cpus_near(release.ports[0]) if release.ports else ()
        async with machine.switches.claim(self._uid, release.ports, release.resources, near) as cpus:
            warnings = await uninterrupted(launch.start(machine, self._uid, release, artifact, cpus))
        self._readiness.launched(step, cpus, warnings)

    async def _stop_first(self, old: Switch) -> None:
        await self._readiness.say_now()  # Or an agent killed next would leave Ready true, and the gap untold.
        await launch.stop(self._machine, old)

    async def advance(self, step: Step, switch: Switch) -> None:
        match step:
            case Prepare() if switch.was_spare:  # It is up in less time than showing its log takes.
                await launch.prepare(self._machine, switch)
            case Prepare():
                await asyncio.gather(launch.prepare(self._machine, switch), self._readiness.show_log(switch))
            case Write(_, release):
                await self.give_entries(switch, release)
                if switch.state != State.FORWARDING:
                    switch.release = release
            case Open():
                await joining.take_traffic(self._machine, switch)

    async def give_entries(self, switch: Switch, release: Release) -> None:
        """To a new switch before it gets any frame, and to one that forwards when they change."""
        await self._keeper.give_entries(switch, release.entries, await self._entries_of(release))

    async def _entries_of(self, release: Release) -> list[str]:
        lines = await self._machine.entries(self._uid).load(release.entries)
        if lines is None:
            raise FilesLost
        return lines
