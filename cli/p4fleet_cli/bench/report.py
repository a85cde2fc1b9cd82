"""Prints an experiment's summary."""

from pathlib import Path

from rich.table import Table

from p4fleet_cli.bench import plots
from p4fleet_cli.bench.results import Results, column, measure_of, summarise
from p4fleet_cli.terminal import out, table

_SCHEDULER_COLUMNS = {
    "drain_seconds": "FIRST TO LAST S",
    "per_second": "BOUND/S",
    "median_ms": "MEDIAN MS",
    "p99_ms": "P99 MS",
    "events_trail_seconds": "EVENTS TRAIL S",
    "reservations_trail_seconds": "PODS TRAIL S",
    "memory_mib": "MIB",
    "per_node_stdev": "STDEV PER NODE",
    "ready_seconds": "READY S",
    "program_ms": "A PROGRAM MS",
}


def finish(results: Results, folder: Path) -> None:
    if results.runs:
        results.save(folder)
        show(results)
        plots.draw({folder.name: results}, folder)
        out.print(f"Rows and plots are in {folder}.")


def show(results: Results) -> None:
    out.print("", _deploys(results) if results.kind == "deploy" else _schedulers(results), sep="\n")
    for (mode, system), runs in results.groups().items():
        if rates := column(runs, "frames_per_second"):
            median, _, _, interval = summarise(rates)
            span = f" (95% interval: {interval[0]:,.0f} to {interval[1]:,.0f})" if interval else ""
            out.print(f"{mode} {system} forwards {median:,.0f} frames a second{span}")


def _deploys(results: Results) -> Table:
    rows = table(
        "MODE", "SYSTEM", "RUNS", "FAILED", "MS TO", "MEDIAN", "95% INTERVAL", "P95", "P99", "P4FLEET IS"
    )
    ours: dict[str, float] = {}
    for (mode, system), runs in results.groups().items():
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


def _schedulers(results: Results) -> Table:
    """Medians over the runs."""
    shown = {name: title for name, title in _SCHEDULER_COLUMNS.items() if column(results.runs, name)}
    rows = table("WORKLOAD", "SYSTEM", "FAILED", *shown.values())
    for (workload, system), runs in results.groups().items():
        cells = (f"{summarise(values).median:g}" if (values := column(runs, name)) else "" for name in shown)
        rows.add_row(workload, system, str(sum(bool(run["error"]) for run in runs)), *cells)
    return rows
