"""What a program does with whole headers, unions and stacks."""

from __future__ import annotations

from expressions import Expressions
from tree import Node, Unsupported, kind, member


class Headers:
    def __init__(self, expressions: Expressions) -> None:
        self._tree, self._storage = expressions.tree, expressions.storage
        self._expressions = expressions
        self._place = expressions.place

    def _without_siblings(self, header: Node) -> str:
        """At most one header of a union is valid."""
        if kind(header) != "Member" or not self._tree.is_a(union := header["expr"], "HeaderUnion"):
            return ""
        others = (each for each in self._tree.fields(union) if each["name"] != header["member"])
        return "".join(f"{self._place(member(union, each))}.valid = false; " for each in others)

    def set_valid(self, header: Node) -> str:
        """As on BMv2, its fields start as 0."""
        place, size = self._place(header), self._storage.shape(header).fixed
        made = f"memset(&{place}, 0, sizeof({place})); {place}.valid = true; f->length += {size};"
        return f"if (!{place}.valid) {{ {self._without_siblings(header)}{made} }}"

    def set_invalid(self, header: Node) -> str:
        place, shape = self._place(header), self._storage.shape(header)
        size = f"{shape.fixed} + {place}.size" if shape.varbit else shape.fixed
        return f"if ({place}.valid) {{ {place}.valid = false; f->length -= {size}; }}"

    def assign(self, target: Node, source: Node) -> str:
        """Of a header, or of what holds headers."""
        place, siblings = self._place(target), self._without_siblings(target)
        return f"{place} = {self._place(source)};" + (
            f" if ({place}.valid) {{ {siblings}}}" if siblings else ""
        )

    def shift(self, stack: Node, function: str, count: Node) -> str:
        place, size = self._place(stack), self._storage.stack_size(stack)
        moved = min(self._tree.constant(count), size)
        return f"{function}({place}.at, &{place}.next, {moved}, {size}, sizeof(*{place}.at));"

    def _runs(self, header: Node) -> list[str]:
        """Each run of its bytes that is on the wire, as an address and a count."""
        place, shape = self._place(header), self._storage.shape(header)
        if not shape.varbit:
            return [f"{place}.bytes, {shape.before}"]
        return [
            f"{place}.bytes, {shape.before} + {place}.size",
            f"{place}.bytes + {shape.before + shape.varbit}, {shape.after}",
        ]

    def extract(self, header: Node, varbit_width: Node | None = None) -> str:
        """It checks in BMv2's order."""
        place, shape, require = self._place(header), self._storage.shape(header), self._expressions.require
        if bool(shape.varbit) != bool(varbit_width):
            raise Unsupported("an extract that does not give its varbit's width")
        code = ""
        if varbit_width:
            width = self._expressions.value(varbit_width)
            require(f"{width} % 8 == 0", "ParserInvalidArgument")
            require(f"bytes_left(f) >= {shape.fixed} + {width} / 8", "PacketTooShort")
            require(f"{width} / 8 <= {shape.varbit}", "HeaderTooShort")
            code = f"{place}.size = {width} / 8; "
        else:
            require(f"bytes_left(f) >= {shape.fixed}", "PacketTooShort")
        code += "".join(f"extract_bytes(f, {each}); " for each in self._runs(header))
        shown = f'dbg_bytes({self._runs(header)[0]}, "   :: Parsed {self._tree.type_of(header)["name"]}: ");'
        return f"{code}{place}.valid = true; {self._without_siblings(header)}{shown}{self._step(header)}"

    def _step(self, extracted: Node) -> str:
        """An extract into a stack's `next`, or into a header of that union, moves it on."""
        if kind(extracted) != "Member":
            return ""
        owner = extracted["expr"]
        if self._tree.is_a(owner, "Stack"):
            return f" {self._place(owner)}.next++;" if extracted["member"] == "next" else ""
        return self._step(owner)

    def advance(self, bits: Node) -> str:
        width = self._expressions.value(bits)
        self._expressions.require(f"{width} % 8 == 0", "ParserInvalidArgument")
        self._expressions.require(f"bytes_left(f) >= {width} / 8", "PacketTooShort")
        return f"f->parsed += {width} / 8;"

    def emit(self, data: Node) -> str:
        if not self._tree.is_a(data, "Header"):
            return "\n".join(map(self.emit, self._parts(data)))
        self._storage.emitted_bytes += sum(self._storage.shape(data))
        runs = "".join(f"emit_bytes(f, {each}); " for each in self._runs(data))
        return f"if ({self._place(data)}.valid) {{ {runs}}}"

    def _parts(self, data: Node) -> list[Node]:
        if not self._tree.is_a(data, "Stack"):
            return [member(data, each) for each in self._tree.fields(data)]
        number = {"Node_Type": "Constant", "type": {"Node_Type": "Type_InfInt"}}
        element = {"Node_Type": "ArrayIndex", "left": data, "type": self._tree.type_of(data)["elementType"]}
        return [{**element, "right": {**number, "value": n}} for n in range(self._storage.stack_size(data))]
