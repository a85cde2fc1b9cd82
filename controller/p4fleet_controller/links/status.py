"""The controller's part of a link's status, as pure functions."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from p4fleet_api.resources.conditions import READY, Reason, with_condition
from p4fleet_api.resources.link import EndStatus, LinkStatus, P4Link


class Verdict(NamedTuple):
    reason: str
    message: str


class Found(NamedTuple):
    """Where an end is, and what keeps it from being joined."""

    place: EndStatus
    obstacle: Verdict | None = None


def refused(link: P4Link, verdict: Verdict) -> LinkStatus:
    """It holds neither end."""
    return _with_ready(link, link.status.but(ends=[], vni=None), verdict)


def resolved(link: P4Link, found: Sequence[Found], new_vni: Callable[[], int]) -> LinkStatus:
    """Any change voids the reports. It takes a new VNI too, which shuts out a node that has missed it."""
    status, places = link.status, [each.place for each in found]
    if not link.is_resolved or places != [each.but(report=None) for each in status.ends]:
        one, other = places
        is_tunnel = one.node != other.node and one.address and other.address
        status = status.but(ends=places, vni=new_vni() if is_tunnel else None)
    obstacles = [each.obstacle for each in found if each.obstacle]
    return _with_ready(link, status, _together(obstacles) if obstacles else _verdict(link, status))


def _verdict(link: P4Link, status: LinkStatus) -> Verdict:
    one, other = status.ends
    if one.node != other.node and not status.vni:
        node = other.node if one.address else one.node
        return Verdict(
            Reason.END_REFUSED, f"{node} has no IPv4 address for VXLAN; see its agent's --node-addresses"
        )
    reports = [each.report for each in status.ends if each.report]
    if faults := [Verdict(each.reason, each.message) for each in reports if each.reason != Reason.JOINED]:
        return _together(faults)
    if silent := [
        str(end) for end, place in zip(link.spec.ends, status.ends, strict=True) if not place.report
    ]:
        return Verdict(Reason.JOINING, f"joining {' and '.join(silent)}")
    way = f"a veth on {one.node}" if one.node == other.node else f"VXLAN between {one.node} and {other.node}"
    return Verdict(Reason.JOINED, f"{way}, MTU {link.spec.mtu}")


def _together(verdicts: Sequence[Verdict]) -> Verdict:
    """A refusal names the reason, as no waiting cures it."""
    first = min(
        verdicts, key=lambda each: (each.reason != Reason.END_REFUSED, each.reason == Reason.NODE_LOST)
    )
    return Verdict(first.reason, "; ".join(dict.fromkeys(each.message for each in verdicts)))


def _with_ready(link: P4Link, status: LinkStatus, verdict: Verdict) -> LinkStatus:
    generation = link.metadata.generation
    holds = None if verdict.reason == Reason.NODE_LOST else verdict.reason == Reason.JOINED
    conditions = with_condition(status.conditions, READY, holds, *verdict, generation)
    return status.but(observed_generation=generation, conditions=conditions)
