"""A toolchain is tried again only when it may have changed."""

import asyncio

import pytest

from p4fleet_agent.build import compilers
from p4fleet_agent.hosts.local import LocalHost
from p4fleet_agent.hosts.sandbox import SYSTEM_PATH, Root
from p4fleet_agent.settings import Settings
from p4fleet_agent.targets import base
from p4fleet_api.resources.node import NodeSpec


@pytest.fixture
def examine(tmp_path, monkeypatch):
    """On a machine whose one compiler is the file `compiler`. What it finds is a new object each time."""

    class Family:
        @classmethod
        async def detect(cls, name, site):
            if not (tmp_path / "compiler").exists():
                raise base.missing("it is not there")
            return cls()

        async def identity(self):
            return (tmp_path / "compiler").read_text()

    monkeypatch.setattr(compilers, "FAMILIES", {"cc": Family})
    (tmp_path / "bin").mkdir()
    host = LocalHost(f"{tmp_path}/bin:{SYSTEM_PATH}")
    return lambda earlier: asyncio.run(compilers.examine(host, Root(), Settings(), NodeSpec(), earlier))


def test_a_compiler_that_was_lacking_is_found_and_then_not_tried_again(examine, tmp_path):
    bare = examine(None)
    (tmp_path / "compiler").write_text("1")
    found = examine(bare)
    assert (bare.lacking, list(found.found)) == ({"cc": "it is not there"}, ["cc"])
    assert examine(examine(found)).found == found.found


@pytest.mark.parametrize("changed", ["compiler", "bin/clang"])
def test_it_is_tried_again_when_its_files_or_the_commands_change(examine, tmp_path, changed):
    (tmp_path / "compiler").write_text("1")
    before = examine(None)
    (tmp_path / changed).write_text("2")
    assert examine(before).found["cc"] is not before.found["cc"]
