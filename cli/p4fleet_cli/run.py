"""`p4fleet run`: applies a program, and follows it until it forwards."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from http import HTTPStatus

from p4fleet_api import names
from p4fleet_api.kube import kinds
from p4fleet_api.kube.client import MERGE, ignoring
from p4fleet_api.model import Json, digest
from p4fleet_api.resources.command import CompilerCommand
from p4fleet_api.resources.conditions import COMPILED, READY, SCHEDULED, Reason
from p4fleet_api.resources.node import P4Node
from p4fleet_api.resources.program import P4Program
from p4fleet_cli.cluster import Cluster
from p4fleet_cli.manifests import SOURCE_OF, Manifests
from p4fleet_cli.terminal import Failure, out, progress

Tell = Callable[[str], None]  # Prints a line of progress.


def _as_patch(made: Manifests) -> Json:
    """An existing program keeps the fields that this does not give, its entries among them."""
    spec, replaced = made.program["spec"], dict.fromkeys(made.replaces)
    if "ports" in spec:
        replaced |= {"portCount": None}
    if "tableEntries" in spec or "entriesFrom" in spec:
        replaced |= {"tableEntries": None, "entriesFrom": None}
    return {"spec": replaced | spec | {"source": {"inline": None, "nodePath": None, **spec["source"]}}}


async def _apply(cluster: Cluster, made: Manifests) -> Json:
    api, namespace, name = cluster.api, cluster.namespace, made.program["metadata"]["name"]
    if await api.find(kinds.PROGRAM, namespace, name):
        method, path, body = "PATCH", kinds.PROGRAM.path(namespace, name), _as_patch(made)
    else:
        method, path, body = "POST", kinds.PROGRAM.path(namespace), made.program
    content_type = MERGE if method == "PATCH" else "application/json"
    await api.request(method, path, body, content_type, dryRun="All", fieldValidation="Strict")
    for holder in made.config_maps:
        with ignoring(HTTPStatus.CONFLICT):
            await api.create(kinds.CONFIG_MAP, namespace, holder)
    applied = await api.request(method, path, body, content_type)

    owner = {
        "apiVersion": names.API_VERSION,
        "kind": "P4Program",
        "name": name,
        "uid": applied["metadata"]["uid"],
    }
    for holder in made.config_maps:
        await api.patch(
            kinds.CONFIG_MAP,
            namespace,
            holder["metadata"]["name"],
            {"metadata": {"ownerReferences": [owner]}},
        )
    spec = applied["spec"]
    in_use = {spec[field]["configMapRef"]["name"] for field in ("source", "entriesFrom") if field in spec}
    for raw in await api.list(kinds.CONFIG_MAP, namespace, labelSelector=f"{SOURCE_OF}={digest(name)}"):
        if raw["metadata"]["name"] not in in_use:
            await api.delete(kinds.CONFIG_MAP, namespace, raw["metadata"]["name"], raw["metadata"]["uid"])
    return applied


def _with_places(message: str, places: list[str]) -> str:
    """The user wrote a file, and not tableEntries."""
    return (
        re.sub(r"tableEntries\[(\d+)\]", lambda found: places[int(found[1])], message) if places else message
    )


class Unsupported(Failure):
    """The program is valid, and its compiler has refused it."""


async def _compilers_at_hand(cluster: Cluster, node: str | None) -> set[str] | None:
    """None if this user may not know."""
    with ignoring(HTTPStatus.FORBIDDEN):
        nodes = map(P4Node.model_validate, await cluster.api.list(kinds.P4NODE, ""))
        return {
            name for each in nodes if node in (None, each.metadata.name) for name in each.status.compilers
        }
    return None


async def deploy(cluster: Cluster, made: Manifests) -> None:
    await (await start(cluster, made, progress.print)).finish()


async def start(cluster: Cluster, made: Manifests, tell: Tell) -> "Started":
    """Applies the program, with the first of its compilers that a node has."""
    at_hand = None
    if made.fallback:
        at_hand = await _compilers_at_hand(cluster, made.program["spec"].get("nodeName"))
        first, second = map(_compiler_of, (made.program["spec"]["compilerCommand"], made.fallback))
        if at_hand and first not in at_hand and second in at_hand:
            tell(f"Taking BMv2 ({made.fallback}), as {_lack_of(first, made)}.")
            made = made.on_fallback()
    return Started(cluster, made, await _apply(cluster, made), at_hand, tell)


@dataclass(frozen=True)
class Started:
    cluster: Cluster
    made: Manifests
    applied: Json
    compilers_at_hand: set[str] | None
    tell: Tell

    async def finish(self) -> None:
        """Follows the program to Ready, by way of its second compiler if the first refuses it."""
        cluster, made = self.cluster, self.made
        try:
            await _follow(cluster, made, self.applied, self.tell)
        except Unsupported as refusal:
            if not made.fallback:
                raise
            if self.compilers_at_hand is None:
                raise Failure(f"{refusal}\nFor BMv2, add --command '{made.fallback}'.") from None
            if (second := _compiler_of(made.fallback)) not in self.compilers_at_hand:
                raise Failure(f"{refusal}\nBMv2 was not tried, as {_lack_of(second, made)}.") from None
            self.tell(f"{refusal}\nTaking BMv2 ({made.fallback}) instead.")
            await _follow(cluster, made, await _apply(cluster, made.on_fallback()), self.tell)


def _compiler_of(command: str) -> str:
    return CompilerCommand.parse(command).compiler


def _lack_of(compiler: str, made: Manifests) -> str:
    node = made.program["spec"].get("nodeName")
    return f"{node} has no {compiler}" if node else f"no node has {compiler}"


async def _follow(cluster: Cluster, made: Manifests, applied: Json, tell: Tell) -> None:
    told: set[str] = set()

    def outcome(raw: Json) -> P4Program | None:
        program = P4Program.model_validate(raw)
        state, cause = program.outcome
        if state == "failed" and cause:
            kind = Unsupported if (cause.type, cause.reason) == (COMPILED, Reason.UNSUPPORTED) else Failure
            raise kind(_with_places(f"{cause.reason}: {cause.message}", made.entry_places))
        for each in filter(None, map(program.status.condition, (SCHEDULED, COMPILED, READY))):
            if each.observed_generation == program.metadata.generation and each.message not in ("", *told):
                told.add(each.message)
                tell(f"{each.message}{' Waiting for room.' if cause else ''}")
        return program if state == "deployed" else None

    program = await cluster.follow(kinds.PROGRAM, applied, outcome)
    latency = program.status.latency
    out.print(
        f"p4program/{program.metadata.name} is {program.status.phase}"
        + (f", after {latency.total_ms:.0f} ms" if latency else "")
    )
