"""Sorts the log's messages by frame, and follows each frame's copies until all have left or are dropped."""

import re
from collections import defaultdict
from collections.abc import Sequence

from p4fleet_agent.targets.bmv2.program import Node
from p4fleet_agent.targets.bmv2.trace.frame import Copy, Frame
from p4fleet_agent.targets.bmv2.trace.source import Source
from p4fleet_agent.wire.hops import Step, Traced

_LINE = re.compile(r"\[(\w)\] \[thread (\d+)\] (?:\[(\d+)\.(\d+)\] \[cxt \d+\] )?(.*?)\t*")
_DROP_PORT = 511
_QUEUED_SECONDS = 2  # A queue that sends nothing for so long holds no frame: its lowest rate is one a second.
_MAX_UNDER_WAY = 8192
_NOT_SENT = {
    "tooShort": "it is shorter than an Ethernet header, so the deparser may have left a header out",
    "tooLong": "it is longer than the MTU of port {}",
    "portRefused": "port {} did not take it",
}


class Log:
    """Of one switch."""

    def __init__(self, program: Node) -> None:
        self._source = Source(program)
        self._numbers: dict[int, int] = {}  # Of the ports, by their indexes.
        self._frames: dict[int, Frame] = {}
        self._next_id: int | None = None
        self._latest: dict[str, tuple[Frame, Copy, str] | None] = {}  # By thread, with its last message.
        self._leaving: tuple[Frame, Copy, int] | None = None
        self._waiting: dict[int, tuple[float, list[int]]] = {}  # By frame: since when, and for which ports.
        self._served = defaultdict[int, float](float)  # When each port's queue was last seen to move.
        self._queues = defaultdict[int, dict[int, None]](dict)  # By port, its frames with no copies.
        self._is_sending = False  # While a slow link keeps the switch waiting, no queue moves.
        self._blocked_at = 0.0
        self._missed = 0
        self._now = 0.0

    def take(self, lines: Sequence[str], now: float) -> Traced:
        self._now = now
        for line in lines:
            if found := _LINE.fullmatch(line):
                self._on_message(*found.groups())
            else:
                self._on_record(line.split(" "))
        self._blocked_at = now if self._is_sending else self._blocked_at
        self._drop_what_no_queue_holds()
        done = [id for id, frame in self._frames.items() if frame.under_way <= 0]
        hops = [self._forget(id).hop() for id in done]
        while len(self._frames) > _MAX_UNDER_WAY:
            self._forget(next(iter(self._frames)))
            self._missed += 1
        traced, self._missed = Traced(hops=hops, missed=self._missed), 0
        return traced

    def _forget(self, id: int) -> Frame:
        for port in self._waiting.pop(id, (0, ()))[1]:
            self._queues[port].pop(id, None)
        return self._frames.pop(id)

    def _on_record(self, words: list[str]) -> None:
        match words:
            case ["ports", *numbers]:
                pairs = (each.split(":") for each in numbers if each)
                self._numbers = {int(index): int(number) for index, number in pairs}
            case ["in", id, index, microseconds, length, head]:
                self._skip_to(int(id))
                self._next_id = int(id) + 1
                port = self._numbers.get(int(index), int(index))
                self._frames[int(id)] = Frame(self._source, port, int(microseconds) / 1e6, int(length), head)
            case ["out", outcome, head]:
                self._is_sending = False
                if not self._leaving:
                    return
                (frame, copy, port), self._leaving = self._leaving, None
                if outcome != "sent":
                    return frame.drop(copy, _NOT_SENT[outcome].format(port))
                copy.steps.append(Step(text=f"out of port {port}", out=port, head=head))
                frame.under_way -= 1
            case ["gap", frames]:
                for unfinished in [each for each, frame in self._frames.items() if frame.under_way > 0]:
                    self._forget(unfinished)
                    self._missed += 1
                self._skip_to(int(frames))
                self._latest, self._leaving, self._is_sending = {}, None, False

    def _skip_to(self, id: int) -> None:
        self._missed += 0 if self._next_id is None else max(id - self._next_id, 0)
        self._next_id = max(id, self._next_id or 0)

    def _on_message(self, level: str, thread: str, id: str | None, copy_id: str, message: str) -> None:
        if id is None:
            if latest := self._latest.get(thread):
                self._on_unnamed(level, message, *latest)
            return
        if message.startswith("Transmitting packet"):
            port = int(message.rpartition(" ")[2])
            self._served[port], self._leaving = self._now, None
            self._is_sending = port in self._numbers.values()
        frame = self._frames.get(int(id))
        if not frame or frame.under_way <= 0:
            self._latest[thread] = None
            return
        copy = frame.copies[copy_id]
        self._latest[thread] = frame, copy, message
        if not self._on_way(int(id), frame, copy, message):
            frame.take(copy, message)

    def _on_unnamed(self, level: str, message: str, frame: Frame, copy: Copy, before: str) -> None:
        """It is about the frame that the same thread has named last."""
        is_multicast = before.startswith("Multicast requested")  # After a clone, the frame goes on.
        if found := re.match(r"number of packets replicated : (\d+)|Replication requested for mgid", message):
            frame.under_way += int(found[1] or 0)
            if is_multicast and int(found[1] or 0):
                frame.under_way -= 1
            elif is_multicast:
                group = re.search(r"(?i)mgid:? (\d+)", message)
                frame.drop(
                    copy, f"multicast group {group[1] + ' ' if group else ''}has no ports, or does not exist"
                )
        elif message.startswith("Priority out of range"):
            frame.drop(copy, "its priority is beyond the queues of this BMv2")
        elif level == "I":
            copy.say(f"log_msg: {message}")

    def _on_way(self, id: int, frame: Frame, copy: Copy, message: str) -> bool:
        """Whether it was about the way between the controls."""
        match message.split(" ", 8):
            case ["Processing", "packet", *_]:
                frame.begin(copy)
            case ["Egress", "port", "is", port] if int(port) != _DROP_PORT:
                if is_unset := int(port) == 0 and not copy.chosen_by and None not in self._source.choosing:
                    copy.say("no statement has set egress_spec, so it is still 0")
                copy.is_unset = is_unset
                self._enqueue(id, int(port), is_alone=len(frame.copies) == 1 and frame.under_way == 1)
            case ["Replicating", "packet", "on", "port", port]:
                copy.say(f"copied for port {port}")
                self._enqueue(id, int(port))
            case ["Cloning", "packet", "at", _]:
                # The next two cases take this back.
                copy.say("no clone is made, as its session does not exist")
            case ["Cloning", "packet", "to", "MGID", _]:
                copy.steps[-1] = Step(text="cloned")
            case ["Cloning", "packet", "to", "egress", "port", port]:
                copy.steps[-1] = Step(text=f"cloned for port {port}")
                frame.under_way += 1
                self._enqueue(id, int(port))
            case ["Resubmitting" | "Recirculating" as verb, "packet"]:
                copy.say(f"{verb.lower().removesuffix('ing')}ed")
            case ["Pipeline", "'egress':", "start"]:
                self._dequeue(id, frame, copy)
            case ["Dropping", "packet", "at", "the", "end", "of", control]:
                frame.drop(copy, copy.chosen_by or f"egress_spec is {_DROP_PORT} at the end of {control}")
            case ["Transmitting", "packet", *_, port]:
                self._transmit(frame, copy, int(port))
            case _:
                return False
        return True

    def _transmit(self, frame: Frame, copy: Copy, port: int) -> None:
        if port in self._numbers.values():
            self._leaving = frame, copy, port
            return
        why = f"port {port} does not exist, as the switch has only {', '.join(map(str, sorted(self._numbers.values())))}"
        if copy.is_unset:
            why = f"no statement set egress_spec, so it went to port 0; {why}"
        frame.drop(copy, f"{why}; it was chosen by {copy.chosen_by}" if copy.chosen_by else why)

    def _enqueue(self, id: int, port: int, is_alone: bool = False) -> None:
        self._waiting[id] = self._now, [*self._waiting.get(id, (0, ()))[1], port]
        self._frames[id].queued += 1
        if is_alone:
            self._queues[port][id] = None

    def _dequeue(self, id: int, frame: Frame, copy: Copy) -> None:
        """A full queue drops without a word. That shows when a later frame comes out of it first."""
        frame.queued, copy.within = frame.queued - 1, ""
        if not copy.steps and len(frame.copies) > 1:
            copy.say("a copy goes through egress")
        for port in self._waiting.get(id, (0, ()))[1]:
            if id in (queue := self._queues[port]):
                self._served[port] = self._now
                while not self._source.has_priorities and (first := next(iter(queue))) != id:
                    self._lose(first)
                del queue[id]

    def _drop_what_no_queue_holds(self) -> None:
        for id, (since, ports) in list(self._waiting.items()):
            if (
                self._now - max(since, self._blocked_at, *(self._served[port] for port in ports))
                > _QUEUED_SECONDS
            ):
                self._lose(id)

    def _lose(self, id: int) -> None:
        frame, ports = self._frames[id], self._waiting.pop(id)[1]
        for port in ports:
            self._queues[port].pop(id, None)
        for _ in range(frame.queued):
            frame.drop(
                next(iter(frame.copies.values())),
                f"the queue of port {' or '.join(map(str, ports))} was full",
            )
        frame.queued = 0
