"""Derives the P4Info's tables from a .spec, and tells whether DPDK can hold it."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

from p4fleet_agent.p4.names import means
from p4fleet_agent.p4.p4info import Action, Field, Named, Table
from p4fleet_agent.targets.swx import limits

N = TypeVar("N", bound=Named)
_MAX_NUMBER = 2**64 - 1
_FIRST_ID = 1 << 24  # Of a table or an array, in a P4Info.
_COMMENT = re.compile(r"(//|[;#]).*")
_STRUCT = re.compile(r"^;?[ \t]*struct\s+(\S+)\s+\{(.*?)\}", re.MULTILINE | re.DOTALL)
_TABLE = re.compile(r"^\s*table\s+(\S+)\s+\{((?:[^{}]|\{[^{}]*\})*)\}", re.MULTILINE)
_DEFAULT = re.compile(
    r"default_action\s+(\S+)\s+args\s+(?:none\b)?(.*?)[ \t]*(\bconst)?[ \t]*$", re.MULTILINE
)
_NO_DIRECT = "the SWX pipeline keeps nothing for each entry; p4c-bm2-ss does"
_SCOPES = {"@defaultonly": "DEFAULT_ONLY", "@tableonly": "TABLE_ONLY"}
_METADATA_PREFIX = re.compile(
    r"local_metadata_|psa_(in|e)gress_(parser_)?(in|out)put_metadata_|pna_main_input_metadata_"
)


def plain(spec: str) -> str:
    """Without comments and runs of white space, over which the patterns here would take quadratic time."""
    return "\n".join(filter(None, (" ".join(line.split()) for line in _COMMENT.sub("", spec).split("\n"))))


def _number(word: str) -> int:
    """As C's strtoul reads it; 0 if it is none."""
    found = re.fullmatch(r"([-+]?)(0[xX][0-9a-fA-F]+|(0[0-7]*)|[1-9][0-9]{0,2100})", word)
    value = min(int(found[2], 8 if found[3] else 0), _MAX_NUMBER) if found else 0
    return -value & _MAX_NUMBER if found and found[1] == "-" else value


def _size(body: str) -> int:
    """A key, an action or a parameter may be named `size` too."""
    found = re.search(r"^size (\S+)$", re.sub(r"\{[^{}]*\}", "", body), re.MULTILINE)
    return _number(found[1]) if found else 0


def _block(name: str, body: str) -> list[list[str]]:
    found = re.search(rf"\b{name}\s+\{{(.*?)\}}", body, re.DOTALL)
    return [line.split() for line in found[1].splitlines() if line.strip()] if found else []


def unnumbered(name: str, siblings: Sequence[str]) -> str:
    """p4c numbers a name that it has met before: an action of several tables, a parameter of several actions."""
    stems = [re.sub(r"_\d+$", "", each) for each in (name, *siblings)]
    return stems[0] if stems.count(stems[0]) == 2 else name


def structs(spec: str) -> dict[str, dict[str, int]]:
    """The width of each field. A translated program has the headers of its controller as comments."""
    return {
        name: {field: int(bits) for bits, field in re.findall(r"bit<(\d{1,9})>\s+(\S+)", body)}
        for name, body in _STRUCT.findall(spec)
    }


def read_tables(spec: str) -> list[Table]:
    spec = plain(spec)
    declared = structs(spec)
    widths = {
        f"{f'h.{header}' if header else 'm'}.{field}": bits
        for header, struct in re.findall(
            r"^\s*(?:header\s+(\S+)|metadata)\s+instanceof\s+(\S+)", spec, re.MULTILINE
        )
        for field, bits in declared.get(struct, {}).items()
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
        return Field(name=name, bits=widths.get(field, 0), match="ternary" if match == "wildcard" else match)

    def action(words: Sequence[str], siblings: Sequence[str]) -> Action:
        name, *annotations = words
        fields = declared.get(params.get(name, ""), {})
        return Action(
            name=f"*.{unnumbered(name, siblings)}",
            symbol=name,
            scope=next((_SCOPES[each] for each in annotations if each in _SCOPES), Action.scope),
            params=tuple(parameter(each, bits, list(fields)) for each, bits in fields.items()),
        )

    def parameter(name: str, bits: int, siblings: Sequence[str]) -> Field:
        original = unnumbered(name, siblings)
        return Field(name=original, symbol=name, aliases=(name,), bits=bits)

    def table(name: str, body: str) -> Table:
        actions, default = [line[0] for line in _block("actions", body)], _DEFAULT.search(body)
        return Table(
            name=f"*.{name}",
            symbol=name,
            keys=tuple(key(name, *line[:2]) for line in _block("key", body) if line[1:]),
            actions=tuple(action(each, actions) for each in _block("actions", body)),
            size=_size(body),
            fixed_default=bool(default and default[3]),
        )

    return [table(*found) for found in _TABLE.findall(spec)]


def oversized(spec: str) -> Iterator[tuple[str, int]]:
    """Each size that DPDK would take for another, with its line."""
    tables, table = {each.symbol: each for each in read_tables(spec)}, None
    for number, line in enumerate(_COMMENT.sub("", spec).split("\n"), 1):
        match line.split():
            case ["table" | "learner" | "selector", name, "{"]:
                table, fault = tables.get(name), None
            case ["size", size] if table:
                data = (sum(each.bits for each in action.params) // 8 for action in table.actions)
                fault = limits.of_table(
                    _number(size), sum(key.bits for key in table.keys) // 8, max(data, default=0)
                )
            case ["size" | "n_groups_max" | "n_members_per_group_max", size] | [
                "regarray" | "metarray",
                _,
                "size",
                size,
                *_,
            ]:
                fault = limits.of_array(_number(size))
            case _:
                fault = None
        if fault:
            yield fault, number


def defaults(spec: str, changeable: bool = False) -> dict[str, str]:
    """By table, the default action with its arguments."""
    found = {name: _DEFAULT.search(body) for name, body in _TABLE.findall(plain(spec))}
    return {
        name: f"{each[1]} {each[2]}".strip()
        for name, each in found.items()
        if each and not (changeable and each[3])
    }


def with_source_names(derived: Sequence[Table], p4info: Sequence[Table]) -> list[Table]:
    """Where p4c-dpdk has written a P4Info, that has the names. The derived ones stay, as aliases."""

    def table(own: Table, source: Table | None) -> Table:
        if source is None:
            return own
        keys = tuple(map(key, own.keys, _originals(own.keys, source.keys)))
        actions = tuple(map(action, own.actions, _originals(own.actions, source.actions)))
        counter, meter = (
            each and replace(each, unsupported=_NO_DIRECT) for each in (source.counter, source.meter)
        )
        return replace(
            _renamed(own, source),
            keys=keys,
            actions=actions,
            fixed_entries=source.fixed_entries,
            profile=source.profile,
            counter=counter,
            meter=meter,
            has_idle_timeout=source.has_idle_timeout,
        )

    def key(own: Field, source: Field | None) -> Field:
        """To DPDK, all that has a priority is ternary."""
        return replace(
            _narrowed(own, source), match=source.match if source and own.match == "ternary" else own.match
        )

    def action(own: Action, source: Action | None) -> Action:
        if source is None or len(source.params) != len(own.params):
            return own
        return replace(
            _renamed(own, source), params=tuple(map(_narrowed, own.params, source.params)), scope=source.scope
        )

    return [table(each, original_of(each, p4info)) for each in derived]


def _originals(derived: Sequence[Named], choices: Sequence[N]) -> list[N | None]:
    """By position, as the names in the .spec are numbered."""
    if len(derived) == len(choices):
        return list(choices)
    return [original_of(each, choices) for each in derived]


def original_of(derived: Named, choices: Sequence[N]) -> N | None:
    found = [each for each in choices if each.id >= _FIRST_ID and derived.name.endswith(f"_{each.id}")]
    found = found or [each for each in choices if means(str(derived), each.name)]
    if not found and not re.search(
        r"_\d+$", str(derived)
    ):  # What is inlined from a control is `instance_table`.
        found = [each for each in choices if f"_{each.name}".replace(".", "_").endswith(f"_{derived}")]
    return found[0] if len(found) == 1 else None


def _narrowed(derived: Field, source: Field | None) -> Field:
    """The .spec has only whole bytes."""
    is_narrower = source and not source.is_translated and 0 < source.bits < derived.bits
    return replace(_renamed(derived, source), bits=source.bits if source and is_narrower else derived.bits)


def _renamed(derived: N, source: N | None) -> N:
    return (
        replace(derived, name=source.name, id=source.id, aliases=(derived.name, *derived.aliases))
        if source
        else derived
    )
