import pytest

from p4fleet_api.resources.command import CompilerCommand


@pytest.mark.parametrize(
    "text",
    [
        "./t4p4s.sh model=v1model dbg",
        "t4p4s.sh   model=v1model\tdbg\n",
        "/home/me/t4p4s/t4p4s.sh model='v1model' \"dbg\"",
        "sudo ./t4p4s.sh model=v1model dbg",
        "/usr/bin/sudo -E ./t4p4s.sh model=v1model dbg",
        "./t4p4s.sh \\\n  model=v1model \\\r\n  dbg\r\n",
        "./t4p4s.sh \\ model=v1model \\ dbg",  # What YAML's folded style makes of continuations.
        "\ufeff./t4p4s.sh model=v1model dbg",
    ],
)
def test_a_command_as_people_type_it_reads_as_the_clean_one(text):
    assert CompilerCommand.parse(text) == CompilerCommand("t4p4s.sh", ("model=v1model", "dbg"))


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("./t4p4s.sh model='v1model", "close each quote"),
        (" \n", "must start with the compiler"),
        ("sudo -u root ./t4p4s.sh", "must start with the compiler"),
        ("P4C=/opt/p4c ./t4p4s.sh", "belong to the node's settings"),
    ],
)
def test_an_unclear_command_says_what_to_write(text, said):
    with pytest.raises(ValueError, match=said):
        CompilerCommand.parse(text)
