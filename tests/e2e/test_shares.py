"""Switches with a share of a CPU."""

import psutil
import pytest

from p4fleet_api.kube import kinds
from tests.e2e.harness import STAMP, Refused
from tests.e2e.test_panel import PLACE, SWITCHES
from tests.e2e.waiting import until

CPUS = psutil.Process().cpu_affinity()


def threads(process):
    return [psutil.Process(each.id) for each in process.threads()]


def until_at_rest(switch):
    """One that takes naps sleeps too, but wakes a hundred times between two looks."""
    wakes = [-100]

    def rests():
        wakes.append(sum(each.num_ctx_switches().voluntary for each in threads(switch)))
        return wakes[-1] - wakes[-2] < 10 and {each.status() for each in threads(switch)} == {"sleeping"}

    until(rests)


@pytest.mark.skipif(len(CPUS) < 2, reason="needs two CPUs")
@SWITCHES
def test_a_share_rests_keeps_off_the_cpus_of_others_and_is_swapped_without_loss(fleet, command, source):
    spec = {"compilerCommand": command, "resources": {"cores": "100m"}, "virtualPorts": 1}  # It has no link.
    program = fleet.deploy(text=source, **spec, **PLACE)
    (switch,) = fleet.switches("node-1")
    until_at_rest(switch)
    until(lambda: {(each.nice(), *each.cpu_affinity()) for each in threads(switch)} == {(10, *CPUS)})
    (pod,) = until(lambda: fleet.list(kinds.POD))
    assert pod["spec"]["containers"][0]["resources"]["requests"]["cpu"] == "100m"

    own = fleet.deploy("own", nodeName="node-1", resources={"cores": len(CPUS) - 1})["status"]["cpus"]
    rest = sorted(set(CPUS) - set(own))
    fleet.ready(check=lambda each: each["status"]["cpus"] == rest)
    assert all(each.cpu_affinity() == rest for each in threads(switch))

    with fleet.traffic(program) as traffic:
        fleet.patch("stamp", spec={"resources": {"cores": "0.5"}})
        assert "stoppedFirst" not in fleet.ready()["status"]
        assert (traffic.stamp(), traffic.gaps()) == (STAMP, [])
    fleet.apply("more", nodeName="node-1", portCount=0, virtualPorts=2, resources={"cores": "501m"})
    assert "too few free cores" in fleet.reason("more", "Scheduled", "Unschedulable")


def test_the_api_server_says_what_cores_may_be(fleet):
    with pytest.raises(Refused, match="a whole number from 1 to 128, or a share of one CPU"):
        fleet.apply(resources={"cores": "1500m"})
