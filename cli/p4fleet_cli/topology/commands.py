"""`p4fleet run`, and the commands for the network that it makes."""

import os
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from p4fleet_cli.local.commands import DEFAULT_DIR
from p4fleet_cli.terminal import Context, Failure, Kubeconfig, Namespace, on_cluster, print_json, progress

if TYPE_CHECKING:
    from p4fleet_api.model import Json
    from p4fleet_cli.cluster import Cluster

app = typer.Typer()
link = typer.Typer(help="Pull a link's cable, or plug it in again.", no_args_is_help=True)
app.add_typer(link, name="link")
LinkEnd = Annotated[str, typer.Argument(help="A program or a pod.")]
CpuPort = Annotated[
    int | None, typer.Option(min=0, max=510, help="The P4 number of the port to the P4Runtime client.")
]
_DRY_RUN_SECONDS = 2


@app.command()
def run(
    file: Annotated[
        Path | None,
        typer.Argument(
            exists=True, dir_okay=False, help="A .p4, .p4_14, .spec or .json file. A p4app.json needs none."
        ),
    ] = None,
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
    ports: Annotated[
        str | None, typer.Option(help="These ports, such as p0,p1; '' for none. Default: any two.")
    ] = None,
    first_port: Annotated[
        int | None, typer.Option(min=0, help="The P4 number of the first port. Default: 0.")
    ] = None,
    virtual_ports: Annotated[
        int | None, typer.Option(min=0, max=16, help="How many ports for links, after the node's.")
    ] = None,
    cpu_port: CpuPort = None,
    cores: Annotated[
        str | None,
        typer.Option(help="CPUs of its own, or a share such as 100m. Default: 1, or in a topology 25m."),
    ] = None,
    topology: Annotated[
        Path | None,
        typer.Option(
            exists=True, dir_okay=False, help="The P4 tutorials' topology.json, or p4-utils' p4app.json."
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

    where, share = (kubeconfig, context, namespace), _checked_cores(cores)
    if topology:
        from p4fleet_cli.topology import objects
        from p4fleet_cli.topology.file import read

        given = {"entries": entries, "ports": ports, "first-port": first_port, "virtual-ports": virtual_ports}
        for option in (option for option, value in given.items() if value is not None):
            raise Failure(f"leave out --{option}, as the topology gives each switch its entries and ports")
        network = read(topology, file)
        for note in network.notes:
            progress.print(note)
        make = partial(objects.make, network, objects.Options(name, image, command, node, share, cpu_port))
        asks = any(host.interface is None for host in network.hosts)
        if dry_run:
            return _print(make(asks and _seems_local(kubeconfig, context)).objects, namespace, output)

        async def deploy_network(cluster: "Cluster") -> None:
            from p4fleet_cli.topology import deploy

            made = make(asks and await deploy.is_local(cluster))
            await deploy.deploy(cluster, made)
            print(f"The network is up. To remove it: {deploy.removal(cluster, made.name)}")

        return on_cluster(*where, deploy_network)
    if file is None:
        raise Failure("give the program's file, or --topology p4app.json")
    if image:
        raise Failure("--image is for the hosts of a --topology")
    named_ports = (ports or "").replace(",", " ").split()
    made = manifests.make(
        file,
        name,
        entries,
        compilerCommand=command,
        nodeName=node,
        ports=named_ports or None,
        portCount=0 if ports is not None and virtual_ports and not named_ports else None,
        firstPort=first_port,
        virtualPorts=virtual_ports,
        cpuPort=cpu_port,
        resources={"cores": share} if share else None,
    )
    if dry_run:
        return _print(made.objects, namespace, output)
    from p4fleet_cli.run import deploy as deploy_program

    on_cluster(*where, partial(deploy_program, made=made))


def _checked_cores(cores: str | None) -> int | str | None:
    from p4fleet_api.resources.program_spec import Resources

    if cores is None:
        return None
    try:
        resources = Resources(cores=cores)
    except ValueError:
        raise Failure(f'--cores is "{cores}"; give 1 to 128 CPUs, or a share of one, such as 100m') from None
    return resources.own_cpus or cores


def _seems_local(kubeconfig: str | None, context: str | None) -> bool:
    """For a dry run, which works without a cluster too."""
    import asyncio

    from kubernetes.aio.config.config_exception import ConfigException

    from p4fleet_api.kube.client import ApiError
    from p4fleet_cli.topology.deploy import is_local

    async def ask(cluster: "Cluster") -> bool:
        async with asyncio.timeout(_DRY_RUN_SECONDS):
            return await is_local(cluster)

    with suppress(ConfigException, ApiError, TimeoutError):
        return on_cluster(kubeconfig, context, None, ask)
    progress.print("No cluster answers, so the hosts get net1. On a local cluster they would get eth0.")
    return False


def _print(objects: list["Json"], namespace: str | None, output: str) -> None:
    from p4fleet_cli.manifests import as_yaml

    for each in objects if namespace else ():
        each["metadata"]["namespace"] = namespace
    if output == "json":
        print_json({"apiVersion": "v1", "kind": "List", "items": objects})
    else:
        print(as_yaml(objects), end="")


@app.command()
def pingall(
    seconds: Annotated[int, typer.Option("--timeout", min=1, help="Seconds to wait for each answer.")] = 5,
    path: Annotated[
        Path | None,
        typer.Option("--dir", help="The local cluster's folder. Default: the kubeconfig's, or as for local."),
    ] = None,
    namespace: Namespace = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """On the local cluster, ping every linked pod from every other. Exits 1 unless all answer."""
    from p4fleet_cli.local.state import Folder
    from p4fleet_cli.topology.pingall import hosts_in, ping_all

    usual = Path(os.environ.get("P4FLEET_DIR") or DEFAULT_DIR)
    folder = Folder(path) if path else Folder.of_kubeconfig(kubeconfig) or Folder(usual)
    folder.load()  # It says so if there is no cluster.
    kubeconfig = kubeconfig or (not path and os.environ.get("KUBECONFIG")) or str(folder.kubeconfig)
    hosts = on_cluster(kubeconfig, context, namespace, partial(hosts_in, folder=folder))
    raise typer.Exit(0 if ping_all(hosts, seconds) else 1)


@link.command()
def down(
    one: LinkEnd,
    other: LinkEnd,
    namespace: Namespace = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Set down the links between two programs or pods."""
    from p4fleet_cli.topology.links import set_down

    on_cluster(kubeconfig, context, namespace, lambda cluster: set_down(cluster, one, other, True))


@link.command()
def up(
    one: LinkEnd,
    other: LinkEnd,
    namespace: Namespace = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Bring them up again."""
    from p4fleet_cli.topology.links import set_down

    on_cluster(kubeconfig, context, namespace, lambda cluster: set_down(cluster, one, other, False))
