"""Lets the agent that has a program read the P4States that an earlier one wrote, and sweeps up forgotten ones."""

import asyncio
from contextlib import suppress
from typing import NamedTuple

from p4fleet_api.kube import kinds
from p4fleet_api.kube.client import ApiError
from p4fleet_api.kube.index import Index
from p4fleet_api.kube.mirror import Key, Mirror
from p4fleet_api.model import Json, Metadata, now
from p4fleet_api.resources.program import P4Program
from p4fleet_api.resources.state import PROGRAM_LABEL
from p4fleet_api.server.tasks import until_first_ends
from p4fleet_api.server.workers import Workers
from p4fleet_controller.context import Context

_UPLOAD_SECONDS = 300  # After this long, a part that its head does not name is forgotten.


class _Piece(NamedTuple):
    key: Key
    program: str  # Its UID.
    keeper: str
    heir: str | None
    parts: frozenset[str]  # Those that a head names.
    metadata: Metadata

    @classmethod
    def of(cls, raw: Json) -> "_Piece":
        program = raw["metadata"].get("labels", {}).get(PROGRAM_LABEL, "")
        parts = frozenset(name for segment in raw["spec"].get("segments", ()) for name in segment)
        return cls(
            Key.of(raw),
            program,
            raw["spec"]["keeper"],
            raw["spec"].get("heir"),
            parts,
            Metadata.model_validate(raw["metadata"]),
        )


class Heirs:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._pieces = Mirror(context.api, kinds.STATE, _Piece.of)
        self._pieces_of = Index(self._pieces, lambda each: [each.program])
        self._by_uid = Index(context.watches.programs, lambda each: [each.metadata.uid])
        self._workers = Workers(self._reconcile)
        self._pieces.listeners.append(lambda key, *_: self._workers.poke(key))
        context.watches.programs.listeners.append(self._on_program)

    async def run(self) -> None:
        await until_first_ends(
            self._workers.run(lambda: [key for key, _ in self._pieces.items()]),
            self._pieces.watch(),
            self._keep_sweeping(),
        )

    async def _keep_sweeping(self) -> None:
        while True:
            await asyncio.sleep(_UPLOAD_SECONDS)
            with suppress(ApiError):
                if any(self._is_forgotten(piece) for _, piece in self._pieces.items()):
                    await self._pieces.relist()  # A head that our watch has missed would cost its parts.
                for key, piece in self._pieces.items():
                    if self._is_forgotten(piece):
                        await self._context.api.delete(kinds.STATE, *key, piece.metadata.uid)

    def _is_forgotten(self, piece: _Piece) -> bool:
        head, age = (
            self._pieces.get(Key(piece.key.namespace, piece.program)),
            now() - (piece.metadata.creation_timestamp or now()),
        )
        return (
            piece is not head
            and age.total_seconds() > _UPLOAD_SECONDS
            and not (head and piece.key.name in head.parts)
        )

    def _on_program(self, key: Key, old: P4Program | None, new: P4Program | None) -> None:
        if new and (old is None or old.status.agent != new.status.agent):
            for piece in self._pieces_of[new.metadata.uid]:
                self._workers.poke(piece.key)

    async def _reconcile(self, key: Key) -> None:
        piece = self._pieces.get(key)
        for program in self._by_uid[piece.program] if piece else ():
            agent = program.status.agent if program.metadata.namespace == key.namespace else None
            if piece and (heir := None if agent == piece.keeper else agent) != piece.heir:
                self._context.leadership.check()
                self._pieces.put(await self._context.api.patch(kinds.STATE, *key, {"spec": {"heir": heir}}))
