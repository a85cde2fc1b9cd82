"""`make differential`: runs random programs on BMv2 and on the other switches, and shrinks each difference."""

import argparse
import itertools
import random
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path

from p4fleet_api.kube import kinds
from tests.differential import generate, programs
from tests.differential.switches import Failed, Switch
from tests.e2e.conftest import running_cluster
from tests.e2e.harness import BMV2, T4P4S, Fleet

CASES_A_COMPILE = 25


@dataclass
class Tally:
    right: int = 0
    wrong: int = 0
    in_a_row: int = 0  # Right ones, since the last that was wrong.
    refusals: Counter = field(default_factory=Counter)

    @property
    def passes(self):
        return self.right > 0 and not self.wrong and 3 * self.refusals.total() <= self.right

    def __str__(self):
        return f"{self.right} right ({self.in_a_row} in a row), {self.refusals.total()} refused, {self.wrong} wrong"


def _is_wrong(wanted, got):
    return (
        not isinstance(wanted, Failed) and wanted != got and not (isinstance(got, Failed) and got.is_refusal)
    )


def _size(case):
    return sum(len(case.body.text(each)) for each in ("", "functions", "states", "locals")) + len(case.frames)


def shrunk(oracle, switch, layout, case, wanted, got, rounds):
    """Each round tries as many smaller cases as go into one compile. Returns the last, with the frames it wants."""
    tried = set()
    for _ in range(rounds):
        smaller = [replace(case, body=each) for each in case.body.smaller()]
        if not isinstance(got, Failed):
            first = next(n for n, pair in enumerate(zip(wanted, got, strict=True)) if pair[0] != pair[1])
            smaller += [replace(case, frames=case.frames[start : first + 1]) for start in (0, first)]
        untried = [each for each in dict.fromkeys(smaller) if each not in tried and _size(each) < _size(case)]
        candidates = sorted(untried, key=_size)[:CASES_A_COMPILE]
        if not candidates:
            break
        tried.update(candidates)
        results = zip(candidates, oracle.run(layout, candidates), switch.run(layout, candidates), strict=True)
        case, wanted, got = next((each for each in results if _is_wrong(*each[1:])), (case, wanted, got))
    return case, wanted


def _keep(path, switch, layout, case, wanted):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.with_suffix(".p4").write_text(switch.source(layout, [case]))
    lines = [f"# p4fleet test {path.name}.p4 {path.name}.stf --command '{switch.command}'"]
    for sent, (port, came) in zip(case.frames, wanted, strict=True):
        lines += [
            f"packet 0 {programs.frame(0, sent).hex()}",
            f"expect {port} {programs.frame(0, came).hex()} $",
        ]
    path.with_suffix(".stf").write_text("\n".join([*lines, ""]))


def compare(oracle, switches, seed, tallies, findings, count=CASES_A_COMPILE, rounds=30):
    """One compile's worth of cases. What the oracle cannot run is left out."""
    draw = random.Random(seed)
    layout = generate.layout(draw)
    cases = [generate.case(draw, layout) for _ in range(count)]
    answered = list(zip(cases, oracle.run(layout, cases), strict=True))
    for _, wanted in answered:
        if isinstance(wanted, Failed):
            print(f"{seed}: the oracle cannot run a case: {wanted.message[:300]}")
    known = [(case, wanted) for case, wanted in answered if not isinstance(wanted, Failed)]
    for switch in switches:
        tally, results = tallies[switch.command], switch.run(layout, [case for case, _ in known])
        for n, ((case, wanted), got) in enumerate(zip(known, results, strict=True)):
            if _is_wrong(wanted, got):
                tally.wrong, tally.in_a_row = tally.wrong + 1, 0
                path = findings / f"{Path(switch.command.split()[0]).stem}-{seed}-{n}"
                _keep(path, switch, layout, *shrunk(oracle, switch, layout, case, wanted, got, rounds))
                print(f"{seed}: {switch.command} differs from the oracle; see {path}.stf")
            elif isinstance(got, Failed):
                tally.refusals[got.message[:300]] += 1
            else:
                tally.right, tally.in_a_row = tally.right + 1, tally.in_a_row + 1


def _at_hand(fleet):
    names = {name for node in fleet.list(kinds.P4NODE) for name in node["status"].get("compilers", {})}
    return [T4P4S] * (T4P4S.split()[0].removeprefix("./") in names) + sorted(
        each for each in names if "dpdk" in each
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--first", type=int, default=0, help="the number of the seed's first compile")
    parser.add_argument("--programs", type=int, default=1000, help="stop once so many in a row are right")
    parser.add_argument("--switch", action="append", help="a compilerCommand; by default, all at hand")
    parser.add_argument("--shrink", type=int, default=30, help="the most rounds for each difference")
    parser.add_argument("--dir", type=Path, help="of a local cluster that runs; by default, a throwaway one")
    parser.add_argument("--findings", type=Path, default=Path(tempfile.gettempdir()) / "differential")
    given = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    with ExitStack() as stack:
        folder = given.dir or stack.enter_context(
            running_cluster(stack.enter_context(tempfile.TemporaryDirectory()), 1)
        )
        fleet = Fleet(Path(folder), Fleet(Path(folder)).new_namespace())
        oracle = Switch(fleet, BMV2, is_oracle=True)
        switches = [Switch(fleet, each) for each in given.switch or _at_hand(fleet)]
        tallies, end = {each.command: Tally() for each in switches}, time.monotonic() + 60 * given.minutes
        for number in itertools.count(given.first):
            switches = [each for each in switches if tallies[each.command].in_a_row < given.programs]
            if not switches or time.monotonic() > end:
                break
            compare(oracle, switches, f"{given.seed}-{number}", tallies, given.findings, rounds=given.shrink)
            print(f"{given.seed}-{number}: " + "; ".join(f"{name}: {each}" for name, each in tallies.items()))
    for name, tally in tallies.items():
        print(f"\n{name}: {tally}")
        for message, count in tally.refusals.most_common(10):
            print(f"  {count} refused: {message}")
    return 0 if tallies and all(each.passes for each in tallies.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
