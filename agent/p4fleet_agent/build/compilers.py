"""Finds which compilers work on a host."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from p4fleet_agent.build.cache import Artifact
from p4fleet_agent.errors import DeployError, FilesLost
from p4fleet_agent.hosts.base import Host
from p4fleet_agent.hosts.local import LocalHost
from p4fleet_agent.hosts.sandbox import SYSTEM_PATH
from p4fleet_agent.p4.encoder import Encoder
from p4fleet_agent.settings import Settings
from p4fleet_agent.targets import FAMILIES, OWN_COMMANDS
from p4fleet_agent.targets.base import Compiled, Compiler, Site
from p4fleet_api.resources.conditions import Reason
from p4fleet_api.resources.node import NodeSpec

_MAX_FILE = 64 << 20


def local_host(settings: Settings) -> LocalHost:
    path = ":".join([os.environ.get("PATH", ""), SYSTEM_PATH, *OWN_COMMANDS])
    return LocalHost(path, settings.node_addresses, settings.in_pod, settings.network_namespace)


@dataclass
class Compilers:
    """Of one node."""

    node: str
    found: dict[str, Compiler] = field(default_factory=dict)
    lacking: dict[str, str] = field(default_factory=dict)  # For each of the others, what it lacks.

    def __getitem__(self, name: str) -> Compiler:
        if name not in self.found:
            lacks = self.lacking.get(name) or f"it allows only {', '.join([*self.found, *self.lacking])}"
            raise DeployError(Reason.COMPILER_MISSING, f"{self.node} cannot run {name}: {lacks}")
        return self.found[name]

    async def encoder(self, host: Host, artifact: Artifact | None) -> Encoder:
        if artifact is None:
            raise FilesLost
        driver = self[artifact.manifest.compiler].driver
        files = {name: await host.read(f"{artifact.files}/{name}", limit=_MAX_FILE) for name in driver.reads}
        texts = {name: content.decode(errors="replace") for name, content in files.items()}
        return driver.encoder(Compiled(artifact.manifest.options, texts))


async def find_compilers(
    host: Host, settings: Settings, spec: NodeSpec
) -> tuple[dict[str, Compiler], dict[str, str]]:
    """Those that work, and for each of the others what it lacks."""
    environment: Mapping[str, str] = {} if spec.ssh else os.environ
    extra = (pair.partition("=") for pair in settings.extra_compilers)
    found, lacking, site = {}, {}, Site(environment, spec)
    for name, family in (FAMILIES | {name: FAMILIES[family] for name, _, family in extra}).items():
        options = frozenset(
            each.partition(":")[2] for each in settings.extra_options if each.startswith(f"{name}:")
        )
        try:
            found[name] = await family.detect(name, replace(site, extra_options=options), host)
        except DeployError as error:
            lacking[name] = str(error)
    return found, lacking
