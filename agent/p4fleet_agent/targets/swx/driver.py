"""Launches our SWX switch, and writes entries as DPDK's own parser reads them."""

from contextlib import suppress
from dataclasses import dataclass

from p4fleet_agent.control.entries import Entry
from p4fleet_agent.control.p4info import Table, read_p4info
from p4fleet_agent.errors import InvalidEntry
from p4fleet_agent.sandbox import Sandboxed, in_place
from p4fleet_agent.targets.base import ARTIFACT, P4INFO, Compiled, Contents, Driver, Launch, SparePlan
from p4fleet_agent.targets.dpdk import eal
from p4fleet_agent.targets.swx import const_entries, spec

LIBRARY, SPEC = "pipeline.so", "pipeline.spec"


@dataclass(frozen=True)
class SwxDriver(Driver):
    kit: str
    dpdk_library: str

    reads = (SPEC, P4INFO, const_entries.FILE)

    def command(self, launch: Launch) -> Sandboxed:
        argv = [f"{self.kit}/p4fleet-swx", f"{ARTIFACT}/{LIBRARY}", *eal.devices(launch)]
        return eal.sandboxed(launch, argv, f"{self.kit}/preload.so", in_place(self.kit), on_node=False)

    def spare(self, launch: Launch) -> SparePlan:
        command = eal.as_spare(self.command(launch), launch, f"{self.kit}/p4fleet-spare")
        return SparePlan(command, (self.kit, self.dpdk_library))

    def tables(self, compiled: Compiled) -> list[Table]:
        tables, p4info = spec.read_tables(compiled.files[SPEC]), compiled.files[P4INFO]
        return spec.with_source_names(tables, read_p4info(p4info)) if p4info else tables

    def const_entries(self, compiled: Compiled) -> list[Entry]:
        """Raises ValueError if the .spec has no place for them."""
        text = compiled.files.get(const_entries.FILE, "")
        return (
            const_entries.read(text, compiled.files[P4INFO], self.tables(compiled))
            if "updates" in text
            else []
        )

    def encode(self, contents: Contents, compiled: Compiled) -> list[str]:
        """With each default that is not given, so that removing a given one brings the program's back."""
        for copies in (*contents.groups, *contents.sessions):
            raise InvalidEntry(f"{copies.place}: the SWX pipeline copies no frames; p4c-bm2-ss does")
        entries = list(contents.entries)
        with suppress(ValueError):  # The verdict has said so, and the user runs the program all the same.
            entries += self.const_entries(compiled)
        given = {entry.table.symbol for entry in entries if entry.match is None}
        # For DPDK the lowest wins, and priorities have only 29 bits.
        ranks = {
            each: n for n, each in enumerate(sorted({entry.priority for entry in entries}, reverse=True))
        }
        defaults = spec.changeable_defaults(compiled.files[SPEC]).items()
        return [f"{table} action {call}" for table, call in defaults if table not in given] + [
            _line(entry, ranks[entry.priority]) for entry in entries
        ]


def _hex(value: int, bits: int) -> str:
    return f"0x{value:0{(bits + 7) // 8 * 2}x}"  # Beyond 64 bits, DPDK wants every digit.


def _line(entry: Entry, rank: int) -> str:
    words = [entry.table.symbol]
    if entry.match:
        words.append("match")
        for key, (value, mask) in zip(entry.table.keys, entry.match, strict=True):
            words.append(_hex(value, key.bits) + ("" if key.match == "exact" else f"/{_hex(mask, key.bits)}"))
        if entry.table.has_priorities:
            words += ["priority", str(rank)]
    words += ["action", entry.action.symbol]
    for field, value in zip(entry.action.params, entry.params, strict=True):
        words += [field.symbol, _hex(value, field.bits)]
    return " ".join(words)
