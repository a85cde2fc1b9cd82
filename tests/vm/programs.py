"""What the tests run on each of the two DPDK switches."""

from typing import NamedTuple

import pytest

from p4fleet_cli.terminal import EXAMPLES
from tests.e2e.harness import SPEC, T4P4S, V1MODEL, needs_t4p4s


class Programs(NamedTuple):
    command: str
    stamp: str
    l2fwd: str


SWX = Programs("p4fleet-swxc", SPEC, (EXAMPLES / "l2fwd/psa.spec").read_text())
_T4P4S = Programs(T4P4S, V1MODEL, (EXAMPLES / "l2fwd/v1model.p4").read_text())
on_both_switches = pytest.mark.parametrize(
    "programs", [pytest.param(SWX, id="swx"), pytest.param(_T4P4S, id="t4p4s", marks=needs_t4p4s)]
)


def on(ports, programs=SWX, **resources):
    """The arguments that deploy the stamp program."""
    return {
        "text": programs.stamp,
        "compilerCommand": programs.command,
        "ports": list(ports),
        "resources": {"hugepages": "128Mi"} | resources,
    }
