import pytest

from p4fleet_api.resources.program import P4Program
from p4fleet_api.resources.program_set import P4ProgramSet
from p4fleet_api.resources.program_status import Grant
from p4fleet_controller.programs.status import bound, spec_hash
from p4fleet_controller.sets.members import member
from p4fleet_controller.sets.plan import plan


def program_set(text, **spec):
    template = {"spec": {"source": {"inline": text}}}
    return P4ProgramSet.model_validate({"metadata": {"name": "s"}, "spec": {"template": template, **spec}})


def member_in(state, name):
    """A capital has the new template. It is sound, starting, failed, cut off, or lost after its update."""
    made = P4Program.model_validate(member(program_set("new" if state.isupper() else "old"), name, None))
    grant = Grant(resources=made.spec.resources, spec_hash=spec_hash(made), schedule_ms=0)
    holds, reason = {"s": (True, "Forwarding"), "t": (False, "Starting"), "f": (False, "SwitchExited")}.get(
        state.lower(), (None, "NodeLost")
    )
    status = bound(made, "n", "n", (), grant).with_condition("Ready", holds, reason, "", 1)
    return made.but(status=status.but(observed_generation=None if state == "C" else 1))


@pytest.mark.parametrize(
    ("states", "most", "due", "reason"),
    [
        ("ssss", None, "0", "RollingOut"),
        ("Tsss", None, "", "RollingOut"),
        ("ssss", 2, "01", "RollingOut"),
        ("STss", 2, "2", "RollingOut"),
        ("ssss", "60%", "012", "RollingOut"),
        ("ssfs", 2, "20", "RollingOut"),
        ("Fsss", 3, "", "Halted"),
        ("csss", None, "1", "RollingOut"),
        ("Csss", None, "1", "RollingOut"),
        ("cSSS", None, "", "RollingOut"),
        ("Lsss", None, "", "Halted"),
        ("SSSS", None, "", "Forwarding"),
    ],
)
def test_whose_turn_it_is(states, most, due, reason):
    members = {str(n): member_in(state, str(n)) for n, state in enumerate(states)}
    cut_off = {str(n) for n, state in enumerate(states) if state in "cCL"}
    steps = plan(program_set("new", maxUnavailable=most), list(members), members, cut_off)
    assert "".join(each.metadata.name for each in steps.update) == due
    assert steps.status.conditions[0].reason == reason
