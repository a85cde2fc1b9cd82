"""Runs cases on one switch of a local cluster, with frames on its cables."""

import itertools
import select
from dataclasses import dataclass
from functools import cached_property

from p4fleet_api.resources.program import P4Program
from p4fleet_cli import frames
from tests.differential import programs
from tests.differential.generate import Case, Layout
from tests.differential.trees import Type, tree
from tests.e2e.harness import Fleet

_COMPILE_SECONDS, _FRAME_SECONDS = 600, 3
_names = (f"case-{n}" for n in itertools.count())


@dataclass(frozen=True)
class Failed:
    reason: str
    message: str

    @property
    def is_refusal(self):
        return self.reason in ("Unsupported", "CompileError")


@dataclass
class Switch:
    fleet: Fleet
    command: str
    is_oracle: bool = False

    @property
    def architecture(self):
        return "psa" if "dpdk" in self.command else "v1model"

    @cached_property
    def has_loops(self):
        """The oracle gets them written out, so that it shares no fault of p4c's with loops."""
        if self.is_oracle:
            return False
        byte, states = {"byte": Type(8)}, tree("state $start { transition accept; }", section="states")
        loop = Case(tree("%FOR(i, stop, hdr.d.byte = i;, false, )", states), ())
        return not isinstance(
            self._run(programs.source(self.architecture, True, Layout(byte, byte, byte), [loop]), [loop]),
            Failed,
        )

    def source(self, layout, cases):
        return programs.source(self.architecture, self.has_loops, layout, cases)

    def run(self, layout, cases):
        """For each case, why it failed, or else each frame's port and bytes."""
        result = self._run(self.source(layout, cases), cases) if cases else []
        if not isinstance(result, Failed):
            return result
        if named := programs.blamed(result.message) & set(range(len(cases))):
            others = iter(self.run(layout, [each for n, each in enumerate(cases) if n not in named]))
            return [result if n in named else next(others) for n in range(len(cases))]
        half = len(cases) // 2
        return self.run(layout, cases[:half]) + self.run(layout, cases[half:]) if half else [result]

    def _run(self, source, cases):
        fleet, name = self.fleet, next(_names)
        fleet.apply(name, source, compilerCommand=self.command, portCount=4)
        try:
            raw = fleet.wait(name, lambda each: _outcome(each)[0] != "waiting", seconds=_COMPILE_SECONDS)
            state, cause = _outcome(raw)
            if state == "failed":
                return Failed(str(cause.reason), cause.message)
            with fleet.cables(raw) as cables:
                return [[_exchange(cables, n, each) for each in case.frames] for n, case in enumerate(cases)]
        except TimeoutError as error:
            return Failed("NoFrame", str(error))
        finally:
            fleet.delete(name)


def _outcome(raw):
    return P4Program.model_validate(raw).outcome


def _exchange(cables, position, payload):
    """No case drops a frame, or changes its Ethernet header."""
    sent = programs.frame(position, payload)
    start = sent[: len(sent) - len(payload)]
    cables[0].send(sent)
    while ready := select.select(cables, [], [], _FRAME_SECONDS)[0]:
        if (came := frames.receive(ready[0])) and came.startswith(start):
            return cables.index(ready[0]), came.removeprefix(start)
    raise TimeoutError(f"nothing came out for {sent.hex()}")
