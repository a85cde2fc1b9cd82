"""`run`, `test`, `demo` and `bench` wait for as long as a program's outcome says so, and no longer."""

import pytest

from p4fleet_api.resources.program import P4Program
from p4fleet_cli.cluster import NotDeployed, once_deployed

_HOLDING = {"Placed", "Compiled", "Forwarding", "RolledBack"}
GOING_ON = {"Scheduled": ("Placed", 2), "Compiled": ("Compiled", 2), "Ready": ("Forwarding", 1)}


def second_generation(suspend=False, failedGeneration=None, **changes):
    """Its edit is compiled, and generation 1 still forwards. Each change is a reason and its generation."""
    conditions = [
        {
            "type": kind,
            "status": str(reason in _HOLDING),
            "reason": reason,
            "message": "why",
            "observedGeneration": generation,
            "lastTransitionTime": "2026-01-01T00:00:00Z",
        }
        for kind, (reason, generation) in (GOING_ON | changes).items()
    ]
    return {
        "metadata": {"name": "p", "generation": 2},
        "spec": {"source": {"inline": "text"}, "suspend": suspend},
        "status": {"conditions": conditions, "failedGeneration": failedGeneration},
    }


CASES = {
    "the edit forwards": ({"Ready": ("Forwarding", 2)}, "deployed", None),
    "only the generation before forwards": ({}, "waiting", None),
    "the edit compiles": ({"Compiled": ("Compiling", 2)}, "waiting", None),
    "the edit starts": ({"Ready": ("Starting", 2)}, "waiting", None),
    "it is suspended and compiled": ({"suspend": True, "Ready": ("Suspended", 2)}, "deployed", None),
    "it is suspended and compiles": ({"suspend": True, "Compiled": ("Compiling", 2)}, "waiting", None),
    "it waits for a push": (
        {"Compiled": ("WaitingForPipeline", 2), "Ready": ("WaitingForPipeline", 2)},
        "waiting",
        None,
    ),
    "it has no room": ({"Scheduled": ("Unschedulable", 2)}, "waiting", "Unschedulable"),
    "it can never be placed": ({"Scheduled": ("InvalidPlacement", 2)}, "failed", "InvalidPlacement"),
    "the edit's entry is refused": ({"Compiled": ("InvalidEntry", 2)}, "failed", "InvalidEntry"),
    "the generation before was refused": ({"Compiled": ("InvalidEntry", 1)}, "waiting", None),
    "the switch has ended": ({"Ready": ("SwitchExited", 2)}, "failed", "SwitchExited"),
    "the switch refused the edit": (
        {"Ready": ("RolledBack", 1), "failedGeneration": 2},
        "failed",
        "RolledBack",
    ),
    "an earlier edit was rolled back": ({"Ready": ("RolledBack", 0), "failedGeneration": 1}, "waiting", None),
}


@pytest.mark.parametrize(("changes", "state", "reason"), CASES.values(), ids=CASES)
def test_the_outcome_is_that_of_the_newest_generation(changes, state, reason):
    outcome = P4Program.model_validate(second_generation(**changes)).outcome
    assert (outcome.state, outcome.cause and outcome.cause.reason) == (state, reason)


def test_a_command_stops_waiting_when_an_edit_is_refused_though_ready_stays_true():
    assert once_deployed(second_generation()) is None
    with pytest.raises(NotDeployed, match="RolledBack: why"):
        once_deployed(second_generation(Ready=("RolledBack", 1), failedGeneration=2))
