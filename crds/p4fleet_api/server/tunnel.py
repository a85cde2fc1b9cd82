"""TLS inside a WebSocket, between the CLI and an agent.

Each side trusts only the one certificate that the other put in the P4Request. So that request holds no
secret, and whatever carries the WebSocket can neither read nor write the stream.
"""

import ssl
from contextlib import suppress
from tempfile import NamedTemporaryFile

from anyio import BrokenResourceError, ClosedResourceError, EndOfStream, IncompleteRead
from anyio.abc import ByteStream, ObjectStream
from anyio.streams.tls import TLSStream

from p4fleet_api.server.certificates import self_signed
from p4fleet_api.server.tasks import until_first_ends

PART = 1 << 16  # The most to send at once.
PING_SECONDS = 10
GONE = (
    EndOfStream,
    IncompleteRead,
    BrokenResourceError,
    ClosedResourceError,
    OSError,
)  # How the other side's end shows.
_HOST = "stream.p4fleet.io"


class Carrier(ObjectStream[bytes]):
    """A WebSocket, of whichever library."""

    @staticmethod
    def unless_closed(message: object) -> bytes:
        if not isinstance(message, bytes):
            raise EndOfStream
        return message

    async def send_eof(self) -> None:
        await self.aclose()


class Identity:
    """A fresh key, for one side of one stream."""

    def __init__(self, is_agent: bool) -> None:
        self.certificate, key = self_signed(_HOST)
        self._is_agent = is_agent
        self._context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER if is_agent else ssl.PROTOCOL_TLS_CLIENT)
        self._context.minimum_version = ssl.TLSVersion.TLSv1_3
        self._context.verify_mode = ssl.CERT_REQUIRED
        with NamedTemporaryFile("w") as file:  # The TLS library reads keys only from files.
            print(self.certificate, key, sep="", file=file, flush=True)
            self._context.load_cert_chain(file.name)

    def trust(self, certificate: str) -> None:
        """Raises ValueError for what is no certificate."""
        try:
            self._context.load_verify_locations(cadata=certificate)
        except (ssl.SSLError, TypeError) as error:
            raise ValueError(f"the certificate cannot be read as PEM: {error}") from None

    async def secure(self, carrier: Carrier) -> ByteStream:
        """Raises one of GONE if the other side lacks the trusted certificate's key."""
        return await TLSStream.wrap(
            carrier,
            server_side=self._is_agent,
            hostname=None if self._is_agent else _HOST,
            ssl_context=self._context,
            standard_compatible=False,  # What it carries marks its own end.
        )


async def join(one: ByteStream, other: ByteStream) -> None:
    """Until either ends. A side that does not read holds up the other, so nothing piles up."""

    async def copy(source: ByteStream, sink: ByteStream) -> None:
        with suppress(*GONE):
            while True:
                await sink.send(await source.receive(PART))

    await until_first_ends(copy(one, other), copy(other, one))
