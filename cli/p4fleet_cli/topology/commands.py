"""`p4fleet run`, and the commands for the network that it makes."""

from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import typer

from p4fleet_cli.terminal import (
    Context,
    Failure,
    Kubeconfig,
    Namespace,
    on_cluster,
    print_json,
)

app = typer.Typer()


@app.command()
def run(
    file: Annotated[
        Path, typer.Argument(exists=True, dir_okay=False, help="A .p4, .p4_14, .spec or .json file.")
    ],
    name: Annotated[
        str | None, typer.Option(help="Of the program or the topology. Default: after the file.")
    ] = None,
    command: Annotated[
        str | None,
        typer.Option(help="The compilerCommand. Default: by the file; for v1model t4p4s, or else BMv2."),
    ] = None,
    entries: Annotated[
        Path | None,
        typer.Option(
            exists=True,
            dir_okay=False,
            allow_dash=True,
            help="A YAML list of entries, the P4 tutorials' runtime JSON, or simple_switch_CLI commands.",
        ),
    ] = None,
    node: Annotated[str | None, typer.Option(help="Only this node.")] = None,
    ports: Annotated[str | None, typer.Option(help="These ports, such as p0,p1. Default: any two.")] = None,
    first_port: Annotated[
        int | None, typer.Option(min=0, help="The P4 number of the first port. Default: 0.")
    ] = None,
    topology: Annotated[
        Path | None,
        typer.Option(
            exists=True, dir_okay=False, help="The P4 tutorials' topology.json: switches, hosts and links."
        ),
    ] = None,
    image: Annotated[str | None, typer.Option(help="Of the topology's hosts. Default: busybox.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print the manifests instead.")] = False,
    output: Annotated[
        Literal["yaml", "json"], typer.Option("--output", "-o", help="With --dry-run.")
    ] = "yaml",
    namespace: Namespace = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Deploy a file with its includes, or a network of them, and follow it to Ready or to the error."""
    from p4fleet_cli import manifests
    from p4fleet_cli.local.state import Folder
    from p4fleet_cli.run import deploy
    from p4fleet_cli.topology import deploy as networks
    from p4fleet_cli.topology import objects as network_objects

    if topology:
        for option, given in (("--entries", entries), ("--ports", ports), ("--first-port", first_port)):
            if given is not None:
                raise Failure(f"leave out {option}, as the topology gives each switch its entries and ports")
        is_local = Folder.of_kubeconfig(kubeconfig) is not None
        network = network_objects.make(topology, file, name, image, is_local, command, node)
        objects, job = network.objects, partial(networks.deploy, network=network)
    elif image:
        raise Failure("--image is for the hosts of a --topology")
    else:
        named_ports = ports.replace(",", " ").split() if ports else None
        made = manifests.make(
            file,
            name,
            entries,
            compilerCommand=command,
            nodeName=node,
            ports=named_ports,
            firstPort=first_port,
        )
        objects, job = made.objects, partial(deploy, made=made)
    if not dry_run:
        return on_cluster(kubeconfig, context, namespace, job)
    for each in objects if namespace else ():
        each["metadata"]["namespace"] = namespace
    if output == "json":
        print_json({"apiVersion": "v1", "kind": "List", "items": objects})
    else:
        print(manifests.as_yaml(objects), end="")
