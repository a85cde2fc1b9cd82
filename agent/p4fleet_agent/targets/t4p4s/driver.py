"""Launches the binary that t4p4s's script has built."""

from dataclasses import dataclass, replace

from p4fleet_agent.errors import DeployError
from p4fleet_agent.hosts.sandbox import Root, Sandboxed, in_place
from p4fleet_agent.ports.pci import is_pci, probe_order
from p4fleet_agent.targets.base import (
    ARTIFACT,
    KIT,
    P4INFO,
    TOOLS,
    Compiled,
    Driver,
    Launch,
    SparePlan,
)
from p4fleet_agent.targets.dpdk import eal
from p4fleet_agent.targets.t4p4s.encoder import T4p4sEncoder
from p4fleet_agent.targets.t4p4s.install import Installation
from p4fleet_agent.targets.t4p4s.options import controller_files_in, controller_in
from p4fleet_agent.targets.t4p4s.tables import Layout
from p4fleet_api.resources.conditions import Reason

_LAYOUT = "layout.json"


@dataclass(frozen=True)
class T4p4sDriver(Driver):
    installed: Installation

    reads = (P4INFO, _LAYOUT)
    polls = True

    def command(self, launch: Launch) -> Sandboxed:
        names = [port.name for port in launch.ports]
        if names != probe_order(names):
            message = f"t4p4s numbers ports as DPDK finds them; list them as {', '.join(probe_order(names))}"
            raise DeployError(Reason.PORT_ORDER, message)
        command = _sandboxed(launch, self.installed.root, ARTIFACT)
        if not controller_in(launch.options):
            return command
        # native/control.c starts it. It wants a port number, which is not used.
        files = (f"{ARTIFACT}/ctrcfg-{n}" for n in range(len(controller_files_in(launch.options))))
        controller = " ".join([f"{ARTIFACT}/controller", "1", *files])
        return replace(command, env={**command.env, "P4FLEET_CONTROLLER": controller})

    def spare(self, launch: Launch) -> SparePlan:
        """native/loader.c, which takes the switch as a shared library."""
        installed = self.installed
        argv = (f"{TOOLS}/t4p4s/native/build-spare.sh", installed.environment["T4P4S_CC"])
        return SparePlan(
            eal.as_spare(_sandboxed(launch, installed.root, KIT), launch, f"{KIT}/p4fleet-spare"),
            depends_on=(installed.dpdk_file,),
            build=Sandboxed(argv, root=installed.root, tools=in_place(*installed.mounts)),
        )

    def encoder(self, compiled: Compiled) -> T4p4sEncoder:
        layout = Layout.model_validate_json(compiled.files[_LAYOUT])
        return T4p4sEncoder(layout, compiled.files[P4INFO], controller_in(compiled.options))

    def warnings(self, launch: Launch) -> list[str]:
        has_pci = any(is_pci(port.name) for port in launch.ports)
        if "vethmode" in launch.options and len(launch.cpus) > 1 and has_pci:
            return [
                "vethmode turns RSS off, so one core gets all frames of a PCI port; DPDK 22.03 does not need it"
            ]
        return []


def _sandboxed(launch: Launch, root: Root, preload_folder: str) -> Sandboxed:
    ports, cores = range(len(launch.ports)), range(len(launch.cpus))
    queues = ",".join(f"({port},{core},{core})" for port in ports for core in cores)
    return eal.sandboxed(
        launch,
        [f"{ARTIFACT}/switch", "-p", hex((1 << len(ports)) - 1), "--config", queues],
        preload=f"{preload_folder}/preload.so",
        root=root,
        tools={},
        all_drivers=any(option.startswith("x_crypto") for option in launch.options),
    )
