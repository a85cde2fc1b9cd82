"""Reads an STF file: the frames to send, the frames to expect, and the entries to add in between."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from p4fleet_agent.errors import InvalidEntry
from p4fleet_agent.p4.formats import cli_commands
from p4fleet_agent.p4.text import text_of
from p4fleet_cli.terminal import Failure

_ENTRIES = (
    "add",
    "setdefault",
    "mc_mgrp_create",
    "mc_node_create",
    "mc_node_associate",
    "mirroring_add",
    "mirroring_add_mc",
)
# We wait after every frame, and take any unexpected one as wrong. p4c's runner compares nothing with the rest.
_WITHOUT_EFFECT = ("wait", "no_packet", "counter_read", "meter_get_rates", "mirroring_get", "register_read")
_BEYOND_US = {
    "check_counter": "reads the switch's state",
    **dict.fromkeys(
        ("counter_write", "meter_array_set_rates", "meter_set_rates", "register_reset", "register_write"),
        "sets the state of an extern",
    ),
    **dict.fromkeys(("mirroring_delete", "remove"), "removes entries"),
}


class CannotRun(Failure):
    """The test is well formed, but the local cluster cannot carry it out on any switch."""


@dataclass(frozen=True)
class Packet:
    place: str
    port: int
    frame: bytes
    entries: str  # The commands that come before it, each on its own line of the file.
    padding: bytes = b""  # Sent after it, and taken off what comes out.


@dataclass(frozen=True)
class Expectation:
    place: str
    port: int
    digits: str  # Hexadecimal, with * for any digit.
    whole: bool  # Or else the frame may go on.

    def is_met_by(self, frame: bytes) -> bool:
        pattern = self.digits.replace("*", ".") + ("" if self.whole else ".*")
        return re.fullmatch(pattern, frame.hex()) is not None


@dataclass
class Script:
    name: str
    packets: list[Packet] = field(default_factory=list)
    expectations: list[Expectation] = field(default_factory=list)
    open_ports: set[int] = field(default_factory=set)  # Where a bare `expect PORT` allows any frames.

    @property
    def ports(self) -> set[int]:
        sent, expected = {each.port for each in self.packets}, {each.port for each in self.expectations}
        return sent | expected | self.open_ports


def read(path: Path) -> Script:
    return parse(path.name, text_of(path.read_bytes()))


def parse(name: str, text: str) -> Script:
    """Raises Failure with the line of a mistake, or CannotRun."""
    if "\0" in text:
        raise Failure(f"{name} is not UTF-8 text; save it as UTF-8")
    script, entries, settled = Script(name), "", ""
    for number, line in enumerate(text.split("\n"), 1):
        place, (command, *words) = f"{name}:{number}", line.partition("#")[0].split() or [""]
        command = command.lower()
        if command in _ENTRIES:
            settled = entries = f"{entries}{command} {' '.join(words)}"
        elif command == "packet":
            script.packets.append(Packet(place, _port(place, words), _frame(place, words[1:]), settled))
        elif command == "expect" and len(words) == 1:
            script.open_ports.add(_port(place, words))
        elif command == "expect":
            script.expectations.append(_expectation(place, _port(place, words), words[1:]))
        elif command in _BEYOND_US:
            raise CannotRun(f"{place}: {command} {_BEYOND_US[command]}, which p4fleet test does not do")
        elif command and command not in _WITHOUT_EFFECT:
            known = ", ".join(("packet", "expect", *_ENTRIES, "wait", "no_packet"))
            raise Failure(f'{place}: "{command[:40]}" is no STF command; there are {known}')
        entries += "\n"
    try:
        cli_commands.read(name, entries)
    except InvalidEntry as error:
        raise Failure(str(error)) from None
    if not script.packets:
        raise CannotRun(f"{name} sends no frame; add a line such as `packet 0 HEX`")
    return script


def _port(place: str, words: list[str]) -> int:
    if not words or not re.fullmatch("[0-9]{1,10}", words[0]):
        raise Failure(f"{place}: give a decimal port number, and then the frame in hexadecimal")
    return int(words[0])


def _frame(place: str, words: list[str]) -> bytes:
    digits = "".join(words)
    if odd := re.search("[^0-9a-fA-F]", digits):
        raise Failure(f'{place}: "{odd[0]}" is no hexadecimal digit; write the frame as in 0800 45ff')
    if not digits or len(digits) % 2:
        raise Failure(f"{place}: the frame has {len(digits)} hexadecimal digits; write two for each byte")
    return bytes.fromhex(digits)


def _expectation(place: str, port: int, words: list[str]) -> Expectation:
    written = "".join(words)
    digits = written.removesuffix("$")
    if odd := re.search("[^0-9a-fA-F*]", digits):
        raise Failure(
            f'{place}: "{odd[0]}" is no hexadecimal digit; * stands for any, and $ may end the frame'
        )
    return Expectation(place, port, digits.lower(), written.endswith("$"))
