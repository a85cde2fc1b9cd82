"""`p4fleet run`: from a file and its includes to a program that forwards."""

import os
import re
from http import HTTPStatus
from pathlib import Path

import yaml

from p4fleet_agent.source import text_of
from p4fleet_api import names
from p4fleet_api.kube import kinds
from p4fleet_api.kube.client import MERGE, ignoring
from p4fleet_api.model import MIB, Json, digest
from p4fleet_api.resources.conditions import COMPILED, READY, SCHEDULED, Reason
from p4fleet_api.resources.program import DEFAULT_COMMAND, P4Program
from p4fleet_cli.cluster import Cluster, read_yaml
from p4fleet_cli.terminal import Failure, out, progress

_SOURCE_OF = f"{names.GROUP}/source-of"
_INCLUDE = re.compile(r'^([ \t]*#[ \t]*include[ \t]*)"([^"\n]+)"', re.MULTILINE)


def gather(main: Path) -> dict[str, str]:
    """The file, first, and those that it includes. A ConfigMap has no folders, so they get flat names."""
    keys: dict[Path, str] = {}

    def key_of(path: Path) -> str:
        path = Path(os.path.normpath(path.absolute()))
        if path not in keys:
            name = re.sub(r"[^-\w.]", "_", path.name, flags=re.ASCII)
            keys[path] = f"{len(keys)}-{name}" if name in keys.values() else name
        return keys[path]

    key_of(main)
    files: dict[str, str] = {}
    while pending := [path for path, key in keys.items() if key not in files]:
        path = pending[0]

        def flattened(line: re.Match[str], folder: Path = path.parent) -> str:
            return f'{line[1]}"{key_of(folder / line[2])}"' if (folder / line[2]).is_file() else line[0]

        with path.open("rb") as file:
            files[keys[path]] = _INCLUDE.sub(flattened, text_of(file.read(MIB + 1)))
        if sum(len(text.encode()) for text in files.values()) > MIB:
            raise Failure(
                f"{main} and its includes are over 1 MiB; put them on the node and use source.nodePath"
            )
    return files


def _command_for(main: Path, files: dict[str, str]) -> str | None:
    """None leaves it to the default, t4p4s."""
    if main.suffix == ".spec":
        return "p4fleet-swxc"
    arch = re.search(
        r"^[ \t]*#[ \t]*include[ \t]*<(?:dpdk/)?(psa|pna)\.p4>", "\n".join(files.values()), re.MULTILINE
    )
    return f"p4c-dpdk --arch {arch[1]}" if arch else None


def manifests(main: Path, name: str | None, entries: Path | None, **fields: object) -> list[Json]:
    """The P4Program comes last. Of its `fields`, those that are None are left out."""
    files = gather(main)
    name = name or re.sub(r"[^a-z0-9]+", "-", main.stem.lower()).strip("-")[:50] or "program"
    fields["compilerCommand"] = fields.get("compilerCommand") or _command_for(main, files) or DEFAULT_COMMAND
    if main.suffix == ".p4_14" and "vsn=" not in str(fields["compilerCommand"]):
        fields["compilerCommand"] = f"{fields['compilerCommand']} vsn=14"
    if entries:
        listed, *more = read_yaml(entries) or [None]
        fields["tableEntries"] = listed.get("tableEntries") if isinstance(listed, dict) else listed
        if more or not isinstance(fields["tableEntries"], list):
            raise Failure(f"{entries} must be one YAML list of table entries")
    # Named by its content, so that an edit is a new generation, which can be waited for.
    holder = {"name": f"{name}-{digest(files)[:8]}", "labels": {_SOURCE_OF: digest(name)}}
    source = {"configMapRef": {"name": holder["name"], "key": next(iter(files))}}
    spec = {key: value for key, value in fields.items() if value is not None} | {"source": source}
    return [
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": holder, "data": files},
        {"apiVersion": names.API_VERSION, "kind": "P4Program", "metadata": {"name": name}, "spec": spec},
    ]


def as_yaml(objects: list[Json]) -> str:
    class Dumper(yaml.SafeDumper):
        def represent_str(self, data: str) -> yaml.ScalarNode:
            return self.represent_scalar("tag:yaml.org,2002:str", data, "|" if "\n" in data else None)

    Dumper.add_representer(str, Dumper.represent_str)
    return yaml.dump_all(objects, Dumper=Dumper, sort_keys=False, allow_unicode=True)


async def _apply(cluster: Cluster, holder: Json, program: Json) -> Json:
    """An existing program keeps the fields that this does not give, its table entries among them."""
    api, namespace, name = cluster.api, cluster.namespace, program["metadata"]["name"]
    if await api.find(kinds.PROGRAM, namespace, name):
        spec = program["spec"] | {"source": {"inline": None, "nodePath": None, **program["spec"]["source"]}}
        method, path, body = (
            "PATCH",
            kinds.PROGRAM.path(namespace, name),
            {"spec": spec | ({"portCount": None} if "ports" in spec else {})},
        )
    else:
        method, path, body = "POST", kinds.PROGRAM.path(namespace), program
    content_type = MERGE if method == "PATCH" else "application/json"
    await api.request(method, path, body, content_type, dryRun="All", fieldValidation="Strict")
    with ignoring(HTTPStatus.CONFLICT):
        await api.create(kinds.CONFIG_MAP, namespace, holder)
    applied = await api.request(method, path, body, content_type)

    owner = {
        "apiVersion": names.API_VERSION,
        "kind": "P4Program",
        "name": name,
        "uid": applied["metadata"]["uid"],
    }
    await api.patch(
        kinds.CONFIG_MAP, namespace, holder["metadata"]["name"], {"metadata": {"ownerReferences": [owner]}}
    )
    for raw in await api.list(kinds.CONFIG_MAP, namespace, labelSelector=f"{_SOURCE_OF}={digest(name)}"):
        if raw["metadata"]["name"] != holder["metadata"]["name"]:
            await api.delete(kinds.CONFIG_MAP, namespace, raw["metadata"]["name"], raw["metadata"]["uid"])
    return applied


async def deploy(cluster: Cluster, objects: list[Json]) -> None:
    told: set[str] = set()

    def outcome(raw: Json) -> P4Program | None:
        program = P4Program.model_validate(raw)
        status, generation = program.status, program.metadata.generation
        current = status.but(
            conditions=[each for each in status.conditions if each.observed_generation == generation]
        )
        scheduled = current.condition(SCHEDULED)
        waits_for_room = scheduled and scheduled.reason in (
            Reason.UNSCHEDULABLE,
            Reason.WAITING_FOR_SCHEDULER,
        )
        if status.rollback and status.rollback.message.startswith(f"generation {generation} "):
            raise Failure(status.rollback.message)
        if current.trouble and not waits_for_room:
            raise Failure(current.trouble)
        for condition in filter(None, map(current.condition, (SCHEDULED, COMPILED, READY))):
            if condition.message and condition.message not in told:
                told.add(condition.message)
                progress.print(f"{condition.message}{' Waiting for room.' if waits_for_room else ''}")
        return program if program.is_deployed else None

    program = await cluster.follow(kinds.PROGRAM, await _apply(cluster, *objects), outcome)
    latency = program.status.latency
    out.print(
        f"p4program/{program.metadata.name} is {program.status.phase}"
        + (f", after {latency.total_ms:.0f} ms" if latency else "")
    )
