"""`p4fleet read`: the entries, counters, registers and meters that a switch holds now."""

from collections.abc import Iterator
from itertools import groupby

from anyio.streams.buffered import BufferedByteReceiveStream

from p4fleet_agent.wire.readout import Held, HeldCell, HeldEntry, Readout, pairs
from p4fleet_api.model import MIB
from p4fleet_api.resources.request import Purpose
from p4fleet_api.server import tunnel
from p4fleet_cli.cluster import Cluster
from p4fleet_cli.streams.opening import open_stream
from p4fleet_cli.terminal import Failure, Format, print_json, progress


async def read_out(cluster: Cluster, program: str, name: str | None, direct: bool) -> Readout:
    readout, part = Readout(), Readout(more=True)
    async with open_stream(cluster, program, Purpose.READ, direct, name=name) as stream:
        lines = BufferedByteReceiveStream(stream)
        while part.more:
            try:
                part = Readout.model_validate_json(await lines.receive_until(b"\n", 4 * MIB))
            except tunnel.GONE:
                raise Failure(
                    f"the answer was cut off, as {program} or its agent has gone; try again"
                ) from None
            readout.extend(part)
    if part.error:
        raise Failure(part.error)
    return readout


async def show(cluster: Cluster, program: str, name: str | None, output: Format, direct: bool) -> None:
    readout = await read_out(cluster, program, name, direct)
    if output == Format.JSON:
        return print_json(readout.to_json())
    kinds = {
        "table": readout.tables,
        "counter": readout.counters,
        "register": readout.registers,
        "meter": readout.meters,
    }
    if sections := ["\n".join(_section(kind, each)) for kind, things in kinds.items() for each in things]:
        print("\n\n".join(sections))
    else:
        progress.print(f"{program} has no table, counter, register or meter.")


def _section(kind: str, held: Held) -> Iterator[str]:
    """Aligned by hand, as a drawn table of 100,000 rows would take minutes."""
    if held.unreadable:
        yield f"{kind} {held.name} cannot be read: {held.unreadable}"
    elif held.entries is not None:
        yield f"{kind} {held.name}: {sum(not each.default for each in held.entries)} of {held.size} entries"
    else:
        shown = "have rates" if kind == "meter" else "are not 0"
        yield f"{kind} {held.name}: {len(held.cells or [])} of {held.size} cells {shown}"
    rows = [*map(HeldEntry.row, held.entries or []), *_cell_rows(held.cells or [])]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "".join(f"  {text:{width}}" for text, width in zip(row, widths, strict=True) if width).rstrip()


def _cell_rows(cells: list[HeldCell]) -> Iterator[tuple[str, ...]]:
    """One command sets a whole meter, so neighbours with the same rates share a row."""
    for _, run in groupby(
        enumerate(cells), lambda each: (each[1].rates, each[1].index - each[0]) if each[1].rates else each
    ):
        (_, cell), *others = run
        shown = pairs({"packets": cell.packets, "bytes": cell.bytes}) or str(cell.rates or cell.value)
        yield f"[{cell.index} to {cell.index + len(others)}]" if others else f"[{cell.index}]", shown
