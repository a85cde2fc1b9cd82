"""The depths and rates of simple_switch's egress queues."""

from __future__ import annotations

import thrift_api
from thrift_api import Refused

# On one core, ingress can run a whole ring ahead of egress, and the usual depth of 64 would lose most of a burst.
_DEFAULTS = {"depth": 4096, "rate": 0}
_LATE_SECONDS = 0.002  # By which a thread may oversleep.
_METHODS = ("set_all_egress_queue_{}s", "set_egress_queue_{}", "set_egress_priority_queue_{}")


class Queues:
    def __init__(self, services: thrift_api.Services) -> None:
        self._switch = services.switch
        self._limits: dict[str, dict[tuple[int, ...], int]] = {kind: {} for kind in _DEFAULTS}
        self.put("depth", (), None)

    def longest_pause(self, port: int) -> float:
        """In seconds, between two frames that leave a queue of the port."""
        rates = [rate for scope, rate in list(self._limits["rate"].items()) if scope[:1] in ((), (port,))]
        return max((1 / rate + _LATE_SECONDS for rate in rates if rate), default=0)

    def put(self, kind: str, scope: tuple[int, ...], value: int | None) -> None:
        """`scope` is empty, a port, or a port and a priority. BMv2 forgets the limits within it, so they are set again."""
        limits = self._limits[kind]
        if not hasattr(self._switch, _METHODS[len(scope)].format(kind)):
            raise Refused("this BMv2 has only one queue for each port", "UNIMPLEMENTED")
        if value is None:
            limits.pop(scope, None)
        else:
            limits[scope] = value
        for each in sorted({scope, *(each for each in limits if each[: len(scope)] == scope)}):
            nearest = limits.get(each, limits.get(each[:1], limits.get((), _DEFAULTS[kind])))
            getattr(self._switch, _METHODS[len(each)].format(kind))(*each, nearest)
