import pytest

from p4fleet_agent.build.source import Source
from p4fleet_agent.errors import DeployError


def source(**files):
    return Source.of(
        "main", {name: text if isinstance(text, bytes) else text.encode() for name, text in files.items()}
    )


@pytest.mark.parametrize("saved", ["a\r\n// é\r\n", "\ufeffa\n// é\n", "a\r// é", "a\n// é\n\n"])
def test_how_a_file_was_saved_does_not_change_it(saved):
    assert source(main=saved) == source(main="a\n// é\n")


def test_an_edit_of_an_include_changes_the_hash():
    assert source(main='#include "b"', b="1").hash != source(main='#include "b"', b="2").hash


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({"main": '#include "/etc/shadow"'}, "leads outside"),
        ({"main": "  # include </dev/zero>"}, "leads outside"),
        ({"main": '#include "b"', "b": '#include "x/../../y"'}, "b: #include"),
        ({"main": '#include "main"'}, r"circle \(main -> main\)"),
        ({"main": '#include "b"', "b": '#include "./main"'}, "circle"),
        ({"main": "text".encode("utf-16")}, "save it as UTF-8"),
        ({"main": '#include "a;b"', "a;b": ""}, "rename"),
    ],
)
def test_a_source_that_cannot_work_is_refused_with_its_cause(files, said):
    with pytest.raises(DeployError, match=said):
        source(**files)


def test_a_program_may_have_the_name_of_its_architectures_file():
    assert Source.of("psa.p4", {"psa.p4": b"#include <psa.p4>"}).main == "psa.p4"


def test_guarded_circles_and_comments_are_fine():
    files = {
        "main": '/*\n#include "/old"\n*/\n#include "b"\n// #include "/x"',
        "b": '#pragma once\n#include "b"',
    }
    assert source(**files).files.keys() == files.keys()
