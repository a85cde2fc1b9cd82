"""`p4fleet connect`: a plain P4Runtime endpoint on loopback, for clients that know nothing of Kubernetes.

Each connection gets a stream of its own. So rights are checked each time, and a client that connects
again finds the program wherever it is by then.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from ipaddress import ip_address

import anyio
from anyio.abc import SocketAttribute, SocketStream
from yarl import URL

from p4fleet_api.kube.client import ApiError
from p4fleet_api.resources.request import Purpose
from p4fleet_api.server import tunnel
from p4fleet_cli.cluster import Cluster, Full
from p4fleet_cli.streams.opening import Forbidden, open_stream
from p4fleet_cli.terminal import Failure, progress


def loopback_address(written: str) -> tuple[str, int]:
    try:
        url = URL(f"//{written}")
        host = ip_address("127.0.0.1" if url.host == "localhost" else url.host or "")
        if host.is_loopback and url.port is not None:
            return str(host), url.port
    except ValueError:
        pass
    raise Failure(
        f'--listen is "{written}"; give a loopback address and a port, such as 127.0.0.1:50051, '
        "since whoever reaches it acts with your rights"
    )


async def carrier(cluster: Cluster, name: str, direct: bool) -> Callable[[SocketStream], Awaitable[None]]:
    """What serves one client's connection."""
    purpose = await _most_allowed(cluster, name, direct)

    async def carry(client: SocketStream) -> None:
        async with client:
            try:
                async with open_stream(cluster, name, purpose, direct) as stream:
                    await tunnel.join(client, stream)
            except (Failure, ApiError, OSError) as error:
                progress.print(f"A client was turned away: {error}", style="red")
                if isinstance(error, Full):  # After any other cause, a client should go on trying to connect.
                    from p4fleet_cli.streams.turning_away import turn_away

                    await turn_away(client, str(error))

    return carry


async def serve(cluster: Cluster, name: str, address: tuple[str, int], direct: bool) -> None:
    carry = await carrier(cluster, name, direct)
    host, port = address
    try:
        listener = await anyio.create_tcp_listener(local_host=host, local_port=port)
    except OSError as error:
        raise Failure(
            f"cannot listen on port {port} of {host}: {error.strerror}; choose another --listen"
        ) from None
    async with listener:
        url = URL.build(host=host, port=listener.extra(SocketAttribute.local_port))
        print(f"P4Runtime of {name} is at {url.authority}", flush=True)
        with suppress(asyncio.CancelledError):  # Ctrl-C is how it stops.
            await listener.serve(carry)


async def _most_allowed(cluster: Cluster, name: str, direct: bool) -> Purpose:
    """Tries the whole way once, so that a fault shows before any client comes."""
    with suppress(Forbidden):
        async with open_stream(cluster, name, Purpose.DEPLOY, direct):
            return Purpose.DEPLOY
    try:
        async with open_stream(cluster, name, Purpose.CONTROL, direct):
            return Purpose.CONTROL
    except Forbidden as refusal:
        async with open_stream(cluster, name, Purpose.INSPECT, direct):
            progress.print(f"Clients can only read. To write, {refusal}.", style="yellow")
            return Purpose.INSPECT
