"""Our end of the socket that ports.c gives simple_switch for its CPU port."""

from __future__ import annotations

import socket
import threading
from collections.abc import Callable

from thrift_api import Refused

_PATH = "/tmp/cpu-port"
_MAX_FRAME = 65536


class CpuPort:
    def __init__(self, notify: Callable[[str], None]) -> None:
        self._notify = notify
        self._listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self._listener.bind(_PATH)
        self._listener.listen()
        self._switch: socket.socket
        self._connected = threading.Event()

    def follow_switch(self) -> None:
        self._switch = self._listener.accept()[0]
        self._connected.set()
        while frame := self._switch.recv(_MAX_FRAME):
            self._notify(f"frame {frame.hex()}")

    def send(self, frames: list[str]) -> None:
        if not self._connected.wait(1):
            raise Refused("the switch has no CPU port")
        for frame in frames:
            self._switch.send(bytes.fromhex(frame))
