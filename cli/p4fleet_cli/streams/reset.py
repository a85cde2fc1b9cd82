"""`p4fleet reset`: empties running programs."""

from collections.abc import Sequence

from anyio.streams.buffered import BufferedByteReceiveStream

from p4fleet_api.model import MIB
from p4fleet_api.resources.request import Purpose
from p4fleet_api.server import tunnel
from p4fleet_cli.cluster import Cluster
from p4fleet_cli.streams.opening import open_stream
from p4fleet_cli.terminal import Failure


async def reset(cluster: Cluster, names: Sequence[str], direct: bool) -> None:
    for name in names:  # A misspelt name should cost no other program its state.
        await cluster.program(name)
    for name in names:
        async with open_stream(cluster, name, Purpose.RESET, direct) as stream:
            try:
                failure = await BufferedByteReceiveStream(stream).receive_until(b"\n", MIB)
            except tunnel.GONE:
                raise Failure(f"{name} or its agent has gone, and it may not be empty; try again") from None
        if failure:
            raise Failure(f"cannot reset {name}: {failure.decode()}")
        print(f"{name} is empty, but for its manifest's entries")
