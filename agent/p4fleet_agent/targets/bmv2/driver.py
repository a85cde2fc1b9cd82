"""Launches the node's simple_switch, with native/channel.py beside it to speak Thrift for the agent."""

from dataclasses import dataclass, replace

from p4fleet_agent.errors import DeployError
from p4fleet_agent.hosts.sandbox import Sandboxed, in_place
from p4fleet_agent.ports.options import KernelOptions
from p4fleet_agent.ports.virtual import is_virtual
from p4fleet_agent.targets.base import (
    ARTIFACT,
    KIT,
    OUTPUT,
    P4INFO,
    SPARE,
    TOOLS,
    Compiled,
    Driver,
    Launch,
    SparePlan,
)
from p4fleet_agent.targets.bmv2.encoder import Bmv2Encoder
from p4fleet_agent.targets.bmv2.install import Install
from p4fleet_api.resources.conditions import Reason

PROGRAM, PRELOAD, ENTRIES = "switch.json", "preload.so", "entries.json"
_DROP_PORT = 511
_PRIORITIES = 8  # All that standard_metadata.priority can name. A frame for a queue beyond them is dropped.


@dataclass(frozen=True)
class Bmv2Driver(Driver):
    install: Install

    reads = (PROGRAM, P4INFO)

    def command(self, launch: Launch) -> Sandboxed:
        _check_ports(launch)
        cpus = ",".join(map(str, launch.cpus))
        # A virtual port gets its ring only with its link.
        rings = (KernelOptions.of(port).ring_frames for port in launch.ports if not is_virtual(port.name))
        environment = launch.environment | {"P4FLEET_RING_FRAMES": " ".join(map(str, rings))}
        command = self._sandboxed(("sh", f"{ARTIFACT}/launch.sh", self.install.python, cpus), environment)
        return replace(command, readable={ARTIFACT: launch.artifact_dir})

    def spare(self, launch: Launch) -> SparePlan:
        install = self.install
        # Nothing reads the count. It tells apart the plans of spares that have other veths.
        environment = {"P4FLEET_SPARE": SPARE, "P4FLEET_PORT_COUNT": str(len(launch.ports))}
        command = self._sandboxed((install.python, "-B", f"{KIT}/spare.py"), environment)
        copy = Sandboxed(("sh", "-c", f"cp {TOOLS}/bmv2/native/*.py {OUTPUT}"))
        return SparePlan(replace(command, temporary=(ARTIFACT,)), depends_on=(install.switch,), build=copy)

    def _sandboxed(self, starter: tuple[str, ...], environment: dict[str, str]) -> Sandboxed:
        install = self.install
        # At the level "info" it logs what the program gives to log_msg, and nothing else for each frame.
        switch = [install.switch, "--log-console", "--log-level", "info", f"{ARTIFACT}/{PROGRAM}"]
        switch += ["--", "--priority-queues", str(_PRIORITIES)] if install.has_queues else []
        return Sandboxed(
            (*starter, *switch),
            env=environment | {"PYTHONPATH": ":".join(install.modules), "P4FLEET_PORTS": "/tmp/ports"},
            root=install.root,
            tools=in_place(*install.paths),
            capabilities=("CAP_NET_RAW",),
        )

    def encoder(self, compiled: Compiled) -> Bmv2Encoder:
        return Bmv2Encoder(compiled.files[PROGRAM], compiled.files[P4INFO], self.install.notifies)


def _check_ports(launch: Launch) -> None:
    """With a direct port it would share the node's network, where anyone could use its Thrift port."""
    if launch.direct:
        raise DeployError(
            Reason.UNSUPPORTED,
            f"BMv2 takes only ports on the patch panel, and {launch.direct[0]} is a PCI or direct port; "
            "choose others in spec.ports, or see `p4fleet doctor --node`",
        )
    if launch.first_port + len(launch.ports) > _DROP_PORT:
        message = f"BMv2's ports end at {_DROP_PORT - 1}, as it drops on {_DROP_PORT}; lower firstPort"
        raise DeployError(Reason.UNSUPPORTED, message)
