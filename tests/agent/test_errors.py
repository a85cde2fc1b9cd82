import pytest

from p4fleet_agent.errors import DeployError, HostError, only_deploy_errors


@pytest.mark.parametrize("error", [KeyError("x"), ExceptionGroup("tasks", [KeyError("x")])])
def test_an_unexpected_exception_becomes_a_reason_for_the_status(error):
    with pytest.raises(DeployError, match=r"failed with KeyError\('x'\)") as caught, only_deploy_errors():
        raise error
    assert caught.value.reason == "InternalError"


def test_an_expected_one_keeps_its_own():
    with pytest.raises(HostError), only_deploy_errors():
        raise HostError("away")
