"""Random cases. Each is a small program of its own, of which P4 defines every result.

Nothing is read before it is written, or from an invalid header, and no index is beyond its array.

No signed expression is in a slice or beside ++, as p4c-bm2-ss refuses many of those.
"""

from dataclasses import dataclass

from tests.differential.trees import BOOL, Tree, Type, joined, tree

_WIDTHS = (1, 2, 3, 4, 7, 8, 8, 9, 12, 13, 16, 16, 24, 31, 32, 32, 33, 48, 63, 64, 65, 96, 128)
_OPERATORS = ("+", "-", "*", "&", "|", "^", "|+|", "|-|")
_FRAMES = 24


@dataclass(frozen=True)
class Layout:
    """The types that the cases of one compile share."""

    data: dict[str, Type]  # Every frame has this header.
    extra: dict[str, Type]  # A case's parser may extract this one.
    meta: dict[str, Type]


@dataclass(frozen=True)
class Case:
    body: Tree  # With the sections "functions", "states" and "locals".
    frames: tuple[bytes, ...]  # Each as it goes on after the Ethernet header.


def _type(draw, most=128, may_be_signed=True):
    width = draw.choice([each for each in _WIDTHS if each <= most])
    return Type(width, may_be_signed and width > 1 and draw.random() < 0.3)


def _value(draw, width):
    """Mostly one of a few, so that comparisons and keys often match."""
    top = 1 << width
    usual = [0, 1, 2, 3, top - 1, top - 2, top // 2, top // 2 - 1]
    return draw.choice(usual) % top if draw.random() < 0.6 else draw.randrange(top)


def layout(draw):
    def fields(count):
        made = {f"f{n}": _type(draw) for n in range(count)}
        rest = -sum(each.width for each in made.values()) % 8
        return made | ({"rest": Type(rest)} if rest else {})

    return Layout(fields(10) | {"byte": Type(8)}, fields(2), fields(2))


def _bytes(draw, fields):
    number = 0
    for each in fields.values():
        number = number << each.width | _value(draw, each.width)
    return number.to_bytes(sum(each.width for each in fields.values()) // 8)


def case(draw, shared):
    def frame():
        rest = _bytes(draw, shared.extra) + draw.randbytes(4)
        return _bytes(draw, shared.data) + (
            rest[: draw.randrange(len(rest))] if draw.random() < 0.1 else rest
        )

    return Case(_Writer(draw, shared).case(), tuple(frame() for _ in range(_FRAMES)))


def _named(prefix, fields):
    return {prefix + name: type for name, type in fields.items()}


def _statement(pattern, *children):
    return tree(pattern + "\n", *children, is_optional=True)


def _local(pattern, *children):
    return tree(pattern + "\n", *children, section="locals")


def _cast(operand, type):
    """P4 changes the width or the sign, but not both at once."""
    if operand.type.width != type.width:
        between = Type(type.width, operand.type.signed)
        operand = tree(f"(({between})%)", operand, type=between)
    return operand if operand.type == type else tree(f"(({type})%)", operand, type=type)


class _Writer:
    """`scope` always has the variables that may be read and written, with their types."""

    def __init__(self, draw, shared):
        self.draw, self.shared, self.count = draw, shared, 0

    def name(self, kind):
        self.count += 1
        return f"${kind}{self.count}"

    def pick(self, **weights):
        return self.draw.choices(list(weights), list(weights.values()))[0]

    def constant(self, type):
        return tree(type.literal(_value(self.draw, type.width)), type=type, is_constant=True)

    def variable(self, scope):
        name = self.draw.choice(list(scope))
        return tree(name, type=scope[name])

    def number(self, scope, type, depth):
        def operand(of=type):
            return self.number(scope, of, depth - 1)

        draw = self.draw
        leaves = {"variable": 5, "constant": 1.5}
        inner = {"binary": 9, "unary": 1.5, "shift": 3, "slice": 2, "cast": 2, "concat": 1.5, "choice": 1.5}
        match self.pick(**leaves, **(inner if depth > 0 else {})):
            case "constant":
                return self.constant(type)
            case "binary":
                return tree(f"(% {draw.choice(_OPERATORS)} %)", operand(), operand(), type=type)
            case "unary":
                return tree(f"({draw.choice('-~')}%)", operand(), type=type)
            case "shift":
                by = (
                    operand(_type(draw, 8, False))
                    if draw.random() < 0.5
                    else str(draw.randrange(type.width + 2))
                )
                return tree(f"(% {draw.choice(['<<', '>>'])} %)", operand(), by, type=type)
            case "slice":
                whole = self.variable(scope) if draw.random() < 0.4 else operand(_type(draw, 128, False))
                high = draw.randrange(whole.type.width)
                low = draw.randint(0, high)
                return _cast(tree(f"%[{high}:{low}]", tree("(%)", whole), type=Type(high - low + 1)), type)
            case "cast":
                return _cast(operand(_type(draw)), type)
            case "concat":
                left, right = operand(_type(draw, 64, False)), operand(_type(draw, 64, False))
                if draw.random() < 0.01:
                    left, right = self.constant(left.type), self.constant(Type(8, True))
                both = Type(left.type.width + right.type.width)
                return _cast(tree("(% ++ %)", left, right, type=both), type)
            case "choice":
                return tree("(% ? % : %)", self.condition(scope, depth - 1), operand(), operand(), type=type)
        return _cast(self.variable(scope), type)

    def condition(self, scope, depth):
        match self.pick(compare=5, **({"logical": 3, "negation": 1} if depth > 0 else {})):
            case "logical":
                both = (self.condition(scope, depth - 1) for _ in range(2))
                return tree(f"(% {self.draw.choice(['&&', '||'])} %)", *both, type=BOOL)
            case "negation":
                return tree("(!%)", self.condition(scope, depth - 1), type=BOOL)
        left, operator = self.variable(scope), self.draw.choice(["==", "!=", "<", "<=", ">", ">="])
        return tree(f"(% {operator} %)", left, self.number(scope, left.type, depth), type=BOOL)

    def target(self, scope):
        name = self.draw.choice(list(scope))
        if scope[name].signed or self.draw.random() < 0.8:
            return name, scope[name]
        high = self.draw.randrange(scope[name].width)
        low = self.draw.randint(0, high)
        return f"{name}[{high}:{low}]", Type(high - low + 1)

    def assignment(self, scope, readable=None, depth=2):
        name, type = self.target(scope)
        return _statement(f"{name} = %;", self.number(scope | (readable or {}), type, depth))

    def block(self, scope, depth, in_loop=False, most=2):
        return joined([self.statement(scope, depth, in_loop) for _ in range(self.draw.randint(1, most))])

    def statement(self, scope, depth, in_loop=False):
        kinds = {"assignment": 10, "function": 1, "action_call": 1, "register": 1, "checksum": 1, "port": 0.4}
        if depth > 0:
            kinds |= {"branch": 3, "switch": 0.7, "extra": 1.5}
        if depth > 0 and not in_loop:  # BMv2 applies a table only once.
            kinds |= {"table": 2.5, "loop": 1.2, "leave": 0.4}
        kind = self.pick(**kinds)
        if kind in ("branch", "switch", "extra", "table"):
            return getattr(self, kind)(scope, lambda within=scope: self.block(within, depth - 1, in_loop, 1))
        return getattr(self, kind)(scope)

    def port(self, scope):
        return _statement("SEND(%);", self.number(scope, Type(2), 1))

    def leave(self, scope):
        return _statement(f"if (%) {{ {self.draw.choice(['exit', 'return'])}; }}", self.condition(scope, 0))

    def branch(self, scope, block):
        other = block() if self.draw.random() < 0.5 else ""
        return _statement("if (%) {\n%} else {\n%}", self.condition(scope, 2), block(), other)

    def switch(self, scope, block):
        first, second, third = self.draw.sample(range(4), 3)
        cases = f"{first}: {second}: {{\n%}} {third}: {{\n%}}" + self.draw.choice(
            ["", " default: { hdr.d.byte = 7; }"]
        )
        return _statement(f"switch (%) {{ {cases} }}", _cast(self.variable(scope), Type(2)), block(), block())

    def extra(self, scope, block):
        fields = _named("hdr.x.", self.shared.extra)
        if fields.keys() & scope.keys():
            return self.assignment(scope)
        match self.pick(use=3, add=1, remove=1):
            case "add":
                values = [self.number(scope, each, 0) for each in fields.values()]
                return _statement("hdr.x.setValid(); hdr.x = { % };", joined(values, ", "))
            case "remove":
                return _statement("if (%) { hdr.x.setInvalid(); }", self.condition(scope, 0))
        return _statement(
            "if (hdr.x.isValid()) {\n%%}", self.assignment(fields, scope, 1), block(scope | fields)
        )

    def loop(self, scope):
        index, stop = self.name("i"), self.name("stop")
        kind = f"{self.draw.choice(['FOR', 'FOR_IN'])}({index}, {stop}"
        first = self.assignment(scope, {index: Type(8)}, 1)
        return _statement(
            f"%{kind}, %, %, %)",
            _local(f"LOOP_VARIABLES({index}, {stop})"),
            first,
            self.condition(scope, 0),
            self.block(scope, 0, True, 1),
        )

    def function(self, scope):
        name, (changed, first), (result, second) = (
            self.name("function"),
            self.target(scope),
            self.target(scope),
        )
        own = {"a": first, "b": second}
        declared = tree(
            f"{second} {name}(inout {first} a, in {second} b) {{\n%if (%) {{ return %; }}\n%return %; }}\n",
            self.assignment({"a": first}, own, 1),
            self.condition(own, 0),
            self.number(own, second, 1),
            self.assignment({"a": first}, own, 0),
            self.number(own, second, 0),
            section="functions",
        )
        calls = [
            tree(f"{name}({changed}, %)", self.number(scope, second, 0))
            for _ in range(self.draw.randint(1, 2))
        ]
        return _statement(f"%{result} = %;", declared, joined(calls, " + "))

    def action_call(self, scope):
        name, (changed, first), second = self.name("action"), self.target(scope), _type(self.draw)
        body = [
            self.assignment({"a": first}, scope | {"b": second}, 1),
            self.branch(scope, lambda: self.assignment(scope, {"a": first}, 1))
            if self.draw.random() < 0.3
            else self.assignment(scope, {"a": first}, 1),
        ]
        declared = _local(f"action {name}(inout {first} a, in {second} b) {{\n%%}}", *body)
        return _statement(f"%{name}({changed}, %);", declared, self.number(scope, second, 1))

    def register(self, scope):
        name, held, type = self.name("register"), self.name("held"), _type(self.draw, may_be_signed=False)
        read, written = (_cast(self.number(scope, Type(2), 0), Type(32)) for _ in range(2))
        # These are not to shrink into an index beyond the end.
        read, written = (tree(each.text()) for each in (read, written))
        target, its = self.target(scope)
        return _statement(
            f"%READ({name}, {held}, %); {name}.write(%, {held} + %); {target} = %;",
            _local(f"REGISTER({type}, {name}) {type} {held};"),
            read,
            written,
            self.number(scope, type, 1),
            _cast(tree(held, type=type), its),
        )

    def checksum(self, scope):
        name, held, kind = (
            self.name("sum"),
            self.name("held"),
            self.draw.choice(["CRC16", "CRC32", "INTERNET"]),
        )
        data = self.draw.sample(list(scope), min(3, len(scope)))
        padding = -sum(scope[each].width for each in data) % (16 if kind == "INTERNET" else 8)
        listed = ", ".join(data + [f"{padding}w0"] * bool(padding))
        bounds = f"32w{self.draw.randrange(9)}, 32w{self.draw.choice([3, 1000, 1 << 16, 2**32 - 1])}, "
        target, its = self.target(scope)
        return _statement(
            f"%{kind}({name}, {held}, {'' if kind == 'INTERNET' else bounds}{listed}); {target} = %;",
            _local(f"DECLARE_{kind}({name}) bit<32> {held};"),
            _cast(tree(held, type=Type(32)), its),
        )

    def keyset(self, type, match):
        value, top = _value(self.draw, type.width), (1 << type.width) - 1
        if match == "exact":
            return type.literal(value)
        if self.draw.random() < 0.15:
            return "_"
        if match == "optional":
            return type.literal(value)
        if match == "range":
            low, high = sorted([value, _value(self.draw, type.width)])
            return f"{type.literal(low)} .. {type.literal(high)}"
        mask = (
            top ^ top >> self.draw.randint(1, type.width)
            if match == "lpm"
            else _value(self.draw, type.width) | 1
        )
        return f"{type.literal(value & mask)} &&& {type.literal(mask)}"

    def table(self, scope, block):
        draw, name = self.draw, self.name("table")
        matches = draw.choice(
            [
                ["exact"],
                ["lpm"],
                ["ternary"],
                ["range"],
                ["exact", "exact"],
                ["exact", "lpm"],
                ["ternary", "exact"],
                ["optional", "range"],
            ]
        )
        types = [
            _type(draw, 64 if each == "range" else 128 if draw.random() < 0.4 else 4, False)
            for each in matches
        ]
        if "lpm" in matches:
            types[-1] = Type(draw.choice([3, 8, 8, 13, 16, 32, 33, 48]))
        keys = [
            tree(f'%: {match} @name("key{n}"); ', _cast(self.variable(scope), type))
            for n, (match, type) in enumerate(zip(matches, types, strict=True))
        ]
        actions = {self.name("action"): _type(draw, may_be_signed=False) for _ in range(2)}
        declared = [
            _local(f"action {action}({type} given) {{\n%}}", self.assignment(scope, {"given": type}, 1))
            if draw.random() < 0.5
            else _local(
                f"action {action}({type} given) {{ hdr.d.byte = hdr.d.byte + (bit<8>)(given >> {type.width // 2}); }}"
            )
            for action, type in actions.items()
        ]

        def call():
            action = draw.choice(list(actions))
            return f"{action}({self.constant(actions[action]).text()})"

        sets = dict.fromkeys(", ".join(map(self.keyset, types, matches)) for _ in range(4))
        first, *others = (f"({each}): {call()};" for each in sets)
        table = _local(
            f"%table {name} {{ key = {{ %}} actions = {{ {'; '.join(actions)}; }}\n"
            f"default_action = {call()}; size = 64; const entries = {{\n{first}\n%}} }}",
            joined(declared),
            joined(keys),
            joined([_statement(each) for each in others]),
        )
        match self.pick(plain=2, hit=1, run=1):
            case "hit":
                return _statement(
                    f"%if ({name}.apply().{draw.choice(['hit', 'miss'])}) {{\n%}}", table, block()
                )
            case "run":
                cases = f"{next(iter(actions))}: {{\n%}} default: {{\n%}}"
                return _statement(
                    f"%switch ({name}.apply().action_run) {{ {cases} }}", table, block(), block()
                )
        return _statement(f"%{name}.apply();", table)

    def states(self, scope):
        """The program goes to $start after the data header."""
        if self.draw.random() < 0.5:
            return tree("state $start { transition accept; }\n", section="states")
        keys = []
        for _ in range(self.draw.randint(1, 2)):
            name, type = self.target({name: each for name, each in scope.items() if not each.signed})
            ahead = Type(self.draw.choice([3, 8, 12]))
            keys.append((f"packet.lookahead<{ahead}>()", ahead) if self.draw.random() < 0.2 else (name, type))

        def row():
            kinds = [(type, self.pick(exact=2, ternary=2, range=type.width <= 8)) for _, type in keys]
            sets = ", ".join(self.keyset(*each) for each in kinds)
            sets = f"({sets})" if keys[1:] or self.draw.random() < 0.3 else sets
            return _statement(f"{sets}: {self.draw.choice(['$extra', '$extra', 'accept'])};")

        cases = [row() for _ in range(3)]
        meta, extra = _named("meta.", self.shared.meta), _named("hdr.x.", self.shared.extra)
        name = self.draw.choice(list(meta))
        return tree(
            f"state $start {{ transition select({', '.join(key for key, _ in keys)}) {{\n%"
            f"default: {self.draw.choice(['$extra', 'accept'])}; }} }}\n"
            "state $extra { packet.extract(hdr.x);\n%transition accept; }\n",
            joined(cases),
            _statement(f"{name} = %;", _cast(self.variable(extra), meta[name])),
            section="states",
        )

    def case(self):
        fields = _named("hdr.d.", self.shared.data)
        scope = dict(self.draw.sample(list(fields.items()), 5)) | {"hdr.d.byte": Type(8)}
        states = self.states(scope)
        meta = dict([self.draw.choice(list(_named("meta.", self.shared.meta).items()))])
        local = {self.name("local"): _type(self.draw)}
        start = [
            tree(f"%{name} = %;\n", _local(f"{type} {name};"), self.number(scope, type, 1))
            for name, type in local.items()
        ]
        body = [self.statement(scope | meta | local, 2) for _ in range(self.draw.randint(2, 3))]
        unused = [name for name in fields if name not in scope]
        shown = [
            _statement(f"{field} = %;", _cast(tree(name, type=type), fields[field]))
            for field, (name, type) in zip(unused, (meta | local).items(), strict=False)
        ]
        return joined([states, *start, *body, *shown])
