"""Changes the entities that simple_switch holds. ../lines.py writes them.

What has not changed is not touched. What has is changed in place, and the new comes before the old goes.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import thrift_api
from profiles import Profiles
from queues import Queues
from thrift_api import CONTEXT, Refused

# Each may refer to those before it.
_KINDS = (
    "cpu",
    "queue",
    "digest",
    "group",
    "session",
    "member",
    "actionGroup",
    "default",
    "entry",
    "entryMeter",
    "meter",
)
_ANY_REFUSAL: tuple[type[Exception], ...] = (Refused, *thrift_api.REFUSALS)
_decode = json.JSONDecoder().raw_decode


class Line(NamedTuple):
    text: str
    id: str  # The text of its key.
    key: list[Any]
    value: Any
    idle: list[int] | None

    @classmethod
    def of(cls, text: str) -> Line:
        key, end = _decode(text, 1)
        value, value_end = _decode(text, end + 1)
        return cls(
            text, text[1:end], key, value, _decode(text, value_end + 1)[0] if text[value_end] == "," else None
        )

    @property
    def is_indirect(self) -> bool:
        return isinstance(self.value, dict)

    @property
    def holder(self) -> str:
        kind, name = self.key[:2]
        return {"entry": f"table {name}", "default": f"the default of table {name}"}.get(
            kind, f"{kind} {name}"
        )


class Contents:
    def __init__(self, services: thrift_api.Services, move_cpu_port: Callable[[int | None], None]) -> None:
        self.services = services
        self.has_had_copies = False
        self.idle_lines: dict[tuple[int, int], str] = {}  # By the id of the table and the handle.
        self.inherited_hits: dict[str, tuple[int, int]] = {}  # By the id of the entry's line.
        self._move_cpu_port = move_cpu_port
        self._profiles = Profiles(services)
        self.queues = Queues(services)
        self._held: dict[str, str] = {}  # Lines, by their ids. It is true after every step.
        self._handles: dict[str, int] = {}  # Of entries and groups.
        self._nodes: dict[str, dict[int, int]] = {}  # For each group, the handle of each instance.

    def lines(self) -> list[str]:
        return list(self._held.values())

    def change(self, removed: Iterable[str], added: Iterable[str]) -> None:
        """Raises Refused, and then all is as it was."""
        new = {line.id: line for line in map(Line.of, added)}
        gone = [
            line
            for line in map(Line.of, removed)
            if line.id not in new and self._held.get(line.id) == line.text
        ]
        before = [self._held[each] for each in (*new, *(line.id for line in gone)) if each in self._held]
        try:
            self._become(list(new.values()), gone)
        except Refused:
            old = {line.id: line for line in map(Line.of, before)}
            self._become(
                list(old.values()),
                [line for line in new.values() if line.id not in old and line.id in self._held],
            )
            raise
        for line in gone:
            self.inherited_hits.pop(line.id, None)

    def table_and_handle(self, text: str) -> tuple[str, int]:
        """Of the entry that this line is about, which may be one of the program's own."""
        line = Line.of(text)
        handle = self._handles.get(line.id.replace('"entryMeter"', '"entry"', 1))
        if handle is None:
            wanted = line.key[1], _match(line), thrift_api.entry_options(line.key[2])
            handle = self.services.standard.bm_mt_get_entry_from_key(CONTEXT, *wanted).entry_handle
        return line.key[1], handle

    def _become(self, wanted: list[Line], stale: list[Line]) -> None:
        wanted = [line for line in wanted if self._held.get(line.id) != line.text]
        for line in stale:
            if line.key[0] == "entryMeter":  # While its entry is still there.
                self._remove(line)
        for kind in _KINDS:
            lines = [line for line in wanted if line.key[0] == kind]
            if kind == "entry":
                self._add_entries([line for line in lines if line.id not in self._held], stale)
            if kind == "meter":  # One command may give thousands.
                self._set_meters(lines)
            for line in lines:
                if self._held.get(line.id) != line.text:
                    self._checked(self._put, line)
        self._delete_entries([line for line in stale if line.key[0] == "entry"])
        for line in sorted(stale, key=lambda line: -_KINDS.index(line.key[0])):
            if line.id in self._held:
                self._checked(self._remove, line)

    def _checked(self, step: Callable[[Line], None], line: Line) -> None:
        try:
            step(line)
        except thrift_api.REFUSALS as refusal:
            raise thrift_api.refused(refusal, line.holder) from None

    def _add_entries(self, lines: list[Line], stale: list[Line]) -> None:
        """Only in a table that is full do the old go first."""
        lines = sorted(
            lines, key=lambda line: line.key[2]
        )  # The winner first, so that no other wins meanwhile.
        direct, indirect = ([line for line in lines if line.is_indirect == each] for each in (False, True))
        results = self.services.call_many("bm_mt_add_entry", list(map(_addition, direct)))
        refused = []
        for line, result in zip(direct + indirect, results + list(map(self._add_indirect, indirect))):  # noqa: B905 - Python 3.8.
            if isinstance(result, Exception):
                refused.append(
                    (line, result if isinstance(result, Refused) else thrift_api.refused(result, line.holder))
                )
            else:
                self._handles[line.id], self._held[line.id] = result, line.text
        for line in lines:
            if line.idle and line.id in self._held:
                self._checked(self._watch, line)
        full = {line.key[1] for line, why in refused if why.code == "RESOURCE_EXHAUSTED"}
        if rivals := [
            line for line in stale if line.key[0] == "entry" and line.key[1] in full and line.id in self._held
        ]:
            self._delete_entries(rivals)
            self._add_entries([line for line, _ in refused], [])
        elif refused:
            raise refused[0][1]

    def _add_indirect(self, line: Line) -> Any:
        """Returns its handle, or the refusal."""
        standard = self.services.standard
        try:
            is_group, target = self._profiles.target(line.id, line.value)
            add = standard.bm_mt_indirect_ws_add_entry if is_group else standard.bm_mt_indirect_add_entry
            return add(CONTEXT, line.key[1], _match(line), target, thrift_api.entry_options(line.key[2]))
        except _ANY_REFUSAL as refusal:
            self._profiles.remove_group(line.id)
            return refusal

    def _delete_entries(self, lines: list[Line]) -> None:
        calls: dict[bool, list[tuple[str, int]]] = {False: [], True: []}
        lines = sorted(
            (line for line in lines if self._held.pop(line.id, None)), key=lambda line: -line.key[2]
        )
        for line in lines:
            calls[line.is_indirect].append((line.key[1], handle := self._handles.pop(line.id)))
            self.idle_lines.pop((line.idle[0], handle) if line.idle else (-1, -1), None)
        self.services.call_all("bm_mt_delete_entry", calls[False])
        self.services.call_all("bm_mt_indirect_delete_entry", calls[True])
        for line in lines:
            self._profiles.remove_group(line.id)

    def _modify_entry(self, line: Line) -> None:
        standard, entry = self.services.standard, (CONTEXT, line.key[1], self._handles[line.id])
        if line.is_indirect:
            is_group, target = self._profiles.target(line.id, line.value)
            (standard.bm_mt_indirect_ws_modify_entry if is_group else standard.bm_mt_indirect_modify_entry)(
                *entry, target
            )
            if "set" not in line.value:
                self._profiles.remove_group(line.id)
        else:
            standard.bm_mt_modify_entry(*entry, *thrift_api.action_call(line.value))
        if (idle := Line.of(self._held[line.id]).idle) or line.idle:
            self._watch(line, idle)

    def _watch(self, line: Line, idle: list[int] | None = None) -> None:
        """`idle` is what the entry had before."""
        table, milliseconds = line.idle or (idle[0] if idle else 0, 0)
        handle = self._handles[line.id]
        self.services.standard.bm_mt_set_entry_ttl(CONTEXT, line.key[1], handle, milliseconds)
        self.idle_lines.pop((table, handle), None)
        if line.idle:
            self.idle_lines[table, handle] = line.text

    def _put(self, line: Line) -> None:
        kind, name = line.key[:2]
        standard = self.services.standard
        if kind == "cpu":
            self._move_cpu_port(line.value)
        elif kind == "queue":
            self.queues.put(name, tuple(line.key[2:]), line.value)
        elif kind == "group":
            self._put_group(line, dict(line.value))
        elif kind == "session":
            self.services.switch.mirroring_session_add(name, thrift_api.session_config(*line.value))
        elif kind == "default":
            standard.bm_mt_set_default_action(CONTEXT, name, *thrift_api.action_call(line.value))
        elif kind == "entry":
            self._modify_entry(line)
        elif kind == "member":
            self._profiles.put_member(name, line.key[2], line.value)
        elif kind == "actionGroup":
            self._profiles.put_group(name, line.key[2], line.value)
        elif kind == "digest":
            standard.bm_learning_set_timeout(CONTEXT, name, line.value)
        else:
            self._set_rates(line, line.value)
        self._held[line.id] = line.text
        self.has_had_copies |= kind in ("group", "session")

    def _set_meters(self, lines: list[Line]) -> None:
        """What BMv2 refuses here is tried again alone, which names the cause."""
        calls = [(*line.key[1:], thrift_api.meter_rates(line.value)) for line in lines]
        for position, result in enumerate(self.services.call_many("bm_meter_set_rates", calls)):
            if not isinstance(result, Exception):
                self._held[lines[position].id] = lines[position].text

    def _set_rates(self, line: Line, rates: list[int] | None) -> None:
        standard, config = self.services.standard, thrift_api.meter_rates(rates)
        if line.key[0] == "meter":
            standard.bm_meter_set_rates(CONTEXT, *line.key[1:], config)
        else:
            standard.bm_mt_set_meter_rates(CONTEXT, *self.table_and_handle(line.text), config)

    def _put_group(self, line: Line, ports_by_instance: dict[int, list[int]]) -> None:
        copies = self.services.copies
        if line.id not in self._held:
            self._handles[line.id], self._nodes[line.id] = copies.bm_mc_mgrp_create(CONTEXT, line.key[1]), {}
        self._held[line.id] = ""  # Neither what it was nor what it will be, should a step fail.
        handle, nodes = self._handles[line.id], self._nodes[line.id]
        for instance, ports in ports_by_instance.items():
            bits = f"{sum(1 << port for port in ports):b}"
            if instance in nodes:
                copies.bm_mc_node_update(CONTEXT, nodes[instance], bits, "")
            else:
                nodes[instance] = copies.bm_mc_node_create(CONTEXT, instance, bits, "")
                copies.bm_mc_node_associate(CONTEXT, handle, nodes[instance])
        for instance in set(nodes) - set(ports_by_instance):
            copies.bm_mc_node_dissociate(CONTEXT, handle, nodes[instance])
            copies.bm_mc_node_destroy(CONTEXT, nodes.pop(instance))

    def _remove(self, line: Line) -> None:
        kind, name = line.key[:2]
        if kind == "cpu":
            self._move_cpu_port(None)
        elif kind == "queue":
            self.queues.put(name, tuple(line.key[2:]), None)
        elif kind == "group":
            self._put_group(line, {})
            self.services.copies.bm_mc_mgrp_destroy(CONTEXT, self._handles.pop(line.id))
        elif kind == "session":
            self.services.switch.mirroring_session_delete(name)
        elif kind == "default":
            self.services.standard.bm_mt_reset_default_entry(CONTEXT, name)
        elif kind == "member":
            self._profiles.remove_member(name, line.key[2])
        elif kind == "actionGroup":
            self._profiles.remove_group((name, line.key[2]))
        elif kind != "digest":
            self._set_rates(line, None)
        del self._held[line.id]


def _match(line: Line) -> list[Any]:
    return [thrift_api.match_param(*each) for each in line.key[3:]]


def _addition(line: Line) -> tuple[Any, ...]:
    return (
        line.key[1],
        _match(line),
        *thrift_api.action_call(line.value),
        thrift_api.entry_options(line.key[2]),
    )
