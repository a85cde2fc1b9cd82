"""Puts cases into one program, in which the EtherType chooses among them, as a compile costs more than a case."""

import re
from pathlib import Path
from string import Template

_HERE = Path(__file__).parent
_FIRST_TYPE = 0xA000  # No protocol has these, so the kernel leaves the frames alone.


def frame(position, payload):
    return bytes.fromhex("020000000002 020000000001") + (_FIRST_TYPE + position).to_bytes(2) + payload


def blamed(message):
    """The positions of the cases that an error or a refusal names."""
    lines = (each for each in message.splitlines() if "warning:" not in each)
    return {int(number) for each in lines for number in re.findall(r"\bcase(\d+)\.p4", each)}


def source(architecture, has_loops, layout, cases):
    def section(name):
        texts = [each.body.text(name).replace("$", f"c{n}_") for n, each in enumerate(cases)]
        return [
            f'\n#line 1 "case{n}.p4"\n{each}' if each and cases[1:] else each for n, each in enumerate(texts)
        ]

    def fields(types):
        return " ".join(f"{type} {name};" for name, type in types.items())

    common = Template((_HERE / "common.p4").read_text()).substitute(
        {name: "".join(section(name)) for name in ("functions", "states", "locals")},
        data=fields(layout.data),
        extra=fields(layout.extra),
        meta=fields(layout.meta),
        zeros=" ".join(f"meta.{name} = 0;" for name in layout.meta),
        starts=" ".join(f"{_FIRST_TYPE + n:#x}: c{n}_start;" for n in range(len(cases))),
        bodies=" else ".join(
            f"if (hdr.ethernet.which == {_FIRST_TYPE + n:#x}) {{\n{body}}}"
            for n, body in enumerate(section(""))
        ),
    )
    loops = "#define HAS_LOOPS\n" * has_loops
    return Template((_HERE / f"{architecture}.p4").read_text()).substitute(common=loops + common)
