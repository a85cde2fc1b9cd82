"""Feeds mirrors from kopf.

kopf only delivers events here: its patches carry no precondition and its other handlers add a
finalizer of their own. It says neither when its first listing ends nor what vanished while its
watch was down, so each mirror is also listed at the start and at intervals.
"""

import asyncio
import itertools
from typing import Any, cast

import kopf

from p4fleet_api.kube.client import WATCH_SECONDS, Api
from p4fleet_api.kube.mirror import Mirror
from p4fleet_api.model import Json
from p4fleet_api.server.tasks import until_first_ends

_RESYNC_SECONDS = 20


async def feed(api: Api, *mirrors: Mirror[Any]) -> None:
    """Runs until the process gets SIGTERM or SIGINT, which kopf handles."""
    registry = kopf.OperatorRegistry()
    settings = kopf.OperatorSettings()
    settings.process.ultimate_exiting_timeout = 10
    settings.posting.enabled = False
    settings.scanning.disabled = True
    settings.watching.server_timeout = WATCH_SECONDS
    settings.watching.client_timeout = WATCH_SECONDS + 5
    settings.networking.error_backoffs = itertools.repeat(1)
    settings.queueing.idle_timeout = 0.5

    @kopf.on.login(registry=registry)
    async def log_in(**_: Any) -> kopf.AiohttpSession:
        return kopf.AiohttpSession(server=api.server, aiohttp_session=api.signing_session())

    async def deliver(event: kopf.RawEvent, param: Any = None, **_: Any) -> None:
        mirror: Mirror[Any] = param
        (mirror.remove if event["type"] == "DELETED" else mirror.put)(cast(Json, event["object"]))

    for mirror in mirrors:
        resource = (mirror.kind.api_version, mirror.kind.plural)
        kopf.on.event(*resource, id=mirror.kind.plural, param=mirror, registry=registry)(deliver)
        if selector := mirror.selectors.get("fieldSelector"):
            settings.watching.field_selectors[resource] = selector

    # kopf looks for its kinds once, so they must be there before it starts.
    await asyncio.gather(*(mirror.relist_until_done() for mirror in mirrors))
    # Not kopf.operator(), which on its way out waits for, then cancels, tasks that are not its own.
    identity: Any = "p4fleet"  # Or it asks for the user's name, and in the image there is none.
    tasks = await kopf.spawn_tasks(
        identity=identity, registry=registry, settings=settings, standalone=True, clusterwide=True
    )
    await until_first_ends(_resync(mirrors), *map(_watch_after_restore, mirrors), *tasks)


async def _resync(mirrors: tuple[Mirror[Any], ...]) -> None:
    while True:
        await asyncio.sleep(_RESYNC_SECONDS)
        for mirror in mirrors:
            await mirror.relist_until_done()


async def _watch_after_restore(mirror: Mirror[Any]) -> None:
    """kopf goes on asking for what follows a version that the server no longer has, and hears nothing."""
    await mirror.went_back.wait()
    await mirror.watch()
