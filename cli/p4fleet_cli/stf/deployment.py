"""The P4Program of one test, from its creation until its ports are free again."""

import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from http import HTTPStatus

from p4fleet_api.kube import kinds
from p4fleet_api.kube.client import ignoring
from p4fleet_api.kube.mirror import Key
from p4fleet_api.model import Json, digest
from p4fleet_api.resources.program import P4Program
from p4fleet_api.resources.request import RequestSpec, Traffic
from p4fleet_api.server.tasks import ends_within, uninterrupted
from p4fleet_cli.cluster import Cluster, once_deployed
from p4fleet_cli.manifests import Manifests
from p4fleet_cli.terminal import Failure

_DELETE_SECONDS = 30


class Deployment:
    def __init__(self, cluster: Cluster, made: Manifests, script_name: str) -> None:
        self.name: str = made.program["metadata"]["name"]
        self._cluster = cluster
        self._made = made
        self._key = re.sub(r"[^-\w.]", "_", script_name, flags=re.ASCII)
        self._created: list[tuple[kinds.Kind, Json]] = []
        self._program: Json | None = None

    async def apply(self, entries: str) -> P4Program:
        """Returns once the switch forwards with these entries. Raises NotDeployed."""
        cluster, fields = self._cluster, {}
        if entries:
            name = f"{self.name}-{digest(entries)[:8]}"
            await self._create(kinds.CONFIG_MAP, {"metadata": {"name": name}, "data": {self._key: entries}})
            fields = {"entriesFrom": {"configMapRef": {"name": name, "key": self._key}}}
        if self._program:
            self._program = await cluster.api.patch(
                kinds.PROGRAM, cluster.namespace, self.name, {"spec": fields}
            )
        else:
            for holder in self._made.config_maps:
                await self._create(kinds.CONFIG_MAP, holder)
            program = self._made.program
            self._program = await self._create(kinds.PROGRAM, program | {"spec": program["spec"] | fields})
        return await cluster.follow(kinds.PROGRAM, self._program, once_deployed)

    async def traffic(self, agent: str) -> Traffic | None:
        answer = await self._cluster.ask(RequestSpec(agent=agent, traffic=True))
        return (answer.traffic or {}).get(self.name)

    async def current(self) -> P4Program:
        return await self._cluster.program(self.name)

    async def _create(self, kind: kinds.Kind, body: Json) -> Json:
        raw = await self._cluster.api.create(kind, self._cluster.namespace, body)
        self._created.append((kind, raw))
        return raw

    async def remove(self) -> None:
        for kind, raw in reversed(self._created):
            await self._cluster.api.delete(kind, *Key.of(raw), raw["metadata"]["uid"])
            if kind == kinds.PROGRAM:
                await ends_within(_DELETE_SECONDS, self._until_gone())

    async def _until_gone(self) -> None:
        cluster = self._cluster
        with suppress(Failure), ignoring(HTTPStatus.NOT_FOUND):  # `follow` fails on what is deleted.
            raw = await cluster.api.get(kinds.PROGRAM, cluster.namespace, self.name)
            await cluster.follow(kinds.PROGRAM, raw, lambda _: None)


@asynccontextmanager
async def deployed(cluster: Cluster, made: Manifests, script_name: str) -> AsyncIterator[Deployment]:
    deployment = Deployment(cluster, made, script_name)
    try:
        yield deployment
    finally:
        await uninterrupted(deployment.remove())
