import pytest

from p4fleet_api.resources.program_status import ProgramStatus

PLACED, COMPILED = ("Scheduled", True, "Placed"), ("Compiled", True, "Compiled")


@pytest.mark.parametrize(
    ("conditions", "phase"),
    [
        ([("Scheduled", False, "Unschedulable")], "Pending"),
        ([PLACED], "Scheduled"),
        ([PLACED, ("Compiled", False, "Compiling")], "Compiling"),
        ([PLACED, ("Compiled", False, "CompileError")], "Failed"),
        ([PLACED, COMPILED], "Starting"),
        ([PLACED, COMPILED, ("Ready", False, "Suspended")], "Suspended"),
        ([PLACED, COMPILED, ("Ready", False, "SwitchExited")], "Failed"),
        ([PLACED, COMPILED, ("Ready", None, "NodeLost")], "Pending"),
        ([PLACED, ("Compiled", False, "CompileError"), ("Ready", True, "Forwarding")], "Running"),
    ],
)
def test_the_phase_follows_from_the_conditions(conditions, phase):
    status = ProgramStatus()
    for condition in conditions:
        status = status.with_condition(*condition, "", 1)
    assert status.phase == phase


def test_setting_a_condition_again_changes_nothing():
    status = ProgramStatus().with_condition(*PLACED, "", 1).with_condition(*COMPILED, "", 1)
    stored = ProgramStatus.model_validate(status.to_json())
    assert stored.with_condition(*PLACED, "", 1) == stored
