"""Finds which compilers work on a host."""

import os
from collections.abc import Mapping

from p4fleet_agent.errors import DeployError
from p4fleet_agent.hosts.base import Host
from p4fleet_agent.hosts.local import LocalHost
from p4fleet_agent.sandbox import SYSTEM_PATH
from p4fleet_agent.settings import Settings
from p4fleet_agent.targets import FAMILIES, OWN_COMMANDS
from p4fleet_agent.targets.base import Compiler, Site
from p4fleet_api.resources.node import NodeSpec


def local_host(settings: Settings) -> LocalHost:
    path = ":".join([os.environ.get("PATH", ""), SYSTEM_PATH, *OWN_COMMANDS])
    return LocalHost(path, settings.node_addresses, settings.in_pod, settings.network_namespace)


async def find_compilers(
    host: Host, settings: Settings, spec: NodeSpec
) -> tuple[dict[str, Compiler], dict[str, str]]:
    """Those that work, and for each of the others what it lacks."""
    environment: Mapping[str, str] = {} if spec.ssh else os.environ
    extra = (pair.partition("=") for pair in settings.extra_compilers)
    found, lacking = {}, {}
    for name, family in (FAMILIES | {name: FAMILIES[family] for name, _, family in extra}).items():
        options = frozenset(
            each.partition(":")[2] for each in settings.extra_options if each.startswith(f"{name}:")
        )
        try:
            found[name] = await family.detect(name, Site(environment, spec, options), host)
        except DeployError as error:
            lacking[name] = str(error)
    return found, lacking
