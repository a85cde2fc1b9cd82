"""A compiler may have libraries outside the system's folders, as a p4c with conda's protobuf does."""

import asyncio
import subprocess

import pytest

from p4fleet_agent.hosts.local import LocalHost
from p4fleet_agent.hosts.sandbox import SYSTEM_PATH, Root, Sandboxed, in_place
from p4fleet_agent.hosts.shell import Shell
from p4fleet_cli import prerequisites

pytestmark = pytest.mark.skipif(bool(prerequisites.missing_for_cluster()), reason="needs `make setup`")


@pytest.mark.parametrize("search_path", ["{prefix}/my lib", "$ORIGIN/../my lib"])
def test_a_program_runs_in_a_sandbox_that_shows_the_folders_of_its_libraries(tmp_path, search_path):
    def build(output, code, *options):
        output.parent.mkdir()
        subprocess.run(["gcc", "-o", output, "-x", "c", "-", *options], input=code.encode(), check=True)

    def status(*shown):
        return subprocess.run(Sandboxed((str(program),), tools=in_place(*shown)).command_line()).returncode

    library, program = tmp_path / "my lib/libseven.so", tmp_path / "bin/program"
    build(library, "int seven(void) { return 7; }", "-shared")
    linking = [f"-L{library.parent}", "-lseven", f"-Wl,-rpath,{search_path.format(prefix=tmp_path)}"]
    build(program, "int seven(void); int main(void) { return seven(); }", *linking)

    folders = asyncio.run(Shell(LocalHost(SYSTEM_PATH), Root()).library_folders(str(program)))
    assert folders == (str(library.parent),)
    assert (status(str(program)), status(str(program), *folders)) == (127, 7)
