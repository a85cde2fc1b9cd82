import asyncio
import os
import shutil

import pytest

from p4fleet_agent.errors import DeployError
from p4fleet_agent.hosts.local import LocalHost
from p4fleet_agent.hosts.sandbox import Root
from p4fleet_agent.hosts.shell import Shell
from p4fleet_agent.targets.t4p4s import internals
from tests.e2e.harness import needs_t4p4s


def check(checkout):
    asyncio.run(internals.check(str(checkout), Shell(LocalHost(os.environ["PATH"]), Root())))


def test_a_checkout_without_our_files_is_refused_with_the_commits_that_work(tmp_path):
    with pytest.raises(
        DeployError, match=r"differs in meson.build.base and \d+ more files; check out t4p4s 7cd5bac"
    ):
        check(tmp_path)


@needs_t4p4s
def test_only_a_change_to_what_we_rely_on_counts(tmp_path):
    shutil.copytree(f"{os.environ['T4P4S_DIR']}/src", tmp_path / "src")
    shutil.copy(f"{os.environ['T4P4S_DIR']}/meson.build.base", tmp_path)
    (tmp_path / "src/hardware_dep/shared/util_debug.c").write_text("")
    relied_on = tmp_path / "src/hardware_dep/dpdk/includes/dpdk_tables.h"
    relied_on.write_bytes(relied_on.read_bytes().replace(b"\n", b"\r\n"))
    check(tmp_path)

    relied_on.write_text(relied_on.read_text().replace("uint8_t**", "uint16_t**"))
    with pytest.raises(DeployError, match=r"differs in src/hardware_dep/dpdk/includes/dpdk_tables.h;"):
        check(tmp_path)
