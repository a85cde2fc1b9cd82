"""Our tc filters on the way in to an interface, beside those of other tools.

linux/pkt_cls.h and linux/tc_act/tc_mirred.h have the layouts and the numbers.
"""

import errno
import itertools
import socket
import struct
from collections.abc import Sequence
from typing import NamedTuple

from p4fleet_agent.errors import HostError
from p4fleet_agent.ports.kernel import (
    CLSACT,
    DELETE_FILTER,
    DELETE_QUEUE,
    GET_FILTER,
    GET_QUEUE,
    NEW_FILTER,
    NEW_QUEUE,
    TC,
    Kernel,
    Part,
    unless,
)
from p4fleet_agent.ports.netlink import CREATE, EXCLUSIVE, LIST, REPLACE, attribute, attributes, number, text

_REDIRECT, _DROP = 4404, 4405  # Their preferences. A redirect goes before that if another tool's filter does.
_COOKIE = b"p4fleet"
_INGRESS, _EGRESS, _HOLDER = 0xFFFFFFF2, 0xFFFFFFF3, 0xFFFF0000
_KIND, _OPTIONS, _STATISTICS, _CHAIN = 1, 2, 7, 11
_MIRRED = struct.Struct("=8xi8xiI")  # Its verdict, what it does, and to which interface.
_QUEUE = struct.Struct("=8xI4xI")  # Drops, and frames over the limit.
_ALL_PROTOCOLS = socket.htons(3)


class _Redirect(NamedTuple):
    handle: int
    selector: bytes
    target: int
    refused: int  # mirred counts a frame that the target did not take as over the limit.


class _Filter(NamedTuple):
    """All that has one preference."""

    preference: int
    kind: str
    redirects: list[_Redirect]  # Ours.

    @property
    def is_foreign(self) -> bool:
        return not self.redirects and self.preference not in (_REDIRECT, _DROP)


def _selectors(remote: bytes) -> list[bytes]:
    """For u32, which reads from the end of the Ethernet header. A frame may end there.

    What comes out of a tunnel still has the outer IP header before it, or 4 bytes further if a VLAN tag was taken off.
    """
    keys = [(b"\xff" * 4, remote, -38), (b"\xff" * 4, remote, -42)] if remote else [(bytes(4), bytes(4), -4)]
    return [struct.pack("=BxB13x4s4si4x", 1, 1, *key) for key in keys]


class Filters:
    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self._known: dict[str, list[_Filter] | None] = {}
        kernel.listeners.append(self._forget)

    def _forget(self, name: str, part: Part) -> None:
        if part == "filters":
            self._known.pop(name, None)

    async def leads(self, start: str, end: str) -> bool:
        """Whether there is nothing for `redirect` to do."""
        redirects = self._in_place(start, await self._of(start))
        return bool(redirects) and all(self._kernel.names.get(each.target) == end for _, each in redirects)

    async def redirect(self, start: str, end: str) -> bool:
        """Each frame takes the old way or the new. Returns whether `start` got a qdisc for it.

        From a tunnel, only what its far end has sent is taken.
        """
        if await self.leads(start, end):
            return False
        chain = await self._of(start)
        is_new = not chain and await self._add_holder(start)
        if redirects := self._in_place(start, chain):
            for preference, each in redirects:
                await self._put_redirect(start, end, preference, each.selector, each.handle)
            return is_new
        first = min([_DROP, *(each.preference for each in chain if each.is_foreign)])
        choices = itertools.chain(range(first - 1, 0, -1), range(_REDIRECT, 0, -1))
        preference = next(free for free in choices if all(each.preference != free for each in chain))
        for selector in _selectors(self._kernel.links[start].remote if start in self._kernel.links else b""):
            await self._put_redirect(start, end, preference, selector)
        await self._remove(start, chain)
        return is_new

    async def unplug(self, name: str) -> None:
        await self._remove(name, await self._of(name))

    async def drop_the_rest(self, name: str, but_ethertype: int | None = None) -> None:
        """What no redirect takes must not reach the node's own stack. Classic BPF works without act_gact."""
        chain = await self._of(name)
        if any(each.preference == _DROP for each in chain):
            return
        if not chain:
            await self._add_holder(name)
        passing = [(0x28, 0, 0, 12), (0x15, 0, 1, but_ethertype), (6, 0, 0, 0)] if but_ethertype else []
        code = [struct.pack("=HBBI", *each) for each in (*passing, (6, 0, 0, 2))]
        options = attribute(4, struct.pack("=H", len(code))) + attribute(5, *code) + attribute(8, 1)
        body = self._address(name, _DROP) + attribute(_KIND, "bpf") + attribute(_OPTIONS, options)
        await self._kernel.ask(f"add a bpf filter to {name}", NEW_FILTER, body, CREATE | EXCLUSIVE)

    async def rival(self, names: Sequence[str]) -> str | None:
        """Says which filter of another tool's we cannot get ahead of."""
        for name in names:
            for each in await self._of(name):
                if each.is_foreign and each.preference == 1:
                    return (
                        f"another tool's {each.kind} filter gets the frames of {name} first, at preference 1; "
                        f"see `tc filter show dev {name} ingress`"
                    )
        return None

    async def refused(self, name: str) -> int:
        """How many frames its redirect could not hand on."""
        return sum(redirect.refused for each in await self._read(name) for redirect in each.redirects)

    async def dropped(self) -> dict[str, int]:
        """By interface, how many frames a filter has dropped."""
        counts = {}
        for _, body in await self._kernel.ask("list the qdiscs", GET_QUEUE, bytes(TC.size), LIST):
            index, _, parent, _ = TC.unpack_from(body)
            if parent == CLSACT and (name := self._kernel.names.get(index)):
                counts[name] = _QUEUE.unpack(attributes(attributes(body, TC.size)[_STATISTICS])[3])[0]
        return counts

    async def remove_holder(self, name: str) -> None:
        """Unless another tool has come to use it."""
        if name in self._kernel.links and not await self._read(name) + await self._read(name, _EGRESS):
            with unless(errno.ENOENT, errno.EINVAL, errno.ENODEV):
                body = TC.pack(self._index(name), 0, CLSACT, 0)
                await self._kernel.ask(f"remove the qdisc of {name}", DELETE_QUEUE, body)

    def _in_place(self, name: str, chain: Sequence[_Filter]) -> list[tuple[int, _Redirect]]:
        """Our redirects with their preference, if at most their target must change."""
        own = [(each.preference, redirect) for each in chain for redirect in each.redirects]
        if not own or name not in self._kernel.links:
            return []
        is_behind = chain[0].is_foreign and chain[0].preference > 1
        is_right = [each.selector for _, each in own] == _selectors(self._kernel.links[name].remote)
        return own if is_right and not is_behind else []

    async def _add_holder(self, name: str) -> bool:
        """It is clsact, which is what other tools ask for, and cannot have beside an ingress qdisc."""
        with unless(errno.EEXIST):
            body = TC.pack(self._index(name), _HOLDER, CLSACT, 0) + attribute(_KIND, "clsact")
            await self._kernel.ask(f"add a clsact qdisc to {name}", NEW_QUEUE, body, CREATE | EXCLUSIVE)
            return True
        return False

    async def _put_redirect(
        self, start: str, end: str, preference: int, selector: bytes, handle: int = 0
    ) -> None:
        stolen, redirect_out = 4, 1
        mirred = attribute(2, attribute(2, _MIRRED.pack(stolen, redirect_out, self._index(end))))
        action = attribute(1, attribute(1, "mirred"), mirred, attribute(6, _COOKIE))
        body = self._address(start, preference, handle) + attribute(_KIND, "u32")
        body += attribute(_OPTIONS, attribute(5, selector), attribute(7, action))
        await self._kernel.ask(f"redirect {start} to {end}", NEW_FILTER, body, CREATE | REPLACE)

    async def _remove(self, name: str, chain: Sequence[_Filter]) -> None:
        for each in chain:
            if each.redirects and name in self._kernel.links:
                with unless(errno.ENOENT, errno.EINVAL, errno.ENODEV):
                    body = self._address(name, each.preference)
                    await self._kernel.ask(f"remove the redirect of {name}", DELETE_FILTER, body)

    def _index(self, name: str) -> int:
        if name not in self._kernel.links:
            raise HostError(f"there is no interface {name}")
        return self._kernel.links[name].number

    def _address(self, name: str, preference: int, handle: int = 0) -> bytes:
        return TC.pack(self._index(name), handle, _INGRESS, preference << 16 | _ALL_PROTOCOLS)

    async def _of(self, name: str) -> list[_Filter]:
        if (chain := self._known.get(name)) is None and name in self._kernel.links:
            self._known[name] = None  # An event takes this away, and then what we read is not kept.
            chain = await self._read(name)
            if name in self._known:
                self._known[name] = chain
        return chain or []

    async def _read(self, name: str, parent: int = _INGRESS) -> list[_Filter]:
        """In the order in which they see a frame."""
        if name not in self._kernel.links:
            return []
        chain: dict[int, _Filter] = {}
        asked = TC.pack(self._index(name), 0, parent, 0)
        for _, body in await self._kernel.ask(f"list the filters of {name}", GET_FILTER, asked, LIST):
            (_, handle, _, info), said = TC.unpack_from(body), attributes(body, TC.size)
            preference = info >> 16 | number(said.get(_CHAIN)) << 16  # Frames begin in chain 0.
            found = chain.setdefault(preference, _Filter(preference, text(said.get(_KIND)), []))
            options = attributes(said.get(_OPTIONS, b"")) if found.kind == "u32" else {}
            action = attributes(attributes(options.get(7, b"")).get(1, b""))
            if text(action.get(1)) == "mirred" and (action.get(6) == _COOKIE or preference == _REDIRECT):
                target = _MIRRED.unpack(attributes(action[2])[2])[2]
                refused = _QUEUE.unpack(attributes(action[4])[3])[1]
                found.redirects.append(_Redirect(handle, options[5], target, refused))
        return sorted(chain.values())
