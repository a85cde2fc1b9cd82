"""What controller and agent share as servers: settings, logging, probes and their life span."""

import asyncio
import gc
import logging
import sys
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import Any, Literal, TypeVar

import uvicorn
from fastapi import FastAPI, Response
from kubernetes.aio.config.config_exception import ConfigException
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict
from uvicorn.config import WSProtocolType

from p4fleet_api import names
from p4fleet_api.kube.client import Api, connect

_DEEPEST_JSON = 10_000  # That the API server stores.


class ServiceSettings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="P4FLEET_", cli_kebab_case=True, cli_implicit_flags=True, use_attribute_docstrings=True
    )

    kubeconfig: str | None = None
    """A kubeconfig file. Default: KUBECONFIG, or the pod's own account."""
    namespace: str = names.NAMESPACE
    """p4fleet's own namespace, for its Leases and Secrets."""
    http_host: str = "127.0.0.1"
    """The address that HTTP is served on."""
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    """How much is logged."""


S = TypeVar("S", bound=ServiceSettings)


def start(
    settings_type: type[S],
    serve: Callable[[Api, S], Awaitable[None]],
    new_loop: Callable[[], asyncio.AbstractEventLoop] | None = None,
) -> None:
    try:
        settings = settings_type(_cli_parse_args=True)
    except ValidationError as error:
        sys.exit("\n".join(f"--{str(e['loc'][0]).replace('_', '-')}: {e['msg']}" for e in error.errors()))
    logging.basicConfig(level=settings.log_level.upper(), format="%(asctime)s %(levelname)s %(message)s")
    for chatty in ("kopf", "paramiko"):
        logging.getLogger(chatty).setLevel(logging.WARNING)
    sys.setrecursionlimit(_DEEPEST_JSON + 1000)  # Or one such object would end kopf's watch.
    gc.freeze()  # Or each full collection walks every imported module, in the middle of a deploy.
    gc.set_threshold(10_000)  # In a burst, young objects die by themselves once their request is answered.

    async def connected() -> None:
        async with connect(settings.kubeconfig) as api:
            await serve(api, settings)

    try:
        with asyncio.Runner(loop_factory=new_loop) as runner:
            runner.run(connected())
    except ConfigException as error:
        sys.exit(f"no cluster to talk to ({error}); set KUBECONFIG or pass --kubeconfig")


def app_with_probes(
    is_ready: Callable[[], bool], before_scrape: Callable[[], Awaitable[None]] | None = None
) -> FastAPI:
    app = FastAPI(openapi_url=None)

    @app.get("/healthz")
    async def healthz() -> Response:
        return Response("ok\n", media_type="text/plain")

    @app.get("/readyz")
    async def readyz() -> Response:
        text, status = ("ok\n", 200) if is_ready() else ("not yet in step with the API server\n", 503)
        return Response(text, status, media_type="text/plain")

    @app.get("/metrics")
    async def metrics() -> Response:
        if before_scrape:
            await before_scrape()
        return Response(generate_latest(), media_type=CONTENT_TYPE_LATEST)

    return app


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # kopf handles them.

    async def main_loop(self) -> None:
        await asyncio.Future()  # uvicorn's own wakes ten times a second, to look for those signals.


async def serve_http(app: FastAPI, host: str, port: int, ws: WSProtocolType = "none", **options: Any) -> None:
    config = uvicorn.Config(
        app,
        host,
        port,
        log_config=None,
        access_log=False,
        lifespan="off",
        ws=ws,
        timeout_keep_alive=120,
        **options,
    )
    await _Server(config).serve()
