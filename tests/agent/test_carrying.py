"""Carries cells from a saved donor into a stand-in for the new switch."""

import asyncio
from collections import Counter
from dataclasses import replace
from types import SimpleNamespace

import pytest

from p4fleet_agent.p4.entities import InitialValue
from p4fleet_agent.p4.p4info import Array, P4Info, Table
from p4fleet_agent.state.carrying import Carry
from p4fleet_agent.state.donors import Counts, Running, SavedDonor, shapes_of
from p4fleet_agent.switches.channel import Counters, Hold

SEEN, NEXT = (Array(name=name, symbol=name, size=8, bits=16) for name in ("seen", "next"))
RULES = Table(name="rules", keys=(), actions=(), size=8, counter=Array(name="hits"))
INFO = P4Info(text="", registers=(SEEN, NEXT), tables=(RULES,))
DONOR = SavedDonor(
    shapes=shapes_of(INFO),
    cells={"seen": ["1 a"], "next": ["2 b"]},
    counted=Counts(hits={"rules": {"kept": "1 60", "deleted": "2 120", "unfit": "3 180"}}),
)


class NewSwitch:
    def __init__(self, hold=Hold.HELD, ring_full=0):
        self.lines, self._hold, self._ring_full = [], hold, ring_full

    async def set(self, lines):
        self.lines += lines

    inherit = set

    async def hold(self, seconds):
        return Hold.FREE

    async def go(self):
        return self._hold

    async def counters(self):
        return Counters({}, {}, Counter(ringFull=self._ring_full), set())


def losses_of(switch, info=INFO, deleted=(), initial=(), donor=DONOR):
    held = {key: f"line of {key}" for key in ("kept", "deleted")}
    holdings = SimpleNamespace(
        encoder=SimpleNamespace(info=info), line_by_key=lambda table: held, all=lambda kind: initial
    )
    carry = Carry(donor, Running(switch, holdings))

    async def hand_over():
        await carry.prepare()
        async with carry.holding():
            pass
        await carry.add(await carry.read_counts(), but_for=deleted)

    asyncio.run(hand_over())
    return carry.losses


@pytest.mark.parametrize(
    ("change", "why"), [({"bits": 32}, "from 16 bits to 32 bits"), ({"size": 9}, "from 8 to 9")], ids=str
)
def test_a_register_that_has_changed_is_named_and_the_others_are_carried(change, why):
    switch = NewSwitch()
    (loss,) = losses_of(switch, replace(INFO, registers=(replace(SEEN, **change), NEXT)))
    assert loss.startswith("register seen starts empty") and loss.endswith(why)
    assert [each for each in switch.lines if each.startswith("register")] == [
        "register next 0 8 0",
        "register next 2 1 b",
    ]


def test_of_the_manifests_initial_values_only_an_edited_one_wins_over_the_donors_cell():
    donor = DONOR.but(shapes=[each.but(initial={1: "5", 2: "5"}) for each in DONOR.shapes])
    losses_of(
        switch := NewSwitch(), initial=[InitialValue(SEEN, 1, 5), InitialValue(NEXT, 2, 6)], donor=donor
    )
    last = {line.split()[1]: line for line in switch.lines if line.startswith("register")}
    assert last == {"seen": "register seen 1 1 a", "next": "register next 2 1 6"}


def test_a_hold_that_has_expired_is_a_loss_and_so_are_frames_that_found_no_room():
    assert losses_of(NewSwitch()) == []
    assert "last changes" in "".join(losses_of(NewSwitch(hold=Hold.EXPIRED)))
    assert "7 frames" in "".join(losses_of(NewSwitch(ring_full=7)))


def test_an_entry_that_was_deleted_meanwhile_or_did_not_fit_gets_no_counts():
    switch = NewSwitch()
    assert losses_of(switch, deleted={"deleted"}) == []
    assert [each for each in switch.lines if each.startswith("hits")] == ["hits 1 60 line of kept"]
