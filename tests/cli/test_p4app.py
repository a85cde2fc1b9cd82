"""The expected ports, addresses and ARP tables are those that p4-utils' own code gives for the same files."""

import json

import pytest

from p4fleet_cli.terminal import Failure
from p4fleet_cli.topology import file, objects

LINKS = [["s10", "web"], ["s2", "s10"], ["h7", "s2"], ["s2", "h1"], ["db", "s10"]]


@pytest.fixture
def read(tmp_path):
    for name in ("main.p4", "other.p4", "s2.txt"):
        (tmp_path / name).write_text("// a comment")

    def read(top=None, main=None, **changes):
        hosts = {name: {} for name in ("h1", "h7", "web", "db")}
        topology = {"hosts": hosts, "switches": {"s10": {}, "s2": {}}, "links": LINKS} | changes
        written = {"p4_src": "main.p4", "topology": topology} | (top or {})
        (path := tmp_path / "p4app.json").write_text(json.dumps(written))
        return file.read(path, main and tmp_path / main)

    return read


def described(topology):
    return {
        host.name: (
            host.address,
            [route.via for route in host.routes],
            {each.address: each.mac[3:] for each in host.neighbours},
        )
        for host in topology.hosts
    }


def test_ports_are_numbered_in_the_order_of_the_sorted_links_and_the_cpu_port_after_them(read):
    topology = read(
        switches={"s10": {}, "s2": {"cpu_port": True}}, links=[*LINKS[:4], ["db", "s10", {"port2": 2}]]
    )
    assert [" ".join(map(str, link.ends)) for link in topology.links] == [
        "s10-p3 web",
        "s2-p3 s10-p1",
        "h7 s2-p1",
        "s2-p2 h1",
        "db s10-p2",
    ]
    assert [(each.ports, each.cpu_port) for each in topology.switches] == [
        (range(1, 4), None),
        (range(1, 4), 4),
    ]
    assert [link.mtu for link in topology.links[:2]] == [9500, 9520]


def test_l2_puts_all_hosts_in_one_subnet_where_they_know_each_other(read):
    topology = read(assignment_strategy="l2")
    others = {"10.0.0.2": "00:0a:00:00:02", "10.0.0.3": "00:0a:00:00:03", "10.0.0.7": "00:0a:00:00:07"}
    assert described(topology)["h1"] == ("10.0.0.1/16", [], others)
    assert (described(topology)["web"][0], topology.hosts[0].mac) == ("10.0.0.2/16", "00:00:0a:00:00:03")
    silent = read(assignment_strategy="l2", default={"auto_arp_tables": False})
    assert described(silent)["h1"] == ("10.0.0.1/16", [], {})


def test_mixed_gives_each_switch_a_subnet_whose_gateway_has_the_mac_of_its_last_hosts_port(read):
    hosts = described(read(assignment_strategy="mixed"))
    known = {"10.0.1.254": "01:0a:00:01:01", "10.0.1.1": "00:0a:00:01:01"}
    assert hosts["h7"] == ("10.0.1.7/24", ["10.0.1.254"], known)
    assert (hosts["web"][0], hosts["db"][0]) == ("10.0.2.1/24", "10.0.2.2/24")


def test_l3_gives_each_host_a_subnet_by_its_switchs_id(read):
    hosts = described(read(assignment_strategy="l3", switches={"s10": {"device_id": 1}, "s2": {}}))
    assert hosts["h7"] == ("10.2.7.2/24", ["10.2.7.1"], {"10.2.7.1": "01:0a:02:07:02"})
    assert hosts["db"][0] == "10.1.2.2/24"
    assert described(read(assignment_strategy="l3", default={"auto_gw_arp": False}))["h7"][2] == {}


def test_without_a_strategy_the_files_own_addresses_hold_and_the_rest_are_counted_up(read):
    own = {
        "params1": {"ip": "10.0.0.1/24"},
        "sw_ip2": "10.0.0.9/24",
        "addr2": "0A:00:00:00:00:09",
        "intfName1": "up0",
    }
    hosts = {"h1": {"defaultRoute": "via 10.0.0.9"}, "h7": {}}
    topology = read(hosts=hosts, links=[["h7", "s2"], ["h1", "s2", own]])
    assert described(topology) == {
        "h1": ("10.0.0.1/24", ["10.0.0.9"], {"10.0.0.9": "00:00:00:00:09"}),
        "h7": ("10.0.0.2/8", [], {}),
    }
    assert [host.interface for host in topology.hosts] == ["up0", "h7-eth0"]


def test_a_links_own_settings_go_before_the_default_ones(read):
    links = [[*LINKS[0], {"bw": 0.5, "delay": 200, "loss": 2, "down": True, "weight": 5}], *LINKS[1:]]
    first, second, *_ = read(default={"bw": 10, "delay": "5ms"}, links=links).links
    assert first.conditions == {"bandwidth": "500k", "delay": "200us", "lossPercent": 2, "down": True}
    assert second.conditions == {"bandwidth": "10M", "delay": "5ms"}


def test_each_switch_runs_its_own_source_and_commands_on_bmv2(read):
    top = {"compiler_module": {"options": {"p4rt": True, "opts": "-DBIG"}}}
    topology = read(top, switches={"s10": {}, "s2": {"p4_src": "other.p4", "cli_input": "s2.txt"}})
    made = objects.make(topology, objects.Options(), False).switches
    assert [[list(holder["data"]) for holder in each.config_maps] for each in made] == [
        [["main.p4"]],
        [["other.p4"], ["s2.txt"]],
    ]
    assert {(each.command, each.fallback) for each in made} == {("p4c-bm2-ss -DBIG", None)}
    assert {each.source.name for each in read(main="other.p4").switches} == {"other.p4"}


def test_logs_pcaps_and_the_prompt_are_passed_over_with_a_note_and_scripts_are_named(read):
    assert read({"cli": False, "pcap_dump": False}).notes == ()
    top = {
        "cli": True,
        "enable_log": True,
        "exec_scripts": [{"cmd": "python a.py"}],
        "tasks_file": "tasks.txt",
    }
    notes = read(top, switches={"s10": {"pcap_dump": True}, "s2": {}}).notes
    assert [note.partition(":")[0] for note in notes] == [
        "Passing over cli",
        "Passing over enable_log",
        "Passing over pcap_dump",
        "Not running the script `python a.py`.",
        "Not running the tasks of tasks.txt.",
    ]


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"routers": {"r1": {}}}, "cannot honour routers"),
        ({"hosts": {"h1": {"dhcp": True}}}, "h1: p4fleet cannot honour dhcp"),
        (
            {"top": {"switch_node": {"module_name": "mine", "object_name": "P4Switch"}}},
            "cannot honour switch_node",
        ),
        ({"default": {"max_queue_size": 10}}, "cannot honour max_queue_size"),
        ({"default": {"loss": 101}}, "topology.default.loss: "),
        ({"assignment_strategy": "l4"}, "assignment_strategy: .*'l2', 'l3'"),
        ({"top": {"p4_src": None}}, "switch s10: it has no p4_src"),
        ({"top": {"p4_src": "gone.p4"}}, "there is no file gone.p4"),
        ({"links": [*LINKS, ["s2", "s3"]]}, '"s3" is neither a host nor a switch'),
        ({"links": [*LINKS, ["s2"]]}, "give its two ends"),
        ({"links": [*LINKS, ["s2", "s10", {"jitter": 1}]]}, '"jitter" is no known field'),
        ({"links": [*LINKS, ["s2", "h1"]]}, "h1 is at 2 ends of links"),
        ({"links": [*LINKS, *[["s2", "s10", {"port1": 9}]] * 2]}, "s2-p9 is at 2 ends of links"),
        ({"hosts": {"h1": {}}, "links": [["h1", "s2", {"addr1": "1"}]]}, "h1: '1' is no MAC address"),
        ({"hosts": {"h1": {"defaultRoute": "via s2"}}, "links": [["h1", "s2"]]}, 'its defaultRoute "via s2"'),
        (
            {"hosts": {"h254": {}}, "links": [["h254", "s2"]], "assignment_strategy": "l3"},
            "no address for host h254",
        ),
        (
            {"switches": {"s2": {"cpu_port": True}, "s10": {}}, "links": [*LINKS, ["s10", "s2"]]},
            "switch s2: its cpu_port 4 lies among its ports",
        ),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_what_cannot_be_honoured_is_refused_by_name(read, changes, complaint):
    with pytest.raises(Failure, match=complaint):
        read(**changes)
