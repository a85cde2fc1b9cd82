"""A target is a compiler and a driver. Both only build command lines and text; others run them."""

from p4fleet_agent.targets import native
from p4fleet_agent.targets.base import Compiler
from p4fleet_agent.targets.bmv2.compiler import P4cBm2, P4cDriver, SimpleSwitch
from p4fleet_agent.targets.swx.p4c_dpdk import P4cDpdk
from p4fleet_agent.targets.swx.swxc import Swxc
from p4fleet_agent.targets.t4p4s.compiler import T4p4s
from p4fleet_api.resources.program_spec import COMPILED_JSON

FAMILIES: dict[str, type[Compiler]] = {
    "t4p4s.sh": T4p4s,
    "p4c-dpdk": P4cDpdk,
    "p4fleet-swxc": Swxc,
    "p4c-bm2-ss": P4cBm2,
    "p4c": P4cDriver,
    COMPILED_JSON: SimpleSwitch,
}
OWN_COMMANDS = (str(native.swx_kit()),)  # The folders of those that p4fleet has built on this machine.
