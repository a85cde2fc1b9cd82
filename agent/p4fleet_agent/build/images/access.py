"""Gives skopeo what a node's container runtime has to reach a registry: mirrors, certificates, logins and proxies."""

import base64
import json
import re
import shlex
import tomllib
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from urllib.parse import urlsplit

from pydantic import BaseModel, ValidationError

from p4fleet_agent.errors import HostError
from p4fleet_agent.hosts.base import Host

_CONFIG = ".config/containers"
# HOME REGISTRIES.CONF. Later files replace earlier ones.
_COPY = f"""
to=$1/{_CONFIG} own=${{HOME:-/root}}/{_CONFIG}
mkdir -p "$to/registries.conf.d" && touch "$to/registries.conf" || exit
{{
    cp -rL /etc/containerd/certs.d /etc/docker/certs.d "$to"
    for from in /etc/containers "$own"; do
        cp -rL "$from/registries.conf" "$from/registries.conf.d" "$from/certs.d" "$to"
    done
    cp "$2" "$to/registries.conf"
    cp /etc/ssl/certs/ca-certificates.crt "$1/authorities.crt"
    cat /etc/environment
}} 2>/dev/null
true
"""
_LOGINS = """
for file in "${HOME:-/root}/.docker/config.json" /var/lib/kubelet/config.json "$@"; do
    cat "$file" 2>/dev/null && printf '\\0'
done
true
"""
_PROXY = re.compile(r"(https?|no)_proxy", re.IGNORECASE)


class _Login(BaseModel):
    auth: str = ""
    username: str = ""
    password: str = ""
    identitytoken: str = ""


class _DockerConfig(BaseModel):
    auths: dict[str, _Login] = {}


class _Mirror(BaseModel):
    skip_verify: bool = False
    capabilities: list[str] = ["pull"]


class _Hosts(BaseModel):
    host: dict[str, _Mirror] = {}


@dataclass(frozen=True)
class Access:
    environment: Mapping[str, str]  # The agent's, unless the host is another machine.
    secrets: Mapping[str, Callable[[], Awaitable[str]]]  # By name, what reads each. That raises HostError.

    async def furnish(self, host: Host, home: str, registry: str) -> list[str]:
        """Makes that skopeo's home, with a file `environment` to source. Returns what it had to pass over."""
        given = self.environment
        system = await host.script(_COPY, home, given.get("CONTAINERS_REGISTRIES_CONF", ""), on_node=True)
        variables = {name: value.strip("\"'") for name, value in re.findall(r"(\w+)=(.*)", system)} | {
            **given
        }
        proxies = (
            f"export {name}={shlex.quote(each)}\n"
            for name, each in variables.items()
            if _PROXY.fullmatch(name)
        )
        await host.write(f"{home}/environment", "".join(proxies).encode())

        logins, passed_over = await self._logins(host)
        await host.write(f"{home}/logins.json", logins.encode())
        folder = f"{home}/{_CONFIG}"
        hosts = await host.read(f"{folder}/certs.d/{registry}/hosts.toml") or await host.read(
            f"{folder}/certs.d/_default/hosts.toml"
        )
        try:
            mirrors = containerds_mirrors(registry, hosts.decode(errors="replace"))
            await host.write(f"{folder}/registries.conf.d/00-containerd.conf", mirrors.encode())
        except ValueError as error:
            passed_over.append(f"containerd's hosts.toml for {registry} cannot be read: {error}")
        return passed_over

    async def _logins(self, host: Host) -> tuple[str, list[str]]:
        given, passed_over = self.environment, []
        files = [
            f"{given.get('DOCKER_CONFIG')}/config.json",
            f"{given.get('XDG_RUNTIME_DIR')}/containers/auth.json",
        ]
        on_node = await host.script(_LOGINS, *files, given.get("REGISTRY_AUTH_FILE", ""), on_node=True)
        texts = [("a login file of the node", each) for each in on_node.split("\0")[:-1]]
        for name, read in self.secrets.items():
            try:
                texts.append((f"Secret {name}", await read()))
            except HostError as error:
                passed_over.append(str(error))
        logins = {}
        for source, text in texts:
            try:
                for registry, login in _DockerConfig.model_validate_json(text).auths.items():
                    pair = base64.b64encode(f"{login.username}:{login.password}".encode()).decode()
                    if login.auth or login.username:  # skopeo knows only the first of these forms.
                        logins[registry] = {"auth": login.auth or pair, "identitytoken": login.identitytoken}
            except ValidationError:  # Its text could show a password.
                passed_over.append(f"{source} is not in the form of Docker's config.json")
        return json.dumps({"auths": logins}), passed_over


def containerds_mirrors(registry: str, hosts_toml: str) -> str:
    """In the form of registries.conf. Raises ValueError."""
    lines = []
    for url, mirror in _Hosts.model_validate(tomllib.loads(hosts_toml)).host.items():
        parts = urlsplit(url if "://" in url else f"https://{url}")
        location = parts.netloc + parts.path.removeprefix("/v2").rstrip("/")
        if "pull" in mirror.capabilities:
            is_insecure = json.dumps(mirror.skip_verify or parts.scheme == "http")
            lines += [
                "[[registry.mirror]]",
                f"location = {json.dumps(location)}",
                f"insecure = {is_insecure}",
            ]
    return "\n".join(["[[registry]]", f"location = {json.dumps(registry)}", *lines, ""]) if lines else ""
