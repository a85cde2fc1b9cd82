"""PCI ports, hugepages and NUMA nodes, under the DaemonSet's agent."""

from p4fleet_api.model import MIB
from p4fleet_cli import frames
from tests.e2e.harness import STAMP, stamping, traffic_of
from tests.e2e.waiting import until
from tests.e2e.wire import exchange
from tests.vm.conftest import SWITCH_CPUS
from tests.vm.guest import INTEL, SECONDS, VIRTIO
from tests.vm.programs import SWX, on, on_both_switches

FLOWS = 32  # The NIC gives each to one of its two queues, by a hash.


def forward_to(port):
    entry = {"table": "dmac", "match": {"dstAddr": "02:00:00:00:00:02"}, "action": "forward"}
    return [entry | {"params": {"port": port}}]


def exits_of_flows(cluster, program):
    with cluster.cables(program) as cables:
        sent = [frames.ipv4("10.0.0.2", port=1000 + n) for n in range(FLOWS)]
        came = [exchange(cables[0], frame, cables, seconds=60) for frame in sent]
    assert [each and each[0] for each in came] == sent
    return {exit_ for _, exit_ in came}


def memory_limit(guest, pid):
    return int(guest.run(f"cat /sys/fs/cgroup{guest.cgroup_of(pid)}/memory.max")) // MIB


@on_both_switches
def test_two_programs_keep_to_their_own_cores_hugepages_and_memory(joined, guest, programs):
    far = joined.deploy(**on(INTEL, programs, memory="200Mi"))
    assert (far["status"]["cpus"], guest.hugepages_in_use()) == ([2], [0, 128])
    assert joined.stamp_of(far) == STAMP

    spec = on(VIRTIO, programs, cores=2, hugepages="256Mi", memory="300Mi") | {"text": programs.l2fwd}
    wide = joined.deploy("l2fwd", **spec, tableEntries=forward_to(1))
    assert (wide["status"]["cpus"], exits_of_flows(joined, wide)) == ([1, 3], {1})
    switches = guest.switches()
    joined.patch("l2fwd", spec={"tableEntries": forward_to(0)})
    assert exits_of_flows(joined, joined.ready("l2fwd")) == {0}

    assert (joined.stamp_of(far), guest.switches(), guest.hugepages_in_use()) == (STAMP, switches, [128, 256])
    assert [memory_limit(guest, switches[ports[0]]) for ports in (INTEL, VIRTIO)] == [200, 300]


def test_a_table_that_outgrows_its_hugepages_gets_no_more_though_the_node_has_them(joined, guest):
    large = SWX.l2fwd.replace("size 0x1000", "size 0x200000")
    joined.apply(**on(VIRTIO, hugepages="32Mi") | {"text": large}, tableEntries=forward_to(1))
    assert "more memory" in joined.reason("stamp", "Ready", "SwitchExited")

    joined.patch("stamp", spec={"resources": {"hugepages": "640Mi"}})  # More than one NUMA node has.
    assert (exits_of_flows(joined, joined.ready()), guest.hugepages_in_use()) == ({1}, [512, 128])


@on_both_switches
def test_a_port_far_from_the_cores_is_counted_and_its_link_followed(joined, guest, programs):
    joined.give_cpus("guest", [1])
    try:
        program = joined.deploy(**on(INTEL, programs))
        assert guest.hugepages_in_use() == [128, 0]
        assert [joined.stamp_of(program) for _ in range(5)] == [STAMP] * 5
        counted = until(lambda: traffic_of(joined), SECONDS)
        assert counted["ports"] == {
            INTEL[0]: {"received": 5, "sent": 0},
            INTEL[1]: {"received": 0, "sent": 5},
        }
        assert counted["dropped"] == 0

        guest.plug(INTEL[1], False)
        assert f"no carrier on {INTEL[1]};" in joined.reason("stamp", "Ready", "NoCarrier")
        guest.plug(INTEL[1], True)
        assert joined.stamp_of(joined.ready()) == STAMP
    finally:
        joined.give_cpus("guest", SWITCH_CPUS)


def test_an_edit_takes_over_the_devices_and_needs_no_hugepages(joined, guest):
    joined.deploy(**on(VIRTIO))
    joined.patch("stamp", spec={"source": {"inline": stamping(1)}, "resources": {"hugepages": "0"}})
    program = joined.ready()
    assert (joined.stamp_of(program), guest.hugepages_in_use()) == ("02:00:00:c0:ff:01", [0, 0])
    assert "is a PCI port" in program["status"]["stoppedFirst"]
