"""Figures for a paper, as PDF and PNG."""

import itertools
import statistics
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from p4fleet_cli.bench.results import Results, Row, column, measure_of
from p4fleet_cli.terminal import Failure

Named = Mapping[str, Results]
# Safe for the colour-blind.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_DASHES = ("-", "--", ":", "-.")
_PHASES = ("schedule", "dispatch", "compile", "launch")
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
        raise Failure("deploy and schedule results cannot share a plot")
    folder.mkdir(parents=True, exist_ok=True)
    with matplotlib.rc_context(_STYLE):
        if next(iter(named.values())).kind == "deploy":
            figures = {"cdf": _deploy_cdf(named), "phases": _phases(named)}
        else:
            figures = {"cdf": _schedule_cdf(named), "throughput": _throughput(named)}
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


def _cdf(curves: Mapping[str, Mapping[str, list[float]]], label: str, share_of: str) -> Figure:
    """A panel for each mode, and in it a curve for each system."""
    figure = Figure((max(2.4 * len(curves), 3.5), 2.7), layout="constrained")
    names = list(dict.fromkeys(name for panel in curves.values() for name in panel))
    styles = dict(zip(names, zip(itertools.cycle(_COLOURS), itertools.cycle(_DASHES)), strict=False))
    handles = {}
    panels = figure.subplots(1, max(len(curves), 1), sharey=True, squeeze=False)[0]
    for axes, (mode, panel) in zip(panels, curves.items(), strict=False):
        for name, values in panel.items():
            handles[name] = axes.ecdf(values, color=styles[name][0], linestyle=styles[name][1])
        everything = [value for values in panel.values() for value in values]
        _scale(axes, min(everything), max(everything))
        axes.set(title=mode, ylim=(0, 1.02))
        axes.grid(alpha=0.3)
    panels[0].set_ylabel(f"share of {share_of}")
    figure.supxlabel(label, fontsize="medium")
    figure.legend(
        list(handles.values()),
        list(handles),
        loc="outside upper center",
        ncols=min(len(curves) + 2, 4),
        frameon=False,
    )
    return figure


def _scale(axes: Axes, least: float, most: float) -> None:
    if least <= 0 or most / least < 8:
        axes.set_xlim(0, most * 1.08)
        return
    axes.set_xscale("log")
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 3) if most / least < 300 else (1,)))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axes.xaxis.set_minor_formatter(NullFormatter())


def _deploy_cdf(named: Named) -> Figure:
    curves: dict[str, dict[str, list[float]]] = {}
    measures = set()
    for prefix, mode, system, runs in _series(named):
        if values := column(runs, measure_of(runs)):
            measures.add("the first frame" if measure_of(runs) == "first_frame_ms" else "Ready")
            curves.setdefault(mode, {})[prefix + system] = [value / 1000 for value in values]
    return _cdf(curves, f"seconds to {' or '.join(sorted(measures))}", "runs")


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
    curves: dict[str, dict[str, list[float]]] = {}
    for name, results in named.items():
        for key, values in results.samples.items():
            system, workload = key.split("/")
            curves.setdefault(workload, {})[f"{name}: {system}" if len(named) > 1 else system] = values
    return _cdf(curves, "milliseconds (in a burst: since its first binding)", "pods or calls")


def _throughput(named: Named) -> Figure:
    bars = {
        f"{prefix}{workload}: {system}": (system, statistics.median(rates))
        for prefix, workload, system, runs in _series(named)
        if (rates := column(runs, "per_second"))
    }
    colours = dict(zip(dict.fromkeys(system for system, _ in bars.values()), _COLOURS, strict=False))
    figure = Figure((5.5, 0.8 + 0.22 * len(bars)), layout="constrained")
    axes = figure.subplots()
    drawn = axes.barh(
        list(bars),
        [rate for _, rate in bars.values()],
        color=[colours[system] for system, _ in bars.values()],
    )
    axes.bar_label(drawn, fmt="%.0f", padding=2)
    axes.set(xlabel="bindings a second")
    axes.invert_yaxis()
    return figure
