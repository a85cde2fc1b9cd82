"""Finds which compilers work in one toolchain."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from p4fleet_agent.errors import DeployError
from p4fleet_agent.hosts.base import Host
from p4fleet_agent.hosts.local import LocalHost
from p4fleet_agent.hosts.sandbox import SYSTEM_PATH, Root
from p4fleet_agent.hosts.shell import Shell
from p4fleet_agent.settings import Settings
from p4fleet_agent.targets import FAMILIES, OWN_COMMANDS
from p4fleet_agent.targets.base import Compiler, Site
from p4fleet_api.model import digest
from p4fleet_api.resources.node import NodeSpec, T4p4sPaths
from p4fleet_api.resources.toolchain import Reference, ToolchainStatus

NODES_OWN = Root(on_node=True)
_CHANGED_AT = 'IFS=:; stat -Lc %z $PATH "$@" 2>/dev/null; true'


def local_host(settings: Settings) -> LocalHost:
    path = ":".join([os.environ.get("PATH", ""), SYSTEM_PATH, *OWN_COMMANDS])
    return LocalHost(path, settings.node_addresses, settings.in_pod, settings.network_namespace)


@dataclass(frozen=True)
class Toolchain:
    root: Root
    found: dict[str, Compiler] = field(default_factory=dict)
    lacking: dict[str, str] = field(default_factory=dict)  # For each of the others, what it lacks.
    fingerprint: str = ""  # It changes when a command comes or goes, or a compiler's files do.

    def lack_of(self, compiler: str) -> str:
        return self.lacking.get(compiler) or f"it allows only {', '.join([*self.found, *self.lacking])}"

    def status(self, name: str) -> ToolchainStatus:
        return ToolchainStatus(
            name=name,
            image=str(Reference.parse(name).at(self.root.image)) if self.root.image else None,
            compilers={name: compiler.version for name, compiler in self.found.items()},
            missing_compilers=self.lacking,
        )


async def _fingerprint(site: Site, compilers: Iterable[Compiler]) -> str:
    paths = site.node.t4p4s or T4p4sPaths()
    times = await site.shell.script(_CHANGED_AT, *filter(None, [paths.env_file]))
    return digest(paths.to_json(), times, [await each.identity() for each in compilers])


async def examine(
    host: Host, root: Root, settings: Settings, spec: NodeSpec, earlier: Toolchain | None = None
) -> Toolchain:
    """Trying a compiler takes many processes. So those found `earlier` stand, unless there are signs of a change."""
    shell, toolchain = Shell(host, root), Toolchain(root)
    site = Site(shell, root.variables) if root.image else Site(shell, {} if spec.ssh else os.environ, spec)
    known = (
        earlier.found
        if earlier and earlier.fingerprint == await _fingerprint(site, earlier.found.values())
        else {}
    )
    extra = (pair.partition("=") for pair in settings.extra_compilers)
    for name, family in (FAMILIES | {name: FAMILIES[family] for name, _, family in extra}).items():
        options = frozenset(
            each.partition(":")[2] for each in settings.extra_options if each.startswith(f"{name}:")
        )
        try:
            own_site = replace(site, extra_options=options)
            toolchain.found[name] = known.get(name) or await family.detect(name, own_site)
        except DeployError as error:
            toolchain.lacking[name] = str(error)
    if root.image:  # It never changes.
        return toolchain
    if earlier and known and known == toolchain.found:
        return replace(toolchain, fingerprint=earlier.fingerprint)
    return replace(toolchain, fingerprint=await _fingerprint(site, toolchain.found.values()))


async def on_this_machine() -> Toolchain:
    settings = Settings(toolchains=())
    return await examine(local_host(settings), NODES_OWN, settings, NodeSpec())
