"""The controller's part of a link's status, as pure functions."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from p4fleet_api.resources.conditions import READY, Reason, with_condition
from p4fleet_api.resources.link import EndStatus, LinkStatus, OtherRoute, P4Link, former_port


class Verdict(NamedTuple):
    reason: str
    message: str


class Found(NamedTuple):
    """Where an end is, and what keeps it from being joined."""

    place: EndStatus
    obstacle: Verdict | None = None
    coming: EndStatus | None = None  # Where it is moving to.
    udp_port: int | None = None  # What its node's agent asks for.


def refused(link: P4Link, verdict: Verdict) -> LinkStatus:
    """It holds neither end."""
    return _with_ready(link, link.status.but(ends=[], vni=None, other=None), verdict)


def resolved(link: P4Link, found: Sequence[Found], new_vni: Callable[[], int]) -> LinkStatus:
    """An edit voids the reports. New places do too, and take a new VNI, which shuts out a node that has missed them."""
    status, places = link.status, [each.place for each in found]
    if status.other and status.other.ends == places and not status.other.is_old:
        status = _changed_over(status, status.other)
    elif places != _places(status):
        status = status.but(ends=places, vni=None, other=None)
    if not link.is_resolved:
        status = status.but(ends=places)
    status = status.but(udp_port=_udp_port(status, found), vni=status.vni or _vni_for(places, new_vni))
    status = status.but(other=_other_route(status, found, new_vni))
    obstacles = [each.obstacle for each in found if each.obstacle]
    obstacles += _faults(status, Reason.UNREACHABLE) if obstacles else []  # It says more than a silent agent.
    return _with_ready(link, status, _together(obstacles) if obstacles else _verdict(link, status))


def _udp_port(status: LinkStatus, found: Sequence[Found]) -> int | None:
    """Tunnels that were laid on the former port stay there for as long as they can."""
    ports = [each.udp_port for each in found if each.udp_port]
    if len(ports) < len(found):
        return None
    former = former_port(min(ports))
    is_laid_there = (status.vni or status.other) and status.udp_port in (None, former)
    return former if is_laid_there and not _faults(status, Reason.HOST_ERROR) else min(ports)


def _faults(status: LinkStatus, *reasons: str) -> list[Verdict]:
    """By default, whatever is wrong with an end."""
    reports = (Verdict(each.report.reason, each.report.message) for each in status.ends if each.report)
    in_order = (Reason.JOINED, Reason.JOINING, Reason.SET_DOWN)
    return [each for each in reports if (each.reason in reasons if reasons else each.reason not in in_order)]


def _places(status: LinkStatus) -> list[EndStatus]:
    return [each.but(report=None) for each in status.ends]


def _vni_for(places: Sequence[EndStatus], new_vni: Callable[[], int]) -> int | None:
    one, other = places
    return new_vni() if one.node != other.node and one.address and other.address else None


def _changed_over(status: LinkStatus, new: OtherRoute) -> LinkStatus:
    ends = [place.but(report=old.report) for place, old in zip(new.ends, status.ends, strict=True)]
    old = new.but(ends=_places(status), vni=status.vni, is_old=True)
    return status.but(ends=ends, vni=new.vni, lane=1 - (status.lane or 0), other=old)


def _other_route(status: LinkStatus, found: Sequence[Found], new_vni: Callable[[], int]) -> OtherRoute | None:
    """An old one stays until no end sends on it any more."""
    other, coming = status.other, [each.coming or each.place for each in found]
    if other and other.is_old:
        reports = [end.report for end, each in zip(status.ends, found, strict=True) if not each.obstacle]
        if any(not each or (each.reason == Reason.JOINED and each.step != other.step) for each in reports):
            return other
    if coming == _places(status) or not all(each.address for each in (*coming, *status.ends)):
        return None
    if other and other.ends == coming and not other.is_old:
        return other
    return OtherRoute(ends=coming, vni=_vni_for(coming, new_vni), transit=new_vni())


def _verdict(link: P4Link, status: LinkStatus) -> Verdict:
    one, other = status.ends
    if one.node != other.node and not status.vni:
        node = other.node if one.address else one.node
        return Verdict(
            Reason.END_REFUSED, f"{node} has no IPv4 address for VXLAN; see its agent's --node-addresses"
        )
    if faults := _faults(status):
        return _together(faults)
    ends = zip(link.spec.ends, status.ends, strict=True)
    if silent := [
        str(end) for end, place in ends if not place.report or place.report.reason == Reason.JOINING
    ]:
        return Verdict(Reason.JOINING, f"joining {' and '.join(silent)}")
    if link.spec.down:
        return Verdict(Reason.SET_DOWN, "its spec.down is true")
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
