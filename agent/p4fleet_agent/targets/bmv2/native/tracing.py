"""The channel's `trace`, which has trace.c log for some milliseconds more, and answers what it has logged so far.

The answer begins with "ports INDEX:NUMBER...". It ends with "gap FRAMES" if the log has been off, where FRAMES is
how many the switch has taken in since it started.
"""

from __future__ import annotations

import fcntl
import mmap
import os
import threading
import time
from contextlib import suppress
from pathlib import Path

from ports import Ports
from thrift_api import Refused

_PIPE = "/tmp/trace"
# Enough for some hundred frames. Logging so many delays fewer frames than the switch has room for.
_PIPE_BYTES, _SET_PIPE_SIZE = 1 << 20, 1031
_A_MESSAGE = b"Processing packet received on port"


class Tracing:
    def __init__(self, ports: Ports) -> None:
        self._ports = ports
        self._pipe: int | None = None
        self._turn = threading.Lock()

    def take(self, milliseconds: int) -> list[str]:
        shared = self._ports.shared
        with self._turn:
            pipe = self._pipe = self._pipe or self._open()
            now, logged = int(time.monotonic() * 1000), b""
            has_gap = shared.trace_has_gap or shared.traced_until <= now
            with suppress(BlockingIOError):
                logged = os.read(pipe, _PIPE_BYTES)
            gap = [f"gap {self._ports.flow()[0]}"] if has_gap else []
            shared.traced_until = milliseconds and now + milliseconds
            if has_gap:
                shared.trace_has_gap = False
        numbers = " ".join(f"{index}:{number}" for index, number in self._ports.numbers().items())
        return [
            f"ports {numbers}",
            *logged.decode(errors="replace").replace("\n", "\t").split("\0")[:-1],
            *gap,
        ]

    def _open(self) -> int:
        for works, option in ((_has_messages(), "logging macros"), (self._ports.shared.can_trace, "modules")):
            if not works:
                why = f"this node's BMv2 was built without {option}; use a build with BMv2's default options"
                raise Refused(f"{why}, such as the image p4lang/p4c", "FAILED_PRECONDITION")
        os.mkfifo(_PIPE)
        pipe = os.open(_PIPE, os.O_RDWR | os.O_NONBLOCK)
        with suppress(PermissionError):  # The user has many pipes. A small one only misses more frames.
            fcntl.fcntl(pipe, _SET_PIPE_SIZE, _PIPE_BYTES)
        return pipe


def _has_messages() -> bool:
    """In simple_switch, or in a library of its own."""
    switch = Path(f"/proc/{os.getppid()}")
    mapped = {line.split(None, 5)[-1] for line in (switch / "maps").read_text().splitlines()}
    for path in (switch / "exe", *(Path(each) for each in mapped if "simple" in each)):
        with suppress(OSError), path.open("rb") as file:
            if mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ).find(_A_MESSAGE) >= 0:
                return True
    return False
