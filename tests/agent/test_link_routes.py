"""The interfaces of a link whose program moves from n1 to n2, while its pod stays on n3."""

from p4fleet_agent.links.plan import is_of_a_link, sides_of
from p4fleet_agent.ports.inventory import way_of
from p4fleet_agent.ports.kernel import ASIDE, PROMISCUOUS, UP, Link
from p4fleet_agent.ports.virtual import lettered, virtual_port
from p4fleet_api.resources.link import P4Link

PORT = virtual_port("s1", 510)
NODES = ("n1", "n2", "n3")


def route(program_on, vni):
    ends = [
        {"holds": uid, "uid": uid, "node": f"n{number}", "address": f"192.0.2.{number}"}
        for uid, number in (("web", 3), ("s1", program_on))
    ]
    return {"ends": ends, "vni": vni}


def link(status):
    ends = [{"pod": "web", "interface": "net1"}, {"program": "s1", "port": 510}]
    return P4Link.model_validate(
        {"metadata": {"name": "link", "uid": "of-link"}, "spec": {"ends": ends}, "status": status}
    )


OLD, NEW = route(1, 70_000), route(2, 70_002)
BEFORE = link(OLD)
DURING = link(OLD | {"other": NEW | {"transit": 70_004}})
ARRIVED = link(NEW | {"lane": 1, "other": OLD | {"transit": 70_004, "isOld": True}})
AFTER = link(NEW | {"lane": 1})


def pieces(of):
    return {(node, piece) for node in NODES for side in sides_of(of, node, 4789) for piece in side.pieces}


def test_no_interface_that_carries_frames_is_made_again_at_any_step():
    assert pieces(BEFORE) < pieces(DURING) == pieces(ARRIVED) > pieces(AFTER)
    names = [(node, name) for node, piece in pieces(DURING) for name in piece.names]
    assert len(set(names)) == len(names) and all(len(name) <= 15 and is_of_a_link(name) for _, name in names)


def test_the_transit_joins_the_old_node_to_the_new_and_no_other():
    (old,), (new,), far = (sides_of(DURING, node, 4789) for node in NODES)
    assert (old.transit.remote, new.transit.remote) == ("192.0.2.2", "192.0.2.1")
    assert old.transit.vni == new.transit.vni and not any(each.transit for each in far)


def test_the_far_end_sends_to_the_new_node_only_once_the_program_has_arrived():
    for of, remote in ((DURING, "192.0.2.1"), (ARRIVED, "192.0.2.2")):
        assert [each.carrier.remote for each in sides_of(of, "n3", 4789) if not each.is_aside] == [remote]


def letters_of_way(**flags):
    links = {lettered(PORT, letter): Link(each) for letter, each in flags.items()}
    way = way_of(PORT, links)
    return way and "".join(name[-4] for name in way.names)


def test_a_switch_hears_every_interface_that_is_up_and_never_sends_on_the_transit():
    own, aside = UP | PROMISCUOUS, UP | PROMISCUOUS | ASIDE
    assert letters_of_way(n=aside, m=own, t=aside) == "mnt"
    assert letters_of_way(m=aside, t=aside) == "mt"
    assert letters_of_way(n=own, m=UP) == "n"
    assert letters_of_way(t=aside) is None
