"""Finds each link's ends, gives a port or an interface to one link only, and sums up the agents' reports."""

import asyncio
import secrets
from collections import deque
from contextlib import AsyncExitStack
from weakref import WeakValueDictionary

from p4fleet_api.kube import kinds
from p4fleet_api.kube.index import Index
from p4fleet_api.kube.mirror import Key
from p4fleet_api.resources.conditions import Reason
from p4fleet_api.resources.link import (
    AGENT_LABELS,
    LINK_VNIS,
    End,
    EndStatus,
    LinkStatus,
    P4Link,
    agent_label,
)
from p4fleet_api.resources.node import P4Node
from p4fleet_api.server.workers import Workers
from p4fleet_controller.context import Context
from p4fleet_controller.links.status import Found, Verdict, refused, resolved

_IN_FLIGHT = 8


def _key(link: P4Link) -> Key:
    return Key(link.metadata.namespace, link.metadata.name)


def _vnis_of(link: P4Link) -> list[str]:
    other = link.status.other
    return [
        str(each - each % 2)
        for each in (link.status.vni, other and other.vni, other and other.transit)
        if isinstance(each, int)
    ]


class LinkResolver:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._watches = watches = context.watches
        self._workers = Workers(self._reconcile)
        self._end_locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._writes = asyncio.Semaphore(_IN_FLIGHT)
        self._latest_vnis: deque[int] = deque(maxlen=1024)  # The watch may not show these yet.
        self._holding = Index(
            watches.links, lambda link: (f"{link.metadata.namespace}/{end.holds}" for end in link.status.ends)
        )
        self._with_vni = Index(watches.links, _vnis_of)
        watches.links.listeners.append(self._on_link)
        watches.programs.listeners.append(lambda key, *_: self._poke(watches.links_of(key, is_pod=False)))
        watches.pods.listeners.append(lambda key, *_: self._poke(watches.links_of(key, is_pod=True)))
        watches.p4nodes.listeners.append(self._on_p4node)
        watches.liveness.listeners.append(lambda _: self._poke_all())

    async def run(self) -> None:
        await self._workers.run(lambda: [key for key, _ in self._watches.links.items()])

    def _poke(self, links: list[P4Link]) -> None:
        for link in links:
            self._workers.poke(_key(link))

    def _poke_all(self) -> None:
        self._poke([link for _, link in self._watches.links.items()])

    def _on_p4node(self, key: Key, old: P4Node | None, new: P4Node | None) -> None:
        before, after = (
            each and (each.agent, each.status.address, each.status.vxlan_port) for each in (old, new)
        )
        if before != after:
            self._poke_all()

    def _on_link(self, key: Key, old: P4Link | None, new: P4Link | None) -> None:
        self._workers.poke(key)
        held, holds = ({end.holds for end in each.status.ends} if each else set() for each in (old, new))
        if held - holds:  # Another link may be waiting for that.
            self._poke([link for _, link in self._watches.links.items() if not link.status.ends])

    async def _reconcile(self, key: Key) -> None:
        links = self._watches.links
        if (link := links.get(key)) is None:
            return
        async with AsyncExitStack() as stack:
            # Links that name the same port take turns, or both could be given it.
            for end in sorted({f"{key.namespace}/{each}" for each in link.spec.ends}):
                await stack.enter_async_context(self._end_locks.setdefault(end, asyncio.Lock()))
            await stack.enter_async_context(self._writes)
            if links.get(key) is not link:  # It is poked again.
                return
            if key not in links.unreadable and (status := self._status_of(link)) != link.status:
                self._context.leadership.check()
                links.put(await self._context.api.put_status(kinds.LINK, link.metadata, status))
            if link := links.get(key):
                await self._label(link)

    async def _label(self, link: P4Link) -> None:
        """After the status, so that an agent hears why a link leaves its watch."""
        wanted = {agent_label(end.agent) for end in link.status.all_ends if end.agent}
        has = {each for each in link.metadata.labels if each.startswith(AGENT_LABELS)}
        if has != wanted:
            self._context.leadership.check()
            metadata = {"uid": link.metadata.uid, "labels": dict.fromkeys(has) | dict.fromkeys(wanted, "")}
            self._watches.links.put(
                await self._context.api.patch(kinds.LINK, *_key(link), {"metadata": metadata})
            )

    def _status_of(self, link: P4Link) -> LinkStatus:
        namespace = link.metadata.namespace
        for end in link.spec.ends:
            for rival in self._holding[f"{namespace}/{end}"]:
                if rival.metadata.uid != link.metadata.uid:
                    message = f"{end} has link {rival.metadata.name}; delete that, or choose another"
                    return refused(link, Verdict(Reason.END_TAKEN, message))
        return resolved(link, [self._find(namespace, end) for end in link.spec.ends], self._new_vni)

    def _new_vni(self) -> int:
        while self._with_vni[str(vni := secrets.choice(LINK_VNIS))] or vni in self._latest_vnis:
            pass
        self._latest_vnis.append(vni)
        return vni

    def _find(self, namespace: str, end: End) -> Found:
        watches, key = self._watches, Key(namespace, end.name)
        if end.program and (program := watches.programs.get(key)):
            found, to = (
                self._on_node(end, program.metadata.uid, program.status.node),
                program.status.moving_to,
            )
            return found._replace(coming=self._on_node(end, program.metadata.uid, to).place) if to else found
        pod = watches.pods.get(key) if end.pod else None
        if pod is None:
            return _nowhere(end, Reason.END_MISSING, f"there is no {end.owner} in namespace {namespace}")
        if pod.host_network:
            return _nowhere(end, Reason.END_REFUSED, f"{end.owner} has hostNetwork; link a pod without it")
        if pod.finished:
            return _nowhere(end, Reason.END_MISSING, f"{end.owner} has ended")
        return self._on_node(end, pod.workload.uid, pod.node)

    def _on_node(self, end: End, uid: str, node: str | None) -> Found:
        if node is None:
            return _nowhere(end, Reason.END_MISSING, f"{end.owner} is on no node yet")
        p4node = self._watches.p4nodes.get(Key("", node))
        if p4node is None:
            return _nowhere(end, Reason.NO_AGENT, f"{end.owner} is on {node}, which has no p4fleet agent")
        place = EndStatus(
            holds=str(end), uid=uid, node=node, agent=p4node.agent, address=p4node.status.address
        )
        found = Found(place, udp_port=p4node.status.vxlan_port)
        if node not in self._watches.liveness.alive:
            silence = f"{end.owner} is on {node}, whose agent is silent; frames may still pass"
            return found._replace(obstacle=Verdict(Reason.NODE_LOST, silence))
        return found


def _nowhere(end: End, reason: Reason, message: str) -> Found:
    return Found(EndStatus(holds=str(end)), Verdict(reason, message))
