"""A link can be slow, lossy or down. tests/vm has delay and loss on a kernel that is sure to have netem."""

import subprocess
import time

import pytest

from p4fleet_api.kube import kinds
from p4fleet_cli import frames
from p4fleet_cli.frames import ethernet
from tests.e2e.harness import BMV2, BMV2_STAMP, needs_bmv2, traffic_of
from tests.e2e.links import (
    VIRTUAL,
    between_pods,
    carrier_changes,
    carriers,
    interfaces_of_links,
    joined,
    not_ready,
    two_pods,
    wires,
)
from tests.e2e.test_moves import move, on, start_on
from tests.e2e.test_write import write
from tests.e2e.waiting import until
from tests.e2e.wire import Traffic, exchange, stamp_through

FRAME = ethernet(bytes(986))  # 8,000 bits.


def seconds_for(count, into, out_of):
    began = time.monotonic()
    for _ in range(count - 1):
        into.send(FRAME)
    assert exchange(into, FRAME, [out_of])
    return time.monotonic() - began


@pytest.mark.parametrize("node", ["node-1", "node-2"])
def test_a_bandwidth_holds_in_each_direction_and_changes_in_place(fleet, node):
    two_pods(fleet, node, bandwidth="400k")
    before = interfaces_of_links(fleet), carrier_changes(fleet, "a", "b")
    with wires(fleet, "a", "b") as (a, b):
        assert min(seconds_for(22, a, b), seconds_for(22, b, a)) > 0.4
        fleet.patch("direct", kinds.LINK, spec={"bandwidth": "200k"})
        joined(fleet, "direct")
        assert seconds_for(12, a, b) > 0.4
        fleet.patch("direct", kinds.LINK, spec={"bandwidth": None})
        joined(fleet, "direct")
        assert "tbf" not in fleet.on_node("node-1", "tc", "qdisc") and exchange(a, FRAME, [b])
    assert (interfaces_of_links(fleet), carrier_changes(fleet, "a", "b")) == before


def test_a_link_that_is_down_carries_nothing_through_a_swap_and_comes_back(fleet):
    fleet.deploy(nodeName="node-1", **VIRTUAL)
    with between_pods(fleet, nodes=("node-1", "node-2")) as (left, right):
        fleet.patch("right", kinds.LINK, spec={"down": True})
        not_ready(fleet, "right", "SetDown", "spec.down")
        assert carriers(fleet, "left", "right") == [True, False]
        for memory in ("640Mi", "512Mi"):
            left.send(FRAME)
            until(lambda: traffic_of(fleet)["drops"]["portRefused"] == 1)
            fleet.patch("stamp", spec={"resources": {"memory": memory}})
            fleet.ready()
        fleet.patch("right", kinds.LINK, spec={"down": None})
        joined(fleet, "right")
        assert (
            frames.waiting([right], 0) is None and stamp_through(left, right) and stamp_through(right, left)
        )


def test_a_slow_link_loses_none_of_its_waiting_frames_in_a_move_and_no_carrier_flaps(fleet):
    start_on(fleet, "node-1", **VIRTUAL)
    with between_pods(fleet, nodes=("node-3", "node-3")) as ends:
        before = carrier_changes(fleet, "left", "right")
        fleet.patch("left", kinds.LINK, spec={"bandwidth": "100k"})  # Less than the traffic needs.
        joined(fleet, "left")
        with Traffic(*ends) as traffic:
            move(fleet, "--to", "node-2")
            on(fleet, "node-2")
            fleet.wait("left", lambda each: "other" not in each["status"], kinds.LINK)
            fleet.patch("stamp", spec={"resources": {"memory": "640Mi"}})
            fleet.ready()
            assert traffic.gaps() == []
    assert carrier_changes(fleet, "left", "right") == before


@needs_bmv2
def test_a_slow_link_fills_the_switchs_own_queue_also_after_a_swap_and_a_move(fleet):
    marking = "apply { hdr.ethernet.srcAddr = (bit<48>)standard_metadata.enq_qdepth; } }\ncontrol Sum"
    text = BMV2_STAMP.replace("apply {} }\ncontrol Sum", marking)
    start_on(fleet, "node-1", text=text, compilerCommand=BMV2, **VIRTUAL)

    with between_pods(fleet, nodes=("node-1", "node-3")) as ends:
        fleet.patch("right", kinds.LINK, spec={"bandwidth": "4M"})
        for change in (
            lambda: None,
            lambda: fleet.patch("stamp", spec={"resources": {"memory": "640Mi"}}),
            lambda: move(fleet, "--to", "node-2"),
        ):
            change()
            fleet.ready()
            joined(fleet, "left", "right")
            assert deepest_queue(*ends) > 50


@needs_bmv2
@pytest.mark.parametrize("by", ["link", "queue"])
def test_a_swap_waits_for_the_frames_in_a_slow_queue_or_says_that_they_are_lost(fleet, by):
    start_on(fleet, "node-1", text=BMV2_STAMP, compilerCommand=BMV2, **VIRTUAL)

    def slow_down(frames_a_second):
        if by == "link":
            fleet.patch("right", kinds.LINK, spec={"bandwidth": f"{8 * frames_a_second}k"})
            joined(fleet, "right")
        else:
            write(fleet, f"set_queue_rate {frames_a_second}")

    def swap_with_queued(count, memory):
        for _ in range(count):
            into.send(FRAME)
        fleet.patch("stamp", spec={"resources": {"memory": memory}})

    with between_pods(fleet, nodes=("node-1", "node-1")) as (into, out_of):
        out_of.settimeout(20)
        count, rate = (300, 150) if by == "link" else (100, 60)
        slow_down(rate)
        swap_with_queued(count, "640Mi")
        for _ in range(count):
            assert frames.receive(out_of)[12:] == FRAME[12:]
        fleet.ready()
        assert "NotDrained" not in {each["reason"] for each in fleet.events("stamp")}

        slow_down(5)
        swap_with_queued(300, "768Mi")
        fleet.ready()
        assert "are lost" in fleet.event("stamp", "NotDrained")["message"]


def deepest_queue(into, out_of):
    """Sends three frames for each that comes out, which a switch that nothing holds up passes on at once."""
    assert exchange(into, FRAME, [out_of])
    out_of.settimeout(20)
    for _ in range(1000):
        for _ in range(3):
            into.send(FRAME)
        if (depth := int.from_bytes(frames.receive(out_of)[6:12])) > 50:
            break
    while frames.waiting([out_of], 0.1) is not None:
        pass
    return depth


def has_netem():
    trial = ["unshare", "--map-root-user", "--net", "tc", "qdisc", "add", "dev", "lo", "root", "netem"]
    return subprocess.run(trial, capture_output=True).returncode == 0


def test_delay_and_loss_hold_or_are_refused_by_name(fleet):
    two_pods(fleet, "node-1")
    fleet.patch("direct", kinds.LINK, spec={"delay": "200ms", "lossPercent": 0.001})
    if has_netem():
        joined(fleet, "direct")
        with wires(fleet, "a", "b") as ends:
            assert seconds_for(1, *ends) > 0.2
    else:
        not_ready(
            fleet, "direct", "Unsupported", "the kernel of node-1 has no netem for delay and lossPercent"
        )
    fleet.patch("direct", kinds.LINK, spec={"delay": "0ms", "lossPercent": 0})
    joined(fleet, "direct")
