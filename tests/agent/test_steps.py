"""The decisions about a program's switches, with no switch and no clock."""

from dataclasses import dataclass

import pytest

from p4fleet_agent.program.steps import (
    Adopt,
    Bury,
    Halt,
    History,
    Launch,
    Open,
    Prepare,
    Stop,
    Wait,
    Watch,
    Write,
    next_step,
)
from p4fleet_agent.switches.switch import State
from p4fleet_api.resources.conditions import Reason
from p4fleet_api.resources.program import Release, Resources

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
    has_channel: bool = True
    id: str = "x"


FORWARDING, RELEASED = Seen(State.FORWARDING), Seen(State.FORWARDING, has_channel=False)
CASES = {
    "nothing is built yet": (None, None, History(), Wait()),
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
    "an edit replaces it": (EDIT, FORWARDING, PROVEN, Launch(EDIT, "x")),
    "so does a new first port": (
        GOOD.but(first_port=1),
        FORWARDING,
        PROVEN,
        Launch(GOOD.but(first_port=1), "x"),
    ),
    "an edit that did not compile leaves it": (None, FORWARDING, PROVEN, Watch("x", GOOD)),
    "and brings it back after a reboot": (None, None, PROVEN, Launch(GOOD)),
    "a superseded start is given up": (EDIT, Seen(State.STARTING), History(), Stop("x")),
    "a stop is finished before all else": (GOOD, Seen(State.DRAINING), PROVEN, Stop("x")),
    "an end is recorded before all else": (HALT, Seen(State.ENDED), PROVEN, Bury("x")),
    "a halt stops it": (HALT, FORWARDING, PROVEN, Stop("x")),
    "and is reported only then": (HALT, None, PROVEN, HALT),
    "a found switch is asked, not replaced": (EDIT, Seen(State.FOUND), PROVEN, Adopt("x")),
    "a found switch need not answer to be stopped": (HALT, Seen(State.FOUND), PROVEN, Stop("x")),
    "one that no status knows waits for the build": (None, FORWARDING, History(), Wait()),
    "a switch without a channel is left alone": (GOOD, RELEASED, PROVEN, Watch("x", GOOD)),
    "until its first change, even of entries": (NEW_ENTRIES, RELEASED, PROVEN, Launch(NEW_ENTRIES, "x")),
}


@pytest.mark.parametrize(("wish", "switch", "history", "step"), CASES.values(), ids=CASES)
def test_the_next_step(wish, switch, history, step):
    assert next_step(wish, [switch] if switch else [], history, now=0) == step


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
    assert next_step(EDIT.but(generation=3), [FORWARDING], history, 100) == Launch(
        EDIT.but(generation=3), "x"
    )


@pytest.mark.parametrize("history", [crashed(PROVEN, EDIT, transient=True), crashed(History(), EDIT)])
def test_no_rollback_for_a_fault_of_the_node_or_with_nothing_to_go_back_to(history):
    assert next_step(EDIT, [], history, now=100) == Launch(EDIT, is_restart=True)
