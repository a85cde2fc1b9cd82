"""A moment of the fuzzer, and what longer runs have found."""

from itertools import islice

import pytest

from tests.fuzz.fuzz import findings, outcome
from tests.fuzz.parsers import CLI, JSON, PARSERS, YAML

SPEC = PARSERS["spec"].seeds[0]
ALIASES = "".join(f"  a{n}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(40))
MERGES = "".join(f"  a{n}: &a{n + 1} {{<<: [*a{n}, *a{n}, *a{n}]}}\n" for n in range(40))
ENTRY = "tableEntries: [{table: acl, action: drop, match: {range: *a40}}]"
FOUND = [
    *(("quantity", text) for text in ("10e999999", "1e900001", "Infinity", "NaN", "-1")),
    *(
        ("yaml", YAML.replace("port: 1", f"port: {text}"))
        for text in (
            "9" * 25,
            "9" * 5000,
            "2020-13-45",
            "!!bool x",
            "!!int ''",
            "0x_",
            "\x01",
            '"\\ud800"',
            '"\\U99999999"',
        )
    ),
    ("yaml", f"x:\n  a: &a0 [1]\n{ALIASES}{ENTRY}"),
    ("yaml", f"x:\n  a: &a0 {{b: 1}}\n{MERGES}{ENTRY}"),
    ("yaml", "[" * 30_000),
    ("json", JSON.replace("64", "9" * 5000)),
    ("json", JSON.replace("In.acl", "\\ud800")),
    ("cli", CLI.replace(" 7", " " * 100_000 + "7")),
    ("value", "1" + " " * 100_000 + "2"),
    ("spec", "\n" * 100_000 + SPEC),
    ("spec", SPEC.replace("args none \n", "args" + " " * 10_000 + "x\n")),
    ("spec", SPEC.replace("instanceof metadata_t", "instanceof absent")),
    ("spec", SPEC.replace(" wildcard", "")),
]


@pytest.mark.parametrize("name", PARSERS)
def test_each_seed_is_valid_and_its_mutants_are_read_or_refused(name):
    assert {outcome(PARSERS[name], seed) for seed in PARSERS[name].seeds} == {(False, "accepted")}
    assert list(filter(None, islice(findings(name, seed=0), 100))) == []


@pytest.mark.parametrize(("name", "text"), FOUND, ids=[f"{name}-{n}" for n, (name, _) in enumerate(FOUND)])
def test_what_once_broke_a_parser_is_read_or_refused(name, text):
    is_finding, place = outcome(PARSERS[name], text)
    assert not is_finding, place
