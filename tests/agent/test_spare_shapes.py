from dataclasses import replace

import pytest

from p4fleet_agent.hosts.sandbox import Root
from p4fleet_agent.switches.spare import Shape
from p4fleet_agent.targets.base import Launch
from p4fleet_agent.targets.swx.driver import SwxDriver
from p4fleet_api.resources.node import Port
from p4fleet_api.resources.program_spec import Resources

LAUNCH = Launch("/cache/secret/files", (), (Port(name="p0"), Port(name="p1")), (1,), Resources())


def shape(numa_cpus=(0, 1, 2), kit="/kit", **changes):
    return Shape.of(SwxDriver(kit, "/dpdk.so", Root()), replace(LAUNCH, **changes), frozenset(numa_cpus))


def test_a_spare_fits_another_program_on_other_ports_and_cpus_and_knows_nothing_of_it():
    ports = (Port(name="eth4"), Port(name="eth5", device_args="qdisc_bypass=0"))
    assert shape() == shape(artifact_dir="/other", options=("-O1",), ports=ports, cpus=(2,), first_port=1)
    assert "secret" not in str(shape().plan)


@pytest.mark.parametrize(
    "changes",
    [
        {"ports": (Port(name="p0"),)},
        {"ports": (Port(name="p0"), Port(name="p1", device_args="framecnt=64"))},
        {"cpus": (1, 2)},
        {"resources": Resources(memory="1Gi")},
        {"numa_cpus": (4, 5)},
        {"kit": "/newer"},
    ],
    ids=["ports", "rings", "cores", "memory", "numa", "toolchain"],
)
def test_a_spare_does_not_fit_what_it_has_settled_otherwise(changes):
    assert shape(**changes) not in (None, shape())


def test_no_spare_holds_a_port_itself_or_hugepages():
    assert shape(direct=("p0",)) is None
    assert shape(resources=Resources(hugepages="512Mi")) is None
