"""Opens simple_switch's ports, and reads what ports.c counts on them."""

from __future__ import annotations

import ctypes
import mmap
import os
import re
import socket
import time
from pathlib import Path

import thrift_api
from queues import Queues
from thrift_api import Refused

_MAX_PORTS = 512
_CPU = _MAX_PORTS - 1
_PROGRESS_FRAMES = 50  # A stuck switch still takes frames in, until its queue is full.
_SETTLING_TRIES, _SETTLING_SECONDS = 20, 0.005
_STATUS = re.compile(
    r"^State:\s+R.*?^Pid:\s+(\d+).*^voluntary_ctxt_switches:\s+(\d+)", re.MULTILINE | re.DOTALL
)


class _Port(ctypes.Structure):
    _fields_ = [
        ("interface", ctypes.c_char * 16),
        *((name, ctypes.c_uint64) for name in ("mtu", "ring_frames", "is_open", "taken", "missed", "cut")),
        *((name, ctypes.c_uint64) for name in ("sent", "too_long", "too_short", "refused", "sent_at")),
    ]


class _Shared(ctypes.Structure):
    _fields_ = [
        *(
            (name, ctypes.c_uint64)
            for name in ("opening", "all_open", "held_until", "traced_until", "can_trace", "trace_has_gap")
        ),
        ("ports", _Port * _MAX_PORTS),
    ]


def _shared() -> _Shared:
    with Path(os.environ["P4FLEET_PORTS"]).open("a+b") as file:
        file.truncate(ctypes.sizeof(_Shared))
        return _Shared.from_buffer(mmap.mmap(file.fileno(), 0))


def name_veths() -> None:
    """Before the switch starts, so that it makes their rings meanwhile. The agent's `Patch.of` has named them.

    The virtual ports come last, and are given no size.
    """
    shared, rings = _shared(), os.environ["P4FLEET_RING_FRAMES"].split()
    for _, name in socket.if_nameindex():
        if (found := re.fullmatch(r"p4f\w+i(\d+)", name)) and (position := int(found[1])) < len(rings):
            port = shared.ports[position]
            port.interface, port.ring_frames = name.encode(), int(rings[position])


class Ports:
    def __init__(self, services: thrift_api.Services, queues: Queues) -> None:
        self._services = services
        self._queues = queues
        self._first = int(os.environ["P4FLEET_FIRST_PORT"])
        self._open: dict[int, _Port] = {}
        self._cpu_port: int | None = None
        self._ended_inside = 0
        self.shared = _shared()

    @property
    def are_open(self) -> bool:
        return bool(self.shared.all_open)

    def open(self, lines: list[str]) -> None:
        wanted = [line.split() for line in lines]
        for position, interface, mtu, ring_frames, _ in wanted:
            port = self.shared.ports[int(position)]
            port.interface, port.mtu, port.ring_frames = interface.encode(), int(mtu), int(ring_frames)
        for position, interface, _, ring_frames, _ in wanted:
            port = self.shared.ports[index := int(position)]
            if index in self._open:
                continue
            self.shared.opening = index
            try:
                self._services.standard.bm_dev_mgr_add_port(interface, self._first + index, "")
            except thrift_api.REFUSALS:
                raise Refused(f"cannot open {interface} with a ring of {ring_frames} frames") from None
            if not port.is_open:
                raise Refused("has libpcap built in; p4fleet needs a simple_switch that loads libpcap.so")
            self._open[index] = port
        self.shared.all_open = True

    def hold(self, milliseconds: int | None) -> str:
        """Returns how it was before. 0 lets go, and None only asks."""
        until, now = self.shared.held_until, int(time.monotonic() * 1000)
        if milliseconds is not None:
            self.shared.held_until = milliseconds and now + milliseconds
        return "free" if not until else "held" if now < until else "expired"

    def move_cpu_port(self, number: int | None) -> None:
        if self._cpu_port is not None:
            self._services.standard.bm_dev_mgr_remove_port(self._cpu_port)
        self._cpu_port, self.shared.opening = None, _CPU
        if number is not None:
            self._services.standard.bm_dev_mgr_add_port("cpu", number, "")
            self._cpu_port = number

    def numbers(self) -> dict[int, int]:
        """By which the program knows its ports, by their indexes."""
        cpu = {} if self._cpu_port is None else {_CPU: self._cpu_port}
        return {**{index: self._first + index for index in list(self._open)}, **cpu}

    def counters(self, has_had_copies: bool, not_fetched: int) -> list[str]:
        """BMv2 counts no drop. All that can be known is what went in and has not come out."""
        self._settle()  # With copies too, so that a packet test can take the counts as final.
        ports = self._open.values()
        drops = {
            "pipeline": "unknown" if has_had_copies else self._ended_inside,
            "ringFull": sum(each.missed for each in ports),
            "tooLong": sum(each.cut + each.too_long for each in ports),
            "tooShort": sum(each.too_short for each in ports),
            "portRefused": sum(each.refused for each in self._all()) + not_fetched,
        }
        return [
            *(
                f"port {at} {each.taken + each.cut + each.missed} {each.sent}"
                for at, each in self._open.items()
            ),
            *(f"drop {reason} {frames}" for reason, frames in drops.items()),
            *(["queued"] if self._may_have_queued() else []),
        ]

    def _may_have_queued(self) -> bool:
        """Every thread sleeps while frames wait for a slow link, or for their turn in a queue with a rate."""
        now = time.monotonic()
        return any(
            now < port.sent_at / 1000 + self._queues.longest_pause(self._first + index)
            for index, port in self._open.items()
        )

    def wait_for_progress(self) -> None:
        """Until each thread that is busy now has rested, or frames have got through. Never, for an endless loop."""
        busy, (taken, out) = _busy_threads(), self.flow()
        while busy := busy & _busy_threads():
            now_taken, now_out = self.flow()
            if now_out > out or now_taken > taken + _PROGRESS_FRAMES:
                return
            time.sleep(_SETTLING_SECONDS)

    def _settle(self) -> None:
        """A frame on its way is no drop, so this count moves only at a moment when the switch rests."""
        for _ in range(_SETTLING_TRIES):
            before = self.flow()
            if not self._may_have_queued() and _switch_rests() and _switch_rests() and self.flow() == before:
                self._ended_inside = before[0] - before[1]
                return
            time.sleep(_SETTLING_SECONDS)

    def _all(self) -> list[_Port]:
        return [*self._open.values(), self.shared.ports[_CPU]]

    def flow(self) -> tuple[int, int]:
        """How many frames have gone in, and come out."""
        ports = self._all()
        out = sum(each.sent + each.too_long + each.too_short + each.refused for each in ports)
        return sum(each.taken for each in ports), out


def _busy_threads() -> set[tuple[str, str]]:
    """Each with how often it has rested so far."""
    found = (_STATUS.search(each.read_text()) for each in Path(f"/proc/{os.getppid()}/task").glob("*/status"))
    return {(each[1], each[2]) for each in found if each}


def _switch_rests() -> bool:
    threads = Path(f"/proc/{os.getppid()}/task").glob("*/stat")
    return all(stat.read_text().rpartition(") ")[2].startswith("S") for stat in threads)
