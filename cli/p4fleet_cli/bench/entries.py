"""`bench deploy --mode entries`: how long many more entries take, from a file and inline."""

import asyncio
import copy
import json
import time
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace

from p4fleet_api.kube import kinds
from p4fleet_api.model import Json
from p4fleet_api.resources.program import P4Program
from p4fleet_api.resources.program_spec import MAX_ENTRIES
from p4fleet_api.server.tasks import uninterrupted
from p4fleet_cli.bench.probe import Probe
from p4fleet_cli.bench.results import Row
from p4fleet_cli.bench.swap import Until
from p4fleet_cli.bench.variants import Subject
from p4fleet_cli.cluster import Cluster
from p4fleet_cli.manifests import entries_config_map
from p4fleet_cli.terminal import Failure

_KEY = "entries.json"
# The file is the P4 tutorials' runtime JSON.
_JSON_NAMES = {"action": "action_name", "params": "action_params", "default": "default_action"}


def many_entries(subject: Subject, count: int) -> list[Json]:
    """Copies of the manifest's first entry, with its first key counted up, and last the manifest's own."""
    own = [each.to_json() for each in subject.spec.table_entries or ()]
    model = next((each for each in own if each.get("match")), None)
    if model is None:
        raise Failure("mode entries needs a manifest with tableEntries, such as examples/l2fwd/swx.yaml")
    field = next(iter(model["match"]))
    return [model | {"match": model["match"] | {field: n}} for n in range(count - len(own))] + own


class Filling:
    """Gives entries to a program that has none, and so drops the probe until they are in."""

    def __init__(self, subject: Subject, cluster: Cluster, probe: Probe, count: int) -> None:
        self._subject = subject
        self._cluster = cluster
        self._probe = probe
        self._entries = many_entries(subject, count)
        self._file = f"bench-{uuid.uuid4().hex[:8]}"  # The ConfigMap's name.
        self.systems = ["p4fleet", "inline"] if len(self._entries) <= MAX_ENTRIES else ["p4fleet"]

    @asynccontextmanager
    async def empty(self, system: str) -> AsyncIterator[Subject]:
        manifest, api, namespace = (
            copy.deepcopy(self._subject.manifest),
            self._cluster.api,
            self._cluster.namespace,
        )
        del manifest["spec"]["tableEntries"]
        if system != "inline":
            manifest["spec"]["entriesFrom"] = {"configMapRef": {"name": self._file, "key": _KEY}}
        holder = {"kind": "ConfigMap", "metadata": {"name": self._file}, "data": {_KEY: "[]"}}
        await api.create(kinds.CONFIG_MAP, namespace, holder)
        try:
            yield replace(self._subject, manifest=manifest)
        finally:
            await uninterrupted(api.request("DELETE", kinds.CONFIG_MAP.path(namespace, self._file)))

    async def fill(self, system: str, program: P4Program, until: Until) -> Row:
        change: Json
        if system == "inline":
            kind, name, change = (
                kinds.PROGRAM,
                program.metadata.name,
                {"spec": {"tableEntries": self._entries}},
            )
        else:
            listed = [{_JSON_NAMES.get(key, key): each[key] for key in each} for each in self._entries]
            holder, _ = entries_config_map(self._file, _KEY, json.dumps({"table_entries": listed}))
            kind, name = kinds.CONFIG_MAP, self._file
            change = {field: holder.get(field) for field in ("data", "binaryData")}

        def has_them(new: P4Program) -> bool:
            is_later = new.metadata.generation > 1 or new.status.source_hash != program.status.source_hash
            return is_later

        started = time.monotonic()
        first_frame = asyncio.create_task(
            self._probe.first_frame(str(program.status.node), program.status.ports or ())
        )
        try:
            await self._cluster.api.patch(kind, self._cluster.namespace, name, change)
            await until(has_them)
            times = {"ready_ms": time.monotonic(), "first_frame_ms": await first_frame}
        finally:
            first_frame.cancel()
        row: Row = {name: round((at - started) * 1000, 1) for name, at in times.items()}
        return row | {"entries": len(self._entries), "node": program.status.node}
