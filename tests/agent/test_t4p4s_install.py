import asyncio
import os
import shutil
from pathlib import Path

import pytest

from p4fleet_agent.errors import DeployError
from p4fleet_agent.hosts.local import LocalHost
from p4fleet_agent.hosts.sandbox import SYSTEM_PATH, Root
from p4fleet_agent.hosts.shell import Shell
from p4fleet_agent.targets.base import Site
from p4fleet_agent.targets.t4p4s import install
from p4fleet_api.resources.node import NodeSpec, T4p4sPaths
from tests.e2e.harness import needs_t4p4s

pytestmark = needs_t4p4s


def find(variables, file=None, path=SYSTEM_PATH):
    python = {"PYTHON3": os.environ.get("PYTHON3", "python3")}
    node = NodeSpec(t4p4s=T4p4sPaths(env_file=file))
    return asyncio.run(
        install.find("t4p4s.sh", Site(Shell(LocalHost(path), Root()), python | variables, node))
    )


@pytest.fixture
def bootstrapped(tmp_path):
    """The folder in which t4p4s's bootstrap has run, and the variables that it sets."""
    (tmp_path / "t4p4s").symlink_to(os.environ["T4P4S_DIR"])
    (tmp_path / "p4c").symlink_to(os.environ["P4C"])
    return {"DPDK_VSN": "22.03", "RTE_SDK": f"{tmp_path}/dpdk/", "P4C": f"{tmp_path}/p4c", "T4P4S": "t4p4s"}


def test_the_bootstraps_file_names_the_checkout_by_a_relative_path(bootstrapped, tmp_path):
    file = tmp_path / "t4p4s_envvars.sh"
    file.write_text("".join(f"export {name}={value}\n" for name, value in bootstrapped.items()))
    assert Path(find({}, str(file)).checkout).samefile(os.environ["T4P4S_DIR"])


def test_a_shell_that_has_sourced_the_bootstraps_file_needs_nothing_more(bootstrapped):
    assert Path(find(bootstrapped).checkout).samefile(os.environ["T4P4S_DIR"])


def test_a_packaged_p4c_is_found_by_its_prefix_or_on_the_path(tmp_path):
    (tmp_path / "bin").mkdir()
    shutil.copy(f"{os.environ['P4C']}/build/p4test", tmp_path / "bin")
    checkout = {"T4P4S_DIR": os.environ["T4P4S_DIR"]}

    by_prefix = find(checkout | {"P4C": str(tmp_path)})
    assert by_prefix == find(checkout, path=f"{tmp_path}/bin:{SYSTEM_PATH}")
    assert {f"{tmp_path}/bin/p4test", f"{tmp_path}/share/p4c"} <= set(by_prefix.mounts)


def test_a_p4test_that_is_linked_onto_the_path_is_followed_to_its_build_tree(tmp_path):
    (tmp_path / "p4test").symlink_to(f"{os.environ['P4C']}/build/p4test")
    checkout = {"T4P4S_DIR": os.environ["T4P4S_DIR"]}
    assert find(checkout, path=f"{tmp_path}:{SYSTEM_PATH}") == find(checkout | {"P4C": os.environ["P4C"]})


def test_a_folder_without_p4test_is_named(tmp_path):
    with pytest.raises(DeployError, match=f"there is no p4test in {tmp_path}/build or {tmp_path}/bin"):
        find({"T4P4S_DIR": os.environ["T4P4S_DIR"], "P4C": str(tmp_path)})
