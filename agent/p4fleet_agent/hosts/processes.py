"""Processes that outlive the agent, and how a later agent finds them.

Each runs under a small shell that leads its own session and carries a record in its environment.
The process table is thus the only state: no file can go stale, and no reused id can mislead.
A spare gets its real record later, in a file with no name that only the shell keeps open.

    sh (the record) ── bwrap ── bwrap (process 1 inside) ── the switch or compiler
"""

import asyncio
import logging
import shlex
import signal
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from pydantic import ValidationError

from p4fleet_agent.errors import HostError
from p4fleet_agent.hosts import cgroup
from p4fleet_agent.hosts.base import Host
from p4fleet_agent.hosts.sandbox import Sandboxed
from p4fleet_agent.wire import OWNER
from p4fleet_api.model import Model
from p4fleet_api.resources.program_status import Release
from p4fleet_api.server.tasks import ends_within, uninterrupted

log = logging.getLogger(__name__)
_START_TIME, _SESSION = 19, 3  # Fields of /proc/PID/stat, counted from the state.

_DETACH = """
setsid sh -c "$@" </dev/null >/dev/null 2>&1 &
read -r stat </proc/$!/stat && echo "$stat" || true
"""
# LOG FIRST COMMAND... FIRST is a quoted command line, which is run on this shell's id.
_SUPERVISE = """
log=$1 first=$2; shift 2
exec 8>>"$log" 9>>"$log.record"
rm -f "$log.exit" "$log.record"
eval "$first $$" >&8 2>&8 && (exec env -u P4FLEET_RECORD "$@" >&8 2>&8 8>&- 9>&-)
code=$?
echo $code >"$(readlink /proc/$$/fd/8).exit" # Beside the log, which may have been moved.
"""
# Only our own user's processes in our own PID namespace count, so a sandbox cannot forge one.
_FIND = """
for environ in $(grep -lszxF "$1" /proc/[0-9]*/environ); do
    process=${environ%/*}
    [ -O "$environ" ] && [ "$(readlink "$process/ns/pid")" = "$(readlink /proc/self/ns/pid)" ] || continue
    record=$(tr '\\0' '\\n' <"$environ" | sed -n 's/^P4FLEET_RECORD=//p')
    later=$([ ! -f "$process/fd/9" ] || cat "$process/fd/9")
    printf '%s\\t%s\\n' "$(cat "$process/stat")" "${later:-$record}"
done 2>/dev/null
true
"""


class Record(Model):
    version: Literal[2] = 2
    uid: str  # The program's. Empty for a spare, and "pull" for a step of one.
    id: str = ""
    release: Release | None = None  # None for a compiler or a spare.
    ports: tuple[str, ...] = ()
    direct: tuple[str, ...] = ()  # The ports that it opens itself.
    indexes: dict[str, int] = {}  # Of the node's interfaces among them, at its launch.
    cpus: tuple[int, ...] = ()
    polls: bool = False

    @property
    def is_compiler(self) -> bool:
        return bool(self.uid) and not self.release


def new_id() -> str:
    return uuid.uuid4().hex[:8]


def stat_fields(stat: str) -> list[str]:
    return stat.rpartition(") ")[2].split()


@dataclass(frozen=True)
class Process:
    host: Host
    pid: int
    started: str
    record: Record

    async def is_alive(self) -> bool:
        fields = stat_fields((await self.host.read(f"/proc/{self.pid}/stat")).decode(errors="replace"))
        return bool(fields) and fields[_START_TIME] == self.started and fields[0] not in "ZX"

    async def wait(self, longest_pause: float = 1) -> None:
        """The pause is between two looks, on a host that cannot tell us."""
        await self.host.until_gone(self.pid, self.is_alive, longest_pause)

    async def lineage(self) -> list[int]:
        """As much as exists of the chain drawn above."""
        chain = [self.pid]
        while len(chain) < 4 and (
            children := await self.host.read(f"/proc/{chain[-1]}/task/{chain[-1]}/children")
        ):
            chain.append(int(children.split()[0]))
        return chain

    async def with_record(self, record: Record) -> "Process":
        """Once only."""
        await self.host.write(
            f"/proc/{self.pid}/fd/9", record.model_dump_json(by_alias=True).encode(), append=True
        )
        return replace(self, record=record)

    async def stop(self) -> None:
        """Returns when all of it is gone, and so its ports are free."""
        while await self.is_alive():
            # Process 1 of a namespace ends last, and the others above wait for it.
            chain = await self.lineage()
            target = chain[2] if len(chain) == 4 and not self.record.is_compiler else -self.pid
            await self.host.script('kill -s KILL -- "$1" 2>/dev/null; true', str(target))
            await ends_within(1, self.wait())


async def exit_of(host: Host, log: str) -> tuple[int | None, str | None]:
    """The exit code or the signal of what wrote this log. Both are None if that is not known."""
    text = (await host.read(f"{log}.exit")).strip()
    if not text.isdigit():
        return None, None
    if int(text) - 128 in {each.value for each in signal.Signals}:
        return None, signal.Signals(int(text) - 128).name
    return int(text), None


class Processes:
    def __init__(self, host: Host, owner: str) -> None:
        self._host = host
        self._owner = owner

    async def spawn(
        self, command: Sandboxed, log: str, record: Record, limits: Sequence[str] = ()
    ) -> Process:
        host = self._host
        line = [*limits, *host.entering(command.command_line(), command.root.on_node, command.network)]
        first = ["true"]
        if host.leaves_cgroup and not record.is_compiler:
            first = host.entering(cgroup.leaving(record.id, command), on_node=True)
        arguments = [_SUPERVISE, "p4fleet", log, shlex.join(first), *line]
        marks = f"{OWNER}={self._owner}", f"P4FLEET_RECORD={record.model_dump_json(by_alias=True)}"
        stat = await host.run("env", *marks, "sh", "-c", _DETACH, "p4fleet", *arguments)
        if not stat.strip():
            raise HostError(f"could not start {command.argv[0]}")
        return Process(host, int(stat.split()[0]), stat_fields(stat)[_START_TIME], record)

    async def run(self, command: Sandboxed, log: str, record: Record, limits: Sequence[str] = ()) -> bool:
        """To its end, however long that takes. Returns whether it has succeeded. Cancelling stops it."""
        spawning = asyncio.create_task(self.spawn(command, log, record, limits))
        try:
            await (await uninterrupted(spawning)).wait()
        finally:
            if not spawning.exception():
                await uninterrupted(spawning.result().stop())
        return await exit_of(self._host, log) == (0, None)

    async def find(self) -> list[Process]:
        found = []
        for line in (await self._host.script(_FIND, f"{OWNER}={self._owner}")).splitlines():
            stat, _, record = line.partition("\t")
            if stat and (fields := stat_fields(stat))[_SESSION] == stat.split()[0]:
                found.append(Process(self._host, int(fields[_SESSION]), fields[_START_TIME], _read(record)))
        return found


def _read(record: str) -> Record:
    """One that cannot be read is of no program. So its process is stopped, and its program deployed again."""
    try:
        return Record.model_validate_json(record)
    except ValidationError:
        log.warning("this agent cannot take over a process with the record %.500s", record)
        return Record(uid="")
