"""Finds the cluster and logs in as kubectl does.

The official client reads the files and runs the plugins, once. Here they are asked again when their time is up.
"""

import asyncio
import math
import os
import ssl
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kubernetes.aio.client.configuration import Configuration
from kubernetes.aio.config import kube_config, load_incluster_config
from kubernetes.aio.config.config_exception import ConfigException
from kubernetes.aio.config.dateutil import parse_rfc3339
from kubernetes.config.exec_provider import ExecProvider

from p4fleet_api.kube.proxy import proxy_for
from p4fleet_api.model import Json

_TOKEN_FILE_SECONDS = 60
_POD_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")


@dataclass(frozen=True)
class Credentials:
    headers: tuple[tuple[str, str], ...]
    tls: ssl.SSLContext
    good_until: float


class _Files(kube_config.KubeConfigMerger):
    """As kubectl merges them: a file may be empty, and the first to name a current context wins."""

    def load_config(self, path: str) -> None:
        if Path(path).is_fifo() or Path(path).stat().st_size:
            kube_config.KubeConfigMerger.load_config(self, path)

    @property
    def current_context(self) -> str | None:
        return next(filter(None, (each.get("current-context") for each in self.config_files.values())), None)


class _Loader(kube_config.KubeConfigLoader):
    _user: Any
    good_until = math.inf

    async def load_from_exec_plugin(self) -> bool:
        """The library's own logs a failure and goes on as nobody, and lets no plugin ask the user anything."""
        plugin = ExecProvider(self._user["exec"], None, self._cluster)
        if "/" in plugin.args[0]:
            plugin.args[0] = str(Path(self._get_base_path(self._user.path), plugin.args[0]))
        try:
            status = await asyncio.to_thread(plugin.run)
        except Exception as error:
            raise ConfigException(f"the login plugin {plugin.args[0]} failed: {error}") from None
        if status.get("clientCertificateData"):
            self.cert_file, self.key_file = (
                kube_config.FileOrData(status, None, key, base64_file_content=False).as_file()
                for key in ("clientCertificateData", "clientKeyData")
            )
        elif not status.get("token"):
            raise ConfigException(f"the login plugin {plugin.args[0]} gave no token and no certificate")
        if status.get("token"):
            self.token = f"Bearer {status['token']}"
        if expiry := status.get("expirationTimestamp"):
            self.good_until = parse_rfc3339(expiry).timestamp()
        return True

    @property
    def user(self) -> Json:
        return dict(self._user.value) if self._user else {}


class Login:
    """Every method raises ConfigException, with what is wrong. Nothing is known before `log_in`."""

    server: str
    server_name: str | None
    proxy: str | None
    credentials: Credentials

    def __init__(self, kubeconfig: str | None, context: str | None) -> None:
        self.namespace = "default"
        self._paths = kubeconfig or os.environ.get("KUBECONFIG")
        self._context = context
        self._files: _Files | None = None  # Read once, so that no other cluster's token goes to this one.
        self._renewing = asyncio.Lock()

    async def renew(self, stale: Credentials) -> Credentials:
        """Of many requests that find them stale at once, only the first asks."""
        async with self._renewing:
            if self.credentials is stale:
                await self.log_in()
        return self.credentials

    async def log_in(self) -> None:
        try:
            await self._load()
        except ConfigException:
            raise
        except Exception as error:  # The library checks nothing, so a malformed file can raise anything.
            why = " ".join(str(error).split())
            raise ConfigException(f"cannot use {self._paths or 'the kubeconfig'}: {why}") from None

    async def _load(self) -> None:
        settings, user, good_until = Configuration(), {}, time.time() + _TOKEN_FILE_SECONDS
        if not self._paths and "KUBERNETES_SERVICE_HOST" in os.environ:
            load_incluster_config(settings, try_refresh_token=False)
            self.namespace = _POD_NAMESPACE.read_text().strip() if _POD_NAMESPACE.exists() else "default"
        else:
            loader = self._loader()
            await loader.load_and_set(settings)
            user = loader.user
            good_until = good_until if "tokenFile" in user else loader.good_until
            self.namespace = str(loader.current_context["context"].get("namespace") or "default")
        self.server, self.server_name = settings.host, settings.tls_server_name
        self.proxy = proxy_for(self.server, settings.proxy)
        headers = _headers(settings.api_key.get("BearerToken"), user)
        self.credentials = Credentials(headers, _tls(settings), good_until)

    def _loader(self) -> _Loader:
        paths = self._paths or "~/.kube/config"
        self._files = files = self._files or _Files(paths)
        if files.config is None:
            raise ConfigException(f"{paths} is missing or empty")
        return _Loader(files.config, self._context or files.current_context, config_base_path=None)


def _headers(token: str | None, user: Json) -> tuple[tuple[str, str], ...]:
    given = [
        ("Authorization", token),
        ("Impersonate-User", user.get("as")),
        ("Impersonate-Uid", user.get("as-uid")),
        *(("Impersonate-Group", group) for group in user.get("as-groups") or ()),
    ]
    headers = tuple((name, value.strip()) for name, value in given if value)
    if not all(value.isprintable() for _, value in headers):
        raise ValueError("its token or user has a line break in it")
    return headers


def _tls(settings: Configuration) -> ssl.SSLContext:
    tls = ssl.create_default_context(cafile=settings.ssl_ca_cert)
    if settings.cert_file:
        tls.load_cert_chain(settings.cert_file, settings.key_file)
    if not settings.verify_ssl:
        tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    return tls
