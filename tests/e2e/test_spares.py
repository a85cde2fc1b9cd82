"""Switches that start before their program is known."""

import signal
from pathlib import Path

import psutil
import pytest

from tests.e2e.harness import BMV2, BMV2_STAMP, SPEC, STAMP, T4P4S, V1MODEL, needs_bmv2, needs_t4p4s
from tests.e2e.waiting import until

NODE = "node-1"
PLACE = {"nodeName": NODE, "ports": ["p0", "p1"]}


def waiting(fleet):
    """The node's spares, once it has all that it wants."""
    until(lambda: 'spares{state="missing"} 0.0' in fleet.fetch(f"agent/{NODE}", "/metrics").text, 90)
    return list(fleet.spares(NODE).values())


def prime(fleet, **spec):
    """Leaves the node with a spare of that shape."""
    fleet.deploy("earlier", **PLACE | spec)
    fleet.delete("earlier")
    return waiting(fleet)


def used_spare(program):
    return program["status"]["latency"]["spare"]


@pytest.mark.parametrize(
    ("command", "source"),
    [("p4fleet-swxc", SPEC), pytest.param(T4P4S, V1MODEL, marks=needs_t4p4s)],
    ids=["swx", "t4p4s"],
)
def test_a_spare_sleeps_and_then_becomes_the_switch_on_the_programs_cpus(fleet, command, source):
    spec = {"text": source, "compilerCommand": command, "resources": {"cores": 2}}
    spares = prime(fleet, **spec)
    for spare in spares:
        until(lambda spare=spare: spare.status() == psutil.STATUS_SLEEPING)
        assert not list(Path(f"/proc/{spare.pid}/root/artifact").iterdir())

    program = fleet.deploy(**PLACE | spec)
    (switch,) = fleet.switches(NODE)
    assert used_spare(program) and switch in spares and fleet.stamp_of(program) == STAMP
    pinned = [psutil.Process(thread.id).cpu_affinity() for thread in switch.threads()]
    assert all([cpu] in pinned for cpu in program["status"]["cpus"])
    held = [path.readlink() for path in Path(f"/proc/{switch.pid}/fd").iterdir()]
    assert "/cache/" not in f"{held} {Path(f'/proc/{switch.pid}/mountinfo').read_text()}"
    assert switch not in waiting(fleet)


@needs_bmv2
def test_a_spare_for_bmv2_becomes_simple_switch_and_fits_only_as_many_ports(fleet):
    spec = {"text": BMV2_STAMP, "compilerCommand": BMV2}
    spares = prime(fleet, **spec)
    program = fleet.deploy(**PLACE | spec)
    (switch,) = fleet.switches(NODE)
    assert used_spare(program) and switch in spares and fleet.stamp_of(program) == STAMP
    assert "simple_switch" in switch.exe() and switch.cpu_affinity() == program["status"]["cpus"]
    fleet.delete("stamp")

    waiting(fleet)
    assert not used_spare(fleet.deploy(**PLACE | spec | {"ports": ["p0"]}))


def test_a_launch_that_no_spare_fits_or_answers_is_only_slower(fleet):
    prime(fleet)
    program = fleet.deploy(**PLACE, resources={"memory": "333Mi"})
    assert not used_spare(program) and fleet.stamp_of(program) == STAMP
    fleet.delete("stamp")

    stopped = waiting(fleet)
    for spare in stopped:
        spare.send_signal(signal.SIGSTOP)
    program = fleet.deploy(**PLACE)
    assert not used_spare(program) and fleet.stamp_of(program) == STAMP
    assert program["status"]["restartCount"] == 0
    until(lambda: not any(spare.is_running() for spare in stopped))


def test_the_next_agent_adopts_a_used_spare_and_ends_the_waiting_ones(fleet):
    prime(fleet)
    program = fleet.deploy(**PLACE)
    (switch,), spares = fleet.switches(NODE), waiting(fleet)
    assert used_spare(program) and spares
    with fleet.traffic(program) as traffic:
        fleet.kill(f"agent/{NODE}")
        fleet.local("start", f"agent/{NODE}")
        until(
            lambda: (
                [row.get("pid") for row in fleet.fetch(f"agent/{NODE}", "/programs").json()] == [switch.pid]
            )
        )
        assert traffic.gaps() == [] and not any(spare.is_running() for spare in spares)

    switch.send_signal(signal.SIGSEGV)
    assert (
        fleet.ready(check=lambda each: "lastExit" in each["status"])["status"]["lastExit"]["signal"]
        == "SIGSEGV"
    )
    assert waiting(fleet)
    fleet.local("stop", f"agent/{NODE}")
    assert not fleet.spares(NODE) and len(fleet.switches(NODE)) == 1
