"""Checks multicast groups and clone sessions."""

from collections import Counter
from collections.abc import Sequence

from p4fleet_agent.control.written import Copies
from p4fleet_agent.errors import InvalidEntry

_MAX_PORT, _MAX_INSTANCE = 510, 65535
GROUP, SESSION = ("multicast group", range(1, 65536)), ("clone session", range(32768))  # BMv2's ids.


def resolve_copies(kind: tuple[str, range], *layers: Sequence[Copies]) -> list[Copies]:
    """One of a later layer replaces one with the same id."""
    name, ids = kind
    by_id: dict[int, Copies] = {}
    for layer in layers:
        own: dict[int, Copies] = {}
        for each in layer:
            if fault := fault_of(each, ids, own.get(each.id)):
                raise InvalidEntry(f"{each.place}: {name} {each.id} {fault}")
            own[each.id] = each
        by_id |= own
    return list(by_id.values())


def fault_of(copies: Copies, ids: range, earlier: Copies | None = None) -> str | None:
    if copies.id not in ids:
        return f"needs an id from {ids[0]} to {ids[-1]}"
    if earlier:
        return f"is given at {earlier.place} too"
    for (port, instance), count in Counter(copies.replicas).items():
        if not (0 <= port <= _MAX_PORT and 0 <= instance <= _MAX_INSTANCE):
            return f"needs ports from 0 to {_MAX_PORT}, and instances from 0 to {_MAX_INSTANCE}"
        if count > 1:
            return f"has port {port} twice; give each of its replicas another instance"
    return None
