"""One program's switches: takes each from what the node has stored to forwarding, and to its end.

Whatever happens to one here, the program's state is told.
"""

import asyncio
from dataclasses import dataclass

from p4fleet_agent.build.cache import Artifact, Cache
from p4fleet_agent.build.toolchains import Toolchains
from p4fleet_agent.errors import DeployError, FilesLost
from p4fleet_agent.hosts.logs import Logs
from p4fleet_agent.program.handover import Handover
from p4fleet_agent.program.readiness import Readiness
from p4fleet_agent.program.steps import Launch
from p4fleet_agent.state.program_state import ProgramState
from p4fleet_agent.switches import joining
from p4fleet_agent.switches.launch import Launcher
from p4fleet_agent.switches.switch import State, Switch
from p4fleet_api.resources.conditions import Reason
from p4fleet_api.resources.program_status import Release
from p4fleet_api.server.tasks import uninterrupted


@dataclass(frozen=True)
class Switches:
    uid: str
    launcher: Launcher
    cache: Cache
    toolchains: Toolchains
    logs: Logs
    state: ProgramState
    readiness: Readiness
    handover: Handover

    @property
    def all(self) -> list[Switch]:
        return self.launcher.roster.of(self.uid)

    @property
    def forwarding(self) -> Switch | None:
        return self.launcher.roster.forwarding(self.uid)

    async def check(self, release: Release, checked: Artifact | None) -> Artifact:
        """Raises what would keep a launch from working, while no switch has been stopped for it."""
        node = self.launcher.ports
        artifact = (
            checked
            if checked and checked.key == release.artifact
            else await self.cache.load(release.artifact)
        )
        if artifact is None:
            raise FilesLost
        if release.virtual_ports and node.panel.lack:
            message = f"virtual ports need the patch panel, and {node.name} has none, as {node.panel.lack}"
            raise DeployError(Reason.PORT_MISSING, message)
        await self.state.manifests.load(release)
        # They are checked again while the switch starts, but that is too late for one that it replaces.
        await joining.check_ports(node, release.ports, trust_last_look=not self.all)
        await self.logs.check_writable()
        return artifact

    async def launch(self, step: Launch, artifact: Artifact) -> None:
        launcher, release, driver = self.launcher, step.release, self.toolchains.maker_of(artifact).driver
        self.readiness.launching(step)
        if not step.beside:
            for old in self.all:
                await uninterrupted(self._stop_first(old))
            await launcher.ports.panel.give_back(self.uid, but=release.ports)

        async def start(cpus: tuple[int, ...]) -> None:
            switch, warnings = await launcher.start(self.uid, release, artifact, driver, cpus, self.logs)
            self.state.attach(switch)
            self.readiness.launched(step, cpus, warnings)

        near = launcher.ports.hardware.cpus_near(release.ports[0]) if release.ports else ()
        async with launcher.roster.claim(self.uid, release.ports, release.resources, near) as cpus:
            await uninterrupted(start(cpus))

    async def _stop_first(self, old: Switch) -> None:
        await self.readiness.say_now()  # Or an agent killed next would leave Ready true, and the gap untold.
        await self.stop(old)

    async def adopt(self, switch: Switch) -> None:
        self.state.attach(switch)
        if self.all == [switch]:
            await self.handover.let_go(switch)
        await self.launcher.adopt(switch)
        self.readiness.log("adopt", switch.release, f"found {switch.state.value}")

    async def prepare(self, switch: Switch) -> None:
        showing = (
            [] if switch.was_spare else [self.show_log(switch)]
        )  # A spare is up in less time than that takes.
        await asyncio.gather(self.launcher.prepare(switch, self.logs), *showing)

    async def fill(self, switch: Switch, release: Release) -> None:
        """A new switch before it gets any frame, and one that forwards when its entries change."""
        switch.entries = None  # Until it has answered, either set may be in.
        if self.handover.source:
            await self.handover.source.begin()
        await self.state.fill(switch, release)
        switch.entries = release.entries
        if switch.state != State.FORWARDING:
            switch.release = release

    async def stop(self, switch: Switch) -> None:
        await self.handover.save(switch)
        await self.state.tracing.fetch()
        self.state.detach(switch)
        await self.launcher.stop(switch)

    async def show_log(self, switch: Switch) -> None:
        await self.readiness.show_log(switch, self.all)

    async def give_back_unused_ports(self) -> None:
        await self.launcher.give_back_unused_ports(self.uid)
