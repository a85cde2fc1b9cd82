import asyncio
import os

import pytest

from p4fleet_agent.build import compilers
from p4fleet_agent.wire import T4P4S_VARIABLES
from p4fleet_cli import doctor, prerequisites, trials
from p4fleet_cli.terminal import Failure
from tests.e2e.harness import needs_bmv2


def findings():
    async def gather():
        return {finding.name: finding async for finding in doctor.examine_here()}

    return asyncio.run(gather())


@pytest.fixture
def old_dpdk(tmp_path, monkeypatch):
    """As pkg-config sees the one that t4p4s's bootstrap installs."""
    (tmp_path / "libdpdk.pc").write_text("Name: DPDK\nDescription: old\nVersion: 22.03.0\n")
    monkeypatch.setenv("PKG_CONFIG_PATH", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(compilers, "OWN_COMMANDS", ())  # Or it would find the switch that `make setup` built.
    for name in T4P4S_VARIABLES:
        monkeypatch.delenv(name, raising=False)


@needs_bmv2
def test_an_old_dpdk_is_no_obstacle_beside_another_toolchain(old_dpdk):
    asyncio.run(prerequisites.provide_a_switch())

    found = findings()
    assert "22.11 or later, and this is 22.03.0" in found["p4fleet-swxc"].detail
    assert [name for name, finding in found.items() if finding.ok is False] == []


def test_an_old_dpdk_is_named_where_there_is_no_other_toolchain(old_dpdk, monkeypatch):
    monkeypatch.setenv("PATH", os.defpath)
    if asyncio.run(compilers.on_this_machine()).found:
        pytest.skip("a toolchain is installed in the system's own folders")

    with pytest.raises(Failure, match=r"needs DPDK 22\.11 or later"):
        asyncio.run(prerequisites.provide_a_switch())
    assert findings()["p4fleet-swxc"].ok is False


@pytest.mark.skipif(bool(prerequisites.missing_for_cluster()), reason="needs `make setup`")
def test_the_packet_socket_trial_fails_in_a_sandbox_that_gets_no_capability(monkeypatch):
    assert trials.packet_socket_fault() is None

    line_of = trials.Sandboxed.command_line
    monkeypatch.setattr(
        trials.Sandboxed,
        "command_line",
        lambda self: [word.replace("NET_RAW", "CHOWN") for word in line_of(self)],
    )
    assert trials.sandbox_fault() is None
    assert "Operation not permitted" in trials.packet_socket_fault()


@pytest.mark.parametrize(
    ("value", "cure"), [("1", "apparmor_restrict_unprivileged_userns=0"), ("0", "allow user")]
)
def test_apparmor_is_blamed_only_where_it_restricts(tmp_path, value, cure):
    (tmp_path / "kernel").mkdir()
    (tmp_path / "kernel/apparmor_restrict_unprivileged_userns").write_text(f"{value}\n")
    assert cure in trials.cure(tmp_path)


@needs_bmv2
@pytest.mark.parametrize("has_it", [True, False])
def test_a_p4c_that_was_built_without_p4_14_is_named(tmp_path, monkeypatch, has_it):
    lack = "" if has_it else '[ "$2" != p4-14 ] || { echo "error: Illegal language version $2" >&2; exit 1; }'
    (tmp_path / "p4c-bm2-ss").write_text(f"#!/bin/sh\n{lack}\necho Version 1.2.5\n")
    (tmp_path / "p4c-bm2-ss").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    assert ("built without P4-14" not in findings()["p4c-bm2-ss"].detail) == has_it
