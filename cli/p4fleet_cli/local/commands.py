"""`p4fleet local ...`"""

import os
import shlex
from pathlib import Path
from typing import Annotated

import typer

from p4fleet_cli.terminal import Failure, Format, Output, complete, out, print_json, search_path

app = typer.Typer(
    help="A cluster on this machine: real Kubernetes, with network namespaces for nodes.",
    no_args_is_help=True,
)
DEFAULT_DIR = Path("~/.local/state/p4fleet/local")
Dir = Annotated[Path, typer.Option("--dir", envvar="P4FLEET_DIR", help="The cluster's folder.")]
Component = Annotated[str, typer.Argument(help="As `local status` names it: controller, agent/node-1, ...")]


@app.command()
def up(
    path: Dir = DEFAULT_DIR,
    nodes: Annotated[int, typer.Option(min=0, max=64, help="How many.")] = 2,
    ports: Annotated[int, typer.Option(min=1, max=64, help="How many cables each node has.")] = 4,
    mtu: Annotated[int, typer.Option(min=68, max=10_000, help="Of every port and cable.")] = 1500,
    toolchain: Annotated[
        list[str] | None,
        typer.Option(
            help="An image with compilers, such as docker.io/p4lang/p4c. A cluster that runs gets it too."
        ),
    ] = None,
) -> None:
    """Start a cluster, and return when all of it is ready."""
    from p4fleet_cli import toolchains
    from p4fleet_cli.local import lifecycle
    from p4fleet_cli.local.state import Folder

    folder = Folder(path)
    names = toolchains.checked(toolchain or [])
    if names and lifecycle.is_running(folder):
        return complete(lifecycle.add_toolchains(folder, names))
    complete(lifecycle.up(folder, nodes, mtu, ports, names))
    out.print(
        f"Ready. Each node has ports p0..p{ports - 1}, cabled to h0..h{ports - 1} in `p4fleet local exec NODE`."
    )
    out.print("It has no kubelets, so a pod runs only what `p4fleet local exec` starts in it. To use it:\n")
    out.print(
        f"  export KUBECONFIG={shlex.quote(str(folder.kubeconfig))} PATH={shlex.quote(str(folder.bin))}:$PATH",
        soft_wrap=True,
    )


@app.command()
def down(path: Dir = DEFAULT_DIR) -> None:
    """End the cluster and its switches. Only its logs stay."""
    from p4fleet_cli.local import lifecycle
    from p4fleet_cli.local.state import Folder

    folder = Folder(path)
    if folder.state_file.exists():
        complete(lifecycle.down(folder))
    else:
        out.print(f"There is no cluster in {folder.path}.")


@app.command()
def status(path: Dir = DEFAULT_DIR, output: Output = Format.TABLE) -> None:
    """List the components."""
    from p4fleet_cli.local.state import Folder
    from p4fleet_cli.table import Table

    components = Folder(path).load().components
    found = {
        name: {"pid": each.pid if each.running else None, "url": each.url}
        for name, each in components.items()
    }
    if output == Format.JSON:
        return print_json({"components": found})
    rows = Table("COMPONENT", "PID", "URL")
    for name, each in found.items():
        rows.add_row(name, str(each["pid"] or "stopped"), str(each["url"]))
    out.print(rows)


@app.command()
def stop(name: Component, path: Dir = DEFAULT_DIR) -> None:
    """Stop one component. An agent's switches go on."""
    from p4fleet_cli.local import lifecycle
    from p4fleet_cli.local.state import Folder

    lifecycle.stop(Folder(path), name)


@app.command()
def start(name: Component, path: Dir = DEFAULT_DIR) -> None:
    """Start one component again, whether it was stopped or killed."""
    from p4fleet_cli.local import lifecycle
    from p4fleet_cli.local.state import Folder

    complete(lifecycle.start(Folder(path), name))


@app.command("exec")
def execute(
    place: Annotated[str, typer.Argument(help="A node, such as node-1, or pod/NAME.")],
    command: Annotated[list[str], typer.Argument(help="After `--`.")],
    path: Dir = DEFAULT_DIR,
    namespace: Annotated[str, typer.Option("--namespace", "-n", help="The pod's.")] = "default",
) -> None:
    """Run a command where a node's cable ends h0, h1, ... are, or in the network of a pod that has a link."""
    from p4fleet_cli.local import network, pods
    from p4fleet_cli.local.state import Folder

    folder = Folder(path)
    nodes = folder.load().nodes
    if place.startswith("pod/"):
        holder = pods.holder_of(folder, namespace, place.removeprefix("pod/"))
    elif place in nodes:
        holder = nodes[place].cables
    else:
        raise Failure(f'there is no node "{place}", only {", ".join(nodes)}; for a pod, write pod/NAME')
    if not holder.running:
        raise Failure("the cluster has ended; start a new one with `p4fleet local up`")
    os.execvpe("nsenter", [*network.inside(holder), "--", *command], os.environ | {"PATH": search_path()})
