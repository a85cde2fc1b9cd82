import json

import pytest
from typer.testing import CliRunner

from p4fleet_cli import manifests
from p4fleet_cli.main import app


@pytest.mark.parametrize(
    ("line", "command"),
    [
        ('#include "pna.p4"', "p4c-dpdk --arch pna"),
        ("#include <bmv2/psa.p4>", "p4c-dpdk --arch psa"),
        (" # include <dpdk/psa.p4>", "p4c-dpdk --arch psa"),
        ("/*\n#include <psa.p4>\n*/", "./t4p4s.sh model=v1model"),
        ('#include "my_psa.p4"', "./t4p4s.sh model=v1model"),
    ],
)
def test_the_compiler_is_chosen_by_the_architecture_that_is_included(tmp_path, line, command):
    (path := tmp_path / "a.p4").write_text(line)
    assert manifests.make(path, None, None).program["spec"]["compilerCommand"] == command


@pytest.mark.parametrize(
    ("name", "text", "given", "commands"),
    [
        ("a.p4", "control c(inout h x) {}", None, ("./t4p4s.sh model=v1model", "p4c-bm2-ss")),
        ("a.p4", "control ingress {}", None, ("./t4p4s.sh model=v1model vsn=14", "p4c-bm2-ss --std p4-14")),
        ("a.p4", "// control ingress {}", "p4c", ("p4c", None)),
        ("a.p4_14", "", "p4c -b bmv2", ("p4c -b bmv2 --std p4-14", None)),
        ("a.p4_14", "", "p4c-bm2-ss --p4v 14", ("p4c-bm2-ss --p4v 14", None)),
        ("a.p4", "#include <psa.p4>", None, ("p4c-dpdk --arch psa", None)),
    ],
)
def test_bmv2_is_the_second_choice_and_each_gets_its_flag_for_p4_14(tmp_path, name, text, given, commands):
    (path := tmp_path / name).write_text(text)
    made = manifests.make(path, None, None, compilerCommand=given)
    assert (made.program["spec"]["compilerCommand"], made.fallback) == commands


@pytest.mark.parametrize(
    ("flags", "fields"),
    [
        (["--cores", "2", "--cpu-port", "255"], {"resources": {"cores": 2}, "cpuPort": 255}),
        (["--cores", "100m", "--virtual-ports", "3"], {"resources": {"cores": "100m"}, "virtualPorts": 3}),
        (["--ports", "", "--virtual-ports", "3"], {"portCount": 0, "virtualPorts": 3}),
    ],
)
def test_each_flag_sets_its_field_and_no_other(tmp_path, flags, fields):
    (path := tmp_path / "a.spec").write_text("")
    printed = CliRunner().invoke(app, ["run", str(path), "--dry-run", "-o", "json", *flags]).stdout
    spec = json.loads(printed)["items"][-1]["spec"]
    assert {name: spec[name] for name in spec.keys() - {"source", "compilerCommand"}} == fields
