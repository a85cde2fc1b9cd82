"""The caller's end of a stream to an agent."""

import aiohttp
from yarl import URL

from p4fleet_api.resources.request import StreamAnswer
from p4fleet_api.server import tunnel

HEARTBEAT_SECONDS = 3 * tunnel.PING_SECONDS  # The agent pings, so this runs out only if it is gone.


class Carrier(tunnel.Carrier):
    def __init__(self, socket: aiohttp.ClientWebSocketResponse) -> None:
        self._socket = socket

    async def receive(self) -> bytes:
        return self.unless_closed((await self._socket.receive()).data)

    async def send(self, item: bytes) -> None:
        await self._socket.send_bytes(item)

    async def aclose(self) -> None:
        await self._socket.close()


def new_session() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(sock_connect=5, sock_read=20))


async def straight(session: aiohttp.ClientSession, answer: StreamAnswer) -> aiohttp.ClientWebSocketResponse:
    """Raises ConnectionError."""
    url = URL.build(scheme="http", host=answer.host, port=answer.port, path=answer.path)
    try:
        return await session.ws_connect(url, heartbeat=HEARTBEAT_SECONDS)
    except (aiohttp.ClientError, TimeoutError) as error:
        raise ConnectionError(f"cannot reach the agent at {url.origin()} from here: {error}") from None
