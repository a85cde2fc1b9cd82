"""The decisions about a program's switches, with no switch and no clock."""

from dataclasses import dataclass, replace

import pytest

from p4fleet_agent.program.steps import (
    Adopt,
    Halt,
    History,
    Idle,
    Launch,
    Measure,
    Open,
    Prepare,
    RecordExit,
    Stop,
    Wait,
    Watch,
    Write,
    next_step,
)
from p4fleet_agent.switches.room import Room
from p4fleet_agent.switches.switch import State
from p4fleet_api.resources.conditions import Reason
from p4fleet_api.resources.program_spec import Resources
from p4fleet_api.resources.program_status import Release

GOOD = Release(
    generation=1,
    source_hash="s",
    recipe="r",
    artifact="a",
    resources=Resources(),
    entries="e",
    ports=("p0", "p1"),
)
EDIT = GOOD.but(generation=2, artifact="b", ports=("p2", "p3"), resources=Resources(cores=4))
NEW_ENTRIES = GOOD.but(generation=2, entries="f")
HALT = Halt(Reason.SUSPENDED, "", 2)
PROVEN = History(last_good=GOOD)


@dataclass
class Seen:
    state: State
    release: Release = GOOD
    entries: str | None = "e"
    id: str = "x"
    is_spent: bool = False


FORWARDING = Seen(State.FORWARDING)
CASES = {
    "nothing is built yet": (None, None, History(), Idle()),
    "a first launch": (GOOD, None, History(), Launch(GOOD)),
    "it starts": (GOOD, Seen(State.STARTING, entries=None), History(), Prepare("x")),
    "entries come before ports": (GOOD, Seen(State.STANDING_BY, entries=None), History(), Write("x", GOOD)),
    "then the ports": (GOOD, Seen(State.STANDING_BY), History(), Open("x")),
    "it forwards": (GOOD, FORWARDING, History(), Watch("x", GOOD)),
    "new entries need no new switch": (NEW_ENTRIES, FORWARDING, PROVEN, Write("x", NEW_ENTRIES)),
    "an unanswered write is made again": (
        GOOD,
        Seen(State.FORWARDING, entries=None),
        PROVEN,
        Write("x", GOOD),
    ),
    "an edit replaces it": (EDIT, FORWARDING, PROVEN, Measure()),
    "so does a new first port": (
        GOOD.but(first_port=1),
        FORWARDING,
        PROVEN,
        Measure(),
    ),
    "an edit that did not compile leaves it": (None, FORWARDING, PROVEN, Watch("x", GOOD)),
    "and brings it back after a reboot": (None, None, PROVEN, Launch(GOOD)),
    "a superseded start is given up": (EDIT, Seen(State.STARTING), History(), Stop("x")),
    "a stop is finished before all else": (GOOD, Seen(State.STOPPING), PROVEN, Stop("x")),
    "an end is recorded before all else": (HALT, Seen(State.ENDED), PROVEN, RecordExit("x")),
    "a halt stops it": (HALT, FORWARDING, PROVEN, Stop("x")),
    "and is reported only then": (HALT, None, PROVEN, HALT),
    "a found switch is asked, not replaced": (EDIT, Seen(State.FOUND), PROVEN, Adopt("x")),
    "a found switch need not answer to be stopped": (HALT, Seen(State.FOUND), PROVEN, Stop("x")),
    "one that no status knows and nobody wants is stopped": (None, FORWARDING, History(), Stop("x")),
    "so is a first launch, by an edit that does not compile": (
        None,
        Seen(State.STARTING),
        History(),
        Stop("x"),
    ),
}


@pytest.mark.parametrize(("desired", "switch", "history", "step"), CASES.values(), ids=CASES)
def test_the_next_step(desired, switch, history, step):
    assert next_step(desired, [switch] if switch else [], history, now=0) == step


def new(state, entries="e"):
    return Seen(state, EDIT, entries, id="new")


OLD, LATER = replace(FORWARDING, id="old"), EDIT.but(generation=3, artifact="c")
SWAPS = {
    "the new one starts while the old forwards": (EDIT, [OLD, new(State.STARTING, None)], Prepare("new")),
    "it takes its entries": (EDIT, [OLD, new(State.STANDING_BY, None)], Write("new", EDIT)),
    "only then do the ports move": (EDIT, [OLD, new(State.STANDING_BY)], Open("new")),
    "a spent switch is replaced": (GOOD, [replace(OLD, is_spent=True)], Measure()),
    "and ends before Ready": (EDIT, [replace(OLD, state=State.STOPPING), new(State.FORWARDING)], Stop("old")),
    "a new one that ends is buried alone": (EDIT, [OLD, new(State.ENDED)], RecordExit("new")),
    "an old one that ends is buried too": (
        EDIT,
        [replace(OLD, state=State.ENDED), new(State.STARTING)],
        RecordExit("old"),
    ),
    "a later edit stops the new one": (LATER, [OLD, new(State.STANDING_BY)], Stop("new")),
    "as does going back": (GOOD, [OLD, new(State.STARTING)], Stop("new")),
    "both are asked before either is touched": (EDIT, [OLD, new(State.FOUND)], Adopt("new")),
    "a move that was cut short is finished": (EDIT, [OLD, new(State.FORWARDING)], Open("new")),
    "or undone, if it is no longer wanted": (None, [OLD, new(State.FORWARDING)], Open("old")),
    "also before a later edit": (LATER, [new(State.FORWARDING), OLD], Open("old")),
    "whatever entries the new one has": (EDIT, [OLD, new(State.FORWARDING, None)], Open("new")),
}


@pytest.mark.parametrize(("desired", "switches", "step"), SWAPS.values(), ids=SWAPS)
def test_the_next_step_of_a_swap(desired, switches, step):
    assert next_step(desired, switches, PROVEN, now=0) == step


GIB = 1 << 30
AMPLE, HUGE = Room(millicores=4000, memory=GIB, hugepages=0), EDIT.but(resources=Resources(hugepages="1Gi"))
ROOMS = {
    "there is just enough": (EDIT, replace(AMPLE, memory=GIB // 2), None),
    "too few CPUs": (EDIT, replace(AMPLE, millicores=3900), "(CPUs: 4 needed, 3900m free)"),
    "too little memory": (EDIT, replace(AMPLE, memory=-GIB), "(memory: 512Mi needed, 0Mi free)"),
    "too few hugepages": (HUGE, replace(AMPLE, hugepages=GIB // 2), "(hugepages: 1024Mi needed, 512Mi free)"),
    "a PCI port": (EDIT.but(ports=("0000:03:00.0",)), AMPLE, "0000:03:00.0 is a PCI port"),
    "a direct port of the new": (EDIT, replace(AMPLE, direct={"p3"}), "p3 is a direct port"),
    "a direct port of the old": (EDIT, replace(AMPLE, direct={"p0"}, is_lent=True), "p0 is a direct port"),
    "a direct port of neither": (EDIT, replace(AMPLE, direct={"p9"}), None),
    "another swap leaves enough": (EDIT, replace(AMPLE, is_lent=True), None),
}


@pytest.mark.parametrize(("desired", "room", "why"), ROOMS.values(), ids=ROOMS)
def test_the_old_switch_is_stopped_first_only_for_a_reason(desired, room, why):
    step = next_step(desired, [OLD], PROVEN, 0, room)
    assert (step.release, step.beside) == (desired, why is None)
    assert why in step.stop_first if why else step.stop_first is None


@pytest.mark.parametrize("room", [replace(AMPLE, millicores=0, is_lent=True), replace(AMPLE, held={"p2"})])
def test_room_that_is_about_to_be_free_is_waited_for(room):
    assert next_step(EDIT, [OLD], PROVEN, 0, room) == Wait(0.2)


def crashed(history, release=GOOD, transient=False, forwarded_for=0):
    return history.after_failure(release, transient, forwarded_for, now=100)


def test_the_back_off_doubles_up_to_its_limit_and_a_stable_switch_starts_afresh():
    history, waits = PROVEN, []
    for _ in range(40):
        history = crashed(history.after_forwarding(GOOD), forwarded_for=1)
        waits.append(history.retry_at - 100)
    assert waits == [0, 1, 2, 4, 8, 16, *[30] * 34]
    assert next_step(GOOD, [], history, now=129) == Wait(130)
    assert next_step(GOOD, [], history, now=130) == Launch(GOOD, is_restart=True)
    assert crashed(history, forwarded_for=31).retry_at == 100


def test_an_edit_does_not_wait_for_the_back_off_of_what_it_mends():
    assert next_step(EDIT, [], crashed(crashed(PROVEN)), now=100) == Launch(EDIT)


def test_a_rollback_has_its_own_ports_and_cores_and_the_edit_is_not_tried_again():
    history = crashed(PROVEN, EDIT)
    assert next_step(EDIT, [], history, now=100) == Launch(GOOD)
    assert next_step(EDIT, [FORWARDING], history.after_forwarding(GOOD), now=9999) == Watch("x", GOOD)
    assert next_step(EDIT, [], crashed(history), now=9999) == Launch(GOOD, is_restart=True)
    assert next_step(EDIT.but(generation=3), [FORWARDING], history, 100) == Measure()


@pytest.mark.parametrize("history", [crashed(PROVEN, EDIT, transient=True), crashed(History(), EDIT)])
def test_no_rollback_for_a_fault_of_the_node_or_with_nothing_to_go_back_to(history):
    assert next_step(EDIT, [], history, now=100) == Launch(EDIT, is_restart=True)
