"""Serves the agent's channel for simple_switch, our parent. dpdk/native/channel.h has the protocol.

It runs in the switch's sandbox, on the Python that has the node's BMv2 modules, which may be as old as 3.8.
"""

from __future__ import annotations

import gc
import os
import socket
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import thrift_api
from cells import Cells
from contents import Contents
from cpu_port import CpuPort
from notifications import Notifications
from ports import Ports
from thrift_api import Refused
from tracing import Tracing

_LONG_SECONDS = 0.1  # Of CPU time.


class Work:
    """The one request about the switch's contents that is under way.

    While it computes, any other thread waits for Python's lock after each system call. A look at the switch's threads
    makes hundreds of those, and would take so long that the agent would think the switch stuck.
    """

    def __init__(self) -> None:
        self._turn = threading.Lock()
        self._clock: int | None = None  # Of its thread's CPU time. Each request has a thread of its own.

    @contextmanager
    def turn(self) -> Iterator[None]:
        with self._turn:
            self._clock = time.pthread_getcpuclockid(threading.get_ident())
            gc.disable()  # Among the objects of a large table, a collection holds that lock for most of a second.
            try:
                yield
            finally:
                self._clock = None
                gc.enable()

    def is_long_and_goes_on(self) -> bool:
        """Not while it waits for a switch that is stuck."""
        with suppress(OSError):  # It has just ended.
            if (clock := self._clock) and (used := time.clock_gettime(clock)) > _LONG_SECONDS:
                time.sleep(0.01)
                return time.clock_gettime(clock) > used
        return False


class Server:
    """A long write must not look like a stuck switch, so only requests about the same thing take turns."""

    def __init__(self) -> None:
        self._services = thrift_api.connect()
        self._contents, self._work = Contents(thrift_api.connect(), self._move_cpu_port), Work()
        self._ports, self._ports_turn = Ports(self._services, self._contents.queues), threading.Lock()
        self._tracing = Tracing(self._ports)
        self._cells = Cells(self._contents)
        self._notifications = Notifications(self._contents.idle_lines)
        self._cpu_port = CpuPort(self._notifications.add)
        start(self._notifications.follow_switch)
        start(self._cpu_port.follow_switch)

    def _move_cpu_port(self, number: int | None) -> None:
        with self._ports_turn:
            self._ports.move_cpu_port(number)

    def answer(self, connection: socket.socket) -> None:
        lines = _whole_request(connection)
        if not lines:
            return
        try:
            said = [*self._carry_out(lines[0], lines[1:], connection), "ok"]
        except Refused as refusal:
            said = [f"refused: {refusal}"]
        except thrift_api.REFUSALS as refusal:
            said = [f"refused: {thrift_api.refused(refusal, lines[0])}"]
        with connection, suppress(OSError):  # The agent may end before it has its answer.
            connection.sendall("".join(f"{line}\n" for line in said).encode())

    def _carry_out(self, request: str, lines: list[str], connection: socket.socket) -> list[str]:
        if request == "listen":
            return list(self._notifications.take(connection))
        if request == "trace":
            return list(self._tracing.take(int(lines[0])))
        if request == "send":
            self._cpu_port.send(lines)
            return []
        if request in ("hold", "go"):
            return [self._ports.hold(0 if request == "go" else int(lines[0]) if lines else None)]
        if request in ("alive", "open", "counters"):
            with self._ports_turn:
                return self._about_ports(request, lines)
        with self._work.turn():
            return self._about_contents(request, lines)

    def _about_ports(self, request: str, lines: list[str]) -> list[str]:
        if request == "alive":
            if self._ports.are_open and not self._work.is_long_and_goes_on():
                self._services.switch.get_time_elapsed_us()
                self._ports.wait_for_progress()
            return ["open" if self._ports.are_open else "closed"]
        if request == "counters":
            return list(
                self._ports.counters(self._contents.has_had_copies, self._notifications.frames_not_fetched)
            )
        self._ports.open(lines)
        return []

    def _about_contents(self, request: str, lines: list[str]) -> list[str]:
        contents = self._contents
        if request == "read":
            return list(contents.lines())
        if request == "get":
            return list(self._cells.get(lines))
        if request in ("dump", "changes"):
            return list(self._cells.changes(lines, afresh=request == "dump"))
        if request == "set":
            self._cells.put(lines)
        elif request == "inherit":
            self._cells.inherit(lines)
        elif request == "write":
            held = set(contents.lines())
            contents.change(held.difference(lines), [line for line in lines if line not in held])
        elif request == "change":
            contents.change(*([line[1:] for line in lines if line[:1] == sign] for sign in "-+"))
        else:
            raise Refused("unknown request")
        return []


def _whole_request(connection: socket.socket) -> list[str]:
    lines: list[str] = []
    with suppress(OSError), connection.makefile(encoding="utf-8") as request:
        for line in request:
            if line == "end\n":
                return lines
            lines.append(line.rstrip("\n"))
    return []


def start(job: Callable[..., None], *arguments: object) -> None:
    """If the job fails, so do we, and the switch ends with us."""

    def run() -> None:
        try:
            job(*arguments)
        except Exception:
            traceback.print_exc()
            os._exit(1)

    threading.Thread(target=run, daemon=True).start()


def serve() -> None:
    channel, listener = Server(), socket.socket(socket.AF_UNIX)
    listener.bind(os.environ["P4FLEET_CHANNEL"])
    listener.listen()
    while True:
        start(channel.answer, listener.accept()[0])


if __name__ == "__main__":
    serve()
