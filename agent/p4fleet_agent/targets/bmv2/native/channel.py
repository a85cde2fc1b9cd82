"""Serves the agent's channel for simple_switch, our parent. dpdk/native/channel.h has the protocol.

It runs in the switch's sandbox, on the Python that has the node's BMv2 modules, which may be as old as 3.8.
"""

from __future__ import annotations

import os
import socket
from contextlib import suppress

import thrift_api
from contents import Contents, Refused
from ports import Ports

# On one core, ingress can run a whole ring ahead of egress, and the usual 64 would lose most of a burst.
_QUEUE_FRAMES = 4096


class Channel:
    def __init__(self) -> None:
        self._services = thrift_api.connect()
        self._services.switch.set_all_egress_queue_depths(_QUEUE_FRAMES)
        self._contents, self._ports = Contents(self._services), Ports(self._services)

    def answer(self, connection: socket.socket) -> None:
        lines = []
        with connection.makefile(encoding="utf-8") as request:
            for line in request:
                if line == "end\n":
                    break
                lines.append(line.rstrip("\n"))
            else:
                return  # It did not come whole.
        try:
            said = [*self._carry_out(lines[0] if lines else "", lines[1:]), "ok"]
        except Refused as refusal:
            said = [f"refused: {refusal}"]
        with suppress(OSError):  # The agent may end before it has its answer.
            connection.sendall("".join(f"{line}\n" for line in said).encode())

    def _carry_out(self, request: str, lines: list[str]) -> list[str]:
        if request == "alive":
            self._services.switch.get_time_elapsed_us()
            self._ports.wait_for_progress()
            return ["open" if self._ports.are_open else "closed"]
        if request == "read":
            return list(self._contents.lines)
        if request == "counters":
            return list(self._ports.counters(self._contents.has_had_copies))
        if request == "write":
            self._contents.replace(lines)
        elif request == "open":
            self._ports.open(lines)
        else:
            raise Refused("unknown request")
        return []


def serve() -> None:
    channel, listener = Channel(), socket.socket(socket.AF_UNIX)
    listener.bind(os.environ["P4FLEET_CHANNEL"])
    listener.listen()
    while True:
        with listener.accept()[0] as connection:
            channel.answer(connection)


if __name__ == "__main__":
    serve()
