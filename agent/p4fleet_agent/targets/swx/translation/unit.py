"""What the translation of one program gathers as it goes."""

import itertools
import re
from collections.abc import Iterator
from contextlib import contextmanager

from p4fleet_agent.p4.p4info import P4Info
from p4fleet_agent.targets.p4c.ir import Node, Program
from p4fleet_agent.targets.swx.translation.layout import Type, Types, whole_bytes
from p4fleet_agent.targets.swx.translation.skeleton import Skeleton
from p4fleet_agent.targets.swx.translation.unsupported import Unsupported
from p4fleet_agent.targets.swx.translation.values import Place
from p4fleet_agent.targets.verdict import Finding
from p4fleet_api.model import Json

_MAX_VARIABLES = 1 << 20  # In bytes. They are on a core's stack.


class Unit:
    def __init__(self, program: Program, info: P4Info) -> None:
        self.program = program
        self.info = info
        self.types = Types(program.declared)
        self.skeleton = Skeleton()
        self.findings: list[Finding] = []
        self.entries: list[Json] = []  # As P4Runtime's updates.
        self.variables: list[str] = []  # Their declarations. Each is zero when a frame comes.
        self.mentioned: set[tuple[str, str]] = set()  # Fields, each after its struct's name.
        self.written: list[tuple[tuple[str, str], int | None, str]] = []  # A field, its constant, the place.
        self.emitted_bytes = 0  # The most.
        self.place = ""  # The nearest in the user's source.
        self._numbers = itertools.count()
        self._variable_bytes = 0

    def fresh(self, hint: str) -> str:
        """A name that C and DPDK take."""
        return f"{identifier(hint)}_{next(self._numbers)}"

    def variable(self, type: Type, hint: str = "value") -> Place:
        name, size = f"v_{self.fresh(hint)}", whole_bytes(type.size) or 1
        if self._variable_bytes + size > _MAX_VARIABLES:
            raise Unsupported(f"a size of over {_MAX_VARIABLES} bytes for headers and variables")
        self._variable_bytes += size
        self.variables.append(f"u8 {name}[{size}] = {{0}};")
        return Place(name, 0, type)

    def symbol(self, node: Node) -> str:
        """Of a table or an array. It ends in the P4Info's id, by which `spec.original_of` finds it."""
        parts = (*self.info.tables, *self.info.counters, *self.info.registers)
        ids = [each.id for each in parts if each.name == node.public_name]
        symbol = f"{identifier(node.public_name)}_{ids[0]}" if ids else identifier(node.public_name)
        return self.fresh(symbol) if self.skeleton.has(symbol) else symbol

    def error(self, name: str) -> int:
        return [each.name for each in self.program.declared["error"]["members"]].index(name)

    def refuse(self, what: str, place: str = "") -> None:
        self.findings.append(Finding(what=what, place=place or self.place))

    @contextmanager
    def at(self, node: Node) -> Iterator[None]:
        """What is unsupported within becomes a finding, and the translation goes on after it."""
        outer, self.place = self.place, node.place or self.place
        try:
            yield
        except Unsupported as error:
            if error.what:
                self.refuse(error.what, error.place)
        finally:
            self.place = outer


def identifier(name: str) -> str:
    return re.sub(r"\W|^\d|^$", "_", name.rpartition(".")[2], flags=re.ASCII)[:36]
