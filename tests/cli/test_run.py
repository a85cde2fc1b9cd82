import pytest

from p4fleet_cli import manifests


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
