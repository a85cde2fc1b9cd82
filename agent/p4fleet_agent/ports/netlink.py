"""Speaks rtnetlink with a host's kernel, through a relay that runs on that host.

Each `tc` process lists every interface before it does anything, and pyroute2 takes 0.4 ms a message, of which a link
needs a hundred. linux/netlink.h has the layouts.
"""

import asyncio
import errno
import itertools
import os
import struct
from collections.abc import Callable, Iterator
from typing import NamedTuple

from p4fleet_agent.errors import HostError
from p4fleet_agent.hosts.base import ANSWER_SECONDS, Host

REPLACE, EXCLUSIVE, CREATE, LIST = 0x100, 0x200, 0x400, 0x300
NOTHING = 1  # A request that is only answered.
ETHTOOL = (
    0x8946  # Our own: the relay makes this ioctl, with 16 bytes of an interface's name and then its data.
)
_REQUEST, _LISTED, _ACKNOWLEDGE, _INTERRUPTED = 1, 2, 4, 0x10
_ERROR, _DONE = 2, 3
_HEADER, _ATTRIBUTE = struct.Struct("=IHHII"), struct.Struct("=HH")
# It joins the groups of links, tc, and IPv4 and IPv6 addresses. Option 33 forces the buffer's size; 10 and 11 ask
# for errors in words. It reads all there is after each request, so a listing ends before the next begins.
# Once the kernel has had to drop an event, it ends.
_RELAY = r"""
use Socket; $| = 1; my ($part, $in, $both, $ready);
socket(K, 16, SOCK_RAW, 0) && bind(K, pack "S x2 L L", 16, 0, 0x119) or die "$!\n";
setsockopt(K, SOL_SOCKET, $_, 1 << 25) for SO_RCVBUF, 33; setsockopt(K, 270, $_, 1) for 10, 11;
sub pass_on {
    my $all; $all .= $part while defined recv(K, $part, 1 << 16, MSG_DONTWAIT);
    $! == 11 or die "$!\n"; print $all;
}
vec($both, $_, 1) = 1 for 0, fileno K;
while (select($ready = $both, undef, undef, undef)) {
    pass_on; vec($ready, 0, 1) or next; sysread(STDIN, $in, 1 << 16, length $in) or exit;
    while (length($in) >= 4 && length($in) >= unpack "L", $in) {
        my $request = substr $in, 0, unpack("L", $in), "";
        my ($kind, $sequence, $name, $data) = unpack "x4 S x2 L x4 a16 a*", $request;
        if ($kind != 0x8946) { send(K, $request, 0) or die "$!\n"; pass_on; next }
        my $code = ioctl(K, $kind, my $argument = pack "a16 P x24", $name, $data) ? 0 : -(0 + $!);
        pass_on; print pack "L S x2 L x4 l", 20, 2, $sequence, $code;
    }
}
"""


class Refused(HostError):
    def __init__(self, number: int, message: str) -> None:
        super().__init__(message)
        self.number = number


class Message(NamedTuple):
    kind: int
    body: bytes


def attribute(kind: int, *parts: bytes | str | int) -> bytes:
    """A number takes 32 bits."""
    value = b"".join(
        struct.pack("=I", each)
        if isinstance(each, int)
        else f"{each}\0".encode()
        if isinstance(each, str)
        else each
        for each in parts
    )
    return _ATTRIBUTE.pack(4 + len(value), kind) + value + bytes(-len(value) % 4)


def each_attribute(data: bytes, start: int = 0) -> Iterator[tuple[int, bytes]]:
    while start + 4 <= len(data):
        length, kind = _ATTRIBUTE.unpack_from(data, start)
        yield kind & 0x3FFF, data[start + 4 : start + length]
        start += max(length + 3 & ~3, 4)


def attributes(data: bytes, start: int = 0) -> dict[int, bytes]:
    return dict(each_attribute(data, start))


def text(value: bytes | None) -> str:
    return (value or b"").partition(b"\0")[0].decode(errors="replace")


def number(value: bytes | None) -> int:
    return struct.unpack_from("=I", value)[0] if value else 0


class _Request(NamedTuple):
    doing: str
    listed: list[Message]
    answer: asyncio.Future[None]


class Netlink:
    """One connection. The events that a request causes are heard before its answer."""

    def __init__(self, host: Host, hear: Callable[[Message], None]) -> None:
        self.hear = hear
        self._numbers = itertools.count(1)
        self._requests: dict[int, _Request] = {}
        self._said: asyncio.Queue[bytes] = asyncio.Queue()
        self._rest = b""
        self._interrupted: int | None = None
        self._end: HostError | None = None
        self._relay = asyncio.create_task(self._run(host))

    @property
    def is_open(self) -> bool:
        return self._end is None

    def close(self, why: str = "the connection was closed") -> None:
        self._relay.cancel()
        self._end = self._end or HostError(why)
        for request in self._requests.values():
            if not request.answer.done():
                request.answer.set_exception(self._end)

    async def ask(
        self, doing: str, kind: int, body: bytes, flags: int = 0, into: list[Message] | None = None
    ) -> None:
        """A listing goes `into` a list. Raises Refused, which begins "cannot `doing`", or HostError."""
        if self._end:
            raise self._end
        loop, sequence = asyncio.get_running_loop(), next(self._numbers) % (1 << 32)
        request = self._requests[sequence] = _Request(
            doing, [] if into is None else into, loop.create_future()
        )
        flags |= _REQUEST | _ACKNOWLEDGE
        self._said.put_nowait(_HEADER.pack(_HEADER.size + len(body), kind, flags, sequence, 0) + body)
        timer = loop.call_later(2 * ANSWER_SECONDS, self.close, f"cannot {doing}: the host does not answer")
        try:
            await request.answer
        finally:
            timer.cancel()
            del self._requests[sequence]

    async def _run(self, host: Host) -> None:
        why = "a fault of p4fleet's ended it"
        try:
            relay = host.entering(["perl", "-e", _RELAY], network=True)
            why = (await host.converse(relay, self._said, self._take)).strip()
        except HostError as error:
            why = str(error)
        finally:
            self.close(f"cannot follow the host's interfaces: {why}")

    def _take(self, part: bytes) -> None:
        data, start = self._rest + part, 0
        while start + _HEADER.size <= len(data):
            length, kind, flags, sequence, _ = _HEADER.unpack_from(data, start)
            if start + (length + 3 & ~3) > len(data):
                break
            self._sort(Message(kind, data[start + _HEADER.size : start + length]), flags, sequence)
            start += length + 3 & ~3
        self._rest = data[start:]

    def _sort(self, message: Message, flags: int, sequence: int) -> None:
        is_last = message.kind in (_ERROR, _DONE)
        if not is_last and not flags & _LISTED:
            return self.hear(message)
        if flags & _INTERRUPTED:
            self._interrupted = sequence
        request = self._requests.get(sequence)
        if request is None or request.answer.done():
            return
        if not is_last:
            return request.listed.append(message)
        if code := -struct.unpack_from("=i", message.body)[0] or errno.EINTR * (
            self._interrupted == sequence
        ):
            words = text(attributes(message.body, 4 + _HEADER.size).get(1)) or os.strerror(code)
            return request.answer.set_exception(Refused(code, f"cannot {request.doing}: {words}"))
        request.answer.set_result(None)
