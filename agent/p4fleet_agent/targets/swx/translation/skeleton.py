"""The .spec of a translated program. It declares what DPDK keeps, and its instructions only receive and send."""

from collections.abc import Mapping, Sequence

from p4fleet_agent.targets.swx.translation.layout import whole_bytes

# runtime.h has `recircid` run the program, and knows the first two fields of the metadata.
_APPLY = ("rx m.port", "recircid m.port", "jmpeq DROP m.is_dropped 1", "tx m.port", "DROP : drop")
_FIRST_FIELDS = {"port": 32, "is_dropped": 32}
_LAST_FIELD = {"slack": 64}  # DPDK reads beyond a key.


def _block(head: str, lines: Sequence[str]) -> list[str]:
    return [f"{head} {{", *(f"\t{line}" for line in lines), "}"]


def _struct(name: str, fields: Mapping[str, int]) -> list[str]:
    return _block(f"struct {name}", [f"bit<{8 * whole_bytes(bits)}> {each}" for each, bits in fields.items()])


class Skeleton:
    """DPDK numbers the tables, the actions and the arrays, each in the order of the .spec."""

    def __init__(self) -> None:
        self._metadata = dict(_FIRST_FIELDS)
        self._arrays: dict[str, str] = {}
        self._actions: list[list[str]] = []
        self._tables: dict[str, list[str]] = {}
        self._comments: list[str] = []

    def has(self, symbol: str) -> bool:
        return bool({symbol, f"{symbol}_packets"} & {*self._tables, *self._arrays})

    def add_key(self, name: str, bits: int) -> int:
        """Returns its offset in the metadata, in bytes."""
        offset = sum(map(whole_bytes, self._metadata.values()))
        self._metadata[name] = bits
        return offset

    def add_array(self, symbol: str, size: int, initial: int = 0) -> int:
        self._arrays[symbol] = f"regarray {symbol} size {size:#x} initval {initial:#x}"
        return len(self._arrays) - 1

    def add_action(self, symbol: str, parameters: Mapping[str, int]) -> int:
        arguments = f"instanceof {symbol}_t" if parameters else "none"
        declared = _struct(f"{symbol}_t", parameters) if parameters else []
        self._actions.append([*declared, *_block(f"action {symbol} args {arguments}", ["return"])])
        return len(self._actions) - 1

    def add_table(
        self, symbol: str, keys: Mapping[str, str], actions: Sequence[str], default: str, size: int
    ) -> int:
        """`keys` have DPDK's kinds of match."""
        key = _block("key", [f"m.{name} {match}" for name, match in keys.items()]) if keys else []
        body = [*key, *_block("actions", actions), f"default_action {default}", f"size {size:#x}"]
        self._tables[symbol] = _block(f"table {symbol}", body)
        return len(self._tables) - 1

    def describe_header(self, name: str, fields: Mapping[str, int]) -> None:
        """For `spec.structs`. It is a comment, as DPDK takes only fields of whole bytes."""
        listed = " ".join(f"bit<{bits}> {each}" for each, bits in fields.items())
        self._comments.append(f"; struct {name} {{ {listed} }}")

    def __str__(self) -> str:
        lines = [
            *self._comments,
            *_struct("metadata", self._metadata | _LAST_FIELD),
            "metadata instanceof metadata",
        ]
        lines += self._arrays.values()
        lines += (line for part in (*self._actions, *self._tables.values()) for line in part)
        return "\n".join([*lines, *_block("apply", _APPLY), ""])
