"""The example that numbers its frames, on each switch."""

import json

import pytest
from finsy import Action, Match, P4TableEntry

from p4fleet_api.kube import kinds
from p4fleet_cli.terminal import EXAMPLES
from tests.e2e.harness import BMV2, T4P4S, needs_bmv2, needs_p4c_dpdk, needs_t4p4s

SWX, P4C_DPDK = "p4fleet-swxc", "p4c-dpdk --arch psa"
SPEC, PSA, V1MODEL = (
    (EXAMPLES / "sequence" / name).read_text() for name in ("psa.spec", "psa.p4", "v1model.p4")
)
TEXTS = {SWX: SPEC, P4C_DPDK: PSA, BMV2: V1MODEL, T4P4S: V1MODEL}
on_each_switch = pytest.mark.parametrize(
    "command",
    [
        SWX,
        pytest.param(P4C_DPDK, marks=needs_p4c_dpdk),
        pytest.param(BMV2, marks=needs_bmv2),
        pytest.param(T4P4S, marks=needs_t4p4s),
    ],
)


def numbers(traffic):
    """Those that the program gave to the frames so far. The traffic ends."""
    assert (gaps := traffic.gaps()) == [], gaps
    traffic.__exit__()
    return sorted(int(each[0].replace(":", "")[4:], 16) for each in traffic.received.values())


def assert_unbroken(traffic):
    given = numbers(traffic)
    assert given == list(range(given[0], given[0] + len(given)))


def barring(number):
    return P4TableEntry("barred", match=Match(dstAddr=number), action=Action("deny"))


def held(fleet, part, name="stamp"):
    """The cells or entries that `p4fleet read` shows."""
    readout = json.loads(fleet.cli("read", name, part, "-n", fleet.namespace, "-o", "json"))
    (found,) = (each for kind in ("tables", "counters", "registers") for each in readout.get(kind, ()))
    return [each for each in found.get("cells", found.get("entries")) if not each.get("default")]


def warnings(fleet, name="stamp"):
    """Not those of an earlier program of that name."""
    events = fleet.list(kinds.EVENT, fieldSelector=f"involvedObject.uid={fleet.get(name)['metadata']['uid']}")
    return [f"{each['reason']}: {each['message']}" for each in events if each["type"] == "Warning"]
