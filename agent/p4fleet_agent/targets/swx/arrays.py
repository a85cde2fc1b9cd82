"""Counters and registers, which in a .spec are both a `regarray`; meters; and the headers of packet-in and packet-out."""

import re
from collections.abc import Sequence
from dataclasses import replace

from p4fleet_agent.p4.p4info import Array, Field, P4Info
from p4fleet_agent.targets.swx import spec

_NO_METERS = "p4c-dpdk has no meters here; p4c-bm2-ss has"
_CELL_BITS = 64


def _sizes(text: str, kind: str = "regarray") -> dict[str, int]:
    found = re.findall(
        rf"^{kind} (\S+) size (0[xX][0-9a-fA-F]{{1,8}}|[1-9][0-9]{{0,9}})\b", text, re.MULTILINE
    )
    return {name: int(size, 0) for name, size in found}


def _counter_symbols(names: Sequence[str]) -> dict[str, str]:
    """By stem. p4c-dpdk makes a counter of both units into STEM_packets and STEM_bytes."""
    stems = (name.removesuffix("_packets") for name in names if name.endswith("_packets"))
    return {stem: f"{stem}_packets,{stem}_bytes" for stem in stems if f"{stem}_bytes" in names}


def derived(text: str) -> P4Info:
    """For a bare .spec. An array that the program only ever adds to is a counter."""
    text = spec.plain(text)
    sizes, counters, registers = _sizes(text), [], []
    added: dict[str, set[str]] = {}
    for name, amount in re.findall(r"\bregadd (\S+) \S+ (\S+)", text):
        added.setdefault(name, set()).add(amount)
    only_added = added.keys() - set(re.findall(r"\b(?:regwr|regrd \S+) (\S+)", text))
    pairs = _counter_symbols([name for name in sizes if name in only_added])
    paired = {name for symbol in pairs.values() for name in symbol.split(",")}
    names = [*pairs, *(name for name in sizes if name not in paired)]
    for name in names:
        array = Array(
            name=f"*.{spec.unnumbered(name, names)}", size=sizes.get(name) or sizes[f"{name}_bytes"]
        )
        if name in pairs:
            counters.append(replace(array, symbol=pairs[name]))
        elif name not in only_added:
            registers.append(replace(array, symbol=name, bits=_CELL_BITS))
        elif added[name] <= {"1", "0x1"}:
            counters.append(replace(array, symbol=f"{name},", unit="packets"))
        else:
            counters.append(replace(array, symbol=f",{name}", unit="bytes"))
    meters = _sizes(text, "metarray")
    return P4Info(
        text="",
        meters=tuple(
            Array(name=f"*.{spec.unnumbered(name, list(meters))}", symbol=name, size=size, unit="bytes")
            for name, size in meters.items()
        ),
        counters=tuple(counters),
        registers=tuple(registers),
        packet_in=_header(text, "packet_in"),
        packet_out=_header(text, "packet_out"),
    )


def _header(text: str, name: str) -> tuple[Field, ...]:
    found = re.search(rf"^header {name} instanceof (\S+)", text, re.MULTILINE)
    fields = spec.structs(text).get(found[1], {}) if found else {}
    return tuple(Field(name=field, bits=bits) for field, bits in fields.items())


def fitted(info: P4Info, text: str) -> P4Info:
    """For the P4Info that p4c-dpdk has written."""
    sizes = _sizes(spec.plain(text))
    pairs = _counter_symbols(list(sizes))
    symbols: dict[str, list[str]] = {}
    for name in (*pairs, *sizes):
        for spelled in (name, re.sub(r"_\d+$", "", name)):
            if source := spec.original_of(Array(name=f"*.{spelled}"), (*info.counters, *info.registers)):
                symbols.setdefault(source.name, []).append(pairs.get(name, name))
                break

    def array(source: Array) -> Array:
        found = symbols.get(source.name, [])
        if len(found) != 1:
            return replace(
                source, unsupported="p4c-dpdk has not kept its name; give it one that nothing else has"
            )
        if source.bits > _CELL_BITS:
            return replace(
                source, unsupported=f"the SWX pipeline shows only cells of up to {_CELL_BITS} bits"
            )
        return replace(
            source, symbol={"packets": "{},", "bytes": ",{}"}.get(source.unit, "{}").format(found[0])
        )

    return replace(
        info,
        counters=tuple(map(array, info.counters)),
        registers=tuple(map(array, info.registers)),
        meters=tuple(replace(each, unsupported=_NO_METERS) for each in info.meters),
        digests=tuple(
            replace(each, unsupported="the SWX pipeline sends no digests") for each in info.digests
        ),
    )
