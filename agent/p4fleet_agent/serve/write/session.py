"""One `p4fleet write`. Its commands are carried out in order, each whatever became of the others."""

import asyncio
from contextlib import suppress
from copy import deepcopy
from itertools import groupby

from anyio import DelimiterNotFound
from anyio.abc import ByteStream
from anyio.streams.buffered import BufferedByteReceiveStream
from pydantic import ValidationError

from p4fleet_agent.p4 import records
from p4fleet_agent.p4.drafts import EntryDraft, MeterDraft, RegisterDraft
from p4fleet_agent.p4.entities import Change, Group, QueueLimit, Refusal, Session, Update
from p4fleet_agent.p4.formats import cli_commands, traffic_manager
from p4fleet_agent.p4.formats.traffic_manager import Setting, TrafficManager
from p4fleet_agent.serve.write import arrays, profiles, tables
from p4fleet_agent.state.runtime import Runtime
from p4fleet_agent.wire import lines
from p4fleet_agent.wire.commands import Commands, Outcome, Outcomes
from p4fleet_api.model import MIB

USAGE = dict(
    sorted((cli_commands.USAGE | tables.USAGE | profiles.USAGE | arrays.USAGE | {"mc_dump": ""}).items())
)
_ADDITIONS = ("table_add", "table_indirect_add", "table_indirect_add_with_group")


async def serve(runtime: Runtime, stream: ByteStream) -> None:
    interpreter, questions = Interpreter(runtime), BufferedByteReceiveStream(stream)
    with suppress(DelimiterNotFound, ValidationError):  # Then it is no `p4fleet write`.
        while True:
            asked = await lines.receive(questions, Commands, 32 * MIB)
            await lines.send(stream, Outcomes(outcomes=await interpreter.run(asked.lines)))


class Interpreter:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._tables = tables.Tables(runtime)
        self._traffic = TrafficManager()

    async def run(self, commands: list[str]) -> list[Outcome]:
        """Additions that follow each other share one write, as each write waits for the disk."""
        outcomes: list[str | Exception] = []
        for adds, run in groupby(
            map(cli_commands.words_of, commands), lambda words: "".join(words[:1]) in _ADDITIONS
        ):
            if adds:
                outcomes += await self._tables.add(list(run))
                continue
            for words in run:
                try:
                    outcomes.append(await self._run(words) if words else "")
                except (ValueError, Refusal) as error:
                    outcomes.append(error)
                await asyncio.sleep(0)
        return [
            Outcome(said=each) if isinstance(each, str) else Outcome(error=str(each)) for each in outcomes
        ]

    async def _run(self, words: list[str]) -> str:
        said: str | None = None
        match cli_commands.draft_in("", words) or words:
            case EntryDraft() as default:
                said = await self._tables.set_default(default)
            case MeterDraft() | RegisterDraft() as cell:
                said = await arrays.put(self._runtime, self._tables, cell)
            case ["help" | "?", *only]:
                said = "\n".join(
                    f"{name} {rest}".strip() for name, rest in USAGE.items() if only in ([], [name])
                )
            case ["mc_dump"]:
                said = "\n".join(_describe(each) for each in await self._settings())
            case ["reset_state"]:
                await self._runtime.clear()
                said, self._traffic = await arrays.reset(self._runtime), TrafficManager()
            case [command, *_] if command in traffic_manager.USAGE:
                said = await self._change_traffic(words)
            case [command, *_] if command not in USAGE:
                raise ValueError(f'p4fleet has no command "{command[:40]}"; `help` lists those that it has')
            case [command, *_] if command.startswith(("table_", "show_")):
                said = await self._tables.run(words)
            case [command, *_] if command.startswith("act_prof_"):
                said = await profiles.run(self._runtime, words)
            case _:
                said = await arrays.run(self._runtime, self._tables, words)
        if said is None:
            raise cli_commands.misuse(words[0], USAGE)
        return said

    async def _settings(self) -> list[Setting]:
        held = self._runtime.all
        return [*await held(Group), *await held(Session), *await held(QueueLimit)]

    async def _change_traffic(self, words: list[str]) -> str:
        self._traffic.assume(held := await self._settings())
        trial = deepcopy(self._traffic)  # A command that is refused must leave its nodes as they were.
        node = trial.run("", words)
        for _, group in trial.missing_groups() if words[0] == "mirroring_add_mc" else ():
            raise ValueError(f"there is no group {group}; add mc_mgrp_create {group} before this")
        old = {records.key_of(each): each for each in held}
        new = {records.key_of(each): each for _, each in trial.settings()}
        updates = {
            key: Update(Change.MODIFY if key in old else Change.INSERT, each)
            for key, each in new.items()
            if not _is_same(old.get(key), each)
        } | {key: Update(Change.DELETE, each) for key, each in old.items() if key not in new}
        of_manifest = updates.keys() & (await self._runtime.holdings()).manifest.keys()
        # The manifest's are refused, and then nothing else is to change.
        await self._runtime.write_or_raise([updates[key] for key in of_manifest or updates])
        self._traffic = trial
        return "" if node is None else f"node was created with handle {node}"


def _is_same(old: Setting | None, new: Setting) -> bool:
    if isinstance(old, Group | Session) and isinstance(new, Group | Session):
        return sorted(old.replicas) == sorted(new.replicas)
    return old == new


def _describe(setting: Setting) -> str:
    name = records.describe(records.key_of(setting))
    if isinstance(setting, QueueLimit):
        return f"{name}: {setting.value}"
    return f"{name}: " + (
        ", ".join(f"port {each.port} instance {each.instance}" for each in setting.replicas) or "empty"
    )
