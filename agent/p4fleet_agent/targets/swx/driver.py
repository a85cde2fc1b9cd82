"""Launches our SWX switch."""

from dataclasses import dataclass

from p4fleet_agent.hosts.sandbox import Root, Sandboxed, in_place
from p4fleet_agent.targets.base import ARTIFACT, P4INFO, Compiled, Driver, Launch, SparePlan
from p4fleet_agent.targets.dpdk import eal
from p4fleet_agent.targets.swx import const_entries
from p4fleet_agent.targets.swx.encoder import SwxEncoder

LIBRARY, SPEC = "pipeline.so", "pipeline.spec"


@dataclass(frozen=True)
class SwxDriver(Driver):
    kit: str
    dpdk_library: str
    root: Root

    reads = (SPEC, P4INFO, const_entries.FILE)

    def command(self, launch: Launch) -> Sandboxed:
        argv = [f"{self.kit}/p4fleet-swx", f"{ARTIFACT}/{LIBRARY}", *eal.devices(launch)]
        return eal.sandboxed(launch, argv, f"{self.kit}/preload.so", self.root, in_place(self.kit))

    def spare(self, launch: Launch) -> SparePlan:
        command = eal.as_spare(self.command(launch), launch, f"{self.kit}/p4fleet-spare")
        return SparePlan(command, (self.kit, self.dpdk_library))

    def encoder(self, compiled: Compiled) -> SwxEncoder:
        files = compiled.files
        return SwxEncoder(files[SPEC], files[P4INFO], files.get(const_entries.FILE, ""))
