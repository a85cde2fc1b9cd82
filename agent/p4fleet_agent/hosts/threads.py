"""What the kernel says of a switch's threads, and whether they have had the CPU to answer."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from p4fleet_agent.hosts.base import Host
from p4fleet_agent.hosts.processes import stat_fields

_USER, _SYSTEM = 11, 12
# Either is thousands of times what a round of the forwarding loop, or an answer, needs.
_AMPLE_TICKS = 10  # Hundredths of a second.
_AMPLE_NAPS = 100
_SHOW = """
show() {
    grep -sH '' /proc/"$1"/task/*/stat; grep -sH ^voluntary /proc/"$1"/task/*/status
    for child in $(cat /proc/"$1"/task/*/children 2>/dev/null); do show "$child"; done
}
show "$1"; true
"""


class Thread(NamedTuple):
    state: str  # The kernel's letter.
    ticks: int  # Of CPU time.
    naps: int  # How often it has gone to sleep of its own accord.


Threads = Mapping[str, Thread]


async def read_threads(host: Host, pid: int) -> Threads:
    """Of the process and its descendants."""
    text = await host.script(_SHOW, str(pid))
    naps = dict(re.findall(r"^(\S+)/status:\w+:\s*(\d+)$", text, re.MULTILINE))
    stats = {name: stat_fields(stat) for name, stat in re.findall(r"^(\S+)/stat:(.*)", text, re.MULTILINE)}
    return {
        name: Thread(fields[0], int(fields[_USER]) + int(fields[_SYSTEM]), int(naps.get(name, 0)))
        for name, fields in stats.items()
        if len(fields) > _SYSTEM
    }


def is_stopped(threads: Threads) -> bool:
    return any(each.state in "Tt" for each in threads.values())


def is_starved(before: Threads, after: Threads) -> bool:
    """Whether some thread waits for a CPU or a disk, and has hardly run in between."""

    def waits(old: Thread, new: Thread) -> bool:
        return (
            new.state in "RD" and new.ticks - old.ticks < _AMPLE_TICKS and new.naps - old.naps < _AMPLE_NAPS
        )

    unborn = Thread("", 0, 0)  # Each request gets a thread of its own.
    return not is_stopped(after) and any(waits(before.get(name, unborn), new) for name, new in after.items())
