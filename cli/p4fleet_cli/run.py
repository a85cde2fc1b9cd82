"""`p4fleet run`: applies programs, and follows them until they forward."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from http import HTTPStatus

from p4fleet_api import names
from p4fleet_api.kube import kinds
from p4fleet_api.kube.client import MERGE, ApiError, ignoring
from p4fleet_api.model import Json, digest
from p4fleet_api.resources.command import CompilerCommand
from p4fleet_api.resources.conditions import COMPILED, READY, SCHEDULED, Reason
from p4fleet_api.resources.node import P4Node
from p4fleet_api.resources.program import P4Program
from p4fleet_api.server.tasks import all_of, together
from p4fleet_cli.cluster import Cluster
from p4fleet_cli.manifests import SOURCE_OF, Manifests
from p4fleet_cli.terminal import Failure, out, progress


async def deploy(cluster: Cluster, made: Manifests) -> None:
    nodes = await nodes_for(cluster, made)
    run = Run(cluster, nodes, {"fieldSelector": f"metadata.name={made.name}"})
    programs = run.choose_compilers([made])
    await run.apply(programs)
    await run.follow(programs)


async def nodes_for(cluster: Cluster, made: Manifests) -> list[P4Node] | None:
    """None if this user may not know. If none has a compiler for it, this waits for any pull, or raises Failure."""
    listed = None
    with ignoring(HTTPStatus.FORBIDDEN):
        listed = list(map(P4Node.model_validate, await cluster.api.list(kinds.P4NODE)))
    if listed is None:
        return None
    nodes = [each for each in listed if made.program["spec"].get("nodeName") in (None, each.metadata.name)]
    try:
        wanted = [CompilerCommand.parse(each).compiler for each in (made.command, made.fallback) if each]
    except ValueError:  # The controller says what is wrong with it.
        return nodes
    if not nodes or not all(name in each.status.missing_compilers for each in nodes for name in wanted):
        return nodes
    from p4fleet_cli import toolchains

    if not any(toolchains.is_under_way(each) for node in nodes for each in node.status.toolchains):
        raise Failure(toolchains.how_to_get(wanted, nodes))
    await toolchains.follow_pulls(cluster.api)
    return await nodes_for(cluster, made)


@dataclass(frozen=True)
class Run:
    """Of one program, or of the switches of a network, whose names then go before what is said of them."""

    cluster: Cluster
    nodes: list[P4Node] | None
    selector: dict[str, str]  # It matches all the programs.
    is_network: bool = False
    _deployed_before: set[tuple[str, int]] = field(default_factory=set)  # Names, with their generations.

    def choose_compilers(self, programs: list[Manifests]) -> list[Manifests]:
        """For each, the first that a node has."""
        chosen, reasons = [], {}
        for made in programs:
            if made.fallback and self.lack(made.command, made) and not self.lack(made.fallback, made):
                reasons[made.fallback] = self.lack(made.command, made)
                made = made.on_fallback()
            chosen.append(made)
        for command, reason in reasons.items():
            progress.print(f"Taking BMv2 ({command}), as {reason}.")
        return chosen

    def lack(self, command: str, made: Manifests) -> str | None:
        """Says so if the nodes are known, and none has that compiler."""
        compiler, node = CompilerCommand.parse(command).compiler, made.program["spec"].get("nodeName")
        if self.nodes is None or any(compiler in each.status.compilers for each in self.nodes):
            return None
        return f"{node} has no {compiler}" if node else f"no node has {compiler}"

    async def apply(self, programs: list[Manifests]) -> None:
        api, namespace = self.cluster.api, self.cluster.namespace
        of_these = f"{SOURCE_OF} in ({','.join(digest(made.name) for made in programs)})"
        existing, holders = await together(
            [
                api.list(kinds.PROGRAM, namespace, **self.selector),
                api.list(kinds.CONFIG_MAP, namespace, labelSelector=of_these),
            ]
        )
        known = {raw["metadata"]["name"] for raw in existing}
        self._deployed_before.update(filter(None, map(_deployed_generation, existing)))
        # None is cut short by another's failure, which would leave ConfigMaps without an owner.
        await all_of(*(_apply(self.cluster, made, made.name in known, holders) for made in programs))

    async def follow(self, programs: list[Manifests]) -> None:
        """To Ready, by way of a program's second compiler if the first refuses it."""
        by_name = {made.name: made for made in programs}
        told: set[str] = set()
        refused: list[Manifests] = []

        def tell(made: Manifests, text: str) -> None:
            line = f"{made.name}: {text}" if self.is_network else text
            # A compiler's warnings are the same for each switch that runs the source.
            if (gist := text.partition("\n")[2] or line) not in told:
                told.add(gist)
                progress.print(line)

        def is_done(raw: Json) -> bool:
            program = P4Program.model_validate(raw)
            made, (state, cause) = by_name[program.metadata.name], program.outcome
            if state == "failed" and cause:
                why = _with_places(f"{cause.reason}: {cause.message}", made.entry_places)
                if not made.fallback or (cause.type, cause.reason) != (COMPILED, Reason.UNSUPPORTED):
                    ready = program.status.condition(READY)
                    goes_on = cause.type == COMPILED and ready and ready.holds
                    raise self._failure(
                        made, f"{why}\nThe version before it still forwards." if goes_on else why
                    )
                if self.nodes is None:
                    raise self._failure(made, f"{why}\nFor BMv2, add --command '{made.fallback}'.")
                if lack := self.lack(made.fallback, made):
                    raise self._failure(made, f"{why}\nBMv2 was not tried, as {lack}.")
                tell(made, f"{why}\nTaking BMv2 ({made.fallback}) instead.")
                refused.append(made.on_fallback())
                return True
            if state == "deployed" and (made.name, program.metadata.generation) in self._deployed_before:
                out.print(f"p4program/{made.name} is {program.status.phase}, unchanged")
                return True
            for each in filter(None, map(program.status.condition, (SCHEDULED, COMPILED, READY))):
                if each.observed_generation == program.metadata.generation and each.message:
                    tell(made, f"{each.message}{' Waiting for room.' if cause else ''}")
            if state == "deployed":
                latency = program.status.latency
                took = f", after {latency.total_ms:.0f} ms" if latency else ""
                out.print(f"p4program/{made.name} is {program.status.phase}{took}")
            return state == "deployed"

        await self.cluster.follow_all(kinds.PROGRAM, by_name, is_done, **self.selector)
        if refused:
            await self.apply(refused)
            await self.follow(refused)

    def _failure(self, made: Manifests, text: str) -> Failure:
        return Failure(f"switch {made.name}: {text}" if self.is_network else text)


def _deployed_generation(raw: Json) -> tuple[str, int] | None:
    with suppress(ValueError):  # This run may be what mends it.
        if (program := P4Program.model_validate(raw)).outcome.state == "deployed":
            return program.metadata.name, program.metadata.generation
    return None


def _as_patch(made: Manifests) -> Json:
    """An existing program keeps the fields that this does not give, its entries among them."""
    spec, replaced = made.program["spec"], dict.fromkeys(made.replaces)
    if "ports" in spec or "portCount" in spec:
        replaced |= {"ports": None, "portCount": None}
    if "tableEntries" in spec or "entriesFrom" in spec:
        replaced |= {"tableEntries": None, "entriesFrom": None}
    return {"spec": replaced | spec | {"source": {"inline": None, "nodePath": None, **spec["source"]}}}


async def _apply(cluster: Cluster, made: Manifests, exists: bool, listed: list[Json]) -> None:
    """`listed` has the ConfigMaps of its earlier runs, among others."""
    api, namespace = cluster.api, cluster.namespace
    holders = [raw["metadata"] for raw in listed if raw["metadata"]["labels"][SOURCE_OF] == digest(made.name)]
    created = []
    try:
        for holder in made.config_maps:
            if not any(each["name"] == holder["metadata"]["name"] for each in holders):
                with ignoring(HTTPStatus.CONFLICT):
                    created.append((await api.create(kinds.CONFIG_MAP, namespace, holder))["metadata"])
        if exists:
            path = kinds.PROGRAM.path(namespace, made.name)
            applied = await api.request("PATCH", path, _as_patch(made), MERGE, fieldValidation="Strict")
        else:
            applied = await api.create(kinds.PROGRAM, namespace, made.program, fieldValidation="Strict")
    except ApiError as error:
        for each in created if error.refused else ():
            await api.delete(kinds.CONFIG_MAP, namespace, each["name"], each["uid"])
        raise

    spec, uid = applied["spec"], applied["metadata"]["uid"]
    owners = [{"apiVersion": names.API_VERSION, "kind": "P4Program", "name": made.name, "uid": uid}]
    in_use = {spec[each]["configMapRef"]["name"] for each in ("source", "entriesFrom") if each in spec}
    for each in (*created, *holders):
        if each["name"] not in in_use:
            await api.delete(kinds.CONFIG_MAP, namespace, each["name"], each["uid"])
        elif each.get("ownerReferences") != owners:
            await api.patch(
                kinds.CONFIG_MAP, namespace, each["name"], {"metadata": {"ownerReferences": owners}}
            )


def _with_places(message: str, places: list[str]) -> str:
    """The user wrote a file, and not tableEntries."""
    return (
        re.sub(r"tableEntries\[(\d+)\]", lambda found: places[int(found[1])], message) if places else message
    )
