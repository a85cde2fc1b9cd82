"""Finds which compilers work in one toolchain."""

import os
from dataclasses import dataclass, field, replace

from p4fleet_agent.errors import DeployError
from p4fleet_agent.hosts.base import Host
from p4fleet_agent.hosts.local import LocalHost
from p4fleet_agent.hosts.sandbox import SYSTEM_PATH, Root
from p4fleet_agent.hosts.shell import Shell
from p4fleet_agent.settings import Settings
from p4fleet_agent.targets import FAMILIES, OWN_COMMANDS
from p4fleet_agent.targets.base import Compiler, Site
from p4fleet_api.resources.node import NodeSpec
from p4fleet_api.resources.toolchain import Reference, ToolchainStatus

NODES_OWN = Root(on_node=True)


def local_host(settings: Settings) -> LocalHost:
    path = ":".join([os.environ.get("PATH", ""), SYSTEM_PATH, *OWN_COMMANDS])
    return LocalHost(path, settings.node_addresses, settings.in_pod, settings.network_namespace)


@dataclass(frozen=True)
class Toolchain:
    root: Root
    found: dict[str, Compiler] = field(default_factory=dict)
    lacking: dict[str, str] = field(default_factory=dict)  # For each of the others, what it lacks.

    def lack_of(self, compiler: str) -> str:
        return self.lacking.get(compiler) or f"it allows only {', '.join([*self.found, *self.lacking])}"

    def status(self, name: str) -> ToolchainStatus:
        return ToolchainStatus(
            name=name,
            image=str(Reference.parse(name).at(self.root.image)) if self.root.image else None,
            compilers={name: compiler.version for name, compiler in self.found.items()},
            missing_compilers=self.lacking,
        )


async def examine(host: Host, root: Root, settings: Settings, spec: NodeSpec) -> Toolchain:
    shell, toolchain = Shell(host, root), Toolchain(root)
    site = Site(shell, root.variables) if root.image else Site(shell, {} if spec.ssh else os.environ, spec)
    extra = (pair.partition("=") for pair in settings.extra_compilers)
    for name, family in (FAMILIES | {name: FAMILIES[family] for name, _, family in extra}).items():
        options = frozenset(
            each.partition(":")[2] for each in settings.extra_options if each.startswith(f"{name}:")
        )
        try:
            toolchain.found[name] = await family.detect(name, replace(site, extra_options=options))
        except DeployError as error:
            toolchain.lacking[name] = str(error)
    return toolchain


async def on_this_machine() -> Toolchain:
    settings = Settings(toolchains=())
    return await examine(local_host(settings), NODES_OWN, settings, NodeSpec())
