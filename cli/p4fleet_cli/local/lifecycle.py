"""Brings a local cluster, or one of its components, up and down."""

import asyncio
import shutil
import subprocess
import sys
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import aiohttp
import psutil

from p4fleet_agent.wire import OWNER
from p4fleet_api import names
from p4fleet_api.kube import kinds
from p4fleet_api.kube.client import Api, ApiError, connect
from p4fleet_api.resources import heartbeat
from p4fleet_api.resources.node import P4Node
from p4fleet_cli import prerequisites, toolchains, trials
from p4fleet_cli.local import binaries, fleet, images, network, pods
from p4fleet_cli.local.control_plane import ControlPlane, free_port
from p4fleet_cli.local.state import Daemon, Folder, State
from p4fleet_cli.terminal import Failure, progress

_START_SECONDS = 120


async def up(
    folder: Folder,
    nodes: int,
    mtu: int = network.USUAL_MTU,
    ports: int = network.PORTS,
    toolchain_names: Sequence[str] = (),
) -> None:
    if packages := prerequisites.missing_for_cluster():
        raise Failure(f"this machine lacks {', '.join(packages)}; run `p4fleet doctor --fix`")
    if fault := trials.sandbox_fault():
        raise Failure(f"cannot make namespaces: {fault}")
    if is_running(folder):
        raise Failure(f"a cluster runs in {folder.path} already; use it, or end it with `p4fleet local down`")
    if folder.state_file.exists():
        await down(folder)
    if taken := next((path for path in (folder.kubeconfig, folder.data) if path.exists()), None):
        raise Failure(f"{taken} is in the way; choose another --dir")
    toolchain_names = toolchain_names or await images.by_default()
    if toolchain_names:
        prerequisites.provide_for_images()
    await prerequisites.provide_a_switch(can_do_without=bool(toolchain_names))
    await binaries.install()
    folder.data.mkdir(0o700, parents=True)
    state = State()
    folder.save(state)
    try:
        await _start_all(folder, state, nodes, mtu, ports, toolchain_names)
    except BaseException:
        folder.save(state)
        await down(folder)
        raise


def is_running(folder: Folder) -> bool:
    return folder.state_file.exists() and any(each.running for each in folder.load().components.values())


async def add_toolchains(folder: Folder, toolchain_names: Sequence[str]) -> None:
    if stopped := [name for name, each in folder.load().components.items() if not each.running]:
        raise Failure(f"{stopped[0]} is stopped; run `p4fleet local start {stopped[0]}` first")
    prerequisites.provide_for_images()
    async with connect(str(folder.kubeconfig)) as api:
        await toolchains.add(api, toolchain_names)


def link_programs(folder: Folder) -> None:
    folder.bin.mkdir(exist_ok=True)
    for program in binaries.PROGRAMS:
        with suppress(FileExistsError):
            (folder.bin / program).symlink_to(binaries.folder() / program)


async def _start_all(
    folder: Folder, state: State, nodes: int, mtu: int, ports: int, toolchain_names: Sequence[str]
) -> None:
    def launch(name: str, daemon: Daemon) -> None:
        state.components[name] = daemon
        folder.log(name).unlink(missing_ok=True)
        daemon.start(folder.log(name))
        folder.save(state)

    link_programs(folder)
    plane, webhook_port = ControlPlane(folder), free_port()
    progress.print("Starting etcd and the API server")
    launch("etcd", plane.etcd())
    launch("kube-apiserver", plane.api_server())
    state.underlay = network.create_underlay(folder.log("network"))
    for name in (f"node-{n}" for n in range(1, nodes + 1)):
        state.nodes[name] = network.create(state.underlay, folder.log("network"), ports)
        network.lay_cables(state.nodes[name], mtu)
    if nodes:
        network.join_nodes(state.underlay, list(state.nodes.values()))
        folder.save(state)
        keeper = [sys.executable, "-m", "p4fleet_cli.local.cable_keeper", str(folder.path)]
        state.cable_keeper = Daemon(argv=keeper)
        state.cable_keeper.start(folder.log("network"))
    await until_healthy(folder, state, "kube-apiserver")

    progress.print(f"Starting the controllers, the scheduler and {nodes} agent{'' if nodes == 1 else 's'}")
    kubectl(folder, "apply", "--server-side", "-f", "-", stdin=fleet.manifests(webhook_port))
    launch("kube-controller-manager", plane.controller_manager())  # It looks for new kinds only every 30 s.
    async with connect(str(folder.kubeconfig)) as api:
        launch("controller", await fleet.controller(api, folder, plane, webhook_port))
        for number, (name, wiring) in enumerate(state.nodes.items(), 1):
            address = network.address_of(number)
            launch(
                f"agent/{name}", await fleet.agent(api, folder, plane, name, wiring, address, toolchain_names)
            )
        if nodes:
            state.pod_keeper = Daemon(
                argv=[sys.executable, "-m", "p4fleet_cli.local.pod_keeper", str(folder.path)]
            )
            state.pod_keeper.start(folder.log("pods"))
        launch("kube-scheduler", plane.scheduler(f"{state.components['controller'].url}/extender"))
        for name in state.components:
            await until_healthy(folder, state, name)
        await _until(folder, state, "the cluster", lambda: _is_in_service(api, list(state.nodes)))
        await toolchains.until_pulled(api, toolchain_names)


async def _is_in_service(api: Api, nodes: list[str]) -> bool:
    reported = {
        node.metadata.name
        for node in map(P4Node.model_validate, await api.list(kinds.P4NODE))
        if node.status.ports
    }
    leases = {raw["metadata"]["name"] for raw in await api.list(kinds.LEASE, names.NAMESPACE)}
    webhook = await api.get(kinds.WEBHOOK, "", "p4fleet")
    # No pod can be made without this.
    await api.request("GET", "/api/v1/namespaces/default/serviceaccounts/default")
    return (
        reported >= set(nodes)
        and leases >= {names.LEADER_LEASE, *(heartbeat.lease_name(node, node) for node in nodes)}
        and "caBundle" in webhook["webhooks"][0]["clientConfig"]
    )


async def until_healthy(folder: Folder, state: State, name: str) -> None:
    daemon = state.components[name]
    async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(5)) as session:

        async def answers() -> bool:
            async with session.get(f"{daemon.url}{daemon.health}", ssl=False) as response:
                return response.ok

        if daemon.health:
            await _until(folder, state, name, answers)


async def _until(folder: Folder, state: State, what: str, holds: Callable[[], Awaitable[bool]]) -> None:
    deadline = time.monotonic() + _START_SECONDS
    needed = [name for name, daemon in state.components.items() if name == what or daemon.running]
    while time.monotonic() < deadline:
        with suppress(ApiError, aiohttp.ClientError, TimeoutError):
            if await holds():
                return
        for name in needed:
            if not state.components[name].running:
                tail = "\n".join(folder.log(name).read_text(errors="replace").splitlines()[-10:])
                raise Failure(f"{name} exited; the end of {folder.log(name)}:\n{tail}")
        await asyncio.sleep(0.1)
    raise Failure(
        f"{what} was not ready within {_START_SECONDS} s; see the logs in {folder.log(what).parent}"
    )


def kubectl(folder: Folder, *arguments: str, stdin: str | None = None) -> str:
    line = [
        str(folder.bin / "kubectl"),
        f"--kubeconfig={folder.kubeconfig}",
        f"--cache-dir={folder.data}/kubectl",
    ]
    done = subprocess.run([*line, *arguments], input=stdin, capture_output=True, text=True)
    if done.returncode:
        raise Failure(f"kubectl {' '.join(arguments)}: {done.stderr.strip()}")
    return done.stdout


def _component(state: State, name: str) -> Daemon:
    if name not in state.components:
        raise Failure(f'there is no component "{name}", only {", ".join(state.components)}')
    return state.components[name]


async def start(folder: Folder, name: str) -> None:
    state = folder.load()
    daemon = _component(state, name)
    if not daemon.running:
        daemon.start(folder.log(name))
        _record(folder, name, daemon)
    await until_healthy(folder, state, name)


def stop(folder: Folder, name: str) -> None:
    daemon = _component(folder.load(), name)
    daemon.stop(gently=True)
    _record(folder, name, daemon)


def _record(folder: Folder, name: str, daemon: Daemon) -> None:
    with prerequisites.cache_lock("state"):  # Several components may be started at once.
        state = folder.load()
        state.components[name] = daemon
        folder.save(state)


async def down(folder: Folder) -> None:
    """Leaves only the logs."""
    state = folder.load()
    for daemon in filter(
        None, [state.cable_keeper, state.pod_keeper, *reversed(state.components.values()), state.underlay]
    ):
        daemon.stop(gently=False)
    pods.end_all(folder)
    for name, wiring in state.nodes.items():
        _end_switches(str(folder.agent_state(name)))
        wiring.cables.stop(gently=False)
        wiring.ports.stop(gently=False)
    for program in binaries.PROGRAMS:
        if (folder.bin / program).resolve().parent == binaries.folder().resolve():
            (folder.bin / program).unlink()
    with suppress(OSError):
        folder.bin.rmdir()
    folder.kubeconfig.unlink(missing_ok=True)
    shutil.rmtree(folder.data)


@asynccontextmanager
async def temporary(nodes: int) -> AsyncIterator[Folder]:
    with TemporaryDirectory(prefix="p4fleet-") as path:
        folder = Folder(Path(path))
        await up(folder, nodes)
        try:
            yield folder
        finally:
            await down(folder)


def _end_switches(agent_state: str) -> None:
    """They outlive their agent. Each has a shell above it that carries the agent's mark."""
    doomed = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.environ().get(OWNER) == agent_state:
                doomed += [process, *process.children(recursive=True)]
    for process in doomed:
        Daemon.of(process.pid).stop(gently=False)
