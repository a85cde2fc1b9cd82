"""What it takes to carry a test over a local node's veths: port numbers, and padding."""

import re
from collections.abc import Iterable
from dataclasses import replace

from p4fleet_agent.p4.text import without_comments
from p4fleet_api.resources.program_spec import MAX_FIRST_PORT
from p4fleet_cli.local.network import PORTS
from p4fleet_cli.stf.script import CannotRun, Script

SHORTEST_FRAME = 14  # A veth takes nothing less than an Ethernet header.
# As long as that, so that a frame can still leave when the program has removed all of the original.
PADDING = bytes(SHORTEST_FRAME)
_SEES_LENGTH = re.compile(r"\b(PacketTooShort|NoError|packet_length)\b|\.\s*length\s*\(")


def first_port(script: Script) -> int:
    low, high = min(script.ports), max(script.ports)
    if high - low >= PORTS:
        raise CannotRun(f"{script.name} uses ports {low} to {high}, and a local node has {PORTS} in a row")
    first = 0 if high < PORTS else min(low, MAX_FIRST_PORT)
    if high >= first + PORTS:
        raise CannotRun(f"{script.name} uses port {high}; number its ports below {first + PORTS}")
    return first


def padded(script: Script, sources: Iterable[str], everything: bool = False) -> Script:
    """`everything` is for a program that makes frames shorter. Raises CannotRun if it would notice."""
    packets = [
        replace(each, padding=PADDING) if everything or len(each.frame) < SHORTEST_FRAME else each
        for each in script.packets
    ]
    first = next((each for each in packets if each.padding), None)
    if first and (found := _SEES_LENGTH.search(without_comments("\n".join(sources)))):
        raise CannotRun(
            f"{first.place}: a veth takes no frame under {SHORTEST_FRAME} bytes, and padding could change "
            f"the result, as the program uses {found[1] or 'length()'}"
        )
    return replace(script, packets=packets)


def expects_short_frames(script: Script) -> bool:
    return any(len(each.digits) < 2 * SHORTEST_FRAME for each in script.expectations)
