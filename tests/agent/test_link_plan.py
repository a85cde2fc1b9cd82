import subprocess

from p4fleet_agent.links.plan import Cable, is_of_a_link, sides_of
from p4fleet_agent.links.pods import commands_for
from p4fleet_agent.ports.inventory import tunnel_address
from p4fleet_api.resources.link import End, P4Link

POD = {"pod": "web", "interface": "net1"}


def link_with_program_on(node):
    program = {"uid": "of-program", "node": node, "address": "192.0.2.2"} if node else {}
    pod = {"uid": "of-pod", "node": "n1", "address": "192.0.2.1"}
    return P4Link.model_validate(
        {
            "metadata": {"name": "link", "uid": "of-link"},
            "spec": {"ends": [POD, {"program": "s1", "port": 510}]},
            "status": {"ends": [{"holds": "", **each} for each in (pod, program)], "vni": 70_000},
        }
    )


def test_a_pod_keeps_its_interface_wherever_the_other_end_is():
    near, far, nowhere = (sides_of(link_with_program_on(node), "n1", 4789)[0] for node in ("n1", "n2", None))
    assert near.in_pod == far.in_pod == nowhere.in_pod
    assert (type(near.carrier), far.carrier.remote, nowhere.carrier) == (Cable, "192.0.2.2", None)


def test_every_name_fits_the_kernel_and_is_known_again():
    sides = sides_of(link_with_program_on("n1"), "n1", 4789)
    names = {name for side in sides for piece in side.pieces for name in piece.names}
    assert len(names) == 3 and all(len(name) <= 15 and is_of_a_link(name) for name in names)


def test_only_an_interface_with_an_ipv6_address_speaks_ipv6_by_itself():
    for address, is_silent in (("10.0.0.1/24", True), (None, True), ("fd00::1/64", False)):
        assert ("addrgenmode none" in commands_for(End(**POD, address=address), 1500)[0]) == is_silent


def test_a_links_default_route_wins_every_time_over_the_pods_own():
    pod = ["link add name eth0 up type veth peer name net1", "address add 10.1.0.2/24 dev eth0"]
    pod += ["route add default via 10.1.0.1"]
    end = End(
        **POD,
        address="10.2.0.2/24",
        routes=[{"to": "0.0.0.0/0", "via": "10.2.0.1"}],
        neighbours=[{"address": "10.2.0.1", "mac": "02:00:00:00:00:01"}],
    )
    batch = "\n".join(
        [*pod, *commands_for(end, 1500), *["route get 10.3.0.1", "route get 192.0.2.1"] * 2, ""]
    )
    line = ["unshare", "--map-root-user", "--net", "ip", "-batch", "-"]
    said = subprocess.run(line, input=batch, capture_output=True, text=True, check=True).stdout
    assert said.count("via 10.2.0.1 dev net1") == 4


def test_a_tunnel_needs_an_ipv4_address_that_other_nodes_can_reach():
    assert tunnel_address({"fd00::1", "127.0.0.1", "192.0.2.1"}) == "192.0.2.1"
    assert tunnel_address({"fd00::1", "127.0.0.1"}) is None
