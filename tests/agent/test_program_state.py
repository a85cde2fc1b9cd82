"""No acknowledged write is lost, and none that failed is kept, whatever goes wrong around it."""

import asyncio

import pytest

from p4fleet_agent.errors import FilesLost, InvalidEntry
from p4fleet_agent.p4.entities import Call, Change, Entry, Refusal, Update
from p4fleet_agent.state.runtime import Runtime
from p4fleet_agent.switches.switch import State
from tests.agent.stand_ins import Disk, StandIn, release_of, state_in


class Program:
    def __init__(self, folder):
        self.folder, self.disk, self.warnings = folder, Disk(), []
        self.restart_agent()

    def restart_agent(self):
        self.state = state_in(self.folder, self.warnings, self.disk)

    async def standing_by(self, artifact="first", prepare=lambda lines: None, **spec):
        switch = StandIn(await release_of(self.state, artifact, **spec))
        prepare(switch.lines)
        self.state.attach(switch)
        await self.state.fill(switch, switch.release)
        return switch

    async def forwarding(self, *arguments, **spec):
        switch = await self.standing_by(*arguments, **spec)
        await self.state.hand_over(switch)
        switch.state = State.FORWARDING
        await self.state.take_over(switch)
        return switch

    async def write(self, *addresses, change=Change.INSERT, port=1):
        runtime = Runtime(self.state)
        (table,) = (await runtime.p4info()).tables
        entries = [
            Entry(table, ((each, 2**48 - 1),), 0, Call(table.actions[0], (port,))) for each in addresses
        ]
        return [
            each and each.code.name
            for each in await runtime.write([Update(change, each) for each in entries])
        ]

    async def stored(self):
        self.restart_agent()
        return (await self.forwarding()).lines.addresses


def with_program(test):
    def run(tmp_path):
        asyncio.run(asyncio.wait_for(test(Program(tmp_path)), 20))  # noqa: TID251

    run.__name__ = test.__name__
    return run


@with_program
async def test_what_the_switch_refuses_fails_alone(program):
    switch = await program.forwarding(prepare=lambda lines: setattr(lines, "refuses", "0x000000000003"))
    assert await program.write(1, 2, 3, 4, 4) == [None, None, "RESOURCE_EXHAUSTED", None, "ALREADY_EXISTS"]
    assert switch.lines.addresses == await program.stored() == [1, 2, 4]


@with_program
async def test_a_write_that_cannot_be_stored_leaves_the_switch_again(program):
    switch = await program.forwarding()
    await program.write(1)
    program.disk.is_full = True
    with pytest.raises(Refusal, match="disk is full"):
        await program.write(2)
    program.disk.is_full = False
    assert switch.lines.addresses == [1] and await program.write(2, 3) == [None, None]
    assert await program.stored() == [1, 2, 3]


@with_program
async def test_so_does_one_whose_answer_is_lost(program):
    switch = await program.forwarding()
    switch.lines.loses_answers = 1
    with pytest.raises(Refusal, match="did not answer"):
        await program.write(1)
    assert switch.lines.addresses == [] and await program.write(1) == [None]


@with_program
async def test_writes_go_on_while_the_next_switch_is_filled_and_wait_only_for_its_ports(program):
    old = await program.forwarding()
    await program.write(1, 2)
    new = await program.standing_by(
        "narrow", lambda lines: setattr(lines, "while_writing", lambda: program.write(3))
    )
    await program.write(1, change=Change.DELETE)
    await program.write(2, change=Change.MODIFY, port=300)
    await program.state.hand_over(new)
    assert (old.lines.addresses, new.lines.addresses, program.warnings) == ([2, 3], [3], [])

    held = asyncio.create_task(program.write(4))
    program.state.detach(old)
    await asyncio.sleep(0)
    assert not held.done()
    await program.state.take_over(new)
    assert await held == [None] and new.lines.addresses == [3, 4]
    assert "does not fit the 8 bits" in program.warnings[0][1]
    assert await program.stored() == [3, 4]


@with_program
async def test_a_successor_that_fails_gives_the_writes_back_and_has_dropped_nothing(program):
    old = await program.forwarding()
    await program.write(1, port=300)
    await program.state.hand_over(new := await program.standing_by("narrow"))
    held = asyncio.create_task(program.write(2))
    program.state.detach(new)
    assert await held == [None] and not program.warnings
    assert old.lines.addresses == await program.stored() == [1, 2]


@with_program
async def test_a_new_switch_that_refuses_some_entries_gets_the_others(program):
    old = await program.forwarding()
    await program.write(1, 2, 3)
    program.state.detach(old)
    new = await program.forwarding(prepare=lambda lines: setattr(lines, "refuses", "0x000000000002"))
    assert new.lines.addresses == [1, 3] and "no memory" in program.warnings[0][1]


@with_program
async def test_a_manifest_that_the_switch_refuses_changes_nothing(program):
    switch = await program.forwarding(prepare=lambda lines: setattr(lines, "refuses", "@cpu"))
    await program.write(1)
    with pytest.raises(InvalidEntry):
        await program.state.fill(switch, await release_of(program.state, cpu_port=9))
    assert await program.write(2) == [None] and switch.lines.addresses == [1, 2]


@with_program
async def test_damage_is_mended_from_memory_or_else_reported_with_the_cookie_cleared(program):
    journal, old = program.folder / "written.jsonl", await program.forwarding()
    await program.write(*range(1, 1001))
    await program.state.cookie.set({}, 7)
    journal.write_bytes(bytes(journal.stat().st_size))
    program.state.detach(old)
    assert len((await program.forwarding()).lines.addresses) == len(await program.stored()) == 1000

    text = journal.read_bytes()
    journal.write_bytes(text[:8192] + bytes(4096) + text[12288:])
    left = len(await program.stored())
    ((reason, message),) = program.warnings
    assert 900 < left < 1000 and reason == "EntriesLost" and f"{left} entities are left" in message
    assert await program.state.cookie.get({}) is None
    assert len(await program.stored()) == left and len(program.warnings) == 1


@with_program
async def test_with_no_switch_a_client_hears_so_at_once_and_a_damaged_manifest_is_built_again(program):
    with pytest.raises(Refusal, match="no switch of the program forwards"):
        await program.write(1)
    release = await release_of(program.state, cpu_port=9)
    (program.folder / "control" / release.entries).write_text("")
    program.restart_agent()
    with pytest.raises(FilesLost):
        await program.state.fill(StandIn(release), release)
