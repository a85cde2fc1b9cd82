"""One frame's way through the parser and the controls, from the log's messages about it."""

import re
from collections import defaultdict
from dataclasses import dataclass, field

from p4fleet_agent.targets.bmv2.lines import NOTHING
from p4fleet_agent.targets.bmv2.program import bare
from p4fleet_agent.targets.bmv2.trace.source import Source, named, place
from p4fleet_agent.wire.hops import Hop, Lookup, Step
from p4fleet_agent.wire.readout import pairs

_MESSAGE = re.compile(
    r"""(?:(?P<file>[^"]*?)\((?P<line>\d+)\)\ )?(?:
      Primitive\ (?P<statement>.*)
    | Condition\ "(?P<condition>.*)"\ \(\S*\)\ is\ \w+
    | Parser\ '\w+'\ entering\ state\ '(?P<state>.*)'
    | Extracting\ (?:variable-sized\ )?header\ '(?P<header>.*)'
    | Extracting\ to\ header\ (?:union\ )?stack\ \d+,\ next\ header\ is\ (?P<stacked>\d+)
    | Parser\ state\ '.*':\ key\ is\ (?P<selected>\w*)
    | Exception\ while\ parsing:\ (?P<error>.*)
    | Parser\ '\w+':\ (?P<end>end)
    | Verified\ checksum\ '.*':\ (?P<checksum>failed)
    | Looking\ up\ key:(?P<key>.*)
    | Table\ '(?P<table>.*)':\ (?:hit\ with\ handle\ \d+|miss)
    | Action\ entry\ is\ (?P<call>.*)
    | (?P<value>Read\ register|Wrote\ register|Updated\ meter|hash\(|random\().*
    )""",
    re.VERBOSE,
)
_STATEMENT = re.compile(r"[^=!<>]=(?!=)|^[\w.\[\]]+\s*[(<]|^(exit|return)\b")
_OF_THE_PARSER = {"state", "header", "stacked", "selected", "error", "end", "checksum"}
_MAX_STEPS = 2000  # A frame may recirculate for ever.


@dataclass
class Copy:
    """The frame itself, or a copy that the switch has made of it."""

    steps: list[Step] = field(default_factory=list)
    is_parsed: bool = False  # A clone goes through the parser again, which tells nothing new.
    chosen_by: str | None = None  # The last statement that set egress_spec.
    is_unset: bool = False  # Whether it is known that none has.
    key: list[str] = field(default_factory=list)
    table: str = ""
    hit: bool = False
    within: str = ""  # The lookup whose action runs.

    def say(self, text: str, at: str | None = None) -> None:
        step = Step(text=text, at=at)
        if self.steps[-1:] != [step]:  # p4c makes several primitives of some statements.
            self.steps.append(step)

    def add(self, text: str) -> None:
        self.steps[-1] = self.steps[-1].but(text=self.steps[-1].text + text)


@dataclass
class Frame:
    source: Source
    port: int
    time: float
    length: int
    head: str
    under_way: int = 1  # Of its copies, how many have neither left nor been dropped.
    queued: int = 0  # Of those, how many are yet to come out of a queue.
    copies: defaultdict[str, Copy] = field(default_factory=lambda: defaultdict(Copy))
    states: list[str] = field(default_factory=list)
    headers: list[str] = field(default_factory=list)
    tables: list[Lookup] = field(default_factory=list)
    drops: list[str] = field(default_factory=list)
    messages: int = 0

    def begin(self, copy: Copy) -> None:
        copy.is_parsed, self.headers = True, []

    def drop(self, copy: Copy, why: str) -> None:
        copy.say(f"dropped: {why}")
        self.drops.append(why)
        self.under_way -= 1

    def take(self, copy: Copy, message: str) -> None:
        if not (found := _MESSAGE.fullmatch(message)):
            return
        kind, at = str(found.lastgroup), found["file"] and place(found["file"], found["line"])
        text, self.messages = found[kind], self.messages + 1
        if self.messages > _MAX_STEPS:
            self.under_way = 0
            self.drops[:0] = [f"it is still in the switch after {_MAX_STEPS} steps, and is traced no further"]
        elif kind in _OF_THE_PARSER:
            if copy.is_parsed:
                self._parse(copy, kind, text)
        elif kind == "statement" and at:
            self._run(copy, text.strip(), at)
        elif kind == "condition" and at:
            copy.within = ""
            copy.say(f"if ({text}) is {message.rpartition(' ')[2]}", at)
        elif kind == "value" and "$" not in message:
            copy.say(f"{'  ' * bool(copy.within)}  {message[0].lower()}{message[1:]}")
        elif kind == "key":
            copy.key = [each.rpartition(" ")[2] for each in text.split("\t") if each]
        elif kind == "table":
            copy.table, copy.hit, copy.within = text, not message.endswith("miss"), ""
        elif kind == "call" and copy.table in self.source.tables:
            self._look_up(copy, text)

    def _run(self, copy: Copy, fragment: str, at: str) -> None:
        """For a copy of a value that p4c has added, and for the assignment of a constant, the source is just that value."""
        if is_statement := bool(_STATEMENT.search(fragment)):
            copy.say(f"{'  ' * bool(copy.within)}{fragment}", at)
        if (at, fragment) in self.source.choosing:
            copy.chosen_by = f"{fragment if is_statement else 'the value'} at {at}{copy.within}"

    def _parse(self, copy: Copy, kind: str, text: str) -> None:
        if kind == "state":
            self.states.append(text)
            copy.say(f"state {text}", self.source.states[text].at)
        elif kind in ("header", "stacked"):
            self.headers.append(text if kind == "header" else self.source.headers[int(text)])
            copy.add(f", extracts {self.headers[-1]}")
        elif kind == "selected":
            copy.add(f", selects on {self.source.states[self.states[-1]].selects_on} = 0x{text}")
        elif kind == "error":
            if sum(map(self.source.bytes_of, self.headers)) > self.length:  # The last one did not fit.
                self.headers.pop()
            copy.add(f", fails with the error {text}")
        elif kind == "checksum":
            copy.say("verify_checksum finds a wrong checksum")
        else:
            copy.say(f"the parser ends with {', '.join(self.headers) or 'no header'}")

    def _look_up(self, copy: Copy, call: str) -> None:
        table, (action, _, data) = self.source.tables[copy.table], call.partition(" -")
        key, params = (
            named(table.keys, copy.key),
            named(self.source.params.get(action, ()), data.split(",")[:-1]),
        )
        action = "NoAction" if action in (NOTHING, "NULL") else bare(action)
        self.tables.append(Lookup(name=table.name, key=key, hit=copy.hit, action=action, params=params))
        outcome = "hit" if copy.hit else "miss"
        looked_up = f" with {pairs(key)}: {outcome}," if key else ":"
        copy.say(
            f"table {table.name}{looked_up} {'runs' if copy.hit else 'runs its default'} {action}({pairs(params, ', ')})",
            table.at,
        )
        for header in sorted(table.needs.difference(self.headers)):
            copy.say(f"  the key means nothing, as the parser has not extracted {header}")
        copy.within = f", after a {outcome} in table {table.name}"

    def hop(self) -> Hop:
        steps = [step for copy in self.copies.values() for step in copy.steps]
        out = [step.out for step in steps if step.out is not None]
        return Hop(
            port=self.port,
            states=self.states,
            tables=self.tables,
            out=out,
            dropped=None if out else "; ".join(dict.fromkeys(self.drops)),
            time=self.time,
            length=self.length,
            head=self.head,
            steps=steps,
        )
