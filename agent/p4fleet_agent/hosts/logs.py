"""A program's log files: what they start with, how they are read, and how they stay small."""

import asyncio
import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from p4fleet_agent.hosts.base import Host
from p4fleet_api.model import digest, micro_time
from p4fleet_api.resources.request import LogsAnswer

_COLOURS = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_MAX_ANSWER = 128 * 1024  # Per file.
_KEPT_HEAD = 64 * 1024  # It holds the launch line.
_TAIL_LINES = 10
_TAIL_BYTES = 2000
_FOLLOW_SECONDS = 10
# The writer appends, so it can keep its descriptor while the middle is cut out.
_TRIM = """
cd "$1" 2>/dev/null || exit 0
for log in $(find . -name '*.log' -size "+$2c"); do
    tail -c "$(($2 / 4))" "$log" >"$log.tail"
    truncate -s "$3" "$log" && { echo; echo '[... cut to save space ...]'; cat "$log.tail"; } >>"$log"
    rm -f "$log.tail"
done
"""
# FOLDER LOG, then the other logs to keep.
_SHOW = """
cd "$1" || exit
log=$2; shift
[ "$(readlink switch.log)" != "$log" ] || exit 0
[ ! -e switch.log ] || mv -f switch.log previous.log
ln -sf "$log" switch.log || exit
for each in switch-*.log; do
    case " $* " in *" $each "*) continue ;; esac
    [ "$each" -ef previous.log ] || rm -f "$each" "$each.exit"
done
"""


def plain(output: str) -> str:
    return _COLOURS.sub("", output)


def heading(text: str) -> bytes:
    return f"# {micro_time()} {text}\n".encode()


def _head_of(size: int) -> int:
    return min(_KEPT_HEAD, size // 4)


async def trim_logs(host: Host, folder: str, size: int) -> None:
    await host.script(_TRIM, folder, str(size), str(_head_of(size)))


async def tail_of(host: Host, log: str) -> str:
    """The last lines that a switch printed."""
    lines = plain((await host.read(log, -_TAIL_BYTES)).decode(errors="replace")).splitlines()
    return "\n".join(
        [line for line in lines if line.strip() and not line.startswith(("# ", "$ "))][-_TAIL_LINES:]
    )


def _name_of(switch_id: str) -> str:
    return f"switch-{switch_id}.log"


@dataclass(frozen=True)
class Logs:
    """Each switch has a file of its own. `switch` is a link to the one that is shown, `previous` to the last."""

    host: Host
    folder: str
    size: int

    @property
    def compile(self) -> str:
        return f"{self.folder}/compile.log"

    @property
    def switch(self) -> str:
        return f"{self.folder}/switch.log"

    @property
    def previous(self) -> str:
        return f"{self.folder}/previous.log"

    async def check_writable(self) -> None:
        """Raises HostError on a full disk, where a switch could not say why it ended."""
        await self.host.write(f"{self.folder}/probe", bytes(_KEPT_HEAD))

    def of(self, switch_id: str) -> str:
        return f"{self.folder}/{_name_of(switch_id)}"

    async def start_switch_log(self, switch_id: str, command: str) -> None:
        await self.host.write(self.of(switch_id), heading("launching") + f"$ {command}\n".encode())

    async def show(self, switch_id: str, keep: Sequence[str]) -> None:
        """Deletes the logs of all but this switch, the one shown until now, and those to `keep`."""
        await self.host.script(_SHOW, self.folder, *map(_name_of, (switch_id, *keep)))

    async def shown(self) -> str:
        return (await self.host.run("readlink", "-m", self.switch)).removesuffix("\n")

    async def answer(self, previous: bool, cursors: Mapping[str, str], wait: bool) -> LogsAnswer:
        """What came after the cursors. If told to `wait`, waits a while for something to come."""
        files = {"previous": self.previous} if previous else {"compile": self.compile, "switch": self.switch}
        deadline = time.monotonic() + _FOLLOW_SECONDS
        while True:
            text, after = b"", dict(cursors)
            for name, path in files.items():
                part, after[name] = await self._read(path, cursors.get(name, ""))
                text += part
                if more := len(part) > _MAX_ANSWER // 2:  # Finish this file before the next.
                    break
            if text or not wait or time.monotonic() > deadline:
                return LogsAnswer(text=plain(text.decode(errors="replace")), cursors=after, more=more)
            await asyncio.sleep(0.2)

    async def _read(self, path: str, cursor: str) -> tuple[bytes, str]:
        """A cursor names the file by its heading, so that a new file is read from its start."""
        identity = digest((await self.host.read(path, limit=32)).hex())[:8]
        known, _, position = cursor.partition(":")
        offset = int(position) if known == identity and position.isdecimal() and len(position) < 16 else 0
        if offset and not await self.host.read(path, offset - 1, 1):  # It has been cut.
            offset = _head_of(self.size)
        text = await self.host.read(path, offset, _MAX_ANSWER)
        if len(text) == _MAX_ANSWER:
            text = text[: text.rfind(b"\n", _MAX_ANSWER // 2 + 1) + 1] or text
        return text, f"{identity}:{offset + len(text)}"
