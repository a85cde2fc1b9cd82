"""The entities that a P4Program gives its switch, in its own fields and in its file of entries."""

from collections.abc import Iterator, Sequence

from p4fleet_agent.errors import InvalidEntry
from p4fleet_agent.p4 import records
from p4fleet_agent.p4.drafts import Drafts, EntryDraft
from p4fleet_agent.p4.encoder import Encoder
from p4fleet_agent.p4.entities import CpuPort, Entry, Group, Refusal, Replica, Session, Stored
from p4fleet_agent.p4.formats import read_entries
from p4fleet_agent.p4.formats.file import EntryFile
from p4fleet_agent.p4.holdings import Holdings
from p4fleet_agent.p4.names import Names
from p4fleet_agent.p4.p4info import P4Info
from p4fleet_agent.p4.resolve import entry_of
from p4fleet_api.resources.program import ProgramSpec, Replicated

Placed = tuple[str, Stored]  # After where it was written.


def holdings_of(encoder: Encoder, spec: ProgramSpec, file: EntryFile | None) -> Holdings:
    """Raises InvalidEntry, with the place."""
    filed = read_entries(file.name, file.text()) if file else Drafts()
    cpu_port = [] if spec.cpu_port is None else [("cpuPort", CpuPort(spec.cpu_port))]
    return holdings_with(encoder, [*entities_of(encoder.info, filed, drafts_in(spec)), *cpu_port])


def holdings_with(encoder: Encoder, placed: Sequence[Placed]) -> Holdings:
    holdings = Holdings(encoder)
    for place, entity in placed:
        try:
            holdings.add_to_manifest(entity)
        except Refusal as refusal:
            raise InvalidEntry(f"{place}: {refusal}") from None
    return holdings


def drafts_in(spec: ProgramSpec) -> Drafts:
    drafts = Drafts(
        [EntryDraft.of(f"tableEntries[{n}]", each) for n, each in enumerate(spec.table_entries or ())]
    )
    for n, each in enumerate(spec.multicast_groups or ()):
        drafts.copies.append((f"multicastGroups[{n}]", Group(each.id, _replicas(each))))
    for n, each in enumerate(spec.clone_sessions or ()):
        drafts.copies.append((f"cloneSessions[{n}]", Session(each.id, _replicas(each))))
    return drafts


def _replicas(copies: Replicated) -> tuple[Replica, ...]:
    listed = tuple(Replica(each.port, each.instance) for each in copies.replicas or ())
    return listed or tuple(map(Replica, copies.ports or ()))


def entities_of(info: P4Info, *layers: Drafts) -> list[Placed]:
    """One of a later layer replaces those with the same key, whatever their priorities."""
    placed: list[Placed] = []
    for layer in layers:
        own = _without_repeats([*_entries(info, layer.entries), *layer.copies])
        replaced = {_identity(entity) for _, entity in own} if placed else ()
        placed = [each for each in placed if not replaced or _identity(each[1]) not in replaced] + own
    return placed


def _entries(info: P4Info, drafts: Sequence[EntryDraft]) -> Iterator[Placed]:
    names, defaults = Names(), dict[str, Placed]()
    for draft in drafts:
        if info.unsupported:
            raise InvalidEntry(info.unsupported)
        try:
            entry = entry_of(draft, info.tables, names)
        except ValueError as error:
            raise InvalidEntry(f"{draft.place}: {error}") from None
        if draft.default and draft.dialect in ("cli", "stf"):  # Of such commands, the last counts.
            defaults[entry.table.name] = draft.place, entry
        else:
            yield draft.place, entry
    yield from defaults.values()


def _identity(entity: Stored) -> object:
    return (entity.table.name, entity.match) if isinstance(entity, Entry) else records.key_of(entity)


def _without_repeats(placed: list[Placed]) -> list[Placed]:
    first: dict[object, int] = {}
    for position, (place, entity) in enumerate(placed):
        is_entry = isinstance(entity, Entry)
        key = _identity(entity), isinstance(entity, Entry) and entity.priority
        if (earlier := first.setdefault(key, position)) != position:
            raise InvalidEntry(
                f"{place}: duplicate {'key' if is_entry else 'id'}: {placed[earlier][0]} has the same"
            )
    return placed
