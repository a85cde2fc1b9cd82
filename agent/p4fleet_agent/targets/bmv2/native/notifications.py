"""What waits for the agent's `listen`: frames, and the digests and idle entries that simple_switch publishes.

It publishes over nanomsg. A subscriber's part of that protocol is a greeting, and a length before each message.
"""

from __future__ import annotations

import select
import socket
import struct
import threading
import time
from collections import deque
from collections.abc import Mapping

import thrift_api

_PUBLISHER = "/tmp/bmv2-0-notifications.ipc"
_SUBSCRIBER_GREETING = b"\0SP\0\0\x21\0\0"
_LENGTH = struct.Struct("!xQ")
_LEARNED = struct.Struct("=4s12xiQI")  # The digest's id, the buffer's, and how many samples follow.
_AGED = struct.Struct("=4s20xiI")  # The table's id, and how many handles follow.
_WAITING, _PER_ANSWER = 4096, 512
_LISTEN_SECONDS, _STALE_SECONDS = 0.5, 2


class Notifications:
    def __init__(self, idle_lines: Mapping[tuple[int, int], str]) -> None:
        self.frames_not_fetched = 0
        self._idle_lines = idle_lines
        self._waiting: deque[tuple[float, str]] = deque()
        self._added = threading.Condition()

    def add(self, line: str) -> None:
        with self._added:
            if len(self._waiting) == _WAITING:
                self._lose(self._waiting.popleft()[1])
            self._waiting.append((time.monotonic(), line))
            self._added.notify_all()

    def take(self, agent: socket.socket) -> list[str]:
        lines: list[str] = []
        with self._added:
            self._added.wait_for(lambda: self._waiting, _LISTEN_SECONDS)
            if select.select([agent], [], [], 0)[
                0
            ]:  # It has stopped listening, and must not take from the next.
                return []
            while self._waiting and len(lines) < _PER_ANSWER:
                since, line = self._waiting.popleft()
                (self._lose if time.monotonic() - since > _STALE_SECONDS else lines.append)(line)
        return lines

    def _lose(self, line: str) -> None:
        self.frames_not_fetched += line.startswith("frame")

    def follow_switch(self) -> None:
        connection = socket.socket(socket.AF_UNIX)
        if connection.connect_ex(_PUBLISHER):  # It was built without nanomsg.
            return
        services, stream = thrift_api.connect(), connection.makefile("rb")
        connection.sendall(_SUBSCRIBER_GREETING)
        stream.read(len(_SUBSCRIBER_GREETING))
        while head := stream.read(_LENGTH.size):
            message = stream.read(*_LENGTH.unpack(head))
            if message.startswith(b"LEA|"):
                self._on_digest(message, services)
            elif message.startswith(b"AGE|"):
                self._on_idle(message)

    def _on_digest(self, message: bytes, services: thrift_api.Services) -> None:
        """Until it is acknowledged, BMv2 holds the same sample back for ever. The agent does that with a timeout."""
        _, digest, buffer, count = _LEARNED.unpack_from(message)
        services.standard.bm_learning_ack_buffer(thrift_api.CONTEXT, digest, buffer)
        size = (len(message) - _LEARNED.size) // count
        for at in range(_LEARNED.size, len(message), size or 1):
            self.add(f"digest {digest} {message[at : at + size].hex()}")

    def _on_idle(self, message: bytes) -> None:
        _, table, count = _AGED.unpack_from(message)
        for handle in struct.unpack_from(f"={count}I", message, _AGED.size):
            if line := self._idle_lines.get((table, handle)):
                self.add(f"idle {line}")
