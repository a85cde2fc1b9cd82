"""A link's bandwidth, delay and loss, as qdiscs on the way out of each of its sockets.

A frame that waits in tbf still counts against the socket that sent it, even beyond the patch panel. So a sender that
blocks, as BMv2 does, is held up, and its own queue grows. netem frees the sender of each frame that it delays.
linux/pkt_sched.h has the layouts and the numbers.
"""

import errno
import struct
from typing import NamedTuple

from p4fleet_agent.ports.kernel import DELETE_QUEUE, NEW_QUEUE, TC, Kernel, Part, unless
from p4fleet_agent.ports.netlink import CREATE, REPLACE, attribute
from p4fleet_api.resources.link import LinkSpec

_ROOT, _TBF, _NETEM = 0xFFFFFFFF, 0x4404 << 16, 0x4405 << 16
_MAX = 0xFFFFFFFF
_QUEUE_BYTES = 256 << 10  # More than a socket may have under way by default, so it waits and loses nothing.
_DELAYED_FRAMES = 1 << 15
_HEADERS = 22  # With two VLAN tags.


class Shape(NamedTuple):
    bytes_per_second: int
    microseconds: int
    loss_percent: float
    mtu: int

    @classmethod
    def of(cls, spec: LinkSpec) -> "Shape":
        return cls(spec.bits_per_second // 8, spec.delay_microseconds, spec.loss_percent or 0, spec.mtu)

    @property
    def queue_bytes(self) -> int:
        return _QUEUE_BYTES + self.bytes_per_second // 100

    @property
    def longest_wait(self) -> float:
        """In seconds."""
        return self.microseconds / 1e6 + (
            self.queue_bytes / self.bytes_per_second if self.bytes_per_second else 0
        )


def _tbf(shape: Shape) -> bytes:
    rate, ethernet = shape.bytes_per_second, 1
    burst = shape.mtu + _HEADERS + rate // 500  # A timer may be 2 ms late.
    parameters = struct.pack("=xB6xI12xI8x", ethernet, min(rate, _MAX), shape.queue_bytes)
    options = attribute(1, parameters) + attribute(4, struct.pack("=Q", rate)) + attribute(6, burst)
    return attribute(1, "tbf") + attribute(2, options)


def _netem(shape: Shape) -> bytes:
    parameters = struct.pack("=4xII12x", _DELAYED_FRAMES, round(shape.loss_percent / 100 * _MAX))
    return attribute(1, "netem") + attribute(
        2, parameters, attribute(10, struct.pack("=q", shape.microseconds * 1000))
    )


class Shaping:
    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self._given: dict[str, Shape] = {}
        self._changed: set[str] = set()  # Any other has had no qdisc since it was made.
        self._refused: set[str] = set()
        kernel.listeners.append(self._forget)

    def _forget(self, name: str, part: Part) -> None:
        if part == "queue":
            self._given.pop(name, None)
            self._refused.discard(name)
            (self._changed.add if name in self._kernel.links else self._changed.discard)(name)

    def lack(self, name: str) -> str | None:
        """What the kernel lacks for the shape that this interface was given last."""
        if name not in self._refused:
            return None
        shape = self._given[name]
        fields = [
            field
            for field, has in (("delay", shape.microseconds), ("lossPercent", shape.loss_percent))
            if has
        ]
        return f"has no netem for {' and '.join(fields)}; run `modprobe sch_netem` there, or do without"

    async def give(self, name: str, shape: Shape) -> None:
        """A qdisc that stays keeps its frames. Without netem, the bandwidth holds all the same."""
        if (self._given.get(name) == shape and name not in self._refused) or name not in self._kernel.links:
            return
        if name not in self._changed and shape == Shape(0, 0, 0, shape.mtu):
            return
        index, wants_netem = self._kernel.links[name].number, bool(shape.microseconds or shape.loss_percent)
        has_netem = False
        with unless(errno.ENOENT):
            await self._set(name, TC.pack(index, _NETEM, _ROOT, 0), _netem(shape) if wants_netem else b"")
            has_netem = wants_netem
        if has_netem or self._given.get(name) != shape:
            place = TC.pack(index, _TBF, _NETEM + 1 if has_netem else _ROOT, 0)
            await self._set(name, place, _tbf(shape) if shape.bytes_per_second else b"")
        self._given[name] = shape
        self._changed.add(name)
        (self._refused.discard if has_netem == wants_netem else self._refused.add)(name)

    async def _set(self, name: str, place: bytes, qdisc: bytes) -> None:
        if qdisc:
            await self._kernel.ask(f"shape {name}", NEW_QUEUE, place + qdisc, CREATE | REPLACE)
        else:
            with unless(errno.ENOENT, errno.EINVAL):
                await self._kernel.ask(f"remove a qdisc of {name}", DELETE_QUEUE, place)
