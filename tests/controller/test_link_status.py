"""A link's UDP port, and what an edit leaves of its status."""

import pytest

from p4fleet_api.resources.conditions import Reason
from p4fleet_api.resources.link import UDP_PORT, EndReport, P4Link
from p4fleet_controller.links.status import Found, Verdict, resolved
from tests.controller.test_move_decisions import place

PLACES = [place("web", 1), place("s1", 2)]


def link(reason=Reason.JOINED, generation=1, **status):
    ends = [each.but(report=EndReport(reason=reason, message="as it says")) for each in PLACES]
    return P4Link(
        metadata={"name": "link", "generation": generation},
        spec={"ends": [{"pod": "web", "interface": "net1"}, {"program": "s1", "port": 0}]},
        status={"observed_generation": 1, "ends": ends, "vni": 70_000} | status,
    )


def status_of(link, ports=(UDP_PORT, UDP_PORT), obstacle=None):
    return resolved(
        link,
        [Found(each, obstacle, udp_port=port) for each, port in zip(PLACES, ports, strict=True)],
        lambda: 80_000,
    )


@pytest.mark.parametrize(
    ("before", "asked", "port"),
    [
        (link(ends=[], vni=None), (UDP_PORT, UDP_PORT), UDP_PORT),
        (link(ends=[], vni=None), (UDP_PORT, None), None),
        (link(), (UDP_PORT, UDP_PORT), 4789),
        (link(), (5000, 5000), 5000),
        (link(Reason.HOST_ERROR), (UDP_PORT, UDP_PORT), UDP_PORT),
        (link(udp_port=UDP_PORT), (9000, 5000), 5000),
    ],
    ids=[
        "new",
        "an old agent",
        "laid by an old agent",
        "laid on a chosen port",
        "taken by a CNI",
        "another flag",
    ],
)
def test_both_ends_get_one_udp_port(before, asked, port):
    assert status_of(before, asked).udp_port == port


def test_an_edit_keeps_the_tunnel_and_waits_for_new_reports():
    status = status_of(link(generation=2, udp_port=UDP_PORT))
    assert (status.vni, status.udp_port, status.ready.reason) == (70_000, UDP_PORT, Reason.JOINING)


def test_a_way_that_is_known_to_be_cut_says_more_than_a_silent_agent():
    silent = Verdict(Reason.NODE_LOST, "silent")
    assert [
        status_of(link(each), obstacle=silent).ready.status for each in (Reason.JOINED, Reason.UNREACHABLE)
    ] == [
        "Unknown",
        "False",
    ]
