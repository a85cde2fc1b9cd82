"""Reads the tables out of a .spec, and writes entries as DPDK's own parser reads them."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from p4fleet_agent.tables.schema import Action, Entry, Field, Table
from p4fleet_api.resources.program import MAX_PRIORITY

_COMMENT = re.compile(r"(//|[;#]).*")
_STRUCT = re.compile(r"^\s*struct\s+(\S+)\s+\{(.*?)\}", re.MULTILINE | re.DOTALL)
_TABLE = re.compile(r"^\s*table\s+(\S+)\s+\{((?:[^{}]|\{[^{}]*\})*)\}", re.MULTILINE)
_DEFAULT = re.compile(
    r"default_action\s+(\S+)\s+args\s+(?:none\b)?(.*?)[ \t]*(\bconst)?[ \t]*$", re.MULTILINE
)
_METADATA_PREFIX = re.compile(
    r"local_metadata_|psa_(in|e)gress_(parser_)?(in|out)put_metadata_|pna_main_input_metadata_"
)


def _block(name: str, body: str) -> list[list[str]]:
    found = re.search(rf"\b{name}\s+\{{(.*?)\}}", body, re.DOTALL)
    return [line.split() for line in found[1].splitlines() if line.strip()] if found else []


def read_tables(spec: str) -> list[Table]:
    spec = _COMMENT.sub("", spec)
    structs = {
        name: {field: int(bits) for bits, field in re.findall(r"bit<(\d+)>\s+(\S+)", body)}
        for name, body in _STRUCT.findall(spec)
    }
    widths = {
        f"{f'h.{header}' if header else 'm'}.{field}": bits
        for header, struct in re.findall(
            r"^\s*(?:header\s+(\S+)|metadata)\s+instanceof\s+(\S+)", spec, re.MULTILINE
        )
        for field, bits in structs[struct].items()
    }
    params = dict(re.findall(r"^\s*action\s+(\S+)\s+args\s+instanceof\s+(\S+)", spec, re.MULTILINE))
    sources = defaultdict(set)
    for target, source in re.findall(r"\bmov\s+(m\.\S+)\s+([hm]\.\S+)", spec):
        sources[target].add(source)

    def key(table: str, field: str, match: str) -> Field:
        # For keys from several headers, p4c-dpdk makes copies that it names after the table.
        is_copy = f"_{table}_" in field and len(sources[field]) == 1
        original = next(iter(sources[field])) if is_copy else field
        name = "*." + _METADATA_PREFIX.sub("", original[2:])
        return Field(name, widths.get(field, 0), "ternary" if match == "wildcard" else match)

    def action(name: str, siblings: Sequence[str]) -> Action:
        original = re.sub(r"_\d+$", "", name)  # It numbers an action that several tables use.
        clashes = sum(re.sub(r"_\d+$", "", other) == original for other in siblings) > 1
        fields = structs.get(params.get(name, ""), {})
        return Action(
            f"*.{name if clashes else original}", name, tuple(Field(*each) for each in fields.items())
        )

    def table(name: str, body: str) -> Table:
        actions, default = [line[0] for line in _block("actions", body)], _DEFAULT.search(body)
        size = re.search(r"\bsize\s+(\w+)", body)
        return Table(
            name=f"*.{name}",
            switch_name=name,
            keys=tuple(key(name, *line[:2]) for line in _block("key", body)),
            actions=tuple(action(each, actions) for each in actions),
            size=int(size[1], 0) if size else 0,
            fixed_default=bool(default and default[3]),
        )

    return [table(*found) for found in _TABLE.findall(spec)]


def _hex(value: int, bits: int) -> str:
    return f"0x{value:0{(bits + 7) // 8 * 2}x}"  # Beyond 64 bits, DPDK wants every digit.


def encode(entries: Sequence[Entry], spec: str) -> Iterator[str]:
    """With each default that is not given, so that removing a given one brings the program's back."""
    defaults = {entry.table.switch_name for entry in entries if entry.match is None}
    for name, body in _TABLE.findall(_COMMENT.sub("", spec)):
        if name not in defaults and (default := _DEFAULT.search(body)) and not default[3]:
            yield f"{name} action {default[1]} {default[2]}".strip()
    for entry in entries:
        words = [entry.table.switch_name]
        if entry.match:
            words.append("match")
            for key, (value, mask) in zip(entry.table.keys, entry.match, strict=True):
                words.append(
                    _hex(value, key.bits) + ("" if key.match == "exact" else f"/{_hex(mask, key.bits)}")
                )
            if any(key.match == "ternary" for key in entry.table.keys):
                words += ["priority", str(MAX_PRIORITY - entry.priority)]  # For DPDK, the lowest wins.
        words += ["action", entry.action.switch_name]
        for field, value in zip(entry.action.params, entry.params, strict=True):
            words += [field.name, _hex(value, field.bits)]
        yield " ".join(words)
