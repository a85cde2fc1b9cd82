"""Fetches what happens to frames from each of a program's switches, for as long as anyone subscribes."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress

import orjson

from p4fleet_agent.p4.entities import Code, Refusal
from p4fleet_agent.state.filling import Filled
from p4fleet_agent.switches.channel import NoAnswer
from p4fleet_agent.switches.switch import Switch
from p4fleet_agent.targets.bmv2.encoder import Bmv2Encoder
from p4fleet_agent.targets.bmv2.trace.log import Log
from p4fleet_agent.wire.hops import Traced

log = logging.getLogger(__name__)
_LEASE_SECONDS = 5  # A switch that is not asked again, as after the agent's end, stops logging by itself.
_PAUSE_SECONDS = 0.05
_PATIENCE_SECONDS = 1  # A swap may be waiting.
_BACKLOG = 16  # Answers, for each subscriber.
_ONLY_BMV2 = (
    "only BMv2 can trace; run the program with `p4fleet run --command p4c-bm2-ss`, "
    "or look at this switch with `p4fleet capture` and `p4fleet read`"
)


class Subscription:
    def __init__(self) -> None:
        self._queue = asyncio.Queue[Traced]()
        self._missed = 0

    def put(self, traced: Traced) -> None:
        if self._queue.qsize() < _BACKLOG or traced.error:
            self._queue.put_nowait(traced)
        else:
            self._missed += traced.missed + len(traced.hops)

    async def get(self) -> Traced:
        traced = await self._queue.get()
        missed, self._missed = self._missed, 0
        return traced.but(missed=traced.missed + missed)


class Tracing:
    def __init__(self, switches: Mapping[Switch, Filled | None]) -> None:
        self._switches = switches
        self._subscriptions: list[Subscription] = []
        self._logs: dict[Switch, Log] = {}
        self._turn = asyncio.Lock()
        self._task: asyncio.Task[None] | None = None

    @asynccontextmanager
    async def subscribe(self) -> AsyncIterator[Subscription]:
        """Every frame that comes from now on is traced."""
        self._subscriptions.append(subscription := Subscription())
        try:
            self._task = self._task or asyncio.create_task(self._run())
            await self.fetch()
            yield subscription
        finally:
            self._subscriptions.remove(subscription)

    async def _run(self) -> None:
        while self._subscriptions:
            # Tracing takes a third of the agent's time at most.
            await asyncio.sleep(max(_PAUSE_SECONDS, 2 * await self.fetch()))
        self._task = None
        async with self._turn:
            for switch in [] if self._subscriptions else list(self._logs):
                del self._logs[switch]
                with suppress(NoAnswer, Refusal):
                    await (await switch.channel()).trace(0, _PATIENCE_SECONDS)

    async def fetch(self) -> float:
        """Call it too before a new switch gets frames, and before an old one stops. Returns the seconds of work."""
        if not self._subscriptions:
            return 0
        async with self._turn:
            self._logs = {switch: each for switch, each in self._logs.items() if switch in self._switches}
            return sum(
                [await self._fetch(switch, each) for switch, each in list(self._switches.items()) if each]
            )

    async def _fetch(self, switch: Switch, filled: Filled) -> float:
        started = None
        try:
            if not isinstance(encoder := filled.holdings.encoder, Bmv2Encoder):
                raise Refusal(Code.FAILED_PRECONDITION, _ONLY_BMV2)
            lines = ["gap 0"]  # An answer that comes too late is lost.
            with suppress(NoAnswer):
                lines = await filled.channel.trace(_LEASE_SECONDS, _PATIENCE_SECONDS)
            started = time.thread_time()
            if switch not in self._logs:  # What an earlier trace has left is not of this one.
                self._logs[switch], lines = Log(orjson.loads(encoder.program_text)), []
            traced = self._logs[switch].take(lines, time.monotonic())
        except Refusal as refusal:
            older = "an earlier p4fleet has started this switch; edit the program's source, which swaps in a new one"
            traced = Traced(error=str(refusal) if refusal.code == Code.FAILED_PRECONDITION else older)
        except (
            LookupError,
            ValueError,
            TypeError,
        ) as error:  # The log and the JSON may be of any BMv2 and p4c.
            log.exception("tracing")
            traced = Traced(error=f"p4fleet cannot follow the log of this BMv2: {error!r}")
        for each in self._subscriptions if traced.hops or traced.missed or traced.error else ():
            each.put(traced)
        return time.thread_time() - started if started else 0
