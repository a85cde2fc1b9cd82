import pytest

from p4fleet_agent.errors import DeployError
from p4fleet_agent.targets.t4p4s.options import checked, for_compiler, from_examples_cfg, relevant_rules


def test_phases_and_the_example_are_taken_and_the_rest_is_passed_on():
    words = ["::calc", "model=v1model", "p4", "c", "run", "x_hash", "tablemax=100", "cflags+=-DX"]
    assert list(checked(words, {"cflags"})) == [
        "dbg",
        "model=v1model",
        "x_hash",
        "tablemax=100",
        "cflags+=-DX",
    ]


@pytest.mark.parametrize(
    ("word", "said"),
    [
        ("cores=2", "resources.cores"),
        ("hugemb=256", "resources.hugepages"),
        ("ports=2x2", "portCount or ports"),
        ("cflags+=-fplugin=x", "allowed words are model"),
        ("dbg -> cflags+=x", "not allowed"),
        ("%calc", "not allowed"),
        ("^dbg", "not allowed"),
        ("model+=x", "must be model or model=VALUE"),
        ("model=v1model'", "only letters"),
        ("model=v1model\ncflags=x", "only letters"),
        ("examples/calc.p4", "spec.source"),
    ],
)
def test_no_word_is_ignored(word, said):
    with pytest.raises(DeployError, match=said):
        list(checked([word], ()))


def test_an_examples_own_options_apply_but_not_those_about_the_machine():
    cfg = "@nic arch=dpdk hugemb=4096\n@big tablemax=9 ; a comment\nmine @nic @big x_hash\nmine@test dbg\nmine-too lto\n"
    assert from_examples_cfg(cfg, "mine") == ["tablemax=9", "x_hash"]


def test_only_rules_that_cannot_fire_are_dropped():
    kept = [
        "model=psa -> cflags += -DPSA",
        "dbg=on -> macro = X",
        "macro -> cflags += -D${macro}",
        "variant -> p4opts += -x",
    ]
    dropped = [
        "; comment",
        "model=v1model -> cflags += -DV1",
        "lto -> cflags += -flto",
        "dbg -> ealopts += -v",
    ]
    assert relevant_rules("\n".join(dropped + kept), ["model=psa", "dbg"]).splitlines() == kept
    assert relevant_rules("a form = unknown to us", []) == "a form = unknown to us"


def test_neighbours_that_append_to_one_list_become_one_rule():
    rules = [
        "model -> srcs += a.c",
        "model  -> srcs += ${model}.c",
        "model -> hdrs += a.h",
        "model -> srcs += b.c",
    ]
    assert relevant_rules("\n".join(rules), ["model=psa"]).splitlines() == [
        "model -> srcs += a.c ${model}.c",
        *rules[2:],
    ]


@pytest.mark.parametrize(
    ("program", "words", "version"),
    [("program.p4", [], 16), ("program.p4_14", [], 14), ("program.p4", ["vsn=14"], 14)],
)
def test_the_compilers_options_are_foreseen_from_the_rules(program, words, version):
    rules = "variant -> p4opts += --p4incdir=a\nmodel -> cflags += -DX\nmodel=psa -> p4opts += --p4opt=B --p4opt=C\n"
    expected = f"--p4incdir=a --p4opt=B --p4opt=C {program} --p4v {version}"
    assert for_compiler(program, rules, ["model=psa", *words]) == expected
