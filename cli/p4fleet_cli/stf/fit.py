"""What it takes to carry a test over a local node's veths: port numbers, and padding."""

import re
from collections.abc import Iterable

from p4fleet_agent.build.source import without_comments
from p4fleet_api.resources.program import MAX_FIRST_PORT
from p4fleet_cli.local.network import PORTS
from p4fleet_cli.stf.script import CannotRun, Script

SHORTEST_FRAME = 14  # A veth takes nothing less than an Ethernet header.
# As long as that, so that a frame can still leave when the program has removed all of the original.
PADDING = bytes(SHORTEST_FRAME)
_SEES_LENGTH = re.compile(r"\b(PacketTooShort|packet_length|parser_error)\b|\.\s*length\s*\(")


def first_port(script: Script) -> int:
    low, high = min(script.ports), max(script.ports)
    if high - low >= PORTS:
        raise CannotRun(f"{script.name} uses ports {low} to {high}, and a local node has {PORTS} in a row")
    first = 0 if high < PORTS else min(low, MAX_FIRST_PORT)
    if high >= first + PORTS:
        raise CannotRun(f"{script.name} uses port {high}; number its ports below {first + PORTS}")
    return first


def padding_for(frame: bytes) -> bytes:
    return PADDING if len(frame) < SHORTEST_FRAME else b""


def check_padding(script: Script, sources: Iterable[str]) -> None:
    """Padding would change what a program does that asks for a frame's length."""
    short = next((each for each in script.packets if padding_for(each.frame)), None)
    if short and (found := _SEES_LENGTH.search(without_comments("\n".join(sources)))):
        raise CannotRun(
            f"{short.place}: a veth takes no frame under {SHORTEST_FRAME} bytes, and padding could change "
            f"the result, as the program uses {found[1] or 'length()'}"
        )
