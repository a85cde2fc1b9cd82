"""A spare for BMv2: spare.py SIMPLE_SWITCH [OPTION...]. dpdk/native/spare.h has the protocol.

simple_switch starts quickly, and only with its program. What is done beforehand is to load the channel's Python.
"""

from __future__ import annotations

import array
import os
import shutil
import signal
import socket
import sys
from contextlib import suppress
from pathlib import Path

import channel
import ports

_PATIENCE_SECONDS = 90
_MAX_FILES = 64
_ARTIFACT = Path("/artifact")


def _receive(connection: socket.socket) -> tuple[list[str], list[int]]:
    """The lines, or none if they did not come whole, and the descriptors."""
    text, files = b"", array.array("i")
    while not text.endswith(b"end\n"):
        more, notes, _, _ = connection.recvmsg(1 << 16, socket.CMSG_SPACE(_MAX_FILES * files.itemsize))
        for _, _, descriptors in notes:
            files.frombytes(descriptors)
        if not more:
            return [], list(files)
        text += more
    return text.decode().splitlines()[:-1], list(files)


def _obey(lines: list[str], files: list[int]) -> set[int]:
    """Returns the CPUs to run on."""
    cpus, descriptors = set(), iter(files)
    for word, _, rest in (line.partition(" ") for line in lines):
        if (
            word == "file"
        ):  # A copy, as through the descriptor the program could change the file in the cache.
            with open(next(descriptors), "rb", closefd=False) as given, (_ARTIFACT / rest).open("xb") as copy:
                shutil.copyfileobj(given, copy)
        elif word == "set":
            name, _, value = rest.partition("=")
            os.environ[name] = value
        elif word == "cpu":
            cpus.add(int(rest))
    return cpus


def _wait_for_program() -> set[int]:
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(os.environ["P4FLEET_SPARE"])
        listener.listen()
        listener.settimeout(_PATIENCE_SECONDS)
        cpus: set[int] = set()
        while not cpus:
            try:
                connection, _ = listener.accept()
            except socket.timeout:  # noqa: UP041 - Python 3.8.
                print("the agent is gone, and so nobody needs this spare")
                sys.exit()
            with connection:
                lines, files = _receive(connection)
                cpus = _obey(lines, files)
                for file in files:
                    os.close(file)
                with suppress(OSError):
                    connection.sendall(b"ok\n")
        return cpus


def main() -> None:
    """Ends up as launch.sh does."""
    cpus = _wait_for_program()
    ports.name_veths()
    if os.fork() == 0:
        channel.serve()
    os.sched_setaffinity(0, cpus)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, which the switch would inherit.
    os.execve(sys.argv[1], sys.argv[1:], {**os.environ, "LD_PRELOAD": str(_ARTIFACT / "preload.so")})


if __name__ == "__main__":
    main()
