"""A switch that fails on demand. It tests what we do about a failure; only tests/e2e shows that a switch works."""

import asyncio
import itertools
import os

from p4fleet_agent.errors import HostError, InvalidEntry
from p4fleet_agent.hosts.local import LocalHost
from p4fleet_agent.hosts.processes import Record
from p4fleet_agent.p4.entities import Code, Refusal
from p4fleet_agent.state.manifests import Manifests
from p4fleet_agent.state.program_state import ProgramState
from p4fleet_agent.switches.channel import Counters, NoAnswer
from p4fleet_agent.switches.switch import State, Switch
from p4fleet_agent.targets.swx.encoder import SwxEncoder
from p4fleet_api.resources.program_spec import ProgramSpec, Resources
from p4fleet_api.resources.program_status import Release
from p4fleet_cli.terminal import EXAMPLES

L2FWD = (EXAMPLES / "l2fwd/psa.spec").read_text()
ENCODERS = {
    "first": SwxEncoder(L2FWD, "", ""),
    "narrow": SwxEncoder(L2FWD.replace("bit<16> port", "bit<8> port"), "", ""),
}
_ids = itertools.count()


class Disk(LocalHost):
    is_full = False

    def __init__(self):
        super().__init__(os.environ["PATH"])

    async def write(self, path, data, append=False, sync=False):
        if self.is_full:
            raise HostError("No space left on device")
        await super().write(path, data, append, sync)


class Lines:
    """In the place of a channel."""

    def __init__(self):
        self.held, self.refuses, self.loses_answers, self.while_writing = set(), "no line has this", 0, None

    async def write(self, lines):
        if job := self.while_writing:
            self.while_writing = None
            await job()
        if any(self.refuses in line for line in lines):
            raise InvalidEntry("the switch refused the entries")
        self.held = set(lines)

    async def change(self, removed, added):
        if any(self.refuses in line for line in added):
            return Refusal(Code.RESOURCE_EXHAUSTED, "no memory")
        self.held = self.held - set(removed) | set(added)
        if self.loses_answers:
            self.loses_answers -= 1
            raise NoAnswer("change")

    async def is_open(self, seconds=0):
        return True

    async def counters(self):
        return Counters({}, {}, {}, set())

    @property
    def addresses(self):
        return sorted(int(line.split()[2], 16) for line in self.held if " match " in line)


class Running:
    """In the place of a process."""

    def __init__(self, release):
        self.record, self.ended = (
            Record(uid="u", id=f"s{next(_ids)}", release=release, polls=True),
            asyncio.Event(),
        )

    async def is_alive(self):
        return not self.ended.is_set()

    async def wait(self, longest_pause=1):
        await self.ended.wait()


class StandIn(Switch):
    def __init__(self, release, state=State.STANDING_BY):
        super().__init__(Running(release), release, None, state, pid=1)
        self.lines = Lines()

    async def channel(self):
        return self.lines


def state_in(folder, warnings, disk=None):
    async def encoder_of(artifact):
        return ENCODERS[artifact]

    disk = disk or Disk()
    manifests = Manifests(disk, f"{folder}/control", encoder_of)
    return ProgramState(disk, str(folder), manifests, lambda *said: warnings.append(said))


async def release_of(state, artifact="first", generation=1, **spec):
    name = await state.manifests.store(artifact, ENCODERS[artifact], ProgramSpec(**spec), None)
    return Release(
        generation=generation,
        source_hash="s",
        recipe="r",
        artifact=artifact,
        resources=Resources(),
        entries=name,
    )
