"""The C functions of one parser or control: its own, and those of its tables and actions."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from expressions import Expressions
from externs import Externs
from headers import Headers
from statements import Statements
from tables import Table
from tree import (
    Node,
    Unsupported,
    annotated,
    arguments,
    descendants,
    items,
    kind,
    member,
    name_of,
    parameters,
)


class Block:
    def __init__(
        self, expressions: Expressions, stage: str, by_egress_port: bool, report: Callable[[str, Node], None]
    ) -> None:
        self.node, self._tree = expressions.block, expressions.tree
        self._expressions = expressions
        self._stage = stage
        self._externs = Externs(expressions, stage, by_egress_port)
        self._render = Statements(expressions, self._externs, stage, report).render

    def function(self) -> str:
        if "states" in self.node:
            states = "".join(map(self._render, items(self.node["states"])))
            return (
                f"static inline bool p4_{self._stage}(struct frame *f)\n{{\ngoto state_start;\n{states}}}\n"
            )
        return self._control(self._render(self.node["body"]))

    def _control(self, body: str) -> str:
        return f"static inline void p4_{self._stage}(struct frame *f)\n{{\n{body}}}\n"

    def action_function(self, action: Node) -> str:
        self._expressions.action_parameters = [each["name"] for each in parameters(action)]
        body = self._render(action["body"])
        self._expressions.action_parameters = []
        given = f", const action_{action['name']}_params_t *parameters" if parameters(action) else ""
        return f"static inline void p4_action_{action['name']}(struct frame *f{given})\n{body}"

    def table_function(self, table: Table) -> str:
        if table.is_just_a_call:
            return as_table(
                table, f"p4_action_{name_of(table.default['method'])}(f);\nreturn (struct applied){{}};"
            )
        name = table.symbol
        cases = "".join(map(self._case, table.actions()))
        return as_table(
            table,
            f"lookup_table_t *table = f->tables[TABLE_{name}];\n{self._lookup(table)}"
            f"bool hit = entry != table->default_val;\n"
            f'debug(" ++++ Lookup on {name}: %s\\n", hit ? "hit" : "miss");\n'
            f"if (hit) {{\nNOTE(table, hit, {name});\n{self._count(table)}{self._meter(table)}{self._choose(table)}"
            f"}} else {{\nNOTE(table, miss, {name});\n}}\n"
            f"#ifdef T4P4S_STATS\n{name}_stats(entry->id, NULL, NULL, NULL);\n#endif\n"
            f"switch (entry->id) {{\n{cases}default: break;\n}}\nreturn (struct applied){{hit, entry->id}};",
        )

    def _case(self, action: Node) -> str:
        name = action["name"]
        given = f", &entry->params.{name}_params" if parameters(action) else ""
        return f'case action_{name}: debug("   :: Action {name}\\n"); p4_action_{name}(f{given}); break;\n'

    def _lookup(self, table: Table) -> str:
        if not table.keys:
            return f"ENTRY({table.symbol}) *entry = table->default_val;\n"
        parts = "".join(self._key_part(each["expression"]) for each in table.keys)
        found = f"ENTRY({table.symbol}) *entry = (void *){table.lookup}_lookup(table, key);\n"
        return f"uint8_t key[{table.key_bytes}], *end = key;\n{parts}{found}"

    def _key_part(self, key: Node) -> str:
        """As on BMv2, a field of an invalid header is 0 here."""
        value = self._expressions.value(key)
        if self._tree.is_in_header(key):
            value = f"{self._expressions.is_valid(key['expr'])} ? {value} : 0"
        return f"end = put_key(end, {value}, {self._tree.width(key)});\n"

    def key_parts(self, table: Table) -> str:
        """For controllers.c."""
        parts = "".join(
            f"{{{self._externs.part(each['expression'])}, {table.sent_as(each)}}}, " for each in table.keys
        )
        return f"(const struct key_part[]){{{parts}{{}}}}"

    def _count(self, table: Table) -> str:
        count = "count_frame(counts_of(entry), f->ingress_length);\n" if table.setting("counters") else ""
        return count + "note_hit(entry);\n" * table.has_timeouts

    def _meter(self, table: Table) -> str:
        """As on BMv2, the colour goes to the field that the meter is read into, whichever action reads it."""
        if not (meter := table.setting("meters")):
            return ""
        calls = (each for each in descendants(table.actions()) if kind(each) == "MethodCallExpression")
        targets = [
            arguments(each)[0]
            for each in calls
            if each["method"].get("member") == "read" and name_of(each["method"]["expr"]) == name_of(meter)
        ]
        colour = self._externs.colour(self._externs.declaration(meter), "meter_of(entry)")
        stores = {self._expressions.store(each, colour) for each in targets}
        if len(stores) > 1:
            raise Unsupported("a direct_meter that is read into several fields")
        return f"{stores.pop()}\n" if stores else ""

    def _choose(self, table: Table) -> str:
        if not (profile := table.setting("implementation")):
            return ""
        made = self._externs.declaration(profile) if kind(profile) == "PathExpression" else profile
        code = self._externs.calculation(arguments(made)[0], table.selectors) if table.selectors else ""
        hash_ = "finish_calculation(&sum)" if table.selectors else "0"
        return f"{code}if (!(entry = chosen_entry(entry, {hash_}))) return (struct applied){{true, -1}};\n"

    def preserving_function(self) -> str:
        """Of v1model's ingress: copies the metadata that is in a field list."""
        copies = "".join(self._preserved(self._expressions.by_role["meta"]))
        return f"static inline void p4_preserve(struct frame *copy, const struct frame *f, unsigned list)\n{{\n{copies}}}\n"

    def _preserved(self, struct: Node) -> Iterator[str]:
        for field in self._tree.fields(struct) if self._tree.is_a(struct, "Struct") else ():
            lists = [each for given in annotated(field, "field_list") for each in items(given["expr"])]
            if lists:
                place = self._expressions.place(member(struct, field))
                is_listed = " || ".join(f"list == {self._tree.constant(each)}" for each in lists)
                yield f"if ({is_listed}) copy{place.removeprefix('f')} = {place};\n"
            yield from self._preserved(member(struct, field))

    def headers_given_to(self, method: str) -> list[str]:
        """The members of its headers that it extracts or emits, in an order in which any frame has them."""
        code = [each["components"] for each in _in_order(self.node)] if "states" in self.node else self.node
        calls = (each for each in descendants(code) if each.get("method", {}).get("member") == method)
        return self._headers_in([arguments(each)[0] for each in calls])

    def changed_headers(self) -> list[str]:
        targets = (each["left"] for each in descendants(self.node) if kind(each) == "AssignmentStatement")
        return self._headers_in(list(targets))

    def _headers_in(self, expressions: list[Node]) -> list[str]:
        headers = name_of(self._expressions.by_role["headers"])
        members = (each for each in descendants(expressions) if "path" in each.get("expr", ()))
        return list(dict.fromkeys(each["member"] for each in members if name_of(each["expr"]) == headers))

    def function_that_emits(self, names: list[str]) -> str:
        """Of a deparser: these members of its headers take the place of what it emits itself."""
        headers = self._expressions.by_role["headers"]
        fields = {each["name"]: member(headers, each) for each in self._tree.fields(headers)}
        emits = "".join(f"{Headers(self._expressions).emit(fields[each])}\n" for each in names)
        own = self._render(self.node["body"])
        return self._control(f"uint8_t *start = f->emitted;\n{own}f->emitted = start;\n{emits}")


def as_table(table: Table, body: str) -> str:
    return f"static inline struct applied p4_table_{table.symbol}(struct frame *f)\n{{\n{body}\n}}\n"


def _in_order(parser: Node) -> list[Node]:
    """Its states, each before those that it leads to, loops aside."""
    unseen = {each["name"]: each for each in items(parser["states"])}
    order: list[Node] = []

    def visit(state: Node) -> None:
        onward = state.get("selectExpression") or {}
        targets = (
            [each["state"] for each in items(onward["selectCases"])] if "selectCases" in onward else [onward]
        )
        for name in map(name_of, filter(None, targets)):
            if name in unseen:
                visit(unseen.pop(name))
        order.insert(0, state)

    visit(unseen.pop("start"))
    return order
