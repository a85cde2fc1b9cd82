"""`p4fleet ptf`: PTF runs in a pod that has a link to each of a program's ports, and its P4Runtime on loopback."""

import asyncio
import shutil
import socket
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import anyio
import grpc
from anyio.abc import SocketListener
from finsy.proto import p4r, p4r_grpc
from google.protobuf import text_format

from p4fleet_api import names
from p4fleet_api.server.tasks import uninterrupted
from p4fleet_cli.cluster import Cluster
from p4fleet_cli.local import network, pods
from p4fleet_cli.local.state import Daemon
from p4fleet_cli.stf.runner import local_cluster
from p4fleet_cli.streams.connect import carrier
from p4fleet_cli.terminal import Failure
from p4fleet_cli.topology import deploy, objects
from p4fleet_cli.topology.model import Host, Link, Port, Switch, Topology

# As BMv2's veth_setup.sh and simple_switch_grpc have them, which tests count on.
_INTERFACES = {port: f"veth{2 * port + 1}" for port in range(8)}
_MTU = 9500
_GRPC_PORT = 9559


async def run_ptf(source: Path, arguments: list[str], options: objects.Options, path: Path) -> int:
    """Returns PTF's exit code."""
    if not (ptf := shutil.which("ptf")):
        raise Failure("ptf is not on the PATH; `pip install ptf` where the test's other packages are")
    name = f"ptf-{uuid.uuid4().hex[:8]}"
    made = objects.make(_topology(name, source), options._replace(name=name), is_local=True)
    made.switches[0].program["metadata"]["annotations"] = {names.PUSHED_CONFIG: "ignore"}
    async with local_cluster(path) as local:
        cluster = local.cluster
        try:
            await deploy.deploy(cluster, made)
            tester = pods.holder_of(local.folder, cluster.namespace, f"{name}-tester")
            async with _p4runtime(cluster, name, tester) as parameters:
                cables = [f"--interface={port}@{interface}" for port, interface in _INTERFACES.items()]
                # Of two --test-params, PTF takes the later.
                line = [*network.inside(tester), ptf, *cables, f"--test-params={parameters}", *arguments]
                done = await anyio.run_process(line, stdin=0, stdout=None, stderr=None, check=False)
                return done.returncode
        finally:
            await uninterrupted(deploy.remove(cluster, name))


def _topology(name: str, source: Path) -> Topology:
    ends = [Host(f"{name}-tester", "", None, (), (), interface) for interface in _INTERFACES.values()]
    links = [Link((end, Port(name, port)), _MTU, {}) for port, end in enumerate(ends)]
    return Topology(source, ends, [Switch(name, source, None, range(len(links)), None)], links)


@asynccontextmanager
async def _p4runtime(cluster: Cluster, name: str, tester: Daemon) -> AsyncIterator[str]:
    """Serves it to the tester. Gives the test's parameters, with which a push leaves the program as it is."""
    carry = await carrier(cluster, name, direct=False)
    inside = network.open_socket(tester, socket.AF_INET, socket.SOCK_STREAM)
    inside.bind(("127.0.0.1", _GRPC_PORT))
    inside.listen()
    with TemporaryDirectory(prefix="p4fleet-ptf-") as scratch:
        ours, p4info, config = (Path(scratch, each) for each in ("socket", "p4info.txtpb", "config"))
        async with (
            await SocketListener.from_socket(inside) as theirs,
            await anyio.create_unix_listener(ours) as own,
        ):
            serving = [asyncio.create_task(listener.serve(carry)) for listener in (theirs, own)]
            try:
                p4info.write_text(await _p4info_at(f"unix:{ours}"))
                config.touch()
                yield f"grpcaddr='localhost:{_GRPC_PORT}';p4info='{p4info}';config='{config}'"
            finally:
                for task in serving:
                    task.cancel()
                await asyncio.wait(serving)


async def _p4info_at(address: str) -> str:
    request = p4r.GetForwardingPipelineConfigRequest()
    request.response_type = request.P4INFO_AND_COOKIE
    async with grpc.aio.insecure_channel(address, [("grpc.max_receive_message_length", -1)]) as channel:
        try:
            reply = await p4r_grpc.P4RuntimeStub(channel).GetForwardingPipelineConfig(request)
        except grpc.aio.AioRpcError as error:
            raise Failure(f"the switch does not give its P4Info: {error.details()}") from None
    return text_format.MessageToString(reply.config.p4info)
