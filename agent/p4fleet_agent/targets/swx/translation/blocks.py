"""A parser or a control, as C. Every action is written out where it runs."""

from collections.abc import Mapping, Sequence

from p4fleet_agent.targets.p4c.ir import Node
from p4fleet_agent.targets.swx.translation import arithmetic, externs, fates, keysets, packets
from p4fleet_agent.targets.swx.translation.expressions import Expressions
from p4fleet_agent.targets.swx.translation.layout import COUNT, ERROR, struct_of
from p4fleet_agent.targets.swx.translation.tables import Table
from p4fleet_agent.targets.swx.translation.unit import Unit
from p4fleet_agent.targets.swx.translation.unsupported import Unsupported
from p4fleet_agent.targets.swx.translation.values import (
    Place,
    Value,
    constant,
    copy,
    equal,
    number,
    put,
    truth,
)

_MAX_TRANSITIONS = 1 << 16
_OF_THE_ARCHITECTURES = (
    *("add_entry", "add_entry_if", "allocate_flow_id", "set_entry_expire_time", "set_entry_expire_time_if"),
    *("restart_expire_timer", "mirror_packet", "recirculate", "assert", "assume"),
)


class Block(Expressions):
    def __init__(self, unit: Unit, instances: Mapping[str, externs.Instance]) -> None:
        """`instances` are those that are declared outside it."""
        super().__init__(unit)
        self.instances = dict(instances)
        self._packets: dict[str, str] = {}  # Parameters, with their types.
        self._actions = {
            name: each for name, each in unit.program.declared.items() if each.kind == "P4Action"
        }
        self._tables: dict[str, Table] = {}
        self._value_sets: set[str] = set()
        self._loops = 0

    def translate(self, declared: Node, arguments: Sequence[Place]) -> str:
        """`arguments` are all but the packet."""
        given, code = list(arguments), ""
        with self.unit.at(declared):
            for parameter in declared.parameters:
                if is_packet(parameter):
                    self._packets[parameter.name] = parameter["type"].name
                elif self.unit.types[parameter["type"]] == given[0].type:
                    self.places[parameter.name] = given.pop(0)
                else:
                    raise Unsupported(f"a type for {parameter.name} that differs from block to block")
            code = self._all(declared["parserLocals"] or declared["controlLocals"])
            code += (
                self._states(declared) if declared.kind == "P4Parser" else self.statement(declared["body"])
            )
        return f"{code}\n{self.end}:;\n"

    def _all(self, statements: Node) -> str:
        return "\n".join(map(self.statement, statements))

    def statement(self, node: Node) -> str:
        with self.unit.at(node):
            return self._statement(node)
        return ""

    def _condition(self, node: Node) -> str:
        with self.unit.at(node):
            return self.number(node).code
        return "0"

    def _statement(self, node: Node) -> str:
        match node.kind:
            case "" | "EmptyStatement":
                return ""
            case "BlockStatement":
                return self._all(node["components"])
            case "AssignmentStatement":
                place = self.place(node["left"])
                return self.assign(place, self.value(node["right"], place.type))
            case "MethodCallStatement":
                result = self._call(node["methodCall"])
                if isinstance(result, str):
                    return result
                return f"(void){result.base if isinstance(result, Place) else result.code};"
            case "IfStatement":
                condition = self._condition(node["condition"])
                yes, no = self.statement(node["ifTrue"]), self.statement(node["ifFalse"])
                return f"if ({condition}) {{\n{yes}\n}} else {{\n{no}\n}}"
            case "SwitchStatement":
                return self._switch(node)
            case "ExitStatement":
                return f"goto {self.end};"
            case "ForStatement":
                head = f"{self._all(node['init'])} for (; {self._condition(node['condition'])};"
                return f"{head} ({{ {self._all(node['updates'])}; }})) {self._loop_body(node)}"
            case "ForInStatement" if node["collection"].kind == "Range":
                return self._over_range(node)
            case "BreakStatement":
                return "break;"
            case "ContinueStatement":
                return "continue;"
        return self._declaration(node)

    def _declaration(self, node: Node) -> str:
        match node.kind:
            case "Declaration_Variable" | "Declaration_Constant":
                place = self.places[node.name] = self.unit.variable(self.unit.types[node["type"]], node.name)
                return (
                    self.assign(place, self.value(node["initializer"], place.type))
                    if node["initializer"]
                    else ""
                )
            case "Declaration_Instance":
                self.instances[node.name] = _left_out
                self.instances[node.name] = externs.instance(self, node)
            case "P4Action":
                self._actions[node.name] = node
            case "P4Table":
                self.instances[node.name] = _left_out
                self._tables[node.name] = Table(self, node, self._actions)
            case "P4ValueSet":
                self._value_sets.add(node.name)
                raise Unsupported("value_set")
            case "ForInStatement":
                raise Unsupported("a for loop over a list or a stack")
            case _:
                raise Unsupported(f"a statement that p4c calls {node.kind}")
        return ""

    def _loop_body(self, loop: Node) -> str:
        self._loops += 1
        body = self.statement(loop["body"])
        self._loops -= 1
        return f"{{\n{body}\n}}"

    def _over_range(self, loop: Node) -> str:
        declaration, variable = self.statement(loop["decl"]), self.place(loop["ref"])
        at, last = self.unit.variable(variable.type), self.unit.variable(variable.type)
        start = copy(at, self.value(loop["collection"]["left"], at.type))
        start += copy(last, self.value(loop["collection"]["right"], at.type))
        more, first = self.unit.fresh("more"), arithmetic.binary("Leq", number(at), number(last)).code
        step = f"{more} = !{equal(at, last)}; {put(at, f'{number(at).code} + 1')}"
        head = f"for (bool {more} = {first}; {more}; ({{ {step} }}))"
        return f"{declaration} {start} {head} {{ {copy(variable, at)} {self._loop_body(loop)} }}"

    def _switch(self, node: Node) -> str:
        """As ifs, since a `break` within it leaves a loop."""
        value = self.value(node["expression"])
        held = self.unit.variable(value.type)
        table = self._tables.get(node["expression"]["expr"]["method"]["expr"].name)
        code, conditions = copy(held, value), []
        for case in node["cases"]:
            if table and case["label"].kind == "PathExpression":
                conditions.append(equal(held, constant(table.number_of(case["label"].name), COUNT)))
            else:
                conditions.append(keysets.contains(self, case["label"], held))
            if case["statement"]:
                code += f"if ({' || '.join(conditions)}) {{\n{self.statement(case['statement'])}\n}} else "
                conditions = []
        return code + "{}"

    def _states(self, parser: Node) -> str:
        labels = {state.name: self.unit.fresh(f"state_{state.name}") for state in parser["states"]}
        labels |= {"accept": self.end, "reject": self.end}
        code = f"parsed = error = transitions = 0; goto {labels['start']};"
        for state in parser["states"]:
            if labels[state.name] != self.end:
                code += f"\n{labels[state.name]}: if (++transitions > {_MAX_TRANSITIONS}) {self.fail('ParserTimeout')}\n"
                with self.unit.at(state):
                    code += self._all(state["components"])
                    code += self._transition(state["selectExpression"], labels)
                code += f"goto {self.end};"
        return code

    def _transition(self, node: Node, labels: Mapping[str, str]) -> str:
        if node.kind != "SelectExpression":
            return f"goto {labels[node.name or 'reject']};"
        values = [self.value(each) for each in keysets.components(node["select"])]
        key = self.unit.variable(struct_of((str(n), each.type) for n, each in enumerate(values)))
        code = "".join(map(copy, key.parts, values))
        for case in node["selectCases"]:
            if case["keyset"].name not in self._value_sets:
                code += (
                    f"\nif ({keysets.contains(self, case['keyset'], key)}) goto {labels[case['state'].name]};"
                )
        return code + self.fail("NoMatch")

    def call(self, node: Node) -> Value:
        result = self._call(node)
        if isinstance(result, str):
            raise Unsupported(f"the result of {node['method'].name}")
        return result

    def _call(self, call: Node) -> Value | str:
        method, owner = call["method"].name, call["method"]["expr"]
        if not owner:
            return self._function(method, call.arguments)
        name = owner.name if owner.kind == "PathExpression" and owner.name not in self.places else ""
        if name in self._tables:
            return self._tables[name].apply(self._run)
        if self._packets.get(name) == "packet_in":
            return packets.of_packet_in(self, call)
        if name in self._packets:
            if self._loops:
                raise Unsupported("an emit in a loop")
            return packets.emit(self, call.arguments[0])
        if name in self.instances:
            return self.instances[name](self, method, call.arguments)
        return packets.of_header(self, call)

    def _run(self, action: Node, arguments: Sequence[Place]) -> str:
        outer = self.places
        self.places = outer | {
            each.name: place for each, place in zip(action.parameters, arguments, strict=True)
        }
        body = self.statement(action["body"])
        self.places = outer
        return body

    def _function(self, name: str, arguments: list[Node]) -> Value | str:
        if action := self._actions.get(name):
            if any("out" in each.text("direction") for each in action.parameters):
                raise Unsupported("a parameter with a direction that p4c has left in an action")
            held = [self.unit.variable(self.unit.types[each["type"]]) for each in action.parameters]
            copies = (
                copy(place, self.value(each, place.type)) for place, each in zip(held, arguments, strict=True)
            )
            return "".join(copies) + self._run(action, held)
        match name:
            case "verify":
                error = self.number(arguments[1], ERROR).code
                return f"if (!{self.number(arguments[0]).code}) {{ error = {error}; goto {self.end}; }}"
            case "drop_packet":
                return "is_dropped = true;"
            case "send_to_port":  # The PNA's. The PSA's is an action.
                return f"port = {self.number(arguments[0]).code}; is_dropped = false;"
            case "SelectByDirection":
                fields = {"e0": arguments[0], "e1": arguments[2], "e2": arguments[1]}
                return self.value(Node({"Node_Type": "Mux", **fields}))
            case _ if name in fates.FUNCTIONS:
                return truth(fates.FUNCTIONS[name](*map(self.place, arguments)))
        raise Unsupported(name if name in _OF_THE_ARCHITECTURES else f"the extern {name}")


def _left_out(*_: object) -> str:
    """Stands for an instance that has been refused where it is declared."""
    raise Unsupported("")


def is_packet(parameter: Node) -> bool:
    return parameter["type"].name in ("packet_in", "packet_out")
