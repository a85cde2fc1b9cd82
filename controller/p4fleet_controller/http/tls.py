"""Serves the webhook with a certificate that the replicas make themselves and share in a Secret."""

import asyncio
import base64
import logging
import os
from http import HTTPStatus

from fastapi import FastAPI

from p4fleet_api.kube import kinds
from p4fleet_api.kube.client import STRATEGIC, Api, ApiError, ignoring
from p4fleet_api.kube.mirror import Key, Mirror
from p4fleet_api.model import Json
from p4fleet_api.server import syscalls
from p4fleet_api.server.certificates import self_signed
from p4fleet_api.server.service import serve_http
from p4fleet_api.server.tasks import until_first_ends
from p4fleet_api.server.workers import Workers
from p4fleet_controller.settings import Settings

log = logging.getLogger(__name__)
_SECRET = "p4fleet-webhook"
_CONFIGURATION = "p4fleet"


async def serve_webhook(api: Api, settings: Settings, app: FastAPI) -> None:
    secret = await _shared_secret(api, settings.namespace)
    pem = syscalls.memfd_create("webhook")  # The TLS library wants a file, and the root is read-only.
    os.write(pem, b"".join(base64.b64decode(secret[key]) for key in ("tls.crt", "tls.key")))
    await until_first_ends(
        serve_http(app, settings.http_host, settings.webhook_port, ssl_certfile=f"/proc/self/fd/{pem}"),
        _keep_trusted(api, secret["tls.crt"]),
    )


async def _shared_secret(api: Api, namespace: str) -> Json:
    while True:
        try:
            if secret := await api.find(kinds.SECRET, namespace, _SECRET):
                return dict(secret["data"])
            certificate, key = self_signed(f"p4fleet-controller.{namespace}.svc")
            body = {"metadata": {"name": _SECRET}, "stringData": {"tls.crt": certificate, "tls.key": key}}
            with ignoring(HTTPStatus.CONFLICT):
                await api.create(kinds.SECRET, namespace, body | {"type": "kubernetes.io/tls"})
        except ApiError as error:
            log.warning("getting the webhook's certificate: %s", error)
            await asyncio.sleep(1)


async def _keep_trusted(api: Api, bundle: str) -> None:
    mirror: Mirror[Json] = Mirror(api, kinds.WEBHOOK, dict, fieldSelector=f"metadata.name={_CONFIGURATION}")

    tried: set[str] = set()

    async def publish(key: Key) -> None:
        """Replaces another's certificate only once: after a new Secret, an older replica may still run."""
        configuration = mirror.get(key)
        hooks = configuration["webhooks"] if configuration else []
        others = {hook["clientConfig"].get("caBundle", "") for hook in hooks} - {bundle} - tried
        if others:
            patch = [{"name": hook["name"], "clientConfig": {"caBundle": bundle}} for hook in hooks]
            await api.patch(kinds.WEBHOOK, "", _CONFIGURATION, {"webhooks": patch}, STRATEGIC)
            tried.update(others - {""})

    workers = Workers(publish)
    mirror.listeners.append(lambda key, *_: workers.poke(key))
    await until_first_ends(workers.run(list), mirror.watch())
