"""A kernel port's device arguments. They have the names that DPDK's af_packet driver gives them."""

from typing import NamedTuple

from p4fleet_api.resources.node import Port

_RING_FRAMES = 512


class KernelOptions(NamedTuple):
    ring_frames: int
    bypass_qdisc: bool

    @classmethod
    def of(cls, port: Port | None) -> "KernelOptions":
        given = dict(each.partition("=")[::2] for each in ((port and port.device_args) or "").split(","))
        ring = given.get("framecnt", "")
        return cls(
            int(ring) if ring.isdecimal() and int(ring) else _RING_FRAMES, given.get("qdisc_bypass") != "0"
        )
