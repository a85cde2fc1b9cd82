"""`p4fleet bench ...`"""

import os
from pathlib import Path
from typing import Annotated

import typer

from p4fleet_cli.terminal import Context, Failure, Kubeconfig, Namespace, complete, out

app = typer.Typer(help="Experiments, with results and plots to publish.", no_args_is_help=True)
Out = Annotated[Path, typer.Option("--out", help="A folder for the results.")]


def choices(given: list[str], known: list[str], what: str) -> list[str]:
    """From an option that may be repeated, or hold a list."""
    chosen = list(dict.fromkeys(word for each in given for word in each.lower().replace(",", " ").split()))
    if unknown := [word for word in chosen if word not in known]:
        raise Failure(f'there is no {what} "{unknown[0]}", only {", ".join(known)}')
    if not chosen:
        raise Failure(f"name a {what}: {', '.join(known)}")
    return chosen


@app.command()
def deploy(
    file: Annotated[Path, typer.Option("--filename", "-f", help="A manifest with one P4Program.")],
    folder: Out = Path("results"),
    mode: Annotated[
        list[str] | None,
        typer.Option(help="cold, new, edit, line, swap, move, entries or cached (the default); or several."),
    ] = None,
    runs: Annotated[int, typer.Option(min=1, help="For each mode and system.")] = 10,
    concurrency: Annotated[int, typer.Option(min=1, max=128, help="How many deploys start together.")] = 1,
    node: Annotated[str | None, typer.Option(help="Only this node.")] = None,
    local: Annotated[bool, typer.Option("--local", help="On a local cluster of its own.")] = False,
    nodes: Annotated[
        int | None, typer.Option(min=1, help="With --local. Default: one for two programs.")
    ] = None,
    spares: Annotated[
        int | None,
        typer.Option(min=0, max=64, help="With --local: how many each node keeps. 0 times deploys without."),
    ] = None,
    baseline: Annotated[
        bool, typer.Option("--baseline", help="Also time stock t4p4s.sh and the bare switch.")
    ] = False,
    constant: Annotated[
        str | None, typer.Option(help="What `edit` changes. Default: the longest hex number.")
    ] = None,
    frame: Annotated[
        str | None, typer.Option(help="The probe, in hex. It must come out of some port.")
    ] = None,
    timeout: Annotated[float, typer.Option(min=0, help="Seconds after which a run has failed.")] = 600,
    load_seconds: Annotated[
        float, typer.Option(min=0, help="After each deploy, measure the forwarding rate for this long.")
    ] = 0,
    rate: Annotated[
        int, typer.Option(min=10, max=20_000, help="Frames a second during a swap or a move.")
    ] = 1000,
    entries: Annotated[int, typer.Option(min=1, max=100_000, help="How many mode `entries` gives.")] = 2000,
    namespace: Namespace = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Time deploys, from create to Ready and to the first forwarded frame."""
    from p4fleet_cli import frames
    from p4fleet_cli.bench.deploy import Design
    from p4fleet_cli.bench.session import run_deploys
    from p4fleet_cli.bench.variants import UNDER_TRAFFIC, Mode, Subject
    from p4fleet_cli.cluster import Target

    try:
        probe = bytes.fromhex(frame.replace(":", "")).ljust(60, b"\0") if frame else frames.ethernet(b"")
    except ValueError:
        raise Failure("--frame must be hex digits, two a byte") from None
    if load_seconds and concurrency > 1:
        raise Failure("--load-seconds would slow the deploys beside it; leave out --concurrency")
    if spares is not None:
        if not local:
            raise Failure("--spares needs --local; on another cluster, it is the agent's own flag")
        os.environ["P4FLEET_SPARES"] = str(spares)  # The agents of a local cluster inherit it.
    modes = [Mode(each) for each in choices(mode or ["cached"], list(Mode), "mode")]
    if {*UNDER_TRAFFIC, Mode.ENTRIES} & set(modes) and concurrency > 1:
        raise Failure("modes swap, move and entries take one program at a time; leave out --concurrency")
    design = Design(
        Subject.read(file, constant), modes, runs, concurrency, node, timeout, load_seconds, rate, entries
    )
    named = int(node[5:]) if node and node.startswith("node-") and node[5:].isdecimal() else 0
    local_nodes = (nodes or max((concurrency + 1) // 2, named, 3 * (Mode.MOVE in modes))) if local else None
    results = complete(
        run_deploys(design, Target(kubeconfig, context, namespace), local_nodes, baseline, probe, folder)
    )
    raise typer.Exit(1 if any(run["error"] for run in results.runs) else 0)


@app.command()
def network(
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="A v1model program.")],
    topology: Annotated[Path, typer.Option(exists=True, dir_okay=False, help="As for `p4fleet run`.")],
    folder: Out = Path("results"),
    mode: Annotated[list[str] | None, typer.Option(help="new or cached. Default: both.")] = None,
    runs: Annotated[int, typer.Option(min=1, help="For each mode and system.")] = 6,
) -> None:
    """Time a topology on BMv2 until all hosts answer pings, on a local cluster and by a plain script."""
    from p4fleet_cli.bench.network import MODES, run_networks

    results = complete(run_networks(file, topology, choices(mode or MODES, MODES, "mode"), runs, folder))
    raise typer.Exit(1 if any(run["error"] for run in results.runs) else 0)


@app.command()
def links(
    folder: Out = Path("results"),
    count: Annotated[int, typer.Option("--links", min=50, max=10_000, help="How many, after 20.")] = 1000,
    rest_seconds: Annotated[float, typer.Option(min=1, help="How long to measure the agents at rest.")] = 20,
) -> None:
    """Measure what links between two nodes cost the agents in CPU time, on a local cluster of its own."""
    from p4fleet_cli.bench.links import run_links

    complete(run_links(count, rest_seconds, folder))


@app.command()
def schedule(
    folder: Out = Path("results"),
    nodes: Annotated[int, typer.Option(min=20, help="How many nodes to make.")] = 500,
    pods: Annotated[int, typer.Option(min=4, help="How many pods in a burst.")] = 2000,
    workload: Annotated[
        list[str] | None,
        typer.Option(
            help="requests, regex, affinity, mixed (the default: these four), single, preemption, programs, extender, "
            "engine, engine-one-set."
        ),
    ] = None,
    system: Annotated[
        list[str] | None,
        typer.Option(help="p4fleet, kube-scheduler, kube-scheduler-default, ceiling. Default: all."),
    ] = None,
    runs: Annotated[int, typer.Option(min=1, help="For each workload and system.")] = 1,
) -> None:
    """Time p4fleet and the real kube-scheduler on the same pods."""
    from p4fleet_cli.bench.schedule import SYSTEMS, WORKLOADS, Size, run_schedulers
    from p4fleet_cli.bench.workloads import BURSTS

    chosen, systems = (
        choices(workload or BURSTS, list(WORKLOADS), "workload"),
        choices(system or SYSTEMS, SYSTEMS, "system"),
    )
    results = complete(run_schedulers(chosen, systems, Size(nodes, pods), runs, folder))
    raise typer.Exit(1 if any(run["error"] for run in results.runs) else 0)


@app.command()
def write(
    folder: Out = Path("results"),
    system: Annotated[
        list[str] | None, typer.Option(help="swx, bmv2, t4p4s, simple_switch_CLI. Default: all.")
    ] = None,
    match: Annotated[list[str] | None, typer.Option(help="exact (the default), lpm, or both.")] = None,
    entries: Annotated[
        int, typer.Option(min=1, max=400_000, help="How many to insert. t4p4s takes 99,999.")
    ] = 10_000,
    batch: Annotated[int, typer.Option(min=1, max=10_000, help="Updates in one Write.")] = 1000,
    runs: Annotated[int, typer.Option(min=1, help="For each kind of match and system.")] = 3,
    rate: Annotated[int, typer.Option(min=10, max=20_000, help="Frames a second meanwhile.")] = 1000,
    recover: Annotated[bool, typer.Option("--recover", help="Then time a crash and a swap too.")] = False,
    local: Annotated[bool, typer.Option("--local", help="On a local cluster of its own.")] = False,
) -> None:
    """Time P4Runtime writes to a switch that forwards, beside simple_switch_CLI."""
    from p4fleet_cli.bench.write import MATCHES, SYSTEMS, Design, run_writes

    systems, matches = (
        choices(system or SYSTEMS, SYSTEMS, "system"),
        choices(match or ["exact"], MATCHES, "match"),
    )
    results = complete(
        run_writes(Design(systems, matches, entries, batch, runs, rate, recover), folder, local)
    )
    raise typer.Exit(1 if any(run["error"] for run in results.runs) else 0)


@app.command()
def plot(
    folders: Annotated[list[Path], typer.Argument(help="Folders of results.")],
    folder: Annotated[
        Path | None,
        typer.Option("--out", help="Default: the folder itself, or for several, the current one."),
    ] = None,
) -> None:
    """Draw results again, or several side by side."""
    from p4fleet_cli.bench import plots, report
    from p4fleet_cli.bench.results import Results

    unique = len({each.resolve().name for each in folders}) == len(folders)
    named = {each.resolve().name if unique else str(each): Results.load(each) for each in folders}
    folder = folder or (folders[0] if len(folders) == 1 else Path())
    plots.draw(named, folder)
    for name, results in named.items():
        out.print(f"\n{name}", style="bold")
        report.show(results)
    out.print(f"The plots are in {folder.resolve()}.")
