import json
import shutil

import pytest

from p4fleet_api.resources.node import P4Node
from p4fleet_api.resources.program_spec import Resources
from p4fleet_cli.terminal import EXAMPLES, Failure
from p4fleet_cli.topology import file, host_commands, objects, room

HOST = {"ip": "10.0.1.1/24", "mac": "08:00:00:00:01:11"}
SMALLEST = {"hosts": {"h1": HOST}, "switches": {"s1": {}}, "links": [["h1", "s1-p1"]]}


@pytest.fixture
def made(tmp_path):
    """As in the tutorials, the topology lies in a folder beside the programs."""
    (tmp_path / "topo").mkdir()
    for name in ("main", "other"):
        (tmp_path / f"{name}.p4").write_text(f"// {name}")

    def make(text=None, is_local=True, **changes):
        (path := tmp_path / "topo/topology.json").write_text(text or json.dumps(SMALLEST | changes))
        return objects.make(file.read(path, tmp_path / "main.p4"), objects.Options(), is_local)

    return make


@pytest.mark.parametrize(
    ("command", "meaning"),
    [
        ("route add default gw 10.0.1.10 dev eth0", {"to": "0.0.0.0/0", "via": "10.0.1.10"}),
        (
            "route add -net 10.2.0.0 netmask 255.255.0.0 gw 10.0.1.10",
            {"to": "10.2.0.0/16", "via": "10.0.1.10"},
        ),
        ("route  add -host 10.0.2.2 eth0", {"to": "10.0.2.2/32"}),
        ("ip route add 10.0.0.0/24 dev eth0", {"to": "10.0.0.0/24"}),
        ("ip route replace default dev eth0 via 10.0.1.10", {"to": "0.0.0.0/0", "via": "10.0.1.10"}),
        ("ip route add default via 2001:db8::1", {"to": "::/0", "via": "2001:db8::1"}),
        ("ip -6 route add default dev eth0", {"to": "::/0"}),
        ("arp -i eth0 -s 10.0.1.10 08:00:00:00:01:0A", {"address": "10.0.1.10", "mac": "08:00:00:00:01:0a"}),
        ("arp -s 10.0.1.10 08:00:00:00:01:00 -i eth0", {"address": "10.0.1.10", "mac": "08:00:00:00:01:00"}),
    ],
)
def test_a_hosts_command_becomes_a_route_or_a_neighbour(command, meaning):
    assert host_commands.read(command).to_json() == meaning


def commanding(command):
    return {"hosts": {"h1": HOST | {"commands": [command]}}}


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        (
            commanding("ethtool -K eth0 tx off"),
            'command "ethtool -K eth0 tx off" of host h1: p4fleet takes only',
        ),
        (commanding("ip route add default dev eth0; date"), "p4fleet takes only"),
        (commanding("ip route add default via 10.0.1.10 metric 5"), "p4fleet takes only"),
        (commanding("route del default"), "p4fleet takes only"),
        (commanding("route add default gw 10.0.1.10 dev eth1"), "no interface eth1"),
        (commanding("ip route add 10.0.0.1/8 dev eth0"), "10.0.0.1/8 has host bits set"),
        (commanding("arp -s 10.0.1.10 08:00"), "'08:00' is no MAC address"),
        ({"hosts": {"h1": {"ip": "10.0.1/24"}}}, "host h1: '10.0.1/24' does not appear to be"),
        ({"hosts": {"h1": HOST | {"cpu": 0.5}}}, '"hosts.h1.cpu" is no known field'),
        ({"hosts": {"h1": HOST, "h2": HOST}}, "h2 is at 0 ends of links"),
        ({"hosts": {"H_1": HOST}}, 'the name "H_1"'),
        ({"hosts": {"s1": HOST}}, "both a host and a switch"),
        ({"links": [["h1", "s1-p1", "0", "fast"]]}, r'link \["h1", "s1-p1", "0", "fast"\]: bw: .* number'),
        ({"links": [["h1", "s1-p1", "0", 0.0001]]}, "its bandwidth is 0.0001 Mbit/s, and the least"),
        ({"links": [["h1", "s1-p1", "soon"]]}, 'its delay is "soon"'),
        ({"links": [["h1", "s1-p1", {"jitter": 1}]]}, '"jitter" is no known field'),
        ({"links": [["h1", "s2-p1"]]}, '"s2-p1" is neither a host nor'),
        ({"links": [["h1", ["s1"]]]}, "is neither a host nor"),
        ({"links": [["h1"]]}, "give its two ends"),
        ({"links": [["h1", "s1-p1"], ["s1-p1", "s1-p2"]]}, "s1-p1 is at 2 ends of links"),
        ({"links": [["h1", "s1-p1"], ["s1-p2", "s1-p17"]]}, "switch s1: its ports go from 1 to 17"),
        ({"switches": {"s1": {"priority_queues": 9}}}, "s1.priority_queues: .* less than or equal to 8"),
        ({"switches": {"s1": {"cpu_port": 1}}}, "cpu_port 1 lies among its ports"),
        ({"switches": {"s1": {"program": "build/gone.json"}}}, "gone.p4, and there is no such file"),
        ({"switches": {"s1": {"runtime_json": "gone.json"}}}, "there is no file gone.json in"),
        ({"switches": {"s1": {"runtime_json": "a", "cli_input": "b"}}}, "not both"),
        ({"text": '{"switches": {"s1": {}, "s1": {}}}'}, '"s1" is given 2 times'),
        ({"text": "{\n,"}, "topology.json:2: this is not valid JSON"),
        ({"text": "[]"}, "must be an object"),
        ({"text": "[" * 100_000}, "topology.json is nested too deep"),
        ({"text": " " * (1 << 21)}, "is over 1 MiB"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_what_cannot_be_honoured_is_refused_by_name(made, changes, complaint):
    with pytest.raises(Failure, match=complaint):
        made(**changes)


@pytest.mark.parametrize(
    ("written", "conditions"),
    [
        (["0ms", None], {}),
        (["0", 0.5], {"bandwidth": "500k"}),
        ([5, 10], {"delay": "5ms", "bandwidth": "10M"}),
        ([0.5], {"delay": "500us"}),
        (["1.5s"], {"delay": "1500ms"}),
        (["2ms", {"loss": 0.5, "down": True}], {"delay": "2ms", "lossPercent": 0.5, "down": True}),
        ([{"down": False}], {}),  # So that a link that was set down stays down.
    ],
)
def test_a_links_latency_and_bandwidth_become_its_conditions(made, written, conditions):
    (link,) = made(links=[["h1", "s1-p1", *written]]).links
    assert link["spec"] == made().links[0]["spec"] | conditions


def test_a_file_of_entries_that_is_still_empty_gives_none(made, tmp_path):
    (tmp_path / "s1.txt").write_text("\n")
    assert made(switches={"s1": {"cli_input": "s1.txt"}}) == made()


def node(name, cores, memory=1 << 34):
    return P4Node(metadata={"name": name}, status={"cores": cores, "memory": memory})


def test_fifty_switches_fit_on_two_cpus_by_default(made):
    (switch,) = made().switches
    wish = objects.with_memory(switch.on_fallback()).program["spec"]["resources"]
    room.check([Resources(**wish)] * 50, [node("a", 2, 8 << 30)], [])


@pytest.mark.parametrize(
    ("wish", "count", "complaint"),
    [
        (
            {"cores": 1},
            4,
            "needs 4 cores, 1 for each of 4 switches, and the 2 nodes have 3.5 of 4 free.* for 3",
        ),
        ({"cores": "800m"}, 4, "needs 3.2 cores.* room for 3"),
        ({"cores": "10m", "memory": "1Gi"}, 32, "needs 32768Mi of memory .* have 32256Mi free"),
    ],
)
def test_a_network_that_cannot_fit_is_told_what_it_needs_and_what_there_is(wish, count, complaint):
    nodes = [node("a", 2), node("b", 2)]
    others = [{"status": {"node": "a", "grant": {"resources": {"cores": "500m"}}}}, {"spec": {}}]
    room.check([Resources(**wish)] * (count - 1), nodes, others)
    with pytest.raises(Failure, match=complaint):
        room.check([Resources(**wish)] * count, nodes, others)


def test_a_switch_gets_its_own_program_entries_and_ports(made, tmp_path):
    shutil.copy(EXAMPLES / "chain/r1.txt", tmp_path / "topo")
    second = {"program": "build/other.json", "cli_input": "topo/r1.txt", "cpu_port": "510"}
    network = made(switches={"s1": {}, "s2": second}, links=[["h1", "s1-p1"], ["s2-p2", "s1-p4"]])
    assert [[list(each["data"]) for each in made.config_maps] for made in network.switches] == [
        [["main.p4"]],
        [["other.p4"], ["r1.txt"]],
    ]
    fields = ("portCount", "firstPort", "virtualPorts", "cpuPort")
    assert [list(map(made.program["spec"].get, fields)) for made in network.switches] == [
        [0, 1, 4, None],
        [0, 2, 1, 510],
    ]
    assert {each["metadata"]["labels"][objects.LABEL] for each in network.objects} == {"main"}


@pytest.mark.parametrize(("is_local", "interface"), [(True, "eth0"), (False, "net1")])
def test_a_real_pod_keeps_its_eth0_and_an_address_has_mininets_prefix(made, is_local, interface):
    (link,) = made(is_local=is_local, hosts={"h1": {"ip": "10.0.1.1"}}).links
    assert link["spec"]["ends"] == [
        {"pod": "h1", "interface": interface, "address": "10.0.1.1/8"},
        {"program": "s1", "port": 1},
    ]
