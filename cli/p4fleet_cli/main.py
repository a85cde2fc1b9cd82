"""The commands of `p4fleet`. Each imports what it needs, which keeps the quick ones quick."""

import atexit
import gc
import signal
import sys
from http import HTTPStatus
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from p4fleet_cli.bench import commands as bench
from p4fleet_cli.local import commands as local
from p4fleet_cli.streams import commands as streams
from p4fleet_cli.terminal import (
    Context,
    Failure,
    Format,
    Kubeconfig,
    Namespace,
    Output,
    complete,
    on_cluster,
    progress,
)
from p4fleet_cli.topology import commands as networks

if TYPE_CHECKING:
    from p4fleet_cli.cluster import Cluster

app = typer.Typer(
    no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
)
app.add_typer(networks.app)
app.add_typer(streams.app)
app.add_typer(local.app, name="local")
app.add_typer(bench.app, name="bench")
_LIKE_KUBECTL = ("-n", "--namespace", "--kubeconfig", "--context")


@app.callback(invoke_without_command=True)
def _root(
    show_version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Runs P4 network functions on Kubernetes."""
    if show_version:
        from importlib.metadata import version

        print(version("p4fleet"))
        raise typer.Exit


@app.command()
def demo(
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Install missing packages unasked.")] = False,
) -> None:
    """Deploy a program on a throwaway cluster, and send frames through it."""
    from p4fleet_cli.demo import run_demo

    complete(run_demo(yes))


@app.command()
def status(
    all_namespaces: Annotated[bool, typer.Option("--all-namespaces", "-A")] = False,
    output: Annotated[
        Literal["table", "json", "dot"],
        typer.Option("--output", "-o", help="For people, for programs, or for Graphviz."),
    ] = "table",
    namespace: Namespace = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Show the nodes, programs and links, and what is wrong with any."""
    from p4fleet_cli.status import show

    on_cluster(kubeconfig, context, namespace, lambda cluster: show(cluster, all_namespaces, output))


@app.command()
def test(
    file: Annotated[
        Path, typer.Argument(exists=True, dir_okay=False, help="A .p4, .p4_14, .spec or .json file.")
    ],
    stf: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="Frames in, and frames expected.")],
    command: Annotated[str | None, typer.Option(help="The compilerCommand. Default: as for run.")] = None,
    path: local.Dir = local.DEFAULT_DIR,
) -> None:
    """Run a packet test on the local cluster.

    Exits 0 if the frames are right, 1 if they are wrong, 2 if the test could not run, and 3 if the switch
    does not support the program.
    """
    from p4fleet_cli.stf.command import run_test
    from p4fleet_cli.stf.runner import Result

    try:
        result = complete(run_test(file, stf, command, path))
    except Exception as error:
        _complain(error)
        result = Result.NOT_RUN
    raise typer.Exit(result.value)


@app.command(context_settings={"ignore_unknown_options": True})
def ptf(
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="The program under test.")],
    arguments: Annotated[list[str], typer.Argument(help="For PTF, such as --test-dir ptf.")],
    command: Annotated[str | None, typer.Option(help="The compilerCommand. Default: as for run.")] = None,
    cpu_port: networks.CpuPort = None,
    path: local.Dir = local.DEFAULT_DIR,
) -> None:
    """Run PTF tests on the local cluster, with ports 0 to 7 and P4Runtime. Exits as PTF does."""
    from p4fleet_cli.ptf import run_ptf
    from p4fleet_cli.topology.objects import Options

    raise typer.Exit(complete(run_ptf(file, arguments, Options(command=command, cpu_port=cpu_port), path)))


@app.command()
def logs(
    name: Annotated[str, typer.Argument(help="A P4Program.")],
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Keep printing what comes.")] = False,
    previous: Annotated[
        bool, typer.Option("--previous", "-p", help="Of the switch before this one.")
    ] = False,
    namespace: Namespace = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Print the compile and launch lines as run, and their output."""
    from p4fleet_cli.logs import show

    on_cluster(kubeconfig, context, namespace, lambda cluster: show(cluster, name, follow, previous))


@app.command()
def move(
    name: Annotated[str, typer.Argument(help="A P4Program.")],
    to: Annotated[str | None, typer.Option(help="This node. Default: the best of the others.")] = None,
    namespace: Namespace = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Move a program to another node, with its state. It is not pinned there."""
    from p4fleet_cli.move import move_and_tell

    on_cluster(kubeconfig, context, namespace, lambda cluster: move_and_tell(cluster, name, to))


@app.command()
def explain(
    target: Annotated[str | None, typer.Argument(help="pod/NAME or p4program/NAME.")] = None,
    file: Annotated[Path | None, typer.Option("--filename", "-f", help="A manifest, applied or not.")] = None,
    output: Output = Format.TABLE,
    namespace: Namespace = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Show why each node is in or out for a pod or a program."""
    from p4fleet_cli import explain as explaining

    if bool(target) == bool(file):
        raise Failure("give either pod/NAME, p4program/NAME or -f FILE")
    raw = explaining.object_in(file) if file else None

    async def ask(cluster: "Cluster") -> None:
        question = await explaining.about_object(cluster, raw) if raw else explaining.about_live(str(target))
        await explaining.show(cluster, question, output)

    on_cluster(kubeconfig, context, namespace or (raw["metadata"].get("namespace") if raw else None), ask)


@app.command()
def doctor(
    fix: Annotated[bool, typer.Option("--fix", help="Install what this machine lacks.")] = False,
    image: Annotated[
        bool, typer.Option(help="With --fix, offer the P4 project's image if there is no p4c.")
    ] = True,
    node: Annotated[str | None, typer.Option(help="Examine this node of the cluster instead.")] = None,
    output: Output = Format.TABLE,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Say what this machine, or a node, lacks."""
    from p4fleet_api.kube.client import connect
    from p4fleet_cli import doctor as doctoring

    if fix and node:
        raise Failure("--fix mends only this machine; run it on the node itself")

    async def is_healthy() -> bool:
        if node:
            async with connect(kubeconfig, context) as api:
                return await doctoring.report(doctoring.examine_node(api, node), output)
        if fix:
            await doctoring.fix(image)
        return await doctoring.report(doctoring.examine_here(), output)

    raise typer.Exit(0 if complete(is_healthy()) else 1)


def _reordered(arguments: list[str]) -> list[str]:
    """kubectl takes its flags before the command too."""
    leading: list[str] = []
    while arguments and arguments[0].partition("=")[0] in _LIKE_KUBECTL:
        taken = 1 if "=" in arguments[0] else 2
        leading, arguments = leading + arguments[:taken], arguments[taken:]
    return arguments + leading


def _message_for(error: Exception) -> str | None:
    """None for a fault of ours, which should show its traceback."""
    from kubernetes.aio.config.config_exception import ConfigException

    from p4fleet_api.kube.client import ApiError

    if isinstance(error, ConfigException):
        return f"no cluster to talk to ({error}); set KUBECONFIG, or start one with `p4fleet local up`"
    if isinstance(error, ApiError) and str(error).startswith("404 page not found"):
        return "p4fleet is not installed in this cluster; see docs/install.md"
    if isinstance(error, ApiError) and error.status == HTTPStatus.UNAUTHORIZED:
        return "the cluster does not accept your kubeconfig's login; renew its token or certificate"
    if "surrogates not allowed" in str(error):  # How Python keeps the bytes of such an argument.
        return "an argument is not UTF-8 text, which is all that Kubernetes takes"
    return str(error) if isinstance(error, Failure | ApiError | OSError) else None


def _complain(error: Exception) -> None:
    if (message := _message_for(error)) is None:
        raise error
    progress.print(f"error: {message}", style="red")


def main() -> None:
    # Most commands spend their time importing, which makes many objects and no garbage.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    # A shell's background job starts with it ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))  # So that clean-ups run.
    try:
        app(_reordered(sys.argv[1:]))
    except Exception as error:
        _complain(error)
        sys.exit(1)
