"""Keeps one machine's interfaces as its links want them. A link has a worker, which runs when something has changed."""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass, field
from http import HTTPStatus

from p4fleet_agent.errors import HostError
from p4fleet_agent.links import paths
from p4fleet_agent.links.ends import Ends, paths_of
from p4fleet_agent.links.interfaces import Interfaces
from p4fleet_agent.links.paths import Path, Paths
from p4fleet_agent.links.plan import Side, Tunnel, sides_of
from p4fleet_agent.links.shaping import Shape
from p4fleet_agent.machine.machine import Machine
from p4fleet_api.kube import kinds
from p4fleet_api.kube.client import Api, ApiError, ignoring
from p4fleet_api.kube.mirror import Key, Mirror, Unreadable
from p4fleet_api.model import Json
from p4fleet_api.resources.conditions import Reason
from p4fleet_api.resources.link import P4Link
from p4fleet_api.server.tasks import until_first_ends
from p4fleet_api.server.workers import Workers

_FIRST_RETRY = 0.05  # A pod often starts a moment after its link has come.
_LAST_RETRY: dict[str, float] = {
    Reason.END_DOWN: 2,
    Reason.END_REFUSED: 15,
    Reason.HOST_ERROR: 15,
    Reason.UNSUPPORTED: 15,
}
_UNWATCHED_SECONDS = 30
_LINGER_SECONDS = 10
_WRITES_IN_FLIGHT = 4


@dataclass
class _Known:
    """A link that has, or is to have, interfaces here."""

    key: Key
    sides: list[Side] = field(default_factory=list)
    paths: list[Path] = field(default_factory=list)
    step: str | None = None  # Of a move.
    step_since: float = 0
    pause: float = _FIRST_RETRY
    timer: asyncio.TimerHandle | None = None


def _layout(link: P4Link) -> object:
    """All that its plan depends on, which the reports are not."""
    status = link.status
    places = [(end.uid, end.node, end.address) for end in status.ends]
    return status.observed_generation, places, status.vni, status.udp_port, status.lane, status.other


class Wiring:
    def __init__(self, api: Api, links: Mirror[P4Link], machine: Machine) -> None:
        self._api = api
        self._links = links
        self._machine = machine
        self._workers = Workers(self._reconcile)
        self._known: dict[str, _Known] = {}  # By UID.
        self._interfaces = Interfaces(machine, self._poke)
        self._paths = Paths(machine, self._interfaces, self._on_paths)
        self._ends = Ends(machine, self._interfaces, self._paths)
        self._changing = asyncio.Lock()  # A port's interface may pass from one link to another.
        self._writes = asyncio.Semaphore(_WRITES_IN_FLIGHT)

    async def run(self) -> None:
        """Cancelling it leaves every link as it is."""
        await self._machine.opened.wait()
        await self._links.synced.wait()
        self._links.listeners.append(self._on_link)
        self._links.unreadable_listeners.append(self._on_unreadable)
        self._machine.ports.on_joined = self._interfaces.tell_of
        try:
            for key, link in self._links.items():
                self._on_link(key, None, link)
            await self._take_over()
            await until_first_ends(
                self._workers.run(lambda: [*{*self._known, *self._interfaces.names} - {paths.OWNER}]),
                self._paths.run(),
                self._follow_switches(),
            )
        finally:
            self._links.listeners.remove(self._on_link)
            self._links.unreadable_listeners.remove(self._on_unreadable)

    async def remove_all(self) -> None:
        for uid in list(self._interfaces.names):
            await self._interfaces.remove_all_but(uid, [])

    async def drops(self) -> dict[Key, int]:
        """For each link to another node, the frames that came out of its tunnel and that nothing took."""
        tunnels = {
            each.key: side.socket
            for each in self._known.values()
            for side in each.sides
            if isinstance(side.carrier, Tunnel) and not side.is_aside
        }
        counts = await self._machine.ports.panel.filters.dropped() if tunnels else {}
        return {key: counts[name] for key, name in tunnels.items() if name in counts}

    async def _take_over(self) -> None:
        """Interfaces whose link the watch lacks may be in use all the same."""
        while True:
            with suppress(HostError, ApiError):
                await self._interfaces.remove_half_made()
                if unknown := self._interfaces.names.keys() - self._known.keys() - {paths.OWNER}:
                    for raw in await self._api.list(kinds.LINK):
                        if raw["metadata"]["uid"] in unknown:
                            self._known.setdefault(raw["metadata"]["uid"], _Known(Key.of(raw)))
                            with suppress(ValueError):  # So that its far end goes on getting echoes.
                                self._on_link(Key.of(raw), None, P4Link.model_validate(raw))
                return
            await self._machine.ports.looked.wait()

    def _poke(self, uid: str) -> None:
        if uid != paths.OWNER:
            self._workers.poke(uid)

    def _on_link(self, key: Key, old: P4Link | None, new: P4Link | None) -> None:
        link = new or old
        assert link
        uid = link.metadata.uid
        if new and any(end.node == self._machine.name for end in new.status.all_ends):
            self._known.setdefault(uid, _Known(key))
        if known := self._known.get(uid):
            if new and new.is_resolved and not (old and known.sides and _layout(old) == _layout(new)):
                self._plan(known, new)
            self._poke(uid)

    def _plan(self, known: _Known, link: P4Link) -> None:
        known.sides = sides_of(link, self._machine.name, self._machine.settings.vxlan_port)
        known.paths, before = [path for side in known.sides for path in paths_of(link, side)], known.paths
        self._paths.use(before, known.paths)
        if (step := link.status.other.step if link.status.other else None) != known.step:
            known.step, known.step_since = step, time.monotonic()

    def _on_unreadable(self, key: Key, old: Unreadable | None, new: Unreadable | None) -> None:
        if old and old.uid in self._known:
            self._poke(old.uid)

    def _on_paths(self, changed: set[Path]) -> None:
        for uid, known in self._known.items():
            if any(each in changed or each.small in changed for each in known.paths):
                self._poke(uid)

    async def _follow_switches(self) -> None:
        seen: set[tuple[str, object]] = set()
        while True:
            before, seen = seen, {(each.uid, (each.id, each.state)) for each in self._machine.switches}
            if changed := {uid for uid, _ in before ^ seen}:
                for uid, known in self._known.items():
                    if any(side.uid in changed for side in known.sides):
                        self._poke(uid)
            await self._machine.ports.looked.wait()

    async def _reconcile(self, uid: str) -> None:
        known = self._known.get(uid)
        link = self._links.get(known.key) if known else None
        if known and link and link.metadata.uid == uid and known.sides:
            # An edit waits until the controller has looked at it.
            if link.is_resolved and known.key not in self._links.unreadable:
                await self._join(known, link)
        elif known and not (link and link.is_resolved) and await self._is_still_here(uid, known.key):
            self._again(uid, known, _UNWATCHED_SECONDS)
        else:
            await self._leave(uid, known, link)

    async def _is_still_here(self, uid: str, key: Key) -> bool:
        """A link also leaves the watch when somebody removes its labels, and only the API server can say which it was."""

        def is_here(raw: Json) -> bool:
            status = raw.get("status", {})
            ends = (*status.get("ends", ()), *status.get("other", {}).get("ends", ()))
            return raw["metadata"]["uid"] == uid and any(
                end.get("node") == self._machine.name for end in ends
            )

        async with self._writes:
            listed = await self._api.list(
                kinds.LINK, key.namespace, fieldSelector=f"metadata.name={key.name}"
            )
        return any(map(is_here, listed))

    async def _leave(self, uid: str, known: _Known | None, seen: P4Link | None) -> None:
        async with self._changing:
            if known and self._links.get(known.key) is not seen:
                return self._poke(uid)
            if known:
                self._paths.use(self._known.pop(uid).paths, [])
            try:
                await self._interfaces.remove_all_but(uid, [])
            except HostError:
                asyncio.get_running_loop().call_later(_LAST_RETRY[Reason.HOST_ERROR], self._poke, uid)

    async def _join(self, known: _Known, link: P4Link) -> None:
        uid, other = link.metadata.uid, link.status.other
        async with self._changing:
            if self._links.get(known.key) is not link:  # It is poked again.
                return
            # An old route must stay until the frames that wait in its queues are through.
            linger = min(Shape.of(link.spec).longest_wait, _LINGER_SECONDS) if other and other.is_old else 0
            left = known.step_since + linger - time.monotonic()
            reports, faults = await self._ends.join(link, known.sides, known.step if left <= 0 else None)
        longest = [_LAST_RETRY[reason] for reason in faults]
        known.pause = min(2 * known.pause, *longest) if longest else _FIRST_RETRY / 2
        if longest or left > 0:
            self._again(uid, known, known.pause if longest else left)
        ends = [end.but(report=reports.get(index, end.report)) for index, end in enumerate(link.status.ends)]
        if ends != link.status.ends:
            async with self._writes:
                if self._links.get(known.key) is link:
                    with ignoring(
                        HTTPStatus.CONFLICT, HTTPStatus.NOT_FOUND
                    ):  # Then the watch brings a change.
                        status = link.status.but(ends=ends)
                        self._links.put(await self._api.put_status(kinds.LINK, link.metadata, status))

    def _again(self, uid: str, known: _Known, seconds: float) -> None:
        if known.timer:
            known.timer.cancel()
        known.timer = asyncio.get_running_loop().call_later(seconds, self._poke, uid)
