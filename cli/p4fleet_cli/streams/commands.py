"""The commands that talk to a program's switch, through its agent."""

from pathlib import Path
from typing import Annotated

import typer

from p4fleet_cli.terminal import Context, Format, Kubeconfig, Namespace, Output, on_cluster

app = typer.Typer()
Direct = Annotated[
    bool,
    typer.Option("--direct", help="Go straight to the node's agent, not through the API server's proxy."),
]


@app.command()
def read(
    name: Annotated[str, typer.Argument(help="A P4Program.")],
    part: Annotated[
        str | None, typer.Argument(help="A table, counter, register or meter. Default: all.")
    ] = None,
    output: Output = Format.TABLE,
    direct: Direct = False,
    namespace: Namespace = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Print the entries, counters, registers and meters that a program's switch holds now."""
    from p4fleet_cli.streams.read import show

    on_cluster(kubeconfig, context, namespace, lambda cluster: show(cluster, name, part, output, direct))


@app.command()
def write(
    name: Annotated[str, typer.Argument(help="A P4Program.")],
    file: Annotated[
        Path | None,
        typer.Argument(
            exists=True, dir_okay=False, allow_dash=True, help="Commands. Default: a prompt, or a pipe."
        ),
    ] = None,
    direct: Direct = False,
    namespace: Namespace = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Carry out simple_switch_CLI's commands on a program's switch, whichever kind that is."""
    from p4fleet_cli.streams import write as writing

    on_cluster(kubeconfig, context, namespace, lambda cluster: writing.write(cluster, name, file, direct))


@app.command()
def trace(
    names: Annotated[list[str], typer.Argument(metavar="NAME...", help="P4Programs on BMv2.")],
    count: Annotated[
        int | None,
        typer.Option("--count", "-c", min=1, help="Stop after this many hops, but finish that frame."),
    ] = None,
    output: Output = Format.TABLE,
    direct: Direct = False,
    namespace: Namespace = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Show what happens to each frame, from hop to hop, until interrupted."""
    from p4fleet_cli.streams.trace import follow

    on_cluster(kubeconfig, context, namespace, lambda cluster: follow(cluster, names, count, output, direct))


@app.command()
def reset(
    names: Annotated[list[str], typer.Argument(metavar="NAME...", help="P4Programs.")],
    direct: Direct = False,
    namespace: Namespace = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Empty registers and counters, and drop what clients wrote."""
    from p4fleet_cli.streams import reset as resetting

    on_cluster(kubeconfig, context, namespace, lambda cluster: resetting.reset(cluster, names, direct))


@app.command()
def connect(
    name: Annotated[str, typer.Argument(help="A P4Program.")],
    listen: Annotated[
        str, typer.Option(help="A loopback address and a port; port 0 takes a free one.")
    ] = "127.0.0.1:50051",
    direct: Direct = False,
    namespace: Namespace = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Serve a program's P4Runtime on loopback, for any device id, until interrupted."""
    from p4fleet_cli.streams.connect import loopback_address, serve

    address = loopback_address(listen)
    on_cluster(kubeconfig, context, namespace, lambda cluster: serve(cluster, name, address, direct))


@app.command()
def capture(
    name: Annotated[str, typer.Argument(help="A P4Program.")],
    port: Annotated[int, typer.Option(min=0, max=0xFFFFFFFF, help="The P4 number of a kernel port.")],
    file: Annotated[
        Path,
        typer.Option(
            "--write", "-w", dir_okay=False, allow_dash=True, help="A pcap file; - is standard output."
        ),
    ],
    direct: Direct = False,
    namespace: Namespace = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Record the frames of one port, both ways, until interrupted."""
    from p4fleet_cli.streams.capture import record

    on_cluster(kubeconfig, context, namespace, lambda cluster: record(cluster, name, port, file, direct))
