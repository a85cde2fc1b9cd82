"""Keeps one machine's interfaces as its links want them, and reports on each end."""

import asyncio
import logging
from collections.abc import Mapping, Sequence
from http import HTTPStatus

from p4fleet_agent.errors import HostError
from p4fleet_agent.links.interfaces import Interfaces
from p4fleet_agent.links.plan import Piece, Side, is_of_a_link, sides_of
from p4fleet_agent.links.pods import NoInterface
from p4fleet_agent.links.reports import report_on
from p4fleet_agent.machine.machine import Machine
from p4fleet_agent.ports.inventory import Link
from p4fleet_api.kube import kinds
from p4fleet_api.kube.client import Api, ApiError, ignoring
from p4fleet_api.kube.mirror import Key, Mirror
from p4fleet_api.resources.conditions import Reason
from p4fleet_api.resources.link import EndReport, P4Link
from p4fleet_api.server.tasks import until_first_ends

log = logging.getLogger(__name__)
_FIRST_RETRY, _LAST_RETRY = 0.05, 60.0  # A pod often starts a moment after its link has come.
_AT_ONCE = 4
Faults = dict[Piece, EndReport]


class Wiring:
    def __init__(self, api: Api, links: Mirror[P4Link], machine: Machine) -> None:
        self._api = api
        self._links = links
        self._machine = machine
        stand_ins = bool(machine.settings.network_namespace)
        self._interfaces = Interfaces(machine.host, machine.ports.panel.owner, stand_ins)
        self._changed = asyncio.Event()
        self._lanes = asyncio.Semaphore(_AT_ONCE)

    async def run(self) -> None:
        """Cancelling it leaves every link as it is."""
        await self._machine.opened.wait()
        await self._links.synced.wait()
        self._links.listeners.append(self._on_link)
        try:
            await self._keep_reconciling()
        finally:
            self._links.listeners.remove(self._on_link)

    async def remove_all(self) -> None:
        await self._interfaces.remove(self._interfaces.ours(await self._interfaces.read()))

    def _on_link(self, key: Key, old: P4Link | None, new: P4Link | None) -> None:
        if any(each and self._is_here(each) for each in (old, new)):
            self._changed.set()

    def _is_here(self, link: P4Link) -> bool:
        others = link.status.other.ends if link.status.other else []
        return any(end.node == self._machine.name for end in (*link.status.ends, *others))

    async def _keep_reconciling(self) -> None:
        pause = _FIRST_RETRY
        while True:
            pause = _FIRST_RETRY if self._changed.is_set() else min(2 * pause, _LAST_RETRY)
            self._changed.clear()
            looked, is_done = self._machine.ports.looked, False
            try:
                is_done = await self._reconcile()
            except (HostError, ApiError) as error:
                log.warning("links of %s: %s", self._machine.name, error)
            await until_first_ends(
                self._changed.wait(), looked.wait(), asyncio.sleep(_LAST_RETRY if is_done else pause)
            )

    async def _reconcile(self) -> bool:
        """Returns whether all could be made."""
        machine = self._machine
        here = [link for _, link in self._links.items() if self._is_here(link)]
        if not here and not any(map(is_of_a_link, machine.ports.links)):
            return True
        # An edit waits until the controller has looked at it.
        left_alone = {each.metadata.uid for each in here if not each.is_resolved}
        left_alone |= {each.uid for each in self._links.unreadable.values()}
        wanted = [
            (link, sides_of(link, machine.name, machine.settings.vxlan_port))
            for link in here
            if link.metadata.uid not in left_alone
        ]
        present = await self._interfaces.read()
        whole = {
            piece
            for link, sides in wanted
            for piece in _pieces(sides)
            if self._interfaces.is_whole(link.metadata.uid, piece, present)
        }
        kept = {name for piece in whole for name in piece.names}
        ours = self._interfaces.ours(present)
        if strays := [name for name, uid in ours.items() if name not in kept and uid not in left_alone]:
            await self._interfaces.remove(strays)
        missing = {piece for _, sides in wanted for piece in _pieces(sides)} - whole
        faults: Faults = {}
        await asyncio.gather(*(self._make(link, sides, missing, faults) for link, sides in wanted))
        turned = [await self._change_lanes(sides, whole, present) for _, sides in wanted]
        if missing - faults.keys() or any(turned) or strays:
            machine.ports.look_soon.set()  # So that the switches open their new ports.
            present = await self._interfaces.read()
        await self._interfaces.keep_configured(whole, missing, present)
        for link, sides in wanted:
            await self._report(link, sides, present, missing, faults)
        return not faults

    async def _make(self, link: P4Link, sides: Sequence[Side], missing: set[Piece], faults: Faults) -> None:
        """Makes those of its pieces that are missing, and adds to `faults`."""
        pieces = [each for each in _pieces(sides) if each in missing]
        async with self._lanes:
            for piece in pieces:
                try:
                    await self._interfaces.make(piece, _is_aside(piece, sides))
                except NoInterface as error:
                    faults[piece] = EndReport(reason=error.reason, message=str(error))
                except HostError as error:
                    faults[piece] = self._host_fault(error)
            if not (made := [each for each in pieces if each not in faults]):
                return
            try:
                await self._splice([each for each in sides if faults.keys().isdisjoint(each.pieces)])
                await self._interfaces.label(link.metadata.uid, made)
            except HostError as error:
                faults |= dict.fromkeys(made, self._host_fault(error))

    async def _splice(self, sides: Sequence[Side]) -> None:
        """A pod hears each of its sockets, and sends on that of the link's own route."""
        pods = [(each, each.in_pod.names[0]) for each in sides if each.in_pod and each.carrier]
        inward = [(each.socket, veth) for each, veth in pods]
        await self._machine.ports.panel.redirect(
            inward + [(veth, each.socket) for each, veth in pods if not each.is_aside]
        )

    async def _change_lanes(
        self, sides: Sequence[Side], whole: set[Piece], present: Mapping[str, Link]
    ) -> bool:
        """Once the other route has become the link's own. The switches follow the marks. Returns whether it had."""
        flags = {
            name: each.is_aside
            for each in sides
            if each.carrier in whole and present[name := each.socket].is_aside != each.is_aside
        }
        if flags:
            await self._splice([each for each in sides if whole.issuperset(each.pieces)])
            await self._interfaces.set_aside(flags)
        return bool(flags)

    def _host_fault(self, error: HostError) -> EndReport:
        message = f"cannot make the link's interfaces on {self._machine.name}: {error}"
        return EndReport(reason=Reason.HOST_ERROR, message=message)

    async def _report(
        self,
        link: P4Link,
        sides: Sequence[Side],
        present: Mapping[str, Link],
        missing: set[Piece],
        faults: Faults,
    ) -> None:
        ends = list(link.status.ends)
        step = link.status.other.step if link.status.other else None
        for side in (each for each in sides if not each.is_aside):
            own = _pieces([each for each in sides if each.index == side.index])
            so_far = ends[side.index].report if missing.isdisjoint({side.carrier, side.in_pod}) else None
            fault = next(
                (faults[each] for each in (side.carrier, side.in_pod) if each and each in faults), None
            )
            taken = step if faults.keys().isdisjoint(own) else None
            report = fault or report_on(side, self._machine.switches, present, so_far, taken)
            ends[side.index] = ends[side.index].but(report=report)
        if ends != link.status.ends:
            with ignoring(HTTPStatus.CONFLICT, HTTPStatus.NOT_FOUND):  # Then the watch brings a change.
                status = link.status.but(ends=ends)
                self._links.put(await self._api.put_status(kinds.LINK, link.metadata, status))


def _pieces(sides: Sequence[Side]) -> list[Piece]:
    """Two sides on one node share their cable."""
    return list(dict.fromkeys(piece for side in sides for piece in side.pieces))


def _is_aside(piece: Piece, sides: Sequence[Side]) -> bool:
    return any(piece == each.transit or (piece == each.carrier and each.is_aside) for each in sides)
