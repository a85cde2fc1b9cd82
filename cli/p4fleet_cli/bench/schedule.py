"""`p4fleet bench schedule`: p4fleet, the real kube-scheduler and bare Bindings, in turn on the same work."""

import asyncio
import itertools
import shlex
import statistics
import sys
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import aiohttp
import orjson

from p4fleet_api.kube import kinds
from p4fleet_api.kube.client import ApiError
from p4fleet_cli.bench import ceiling, engine, report, workloads
from p4fleet_cli.bench.results import Results, Row, summarise
from p4fleet_cli.bench.stage import NAMESPACE, Bindings, Stage, for_each, staged
from p4fleet_cli.local import binaries
from p4fleet_cli.terminal import Failure, progress

SYSTEMS = ["p4fleet", "kube-scheduler", "kube-scheduler-default", "ceiling"]
WORKLOADS = {  # With the systems that can take part.
    **dict.fromkeys(workloads.BURSTS, SYSTEMS),
    "single": ["p4fleet", "kube-scheduler", "kube-scheduler-default"],
    "preemption": ["p4fleet", "kube-scheduler", "kube-scheduler-default"],
    "programs": ["p4fleet", "ceiling"],
    **{name: ["p4fleet"] for name in ("extender", *engine.WORKLOADS)},
}
_SIZED_BY_PODS = (*workloads.BURSTS, *engine.WORKLOADS)
_REPEATS = 200
_STALL_SECONDS = 5
Outcome = tuple[Row, list[float]]  # With each latency in milliseconds.


@dataclass(frozen=True)
class Size:
    nodes: int
    pods: int


def _drain(bound: Bindings, size: Size) -> Outcome:
    """From the first binding to the last, so that starting up does not count."""
    times, per_node = sorted(bound.times.values()), Counter(bound.nodes.values())
    counts = [per_node[workloads.node_name(number)] for number in range(size.nodes)]
    row: Row = {
        "bound": len(times),
        "drain_seconds": round(times[-1] - times[0], 2),
        "per_second": round((len(times) - 1) / (times[-1] - times[0]), 1),
        "per_node_stdev": round(statistics.pstdev(counts), 2),
    }
    return row, [(each - times[0]) * 1000 for each in times]


async def _time_program(stage: Stage, name: str) -> float:
    started = time.monotonic()
    await stage.api.create(kinds.PROGRAM, NAMESPACE, workloads.program(name))
    await stage.programs.until(1)
    return round((stage.programs.times[name] - started) * 1000, 1)


async def _trail(stage: Stage, bound: Bindings, kind: kinds.Kind, expected: int) -> float | None:
    """Seconds from the last binding until there are that many of a kind. None if some never come."""
    seen, progressed = 0, time.monotonic()
    while (count := await stage.count(kind)) < expected:
        if count > seen:
            seen, progressed = count, time.monotonic()
        elif time.monotonic() - progressed > _STALL_SECONDS:
            return None
        await asyncio.sleep(0.2)
    return round(time.monotonic() - max(bound.times.values()), 1)


async def _burst(stage: Stage, workload: str, size: Size) -> Outcome:
    """The pods wait, all made, before the scheduler starts."""
    api, pods = (
        stage.api,
        [workloads.pod(workload, number, stage.scheduler_name) for number in range(size.pods)],
    )
    fitting = [pod for number, pod in enumerate(pods) if workloads.fits(workload, number)]
    await for_each(pods, lambda pod: api.create(kinds.POD, NAMESPACE, pod))
    if stage.system == "ceiling":
        await ceiling.bind_pods(api, fitting, size.nodes)
        await stage.pods.until(len(fitting))
        return _drain(stage.pods, size)

    extra: Row = {}
    if stage.system == "p4fleet":
        await stage.offer_switches(1)
        # A new API server is slow on its first object of a kind.
        await api.create(kinds.PROGRAM, NAMESPACE, workloads.program("urgent"), dryRun="All")
    started = time.monotonic()
    await stage.start_scheduler()
    if stage.system == "p4fleet":
        await stage.pods.until(len(fitting) // 3)
        extra["program_ms"] = await _time_program(stage, "urgent")
    await stage.pods.until(len(fitting))
    row, latencies = _drain(stage.pods, size)
    extra["ready_seconds"] = round(min(stage.pods.times.values()) - started, 1)
    extra["events_trail_seconds"] = await _trail(stage, stage.pods, kinds.EVENT, len(pods))
    return row | extra | {"memory_mib": stage.peak_memory_mib()}, latencies


async def _single(stage: Stage) -> Outcome:
    await stage.start_scheduler()
    latencies = []
    for number in range(_REPEATS + 1):
        pod, started = workloads.pod("requests", number, stage.scheduler_name), time.monotonic()
        await stage.api.create(kinds.POD, NAMESPACE, pod)
        await stage.pods.until(number + 1)
        latencies.append((stage.pods.times[pod["metadata"]["name"]] - started) * 1000)
        await asyncio.sleep(0.03)  # One at a time means that its event, too, is written.
    return {"bound": _REPEATS}, latencies[1:]  # The first waited for the scheduler to start.


async def _preemption(stage: Stage, size: Size) -> Outcome:
    """One preemptor for each full node. The time counts from the first victim's end to the last binding."""
    api, residents = stage.api, size.nodes * workloads.RESIDENTS
    await api.create(kinds.PRIORITY_CLASS, "", workloads.URGENT)
    await for_each(range(residents), lambda n: api.create(kinds.POD, NAMESPACE, workloads.resident(n)))
    await for_each(
        range(size.nodes),
        lambda n: api.create(kinds.POD, NAMESPACE, workloads.preemptor(n, stage.scheduler_name)),
    )
    ended: list[float] = []
    stage.pods.mirror.listeners.append(lambda _, old, new: None if new else ended.append(time.monotonic()))
    await stage.start_scheduler()
    await stage.pods.until(size.nodes)
    times = sorted(stage.pods.times.values())
    row: Row = {
        "bound": len(times),
        "victims": len(ended),
        "drain_seconds": round(times[-1] - ended[0], 2),
        "per_second": round(len(times) / (times[-1] - ended[0]), 1),
        "memory_mib": stage.peak_memory_mib(),
    }
    return row, [(each - ended[0]) * 1000 for each in times]


async def _programs(stage: Stage, size: Size) -> Outcome:
    """Like a burst of pods, they wait before the scheduler starts."""
    programs = [workloads.program(f"p{number}") for number in range(2 * size.nodes)]
    await for_each(programs, lambda program: stage.api.create(kinds.PROGRAM, NAMESPACE, program))
    await stage.offer_switches(size.nodes)
    if stage.system == "ceiling":
        await ceiling.bind_programs(stage.api, programs, size.nodes)
        await stage.programs.until(len(programs))
        return _drain(stage.programs, size)

    started = time.monotonic()
    await stage.start_scheduler()
    await stage.programs.until(len(programs))
    row, latencies = _drain(stage.programs, size)
    row["ready_seconds"] = round(min(stage.programs.times.values()) - started, 1)
    row["reservations_trail_seconds"], row["events_trail_seconds"] = await asyncio.gather(
        *(_trail(stage, stage.programs, kind, len(programs)) for kind in (kinds.POD, kinds.EVENT))
    )
    return row | {"memory_mib": stage.peak_memory_mib()}, latencies


async def _extender(stage: Stage, size: Size) -> Outcome:
    await stage.start_scheduler()
    names, latencies = [workloads.node_name(number) for number in range(size.nodes)], []
    async with aiohttp.ClientSession(raise_for_status=True) as session:
        for number, verb in itertools.product(range(_REPEATS), ("filter", "prioritize")):
            body = orjson.dumps({"Pod": workloads.pod("regex", number, "any"), "NodeNames": names})
            started = time.monotonic()
            async with session.post(f"{stage.daemon.url}/extender/{verb}", data=body) as response:
                await response.read()
            latencies.append((time.monotonic() - started) * 1000)
    return {}, latencies


async def _run(workload: str, system: str, size: Size) -> Outcome:
    if workload in engine.WORKLOADS:
        return {}, engine.time_decisions(workload, size.nodes, size.pods)
    async with staged(system, size.nodes) as stage:
        match workload:
            case "single":
                return await _single(stage)
            case "preemption":
                return await _preemption(stage, size)
            case "programs":
                return await _programs(stage, size)
            case "extender":
                return await _extender(stage, size)
        return await _burst(stage, workload, size)


def _check(workload: str, systems: list[str], size: Size) -> None:
    if not set(systems) & set(WORKLOADS[workload]):
        raise Failure(f'workload "{workload}" runs only with --system {", ".join(WORKLOADS[workload])}')
    if workload in _SIZED_BY_PODS and size.pods > workloads.PODS_A_NODE * size.nodes:
        raise Failure(
            f"{size.pods} pods are more than {workloads.PODS_A_NODE} for each of {size.nodes} nodes; "
            "lower --pods or raise --nodes"
        )


async def run_schedulers(chosen: list[str], systems: list[str], size: Size, runs: int, out: Path) -> Results:
    for workload in chosen:
        _check(workload, systems, size)
    command = shlex.join(["p4fleet", *sys.argv[1:]])
    results = Results.begin("schedule", out, command=command, kubernetes=binaries.VERSION)
    try:
        for workload, run, system in itertools.product(chosen, range(1, runs + 1), systems):
            if system not in WORKLOADS[workload]:
                continue
            row: Row = {
                "system": system,
                "mode": workload,
                "run": run,
                "nodes": size.nodes,
                "pods": size.pods if workload in _SIZED_BY_PODS else None,
            }
            try:
                measured, latencies = await _run(workload, system, size)
                summary = summarise(latencies)
                row |= measured | {
                    "median_ms": round(summary.median, 2),
                    "p99_ms": round(summary.p99, 2),
                    "error": None,
                }
                results.samples.setdefault(f"{system}/{workload}", []).extend(
                    round(each, 3) for each in latencies
                )
            except (Failure, ApiError) as error:
                await asyncio.sleep(0)  # Ctrl-C also ends our commands. If it did, it takes effect here.
                row["error"] = str(error)
            results.runs.append(row)
            results.save(out)
            progress.print(f"{workload} {run}/{runs} {system}: {row['error'] or 'done'}")
    finally:
        report.finish(results, out)
    return results
