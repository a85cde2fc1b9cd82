"""Brings this node's ends of one link to what they should be, and says how each stands."""

import errno
from collections.abc import Sequence
from typing import NamedTuple

from p4fleet_agent.errors import HostError
from p4fleet_agent.links import reports
from p4fleet_agent.links.interfaces import Interfaces
from p4fleet_agent.links.paths import Path, Paths
from p4fleet_agent.links.plan import Side, Tunnel
from p4fleet_agent.links.pods import NoInterface
from p4fleet_agent.links.shaping import Shape, Shaping
from p4fleet_agent.machine.machine import Machine
from p4fleet_agent.ports.netlink import Refused
from p4fleet_api.resources.conditions import Reason
from p4fleet_api.resources.link import EndReport, P4Link


class Outcome(NamedTuple):
    reports: dict[int, EndReport | None]  # By the index of the end.
    faults: list[str]  # The reasons of what should be tried again.


def paths_of(link: P4Link, side: Side) -> list[Path]:
    """A link has no port while an agent is too old to echo."""
    return [Path.of(each) for each in side.pieces if isinstance(each, Tunnel) and link.status.udp_port]


class Ends:
    def __init__(self, machine: Machine, interfaces: Interfaces, paths: Paths) -> None:
        self._machine = machine
        self._interfaces = interfaces
        self._paths = paths
        self._filters = machine.ports.panel.filters
        self._shaping = Shaping(machine.ports.panel.kernel)

    async def join(self, link: P4Link, sides: Sequence[Side], step: str | None) -> Outcome:
        """`step` is that of a move, which an end reports once its other route is in order too."""
        faults: dict[Side, EndReport] = {}
        rivals: dict[Side, str | None] = {}
        made: set[int] = set()
        for side in sides:
            try:
                if await self._make(link, side, sides) and not side.is_aside:
                    made.add(side.index)
                await self._set_up(link, side)
                rivals[side] = await self._filters.rival(side.names)
            except NoInterface as error:
                faults[side] = EndReport(reason=error.reason, message=str(error))
            except HostError as error:
                message = f"cannot make the link's interfaces on {self._machine.name}: {error}"
                if isinstance(error, Refused) and error.number == errno.EADDRINUSE:
                    message += (
                        "; something else has the link's UDP port, so give the agents another --vxlan-port"
                    )
                faults[side] = EndReport(reason=Reason.HOST_ERROR, message=message)
        said: dict[int, EndReport | None] = {}
        for side in (each for each in sides if not each.is_aside):
            report = faults.get(side) or self._report(link, side, rivals[side])
            if report is None:
                report = None if side.index in made else link.status.ends[side.index].report
            elif report.reason == Reason.JOINED and step:
                own = [each for each in sides if each.index == side.index]
                report = report.but(step=step) if self._is_prepared(link, own, faults) else report
            said[side.index] = report
        lacks = [Reason.UNSUPPORTED for each in sides if self._shaping.lack(each.socket)]
        return Outcome(said, [*lacks, *(each.reason for each in faults.values())])

    async def _make(self, link: P4Link, side: Side, sides: Sequence[Side]) -> bool:
        """Returns whether the end itself was made, which a transit is no part of."""
        uid = link.metadata.uid
        await self._interfaces.remove_all_but(uid, (piece for each in sides for piece in each.pieces))
        made = [piece for piece in side.pieces if await self._interfaces.make(uid, piece)]
        return any(piece != side.transit for piece in made)

    async def _set_up(self, link: P4Link, side: Side) -> None:
        """A pod hears each of its sockets, and sends on that of the link's own route. Switches follow the flags."""
        interfaces, filters, veth = self._interfaces, self._filters, side.in_pod and side.in_pod.names[0]
        for name in side.names:
            await filters.drop_the_rest(name)
        if side.transit:
            await interfaces.set_up(side.transit.names[0], is_aside=True)
        if side.carrier:
            await self._shaping.give(side.socket, Shape.of(link.spec))
            if veth:
                await filters.redirect(side.socket, veth)
            await interfaces.set_up(side.socket, not link.spec.down, side.is_aside)
        if side.in_pod and veth and not side.is_aside:
            if side.carrier:
                await filters.redirect(veth, side.socket)
            path = self._own_path(link, side)
            is_open = self._paths.passes(path.small) if path else True
            if present := self._machine.ports.links.get(veth):
                await interfaces.set_up(veth, reports.has_carrier(link, side, present, is_open))
            await interfaces.keep_configured(side.in_pod)

    def _report(self, link: P4Link, side: Side, rival: str | None) -> EndReport | None:
        """The gravest thing first. None while something is not known yet."""
        machine, present = self._machine, self._machine.ports.links
        if link.spec.down:
            return EndReport(reason=Reason.SET_DOWN)
        if not side.carrier or not all(name in present for name in side.names):
            return None
        own = (
            reports.on_pod(side, present[side.in_pod.names[0]])
            if side.in_pod
            else reports.on_program(link, side, machine.switches, present)
        )
        if own and own.reason not in (Reason.JOINED, Reason.JOINING):
            return own
        if lack := self._shaping.lack(side.socket):
            return EndReport(reason=Reason.UNSUPPORTED, message=f"the kernel of {machine.name} {lack}")
        if rival:
            return EndReport(reason=Reason.INTERCEPTED, message=f"on {machine.name}, {rival}")
        path = self._own_path(link, side)
        way = reports.on_path(path, self._paths.passes) if path else reports.JOINED
        return own if way == reports.JOINED else way

    def _own_path(self, link: P4Link, side: Side) -> Path | None:
        return paths_of(link, side)[0] if isinstance(side.carrier, Tunnel) and link.status.udp_port else None

    def _is_prepared(self, link: P4Link, sides: Sequence[Side], faults: dict[Side, EndReport]) -> bool:
        """An old route is given up even if it leads nowhere by now."""
        is_old = link.status.other and link.status.other.is_old
        return faults.keys().isdisjoint(sides) and bool(
            is_old or all(self._paths.passes(path) for side in sides for path in paths_of(link, side))
        )
