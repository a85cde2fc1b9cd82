"""A table: its declaration in the .spec, the entries that the program gives it, and the C of a lookup."""

import base64
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from p4fleet_agent.targets.p4c.ir import Node
from p4fleet_agent.targets.swx import limits
from p4fleet_agent.targets.swx.translation import keysets
from p4fleet_agent.targets.swx.translation.expressions import Expressions, after
from p4fleet_agent.targets.swx.translation.layout import BOOL, COUNT, Bits, Type, struct_of, whole_bytes
from p4fleet_agent.targets.swx.translation.unsupported import Unsupported
from p4fleet_agent.targets.swx.translation.values import Place, copy, put
from p4fleet_api.model import Json

_DEFAULT_SIZE = 0x10000  # As p4c-dpdk has it.
_HOST_ORDER_BITS = 64  # DPDK keeps a wider key or parameter with its most significant byte first.
_BY_PRIORITY = ("ternary", "optional", "range")
_RESULT = struct_of([("hit", BOOL), ("miss", BOOL), ("action_run", COUNT)])
# What the others ask for is refused where it is used: by the program, or by a client.
_PROPERTIES = {
    *("key", "actions", "default_action", "entries", "size", "largest_priority_wins", "priority_delta"),
    *(
        f"{arch}_{each}"
        for arch in ("psa", "pna")
        for each in ("implementation", "direct_counter", "direct_meter", "idle_timeout")
    ),
    *("psa_empty_group_action", "add_on_miss", "idle_timeout_with_auto_delete"),
    "default_idle_timeout_for_data_plane_added_entries",
}


@dataclass(frozen=True)
class _Key:
    name: str
    type: Bits
    match: str
    store: str  # The C that puts it where DPDK looks.


@dataclass(frozen=True)
class _Action:
    declared: Node
    symbol: str
    number: int
    parameters: Mapping[str, Bits]  # By their symbols.


def _bits(type: Type, what: str) -> Bits:
    if not isinstance(type, Bits) or not type.size:
        raise Unsupported(f"{what} that is no number")
    return type


def _base64(value: int) -> str:
    return base64.b64encode(value.to_bytes(whole_bytes(value.bit_length()) or 1)).decode()


class Table:
    def __init__(self, block: Expressions, declared: Node, actions: Mapping[str, Node]) -> None:
        self._block, self._declared, unit = block, declared, block.unit
        self._properties = {each.name: each for each in declared["properties"]["properties"]}
        for name in sorted(self._properties.keys() - _PROPERTIES):
            unit.refuse(f"the table property {name}", self._properties[name].place)
        self._keys: list[_Key] = []
        for element in self._property("key")["keyElements"]:
            with unit.at(element["expression"]):
                if element["matchType"].name != "selector":  # No group can be written.
                    self._keys.append(self._key(element))
        called = (each["expression"] for each in self._property("actions")["actionList"])
        self._actions = {name: self._action(actions[name]) for name in map(_action_name, called)}
        matches = [key.match for key in self._keys]
        self._has_priorities = any(each in _BY_PRIORITY for each in matches)
        if matches.count("lpm") > 1 and not self._has_priorities:
            raise Unsupported("more than one lpm key")
        entries = list(self._property("entries")["entries"])
        self._number = unit.skeleton.add_table(
            unit.symbol(declared),
            {
                key.name: "wildcard" if self._has_priorities and key.match != "exact" else key.match
                for key in self._keys
            },
            [each.symbol for each in self._actions.values()],
            self._default(),
            max(self._size(), len(entries), 1),
        )
        if entries:
            with unit.at(self._properties["entries"]):
                unit.entries += self._entries(entries)

    def _property(self, name: str) -> Node:
        return self._properties.get(name, Node({}))["value"]

    def _size(self) -> int:
        given = self._property("size")["expression"]
        size = self._block.known(given) if given else _DEFAULT_SIZE
        data = (
            sum(whole_bytes(each.size) for each in action.parameters.values())
            for action in self._actions.values()
        )
        if fault := limits.of_table(size, sum(whole_bytes(key.type.size) for key in self._keys), max(data)):
            raise Unsupported(fault)
        return size

    def _key(self, element: Node) -> _Key:
        block, match = self._block, element["matchType"].name
        value = block.value(element["expression"])
        type = _bits(value.type, "a key")
        if match not in ("exact", "lpm", *_BY_PRIORITY):
            raise Unsupported(f"a match by {match}")
        if match == "range" and (type.is_signed or type.size > _HOST_ORDER_BITS):
            raise Unsupported(f"a match by range of a signed number, or of over {_HOST_ORDER_BITS} bits")
        name = block.unit.fresh(element.public_name)
        at = f"(t->metadata + {block.unit.skeleton.add_key(name, type.size)})"
        if type.size > _HOST_ORDER_BITS or match == "range":  # See native/ranges.c.
            return _Key(name, type, match, copy(Place(at, -type.size % 8, type), value))
        return _Key(
            name,
            type,
            match,
            f"put_host({at}, {whole_bytes(type.size)}, {block.number(element['expression']).code});",
        )

    def _action(self, declared: Node) -> _Action:
        unit = self._block.unit
        if any(each.text("direction") for each in declared.parameters):
            raise Unsupported("a parameter with a direction that p4c has left in an action")
        parameters = {
            unit.fresh(each.public_name): _bits(unit.types[each["type"]], "an action's parameter")
            for each in declared.parameters
        }
        symbol = unit.fresh(declared.public_name)
        number = unit.skeleton.add_action(symbol, {name: type.size for name, type in parameters.items()})
        return _Action(declared, symbol, number, parameters)

    def _call(self, call: Node) -> tuple[_Action, list[int]]:
        action = self._actions[_action_name(call)]
        types = action.parameters.values()
        return action, [self._block.known(*pair) for pair in zip(call.arguments, types, strict=True)]

    def _default(self) -> str:
        action, values = self._call(self._property("default_action")["expression"])
        arguments = " ".join(
            f"{name} 0x{value:0{2 * whole_bytes(type.size)}x}"
            for (name, type), value in zip(action.parameters.items(), values, strict=True)
        )
        is_const = self._properties["default_action"].number("isConstant")
        return f"{action.symbol} args {arguments or 'none'}{' const' * is_const}"

    def _priorities(self, entries: list[Node]) -> list[int]:
        """As P4Runtime has them, for which the largest always wins."""
        if not self._has_priorities:
            return [0] * len(entries)
        if not all(each["priority"] for each in entries):
            return list(range(len(entries), 0, -1))
        given = [self._block.known(each["priority"]) for each in entries]
        order = self._property("largest_priority_wins")["expression"]
        if order and not self._block.known(order):
            given = [min(given) + max(given) - each for each in given]
        return given if min(given) else [each + 1 for each in given]

    def _entries(self, entries: list[Node]) -> list[Json]:
        described = [each for each in self._block.unit.info.tables if each.name == self._declared.public_name]
        if not described or (len(described[0].keys), len(described[0].actions)) != (
            len(self._keys),
            len(self._actions),
        ):
            raise Unsupported("entries in a table that P4Runtime cannot describe")
        ids = {name: each.id for name, each in zip(self._actions, described[0].actions, strict=True)}
        updates = []
        for entry, priority in sorted(
            zip(entries, self._priorities(entries), strict=True), key=lambda each: -each[1]
        ):
            sets = keysets.components(entry["keys"])
            if [each.kind for each in sets] == ["DefaultExpression"]:
                sets *= len(self._keys)
            matches = [self._match(*pair) for pair in zip(self._keys, sets, strict=True)]
            action, values = self._call(entry["action"])
            call = {
                "actionId": ids[action.declared.name],
                "params": [{"value": _base64(each)} for each in values],
            }
            written = {
                "tableId": described[0].id,
                "match": [{"fieldId": n, **each} for n, each in enumerate(matches, 1) if each],
                "action": {"action": call},
                "priority": priority,
                "isConst": bool(self._properties["entries"].number("isConstant") or entry.number("isConst")),
            }
            updates.append({"entity": {"tableEntry": written}})
        return updates

    def _match(self, key: _Key, keyset: Node) -> Json:
        """Empty if it takes every value."""
        if key.match == "range":
            low, high = keysets.bounds(self._block, keyset, key.type)
            return {"range": {"low": _base64(low), "high": _base64(high)}}
        value, mask = keysets.masked(self._block, keyset, key.type)
        rest = key.type.mask ^ mask
        if key.match != "exact" and not mask:
            return {}
        if key.match == "ternary":
            return {"ternary": {"value": _base64(value), "mask": _base64(mask)}}
        if key.match == "lpm" and not rest & (rest + 1):
            return {"lpm": {"value": _base64(value), "prefixLen": mask.bit_count()}}
        if rest:
            raise Unsupported(f"an entry with this mask for an {key.match} key")
        return {key.match: {"value": _base64(value)}}

    def number_of(self, action: str) -> int:
        return self._actions[action].number

    def apply(self, run: Callable[[Node, list[Place]], str]) -> Place:
        """`run` gives the C of an action with these arguments."""
        unit = self._block.unit
        found, result = unit.fresh("found"), unit.variable(_RESULT)
        code = (
            "".join(key.store for key in self._keys) + f"struct found {found} = look_up(t, {self._number});"
        )
        code += put(result["hit"], f"{found}.hit") + put(result["miss"], f"!{found}.hit")
        code += put(result["action_run"], f"{found}.action")
        for action in self._actions.values():
            offset, loads, arguments = 0, "", []
            for type in action.parameters.values():
                held, at, size = unit.variable(type), f"({found}.data + {offset})", whole_bytes(type.size)
                is_wide = type.size > _HOST_ORDER_BITS
                loads += (
                    copy(held, Place(at, -type.size % 8, type))
                    if is_wide
                    else put(held, f"get_host({at}, {size})")
                )
                arguments.append(held)
                offset += size
            code += (
                f"\nif ({found}.action == {action.number}) {{ {loads}\n{run(action.declared, arguments)} }}"
            )
        return after(code, result)


def _action_name(call: Node) -> str:
    return (call["method"] or call).name
