"""The entities that a P4Program gives its switch, in its own fields and in its file of entries."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache

from p4fleet_agent.errors import InvalidEntry
from p4fleet_agent.p4 import handles, records, resolve, rules
from p4fleet_agent.p4.drafts import Drafts, EntryDraft, MeterDraft, ProfileDraft, RegisterDraft
from p4fleet_agent.p4.encoder import Encoder
from p4fleet_agent.p4.entities import (
    MAX_PRIORITY,
    Call,
    CpuPort,
    Entry,
    Group,
    Member,
    MemberId,
    MeterCell,
    OneShot,
    Refusal,
    Replica,
    Session,
    Stored,
)
from p4fleet_agent.p4.formats import read_entries
from p4fleet_agent.p4.formats.file import EntryFile
from p4fleet_agent.p4.holdings import Holdings
from p4fleet_agent.p4.names import Names
from p4fleet_agent.p4.p4info import P4Info
from p4fleet_api.resources.program_spec import ProgramSpec, Replicated

Placed = tuple[str, Stored]  # After where it was written.
_LAST_MEMBER = 2**32 - 1  # Clients count from the other end.


def holdings_of(
    encoder: Encoder, spec: ProgramSpec, file: EntryFile | None, is_version_1: bool = False
) -> Holdings:
    """Raises InvalidEntry, with the place. What version 1 stored is read as its switch holds it."""
    filed = read_entries(file.name, file.text()) if file else Drafts()
    cpu_port = [] if spec.cpu_port is None else [("cpuPort", CpuPort(spec.cpu_port))]
    placed = entities_of(encoder.info, filed, drafts_in(spec), near_the_top=is_version_1)
    holdings = holdings_with(encoder, [*(map(_unscoped, placed) if is_version_1 else placed), *cpu_port])
    cells = {records.key_of(cell): (place, cell) for place, cell in _cells(holdings, filed.cells)}
    return _add(holdings, cells.values())


def _cells(holdings: Holdings, drafts: Sequence[MeterDraft | RegisterDraft]) -> Iterator[Placed]:
    """The cells of a direct meter are those of the entries that are held."""
    info = holdings.encoder.info
    entries_of = cache(lambda table: handles.by_handle(holdings, table) if table else {})
    for draft in drafts:
        try:
            if info.unsupported:
                raise ValueError(info.unsupported)
            if isinstance(draft, RegisterDraft):
                yield draft.place, resolve.value_of(draft, info)
                continue
            meter, table = resolve.array_in(draft.meter, info, "meter")
            for rates in resolve.rates_of(draft, meter, table, entries_of(table)):
                for cell in rules.each_cell(rates) if isinstance(rates, MeterCell) else [rates]:
                    yield draft.place, cell
        except (ValueError, Refusal) as error:
            raise InvalidEntry(f"{draft.place}: {error}") from None


def _unscoped(placed: Placed) -> Placed:
    place, entity = placed
    if isinstance(entity, Entry) and isinstance(call := entity.call, Call):
        return place, entity._replace(
            call=call._replace(action=replace(call.action, scope="TABLE_AND_DEFAULT"))
        )
    return placed


def holdings_with(encoder: Encoder, placed: Sequence[Placed]) -> Holdings:
    return _add(Holdings(encoder), placed)


def _add(holdings: Holdings, placed: Iterable[Placed]) -> Holdings:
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
        drafts.settings.append((f"multicastGroups[{n}]", Group(each.id, _replicas(each))))
    for n, each in enumerate(spec.clone_sessions or ()):
        drafts.settings.append((f"cloneSessions[{n}]", Session(each.id, _replicas(each))))
    return drafts


def _replicas(copies: Replicated) -> tuple[Replica, ...]:
    listed = tuple(Replica(each.port, each.instance) for each in copies.replicas or ())
    return listed or tuple(map(Replica, copies.ports or ()))


def entities_of(info: P4Info, *layers: Drafts, near_the_top: bool = False) -> list[Placed]:
    """One of a later layer replaces those with the same key, whatever their priorities.

    The priorities of simple_switch_CLI's commands are turned round within their own range, or `near_the_top`.
    """
    placed: list[Placed] = []
    for layer in layers:
        resolved = list(_resolved(info, layer))
        is_cli = {each.place for each in layer.entries if each.dialect == "cli" and not near_the_top}
        own = _without_repeats([*(_lowered(resolved, is_cli) if is_cli else resolved), *layer.settings])
        replaced = {_identity(entity) for _, entity in own} if placed else ()
        placed = [each for each in placed if not replaced or _identity(each[1]) not in replaced] + own
    return list(_through_profiles(placed)) if info.profiles else placed


def _resolved(info: P4Info, layer: Drafts) -> Iterator[Placed]:
    names, defaults = Names(), dict[str, Placed]()
    members_first = sorted(layer.in_profiles, key=lambda each: isinstance(each.content, list))
    drafts: list[ProfileDraft | EntryDraft] = [*members_first, *layer.entries]
    for draft in drafts:
        if info.unsupported:
            raise InvalidEntry(info.unsupported)
        try:
            if isinstance(draft, ProfileDraft):
                yield draft.place, resolve.member_or_group_of(draft, info.profiles, names)
                continue
            entry = resolve.entry_of(draft, info.tables, names)
        except ValueError as error:
            raise InvalidEntry(f"{draft.place}: {error}") from None
        if draft.default and draft.dialect in ("cli", "stf"):  # Of such commands, the last counts.
            defaults[entry.table.name] = draft.place, entry
        else:
            yield draft.place, entry
    yield from defaults.values()


def _lowered(placed: list[Placed], places: set[str]) -> list[Placed]:
    """Of 10 and 20, the winner gets 20 and the other 10, so that a client can outrank both."""
    by_table = defaultdict[str, dict[int, Entry]](dict)
    for position, (place, entity) in enumerate(placed):
        if isinstance(entity, Entry) and entity.match and entity.table.has_priorities and place in places:
            by_table[entity.table.name][position] = entity
    for entries in by_table.values():
        written = [MAX_PRIORITY - each.priority for each in entries.values()]
        turn = max(min(written), 1) + min(max(written), MAX_PRIORITY - 1)
        for (position, entry), priority in zip(entries.items(), written, strict=True):
            placed[position] = placed[position][0], entry._replace(priority=turn - priority)
    return placed


def _through_profiles(placed: list[Placed]) -> Iterator[Placed]:
    """A plain action, in a table with an action profile, stands for a set of one or for a member."""
    members: dict[tuple[str, Call], int] = {}
    for place, entity in placed:
        if (
            isinstance(entity, Entry)
            and isinstance(call := entity.call, Call)
            and (profile := entity.table.profile)
        ):
            if profile.has_selector or profile.unsupported:
                entity = entity._replace(call=OneShot(((call, 1),)))
            else:
                if (profile.name, call) not in members:
                    members[profile.name, call] = _LAST_MEMBER - len(members)
                    yield place, Member(profile, members[profile.name, call], call)
                entity = entity._replace(call=MemberId(members[profile.name, call]))
        yield place, entity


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
