"""Prints an experiment's summary."""

from collections.abc import Iterator
from pathlib import Path

from p4fleet_cli.bench import plots
from p4fleet_cli.bench.results import Results, Row, column, measure_of, summarise
from p4fleet_cli.bench.variants import UNDER_TRAFFIC, Mode
from p4fleet_cli.table import Table
from p4fleet_cli.terminal import out

_SCHEDULER_MEASURES = {
    "bound": "bound",
    "victims": "victims",
    "per_second": "bound a second",
    "drain_seconds": "first to last, s",
    "median_ms": "median, ms",
    "p99_ms": "p99, ms",
    "ready_seconds": "start to first, s",
    "events_trail_seconds": "events trail, s",
    "reservations_trail_seconds": "reservations trail, s",
    "program_ms": "a program meanwhile, ms",
    "memory_mib": "peak memory, MiB",
    "per_node_stdev": "stdev over nodes",
}
_SWAP_MEASURES = {
    "frames_sent": "frames sent",
    "frames_lost": "frames lost",
    "frames_doubled": "frames doubled",
    "gap_ms": "longest gap, ms",
    "ready_ms": "edit to Ready, ms",
}
_MOVE_MEASURES = _SWAP_MEASURES | {
    "ready_ms": "asked to Ready, ms",
    "cells": "cells in use",
    "cells_differing": "cells that differ",
}
_WRITE_MEASURES = {
    "per_second": "entries a second",
    "seconds": "seconds",
    **_SWAP_MEASURES,
    "bare_fill_ms": "the switch alone takes them, ms",
    "restart_ms": "crash to frame, ms",
    "writes_held_ms": "longest Write in a swap, ms",
    "memory_mib": "the agent's peak, MiB",
}
_LINK_MEASURES = {
    "per_second": "Ready a second",
    "each_cpu_ms": "both agents' CPU for each, ms",
    "one_more_cpu_ms": "for one more, ms",
    "edit_cpu_ms": "for an edit, ms",
    "rest_percent": "the busier agent at rest, % of a core",
}
_MEASURES = {"links": _LINK_MEASURES, "schedule": _SCHEDULER_MEASURES, "write": _WRITE_MEASURES}


def finish(results: Results, folder: Path) -> None:
    if results.runs:
        results.save(folder)
        show(results)
        plots.draw({folder.name: results}, folder)
        out.print(f"Rows and plots are in {folder}.")


def show(results: Results) -> None:
    for rows in _deploys_and_swaps(results) if results.kind in ("deploy", "network") else _by_mode(results):
        out.print("", rows, sep="\n")
    for (mode, system), runs in results.groups().items():
        for why in {run.get("stopped_first") for run in runs} - {None}:
            out.print(f"{mode} {system} stopped the old switch first, as {why}")
        if orders := column(runs, "order_ms"):
            spares = sum(column(runs, "spare"))
            out.print(
                f"{mode} {system}: the switch has its order after {summarise(orders).median:.0f} ms; "
                f"{spares:.0f} of {len(orders)} runs used a spare"
            )
        if rates := column(runs, "frames_per_second"):
            median, _, _, interval = summarise(rates)
            span = f" (95% interval: {interval[0]:,.0f} to {interval[1]:,.0f})" if interval else ""
            out.print(f"{mode} {system} forwards {median:,.0f} frames a second{span}")


def outcome_of(row: Row) -> str:
    """Of one deploy or swap, in a few words."""
    if row["error"]:
        return str(row["error"])
    if row["mode"] in UNDER_TRAFFIC:
        return f"{row['frames_lost']} of {row['frames_sent']} frames lost, longest gap {row['gap_ms']} ms"
    return f"{row[measure_of([row])]} ms"


def _deploys_and_swaps(results: Results) -> Iterator[Table]:
    groups = results.groups()
    if deploys := {key: runs for key, runs in groups.items() if key[0] not in UNDER_TRAFFIC}:
        yield _deploys(deploys)
    if swaps := {system: runs for (mode, system), runs in groups.items() if mode == Mode.SWAP}:
        yield _side_by_side("SWAP", swaps, _SWAP_MEASURES)
    if moves := {system: runs for (mode, system), runs in groups.items() if mode == Mode.MOVE}:
        yield _side_by_side("MOVE", moves, _MOVE_MEASURES)


def _deploys(groups: dict[tuple[str, str], list[Row]]) -> Table:
    rows = Table(
        "MODE",
        "SYSTEM",
        "RUNS",
        "FAILED",
        "MS TO",
        "MEDIAN",
        "95% INTERVAL",
        "P95",
        "P99",
        "P4FLEET IS",
        keys=2,
    )
    ours: dict[str, float] = {}
    for (mode, system), runs in groups.items():
        measure, cells = measure_of(runs), []
        if values := column(runs, measure):
            median, p95, p99, interval = summarise(values)
            own = ours.setdefault(mode, median) if system == "p4fleet" else ours.get(mode)
            versus = (
                f"{median / own:.2f} times as fast, {own - median:+.0f} ms"
                if own and system != "p4fleet"
                else ""
            )
            span = f"{interval[0]:.0f} to {interval[1]:.0f}" if interval else "needs 6 runs"
            cells = [
                measure.removesuffix("_ms").replace("_", " "),
                f"{median:.0f}",
                span,
                f"{p95:.0f}",
                f"{p99:.0f}",
                versus,
            ]
        rows.add_row(mode, system, str(len(runs)), str(sum(bool(run["error"]) for run in runs)), *cells)
    return rows


def _by_mode(results: Results) -> Iterator[Table]:
    """One for each workload or kind of match, with the systems side by side."""
    groups = results.groups()
    for workload in dict.fromkeys(workload for workload, _ in groups):
        systems = {system: runs for (each, system), runs in groups.items() if each == workload}
        yield _side_by_side(workload.upper(), systems, _MEASURES[results.kind])


def _side_by_side(heading: str, systems: dict[str, list[Row]], measures: dict[str, str]) -> Table:
    rows = Table(heading, *systems)
    rows.add_row("runs", *map(_tally, systems.values()))
    for name, title in measures.items():
        if any(cells := [_median_and_range(column(runs, name)) for runs in systems.values()]):
            rows.add_row(title, *cells)
    return rows


def _tally(runs: list[Row]) -> str:
    failed = sum(bool(run["error"]) for run in runs)
    return f"{len(runs)}, {failed} failed" if failed else str(len(runs))


def _median_and_range(values: list[float]) -> str:
    if not values:
        return ""
    span = f" ({min(values):g} to {max(values):g})" if min(values) < max(values) else ""
    return f"{summarise(values).median:g}{span}"
