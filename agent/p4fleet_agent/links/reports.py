"""What the agent says of an end whose interfaces are there."""

from collections.abc import Mapping

from p4fleet_agent.links.plan import Side
from p4fleet_agent.ports.inventory import Link, way_of
from p4fleet_agent.ports.virtual import port_of
from p4fleet_agent.switches.roster import Roster
from p4fleet_agent.switches.switch import State
from p4fleet_api.resources.conditions import Reason
from p4fleet_api.resources.link import EndReport


def report_on(
    side: Side, roster: Roster, present: Mapping[str, Link], so_far: EndReport | None, step: str | None
) -> EndReport | None:
    """`so_far` stands while a switch is about to take the port, as in a swap or under a new agent."""
    joined, port = EndReport(reason=Reason.JOINED, step=step), port_of(side.socket)
    if side.socket not in present:
        return None
    if side.in_pod:
        veth = present.get(side.in_pod.names[0])
        return joined if veth and veth.has_carrier else _down(f"{side.end} is down")
    switches = roster.of(side.uid)
    forwarding = roster.forwarding(side.uid)
    if forwarding is None:
        is_found = any(each.state == State.FOUND for each in switches)
        return so_far if is_found else _down(f"{side.end.owner} does not forward; see its Ready condition")
    if port not in forwarding.process.record.ports:
        has = ", ".join(map(str, forwarding.release.virtual_numbers)) or "none; set its virtualPorts"
        message = f"{side.end.owner} has no virtual port {side.end.port}; it has {has}"
        return EndReport(reason=Reason.END_MISSING, message=message)
    return joined if forwarding.links.get(port) == way_of(port, present) else so_far


def _down(message: str) -> EndReport:
    return EndReport(reason=Reason.END_DOWN, message=message)
