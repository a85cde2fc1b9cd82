"""The agent's end of a switch's channel. targets/dpdk/native/channel.h has the protocol."""

import io
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

from p4fleet_agent.errors import DeployError, InvalidEntry
from p4fleet_agent.hosts.base import ANSWER_SECONDS, Host
from p4fleet_agent.p4.entities import Code, Refusal
from p4fleet_agent.targets.base import CHANNEL
from p4fleet_api.resources.conditions import Reason

_LINES_A_PART = 4096


class NoAnswer(DeployError):
    """The switch does not listen yet, has ended, or hangs."""

    def __init__(self, request: str) -> None:
        super().__init__(Reason.START_TIMEOUT, f'the switch did not answer the request "{request}"')


class Opening(NamedTuple):
    position: int  # Among the program's ports.
    interface: str
    mtu: int
    ring_frames: int
    bypass_qdisc: bool


class Hold(Enum):
    FREE = "free"
    HELD = "held"
    EXPIRED = "expired"


class Counters(NamedTuple):
    ports: dict[int, tuple[int, int]]  # Frames received and sent, by the port's index.
    pci: dict[str, tuple[int, int]]  # The same for PCI ports, by address.
    drops: Counter[str]
    uncounted: set[str]  # The reasons for which it says "unknown" in place of a number.
    has_queued: bool = False  # Frames may be waiting for a slow port.


def _refusal(said: str) -> Refusal:
    code, _, why = said.partition(": ")
    return Refusal(Code[code], why) if code in Code.__members__ else Refusal(Code.UNKNOWN, said)


def _seconds_for(lines: int) -> float:
    """A switch that is slow at a thousand lines a second still gets through."""
    return ANSWER_SECONDS + lines / 1000


@dataclass(frozen=True)
class Channel:
    host: Host
    pid: int

    async def _ask(
        self, request: str, lines: Sequence[str] = (), seconds: float = ANSWER_SECONDS
    ) -> tuple[list[str], Refusal | None]:
        """The answer's lines, and why the request was refused, if it was."""
        sent = io.BytesIO()  # In parts, as the text of a large table should be in memory only once.
        for part in (
            [request],
            *(lines[at : at + _LINES_A_PART] for at in range(0, len(lines), _LINES_A_PART)),
            ["end"],
        ):
            sent.write("\n".join([*part, ""]).encode())
        answer = await self.host.ask_socket(f"/proc/{self.pid}/root{CHANNEL}", sent.getvalue(), seconds)
        *said, verdict = answer.decode(errors="replace").splitlines() or [""]
        if verdict != "ok" and not verdict.startswith("refused: "):
            raise NoAnswer(request)
        return said, None if verdict == "ok" else _refusal(verdict.removeprefix("refused: "))

    async def is_open(self, seconds: float = ANSWER_SECONDS) -> bool:
        """It answers once each of its cores has gone round."""
        return (await self._ask("alive", seconds=seconds))[0] == ["open"]

    async def write(self, entries: Sequence[str]) -> None:
        if refusal := (await self._ask("write", entries, _seconds_for(len(entries))))[1]:
            raise InvalidEntry(f"the switch refused the entries: {refusal}")

    async def change(self, removed: Collection[str], added: Collection[str]) -> Refusal | None:
        """Returns why the switch refused, if it did."""
        lines = [*(f"-{line}" for line in removed), *(f"+{line}" for line in added)]
        why = (await self._ask("change", lines, _seconds_for(len(lines))))[1]
        return Refusal(why.code, f"the switch refused it: {why}") if why else None

    async def get(self, cells: Sequence[str]) -> list[str]:
        return await self._or_refusal("get", cells)

    async def set(self, cells: Sequence[str]) -> None:
        await self._or_refusal("set", cells)

    async def register_changes(self, registers: Sequence[tuple[str, int]], afresh: bool) -> list[str]:
        lines, cells = [f"{symbol} {size}" for symbol, size in registers], sum(size for _, size in registers)
        return await self._or_refusal("dump" if afresh else "changes", lines, cells // 100)

    async def inherit(self, counts: Sequence[str]) -> None:
        await self._or_refusal("inherit", counts)

    async def hold(self, seconds: float | None) -> Hold:
        """None only asks. Returns how it was before."""
        return Hold(*await self._or_refusal("hold", [] if seconds is None else [str(round(seconds * 1000))]))

    async def go(self) -> Hold:
        return Hold(*await self._or_refusal("go", ()))

    async def send(self, frames: Sequence[bytes]) -> None:
        await self._or_refusal("send", [frame.hex() for frame in frames])

    async def listen(self) -> list[str]:
        return await self._or_refusal("listen", ())

    async def trace(self, seconds: float, patience: float) -> list[str]:
        """Only BMv2 has it: targets/bmv2/native/tracing.py."""
        said, refusal = await self._ask("trace", [str(round(seconds * 1000))], patience)
        if refusal:
            raise refusal
        return said

    async def _or_refusal(self, request: str, lines: Sequence[str], more_work: int = 0) -> list[str]:
        said, refusal = await self._ask(request, lines, _seconds_for(len(lines) + more_work))
        if refusal:
            raise Refusal(Code.UNIMPLEMENTED if refusal.code == Code.UNKNOWN else refusal.code, str(refusal))
        return said

    async def read(self) -> list[str]:
        return (await self._ask("read"))[0]

    async def open(self, ports: Sequence[Opening]) -> None:
        lines = [
            f"{index} {interface} {mtu} {ring} {bypass:d}" for index, interface, mtu, ring, bypass in ports
        ]
        if refusal := (await self._ask("open", lines))[1]:
            raise DeployError(Reason.PORT_MISSING, f"the switch {refusal}")

    async def without_carrier(self) -> list[str]:
        """Among its PCI ports."""
        return (await self._ask("carrier"))[0]

    async def counters(self) -> Counters:
        counters = Counters({}, {}, Counter(), set())
        for line in (await self._ask("counters"))[0]:
            match line.split():
                case ["port", index, received, sent] if (index + received + sent).isdecimal():
                    counters.ports[int(index)] = int(received), int(sent)
                case ["pci", address, received, sent] if (received + sent).isdecimal():
                    counters.pci[address] = int(received), int(sent)
                case ["drop", reason, frames] if frames.isdecimal():
                    counters.drops[reason] = int(frames)
                case ["drop", reason, "unknown"]:
                    counters.uncounted.add(reason)
                case ["queued"]:
                    counters = counters._replace(has_queued=True)
        return counters
