"""Deletes the P4Requests that a killed CLI left behind."""

import asyncio
from contextlib import suppress

from p4fleet_api.kube import kinds
from p4fleet_api.kube.client import Api, ApiError

_INTERVAL_SECONDS = 60


async def sweep_requests(api: Api) -> None:
    seen: set[str] = set()
    while True:
        with suppress(ApiError):
            present = [raw["metadata"] for raw in await api.list(kinds.REQUEST)]
            for metadata in present:
                if metadata["uid"] in seen:
                    await api.delete(kinds.REQUEST, metadata["namespace"], metadata["name"], metadata["uid"])
            seen = {metadata["uid"] for metadata in present}
        await asyncio.sleep(_INTERVAL_SECONDS)
