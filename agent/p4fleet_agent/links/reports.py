"""What the agent says of an end whose interfaces are there, and whether a pod's has a carrier. All is pure."""

from collections.abc import Callable, Mapping

from p4fleet_agent.links.paths import Path
from p4fleet_agent.links.plan import Side
from p4fleet_agent.ports.inventory import way_of
from p4fleet_agent.ports.kernel import Link
from p4fleet_agent.ports.virtual import port_of
from p4fleet_agent.switches.roster import Roster
from p4fleet_agent.switches.switch import State
from p4fleet_api.resources.conditions import Reason
from p4fleet_api.resources.link import EndReport, P4Link

JOINED = EndReport(reason=Reason.JOINED)
_TAKES_NO_FRAMES = {Reason.END_DOWN, Reason.END_MISSING, Reason.END_REFUSED, Reason.HOST_ERROR}


def has_carrier(link: P4Link, side: Side, veth: Link, way_is_open: bool | None) -> bool:
    """We give it by setting the node's end of the veth up. While anything is unknown, it stays as it is."""
    if link.spec.down:
        return False
    if veth.is_up and not veth.has_carrier:  # The pod has set it down. Only so do we see it come back.
        return True
    far = link.status.ends[1 - side.index].report
    if side.carrier is None or way_is_open is False or (far and far.reason in _TAKES_NO_FRAMES):
        return False
    return veth.is_up or bool(far and way_is_open)


def on_pod(side: Side, veth: Link) -> EndReport:
    if not veth.is_up:
        return EndReport(reason=Reason.JOINING)
    return JOINED if veth.has_carrier else _down(f"{side.end} is down")


def on_program(link: P4Link, side: Side, roster: Roster, present: Mapping[str, Link]) -> EndReport | None:
    """None while a switch is about to take the port: in a swap, a move, or under a new agent."""
    port, forwarding, other = port_of(side.socket), roster.forwarding(side.uid), link.status.other
    if forwarding is None:
        is_leaving = other and not other.is_old and side.transit
        is_found = any(each.state == State.FOUND for each in roster.of(side.uid))
        return (
            None
            if is_leaving or is_found
            else _down(f"{side.end.owner} does not forward; see its Ready condition")
        )
    if port not in forwarding.process.record.ports:
        has = ", ".join(map(str, forwarding.release.virtual_numbers)) or "none; set its virtualPorts"
        message = f"{side.end.owner} has no virtual port {side.end.port}; it has {has}"
        return EndReport(reason=Reason.END_MISSING, message=message)
    return JOINED if forwarding.links.get(port) == way_of(port, present) else None


def on_path(path: Path, passes: Callable[[Path], bool | None]) -> EndReport | None:
    """Both ends say it in the same words. None until it is known."""
    if passes(path) is not False:
        return JOINED if passes(path) else None
    between = f"between {' and '.join(sorted((path.local, path.remote)))} on UDP port {path.udp_port}"
    message = (
        f"small frames pass {between}, but not those of the link's mtu; lower that, or let IP fragments pass"
        if passes(path.small)
        else f"nothing passes {between}"
    )
    return EndReport(reason=Reason.UNREACHABLE, message=message)


def _down(message: str) -> EndReport:
    return EndReport(reason=Reason.END_DOWN, message=message)
