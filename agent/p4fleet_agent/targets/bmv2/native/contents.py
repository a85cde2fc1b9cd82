"""Takes simple_switch from one set of entries, groups and sessions to another. ../lines.py writes them.

What has not changed is not touched. What has is changed in place, and the new comes before the old goes.
"""

from __future__ import annotations

import json
from typing import Any

import thrift_api

_KINDS = ("group", "session", "default", "entry")  # Each may refer to those before it.
_CONTEXT = 0


class Refused(Exception):
    pass


class Contents:
    def __init__(self, services: thrift_api.Services) -> None:
        self.lines: list[str] = []
        self.has_had_copies = False
        self._services = services
        self._held: dict[str, Any] = {}  # Values, by their keys as JSON. It is true after every step.
        self._handles: dict[str, int] = {}  # Of entries and groups.
        self._nodes: dict[str, dict[int, int]] = {}  # For each group, the handle of each instance.

    def replace(self, lines: list[str]) -> None:
        """Raises Refused, and then all is as it was."""
        try:
            self._become(lines)
        except Refused:
            self._become(self.lines)
            raise
        self.lines = lines

    def _become(self, lines: list[str]) -> None:
        wanted = {json.dumps(key): value for key, value in map(json.loads, lines)}
        stale: dict[str, list[str]] = {}  # By what holds them.
        for key in sorted((key for key in self._held if key not in wanted), key=_rank, reverse=True):
            stale.setdefault(_holder(key), []).append(key)
        full: set[str] = set()
        for key in sorted((key for key in wanted if self._held.get(key) != wanted[key]), key=_rank):
            holder = _holder(key)
            rivals = stale.get(holder, [])
            if holder in full and rivals and key not in self._held:  # It spares a call that would fail.
                self._remove(rivals.pop())
            while reason := self._try_to_put(key, wanted[key]):
                if reason != "TABLE_FULL" or not rivals:
                    raise Refused(f"{holder}: {reason}")
                full.add(holder)
                self._remove(rivals.pop())
        for keys in stale.values():
            for key in keys:
                self._remove(key)

    def _try_to_put(self, key: str, value: Any) -> str:
        """Returns why the switch refused, if it did."""
        try:
            self._put(key, value)
        except thrift_api.REFUSALS as refusal:
            return str(thrift_api.reason_of(refusal))
        return ""

    def _put(self, key: str, value: Any) -> None:
        kind, name, *rest = json.loads(key)
        standard = self._services.standard
        if kind == "group":
            self._put_group(key, name, dict(value))
        elif kind == "session":
            self._services.switch.mirroring_session_add(name, thrift_api.session_config(*value))
        else:
            action, params = value[0], list(map(bytes.fromhex, value[1:]))
            if kind == "default":
                standard.bm_mt_set_default_action(_CONTEXT, name, action, params)
            elif key in self._held:
                standard.bm_mt_modify_entry(_CONTEXT, name, self._handles[key], action, params)
            else:
                match = [thrift_api.match_param(*each) for each in rest[1:]]
                options = thrift_api.entry_options(rest[0])
                self._handles[key] = standard.bm_mt_add_entry(_CONTEXT, name, match, action, params, options)
        self._held[key] = value
        self.has_had_copies |= kind in ("group", "session")

    def _put_group(self, key: str, group: int, ports_by_instance: dict[int, list[int]]) -> None:
        copies = self._services.copies
        if key not in self._held:
            self._handles[key], self._nodes[key] = copies.bm_mc_mgrp_create(_CONTEXT, group), {}
        self._held[key] = None  # Neither what it was nor what it will be, should a step fail.
        handle, nodes = self._handles[key], self._nodes[key]
        for instance, ports in ports_by_instance.items():
            bits = f"{sum(1 << port for port in ports):b}"
            if instance in nodes:
                copies.bm_mc_node_update(_CONTEXT, nodes[instance], bits, "")
            else:
                nodes[instance] = copies.bm_mc_node_create(_CONTEXT, instance, bits, "")
                copies.bm_mc_node_associate(_CONTEXT, handle, nodes[instance])
        for instance in set(nodes) - set(ports_by_instance):
            copies.bm_mc_node_dissociate(_CONTEXT, handle, nodes[instance])
            copies.bm_mc_node_destroy(_CONTEXT, nodes.pop(instance))

    def _remove(self, key: str) -> None:
        kind, name = json.loads(key)[:2]
        if kind == "group":
            self._put_group(key, name, {})
            self._services.copies.bm_mc_mgrp_destroy(_CONTEXT, self._handles.pop(key))
        elif kind == "session":
            self._services.switch.mirroring_session_delete(name)
        elif kind == "default":
            self._services.standard.bm_mt_reset_default_entry(_CONTEXT, name)
        else:
            self._services.standard.bm_mt_delete_entry(_CONTEXT, name, self._handles.pop(key))
        del self._held[key]


def _rank(key: str) -> int:
    return _KINDS.index(json.loads(key)[0])


def _holder(key: str) -> str:
    kind, name = json.loads(key)[:2]
    return {"entry": f"table {name}", "default": f"the default of table {name}"}.get(kind, f"the {kind}s")
