"""Figures for a paper, as PDF and PNG."""

import math
import statistics
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from p4fleet_cli.bench.results import Results, Row, column, measure_of
from p4fleet_cli.bench.variants import UNDER_TRAFFIC
from p4fleet_cli.terminal import Failure

Named = Mapping[str, Results]
Curve = tuple[str, str]  # A prefix that tells the results apart, and the system.
# Safe for the colour-blind.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7")
_COLOUR_NUMBERS = {"p4fleet": 0, "stock": 1, "kube-scheduler": 1, "bare": 2, "ceiling": 2}
_PANELS_ACROSS = 4
_DASHES = ("-", "--", ":", "-.")
_PHASES = ("schedule", "dispatch", "compile", "launch")
_MEASURES = {"ping_ms": "all pings answered", "first_frame_ms": "the first frame", "ready_ms": "Ready"}
# TrueType, as publishers ask; and a dollar sign in a folder's name is no formula.
_STYLE: Any = {
    "font.size": 9,
    "pdf.fonttype": 42,
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
}


def draw(named: Named, folder: Path) -> None:
    if len({results.kind for results in named.values()}) > 1:
        raise Failure("results of different kinds of experiment cannot share a plot")
    folder.mkdir(parents=True, exist_ok=True)
    with matplotlib.rc_context(_STYLE):
        kind = next(iter(named.values())).kind
        if kind == "network":
            figures = {"cdf": _deploy_cdf(named)}
        elif kind == "deploy":
            swaps = {mode in UNDER_TRAFFIC for _, mode, _, _ in _series(named)}
            figures = {"cdf": _deploy_cdf(named), "phases": _phases(named)} if swaps != {True} else {}
            figures |= {"gaps": _gaps(named)} if True in swaps else {}
        elif kind in ("links", "write"):
            figures = {
                "throughput": _throughput(named, f"{'links' if kind == 'links' else 'entries'} a second")
            }
        else:
            figures = {"cdf": _schedule_cdf(named)}
            if any(column(results.runs, "per_second") for results in named.values()):
                figures["throughput"] = _throughput(named, "bindings a second")
        for name, figure in figures.items():
            for suffix in ("pdf", "png"):
                figure.savefig(folder / f"{name}.{suffix}", dpi=200)


def _series(named: Named) -> list[tuple[str, str, str, list[Row]]]:
    """A prefix that tells the results apart, the mode, the system and the runs."""
    return [
        (f"{name}: " if len(named) > 1 else "", mode, system, runs)
        for name, results in named.items()
        for (mode, system), runs in results.groups().items()
    ]


def _cdf(curves: Mapping[str, Mapping[Curve, list[float]]], label: str, share_of: str) -> Figure:
    """A panel for each mode. In it, the colour tells the system, and the dashes tell the results apart."""
    across = min(max(len(curves), 1), _PANELS_ACROSS)
    down = max(math.ceil(len(curves) / across), 1)
    figure = Figure((max(2.4 * across, 3.5), 0.7 + 2 * down), layout="constrained")
    every = list(dict.fromkeys(curve for panel in curves.values() for curve in panel))
    prefixes = list(dict.fromkeys(prefix for prefix, _ in every))
    handles = {}
    grid = figure.subplots(down, across, sharey=True, squeeze=False)
    panels = grid.flatten()
    for unused in panels[max(len(curves), 1) :]:
        unused.remove()
    for axes, (mode, panel) in zip(panels, curves.items(), strict=False):
        for (prefix, system), values in panel.items():
            # A lone result has the dashes to spare, for print in grey.
            kind = prefixes.index(prefix) if prefix else every.index((prefix, system))
            handles[prefix + system] = axes.ecdf(
                values, color=_colour_of(system), linestyle=_DASHES[kind % len(_DASHES)]
            )
        everything = [value for values in panel.values() for value in values]
        _scale(axes, min(everything), max(everything))
        axes.set(title=mode, ylim=(0, 1.02))
        axes.grid(alpha=0.3)
    for axes in grid[:, 0]:
        axes.set_ylabel(f"share of {share_of}")
    figure.supxlabel(label, fontsize="medium")
    figure.legend(
        list(handles.values()),
        list(handles),
        loc="outside upper center",
        ncols=min(across + 1, 4),
        frameon=False,
    )
    return figure


def _colour_of(system: str) -> str:
    """The same in every figure."""
    return _COLOURS[_COLOUR_NUMBERS.get(system, 3)]


def _scale(axes: Axes, least: float, most: float) -> None:
    if least <= 0 or most / least < 8:
        axes.set_xlim(0, most * 1.08)
        return
    axes.set_xscale("log")
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 3) if most / least < 300 else (1,)))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axes.xaxis.set_minor_formatter(NullFormatter())


def _deploy_cdf(named: Named) -> Figure:
    curves: dict[str, dict[Curve, list[float]]] = {}
    measures = set()
    for prefix, mode, system, runs in _series(named):
        if mode not in UNDER_TRAFFIC and (values := column(runs, measure_of(runs))):
            measures.add(_MEASURES[measure_of(runs)])
            curves.setdefault(mode, {})[prefix, system] = [value / 1000 for value in values]
    return _cdf(curves, f"seconds to {' or '.join(sorted(measures))}", "runs")


def _gaps(named: Named) -> Figure:
    curves: dict[str, dict[Curve, list[float]]] = {}
    for prefix, mode, system, runs in _series(named):
        if gaps := column(runs, "gap_ms"):
            curves.setdefault(mode, {})[prefix, system] = gaps
    return _cdf(curves, "longest gap in milliseconds", "runs")


def _phases(named: Named) -> Figure:
    """Each bar has its own scale, as a cached deploy would vanish beside a cold one."""
    bars = {
        prefix + mode: [statistics.median(column(runs, f"{phase}_ms")) for phase in _PHASES]
        for prefix, mode, _, runs in _series(named)
        if column(runs, "total_ms")
    }
    figure = Figure((5.5, 1.1 + 0.35 * len(bars)), layout="constrained")
    axes, handles = figure.subplots(), {}
    for row, medians in enumerate(bars.values()):
        left, total = 0.0, sum(medians)
        for phase, median, colour in zip(_PHASES, medians, _COLOURS, strict=False):
            share = 100 * median / total
            handles[phase] = axes.barh(row, share, left=left, color=colour, edgecolor="white")[0]
            if share > 7:
                axes.text(
                    left + share / 2,
                    row,
                    f"{median:,.0f}",
                    ha="center",
                    va="center",
                    color="white",
                    fontsize=8,
                )
            left += share
        axes.text(101, row, f"{total:,.0f} ms", va="center")
    axes.set_yticks(range(len(bars)), list(bars))
    axes.set(xlim=(0, 100), xlabel="per cent of the deploy (labels: median ms)")
    axes.invert_yaxis()
    figure.legend(list(handles.values()), list(handles), loc="outside upper center", ncols=4, frameon=False)
    return figure


def _schedule_cdf(named: Named) -> Figure:
    curves: dict[str, dict[Curve, list[float]]] = {}
    for name, results in named.items():
        for key, values in results.samples.items():
            system, workload = key.split("/")
            curves.setdefault(workload, {})[f"{name}: " if len(named) > 1 else "", system] = values
    return _cdf(curves, "milliseconds (in a burst: since its first binding)", "pods or calls")


def _throughput(named: Named, label: str) -> Figure:
    series = _series(named)
    order = list(dict.fromkeys((workload, system) for _, workload, system, _ in series))
    series.sort(key=lambda each: order.index(each[1:3]))  # What is to be compared lies side by side.
    bars = {
        f"{prefix}{workload}: {system}": (system, statistics.median(rates))
        for prefix, workload, system, runs in series
        if (rates := column(runs, "per_second"))
    }
    figure = Figure((5.5, 0.8 + 0.22 * len(bars)), layout="constrained")
    axes = figure.subplots()
    drawn = axes.barh(
        list(bars),
        [rate for _, rate in bars.values()],
        color=[_colour_of(system) for system, _ in bars.values()],
    )
    axes.bar_label(drawn, fmt="%.0f", padding=2)
    axes.set(xlabel=label)
    axes.invert_yaxis()
    return figure
