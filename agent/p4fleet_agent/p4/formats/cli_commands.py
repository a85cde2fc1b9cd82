"""The commands of BMv2's simple_switch_CLI that fill a fresh switch, and the two that a packet test adds.

`p4fleet write` reads its commands with the same functions. Each raises ValueError with what is wrong.
"""

import re
from collections import Counter
from collections.abc import Mapping
from decimal import Decimal

from p4fleet_agent.errors import InvalidEntry
from p4fleet_agent.p4 import stf_entries, values
from p4fleet_agent.p4.drafts import CallDraft, Drafts, EntryDraft, MeterDraft, ProfileDraft, RegisterDraft
from p4fleet_agent.p4.entities import GroupId, MemberId, Rates
from p4fleet_agent.p4.formats import traffic_manager
from p4fleet_agent.p4.formats.checked import check_count
from p4fleet_agent.p4.names import means

_COMMENT = re.compile(r"(#|//).*")
_RATE = re.compile(
    r"((?:[0-9]{1,7}\.?[0-9]{0,20}|\.[0-9]{1,20})(?:[eE]-[0-9]{1,2}|[eE]\+?0*[0-5])?):([0-9]{1,18})"
)
USAGE = {
    "table_add": "TABLE ACTION KEY... => PARAMETER... [PRIORITY]",
    "table_set_default": "TABLE ACTION PARAMETER...",
    "table_clear": "TABLE",
    "act_prof_create_member": "PROFILE ACTION PARAMETER...",
    "act_prof_create_group": "PROFILE",
    "act_prof_add_member_to_group": "PROFILE MEMBER GROUP",
    "table_indirect_add": "TABLE KEY... => MEMBER [PRIORITY]",
    "table_indirect_add_with_group": "TABLE KEY... => GROUP [PRIORITY]",
    "meter_array_set_rates": "METER RATE:BURST RATE:BURST",
    "meter_set_rates": "METER INDEX RATE:BURST RATE:BURST",
    "register_write": "REGISTER INDEX VALUE",
    "reset_state": "",
    **traffic_manager.USAGE,
}


def read(name: str, text: str) -> Drafts:
    """Raises InvalidEntry."""
    switch = _Switch()
    for number, line in enumerate(text.split("\n"), 1):
        try:
            if (words := words_of(line)) == ["reset_state"]:
                switch = _Switch()
            elif words:
                switch.run(f"{name}:{number}", words)
        except ValueError as error:
            raise InvalidEntry(f"{name}:{number}: {error}") from None
    return switch.drafts()


def words_of(line: str) -> list[str]:
    spaced = " ".join(_COMMENT.sub("", line).split())
    for operator in ("&&&", "->", "/"):
        spaced = spaced.replace(f" {operator}", operator).replace(f"{operator} ", operator)
    return spaced.replace("=>", " => ").split()


def values_in(words: list[str]) -> list[object]:
    """Here twelve digits are a number, never a MAC address."""
    return [int(word) if word.removeprefix("-").isdecimal() else word for word in words if word != "=>"]


def id_in_profile(word: str) -> int:
    """A fresh switch numbers a profile's members and groups from 0, and P4Runtime from 1."""
    return values.number(word, 32) + 1


def index_in(word: str) -> int:
    return values.number(word, 63)


def misuse(command: str, usage: Mapping[str, str]) -> ValueError:
    if command in usage:
        return ValueError(f"write {command} {usage[command] or 'alone'}")
    return ValueError(f'p4fleet cannot apply "{command[:40]}"; it takes {", ".join(usage)}')


def draft_in(place: str, words: list[str]) -> EntryDraft | MeterDraft | RegisterDraft | None:
    """Of a command that says the same whatever came before it."""
    match words:
        case ["table_add", table, action, *rest]:
            arrow = rest.index("=>") if "=>" in rest else len(rest)
            return EntryDraft(
                place, table, action, values_in(rest[:arrow]), values_in(rest[arrow:]), dialect="cli"
            )
        case ["table_set_default", table, action, *rest]:
            return EntryDraft(place, table, action, (), values_in(rest), None, True, dialect="cli")
        case ["table_indirect_add" | "table_indirect_add_with_group" as command, table, *rest] if (
            "=>" in rest[:-1]
        ):
            arrow, kind = rest.index("=>"), MemberId if command == "table_indirect_add" else GroupId
            handle, priority = kind(id_in_profile(rest[arrow + 1])), values_in(rest[arrow + 2 :])
            return EntryDraft(place, table, handle, values_in(rest[:arrow]), priority, dialect="cli")
        case ["meter_array_set_rates", meter, committed, peak]:
            return MeterDraft(place, meter, None, Rates(*_rate(committed), *_rate(peak)))
        case ["meter_set_rates", meter, index, committed, peak]:
            return MeterDraft(place, meter, index_in(index), Rates(*_rate(committed), *_rate(peak)))
        case ["register_write", register, index, value] if value != "=>":
            return RegisterDraft(place, register, index_in(index), values_in([value])[0])
    return None


def _rate(word: str) -> tuple[float, int]:
    """A command gives units a microsecond."""
    if not (found := _RATE.fullmatch(word)):
        raise ValueError(
            f'"{word[:40]}" is no RATE:BURST, such as 0.001:10 for 1,000 a second and 10 at once'
        )
    rate = Decimal(found[1]) * 10**6
    return int(rate) if rate == int(rate) else float(rate), int(found[2])


class _Profiles:
    """One file may spell the name of a profile in several ways."""

    def __init__(self) -> None:
        self.drafts: dict[tuple[str, type, int], ProfileDraft] = {}
        self._counts = Counter[tuple[str, type]]()
        self._names: list[str] = []

    def _name(self, written: str) -> str:
        known = next((each for each in self._names if means(written, each) or means(each, written)), None)
        self._names += [] if known else [written]
        return known or written

    def create(self, place: str, profile: str, content: CallDraft | list[int]) -> None:
        kind = self._name(profile), type(content)
        self._counts[kind] += 1
        check_count(len(self.drafts) + 1, place)
        self.drafts[*kind, self._counts[kind]] = ProfileDraft(place, profile, self._counts[kind], content)

    def members_of(self, profile: str, group: int) -> list[int]:
        draft = self.drafts.get((self._name(profile), list, group))
        if not (draft and isinstance(draft.content, list)):
            raise ValueError(f"{profile} has no group {group - 1}; act_prof_create_group numbers them from 0")
        return draft.content


class _Switch:
    """What the commands so far would have left in BMv2."""

    def __init__(self) -> None:
        self._entries: list[EntryDraft] = []
        self._count = 0  # Of the entries that were added, but for defaults.
        self._cells: list[MeterDraft | RegisterDraft] = []
        self._traffic = traffic_manager.TrafficManager()
        self._profiles = _Profiles()

    def run(self, place: str, words: list[str]) -> None:
        match draft_in(place, words) or words:
            case EntryDraft() as entry:
                self._add(entry)
            case MeterDraft() | RegisterDraft() as cell:
                self._cells.append(cell)
            case ["add" | "setdefault" as command, *rest]:
                self._add(stf_entries.read(place, command, rest))
            case ["table_clear", table]:
                self._entries = [
                    each
                    for each in self._entries
                    if each.default or not (means(table, each.table) or means(each.table, table))
                ]
            case ["act_prof_create_member", profile, action, *rest]:
                self._profiles.create(place, profile, CallDraft(action, values_in(rest)))
            case ["act_prof_create_group", profile]:
                self._profiles.create(place, profile, [])
            case ["act_prof_add_member_to_group", profile, member, group]:
                self._profiles.members_of(profile, id_in_profile(group)).append(id_in_profile(member))
            case [command, *_] if command in traffic_manager.USAGE:
                self._traffic.run(place, words)
            case _:
                raise misuse(words[0], USAGE)

    def _add(self, entry: EntryDraft) -> None:
        self._count += not entry.default
        check_count(self._count, entry.place)
        self._entries.append(entry)

    def drafts(self) -> Drafts:
        for place, group in self._traffic.missing_groups():
            raise InvalidEntry(f"{place}: there is no group {group}")
        return Drafts(
            self._entries, self._traffic.settings(), list(self._profiles.drafts.values()), self._cells
        )
