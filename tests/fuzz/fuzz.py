"""`make fuzz`: mutates valid texts from a seed. Any error but the parser's own is a finding, as is a slow parse."""

import argparse
import random
import re
import signal
import sys
import time
import traceback
from collections import Counter
from pathlib import Path

from tests.fuzz.parsers import PARSERS

SLOW_SECONDS = 2  # Of CPU time, so that a busy machine finds nothing.
AWKWARD = [
    *"0 -1 08 0x 0b 1_ _ 1.5 1e999999 e-999999999 NaN Infinity .inf null true ~ = << * ? 2020-13-45 ² ٣ é".split(),  # noqa: SIM905
    *"{ } [ ] ( ) [] {} , : ; # // / \\ ' \" &&& -> => | - --- % &a *a *route size key table struct".split(),  # noqa: SIM905
    *(f"!!{tag} " for tag in ("int", "float", "bool", "binary", "set", "timestamp", "omap", "str", "map")),
    *(
        " ",
        "\t",
        "\n",
        "\r",
        "\0",
        "\ufeff",
        "\x85",
        '"\\ud800"',
        "\\U99999999",
        "{1000}",
        "9" * 25,
        "9" * 5000,
    ),
]
_PIECE = re.compile(r"\w+|\s+|.", re.DOTALL)


class TooSlow(BaseException):
    """No parser may take it for an error of its input."""


def mutated(draw, text, other, longest):
    pieces = _PIECE.findall(text)
    for _ in range(draw.choice([1, 1, 1, 2, 3, 6])):
        start = draw.randint(0, len(pieces))
        span = slice(start, start + draw.choice([0, 1, 1, 1, 2, 3, 10]))
        match draw.choices(["awkward", "delete", "borrow", "character", "repeat"], [50, 15, 25, 9, 1])[0]:
            case "awkward":
                pieces[span] = [draw.choice(AWKWARD)]
            case "delete":
                del pieces[span]
            case "borrow":
                theirs = _PIECE.findall(other)
                pieces[span] = theirs[draw.randint(0, len(theirs)) :][: draw.choice([1, 1, 3, 20])]
            case "character":
                pieces[span] = [chr(draw.randrange(draw.choice([0x80, 0xD800])))]
            case "repeat":
                part = "".join(pieces[span]) or draw.choice(AWKWARD)
                pieces[span] = [part * (longest // draw.choice([2, 16, 256]) // len(part))]
    return "".join(pieces)[:longest]


def outcome(parser, text):
    """Whether it is a finding, and where the parser stopped."""

    def interrupt(*_):
        raise TooSlow

    signal.signal(signal.SIGPROF, interrupt)
    try:
        signal.setitimer(signal.ITIMER_PROF, SLOW_SECONDS)
        try:
            parser.read(text)
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
    except (Exception, TooSlow) as error:
        places = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)]
        file, line = [each for each in places if re.search(r"/p4fleet_\w+/|/fuzz/parsers", each[0])][-1]
        is_own = isinstance(error, parser.refusal) and not re.search("[\ud800-\udfff]", str(error))
        gist = " ".join(re.findall("[a-z]+", str(error))[-2:]) if is_own else ""
        return not is_own, f"{type(error).__name__} at {Path(file).name}:{line} {gist}"
    return False, "accepted"


def findings(name, seed):
    """Yields None for each text that is no finding. One that gets somewhere new is mutated further."""
    parser, draw, seen = PARSERS[name], random.Random(f"{name} {seed}"), set()
    texts = list(parser.seeds)
    while True:
        start = draw.choice(draw.choice([parser.seeds, texts]))
        text = mutated(draw, start, draw.choice(texts), parser.longest)
        is_finding, place = outcome(parser, text)
        is_new = place not in seen
        seen.add(place)
        if is_new and not is_finding and len(text) < 4096:
            texts.append(text)
        yield (place, text) if is_finding and is_new else None


def main():
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--minutes", type=float, default=60)
    options.add_argument("--seed", type=int, default=1)
    options.add_argument("parsers", nargs="*", default=list(PARSERS))
    arguments = options.parse_args()
    runs = {name: findings(name, arguments.seed) for name in arguments.parsers}
    tried, spent, found, started, told = Counter(), dict.fromkeys(runs, 0.0), 0, time.monotonic(), 0
    while told < arguments.minutes:
        name, before = min(spent, key=spent.get), time.process_time()
        if finding := next(runs[name]):
            found += 1
            print(f"FINDING in {name}: {finding[0]}\n  {finding[1]!r}", flush=True)
        tried[name] += 1
        spent[name] += time.process_time() - before
        if (minutes := (time.monotonic() - started) / 60) >= min(told + 1, arguments.minutes):
            told, cpu = minutes, time.process_time() / 60
            print(f"{minutes:.1f} min, {cpu:.1f} of CPU: {found} findings in {dict(tried)}", flush=True)
    sys.exit(bool(found))


if __name__ == "__main__":
    main()
