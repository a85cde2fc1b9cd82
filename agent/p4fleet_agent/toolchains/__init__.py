"""A toolchain knows one family of compilers and their switch. It builds command lines; others run them."""

from p4fleet_agent.toolchains.base import Toolchain
from p4fleet_agent.toolchains.p4c_dpdk import P4cDpdk
from p4fleet_agent.toolchains.swx import Swxc
from p4fleet_agent.toolchains.t4p4s import T4p4s

FAMILIES: dict[str, type[Toolchain]] = {"t4p4s.sh": T4p4s, "p4c-dpdk": P4cDpdk, "p4fleet-swxc": Swxc}
