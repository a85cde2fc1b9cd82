"""Applies a topology's objects, and follows them until every link carries frames."""

import shlex

from p4fleet_api.kube import kinds
from p4fleet_api.model import Json, Metadata
from p4fleet_api.resources.conditions import Reason
from p4fleet_api.resources.link import P4Link
from p4fleet_api.server.tasks import ends_within, together
from p4fleet_cli import run
from p4fleet_cli.cluster import Cluster
from p4fleet_cli.manifests import Manifests
from p4fleet_cli.terminal import Failure, out, progress
from p4fleet_cli.topology.objects import LABEL, Network

_APPLY = "application/apply-patch+yaml"
_PATIENCE_SECONDS = 3  # After this, a link that is not Ready gets to say why.


async def deploy(cluster: Cluster, network: Network) -> None:
    programs = [made.program for made in network.switches]
    wanted = {kinds.LINK: network.links, kinds.PROGRAM: programs, kinds.POD: network.pods}
    await together(_check_name(cluster, network, kind, each) for kind in wanted for each in wanted[kind])
    await together(_prune(cluster, network, kind, objects) for kind, objects in wanted.items())
    await together(_apply(cluster, kinds.LINK, each) for each in network.links)
    started = await together(_start(cluster, made) for made in network.switches)
    await together(_apply(cluster, kinds.POD, each) for each in network.pods)
    await together(map(_finish, started))
    await _until_joined(cluster, network)
    out.print(f"The network is up. To remove it: {_removal(cluster, network.name)}", soft_wrap=True)


def _removal(cluster: Cluster, name: str) -> str:
    where = [] if cluster.namespace == cluster.api.default_namespace else ["-n", cluster.namespace]
    return shlex.join(
        ["kubectl", "delete", "p4links,p4programs,pods,configmaps", *where, "-l", f"{LABEL}={name}"]
    )


async def _check_name(cluster: Cluster, network: Network, kind: kinds.Kind, wanted: Json) -> None:
    raw = await cluster.api.find(kind, cluster.namespace, wanted["metadata"]["name"])
    if raw is None:
        return
    found = Metadata.model_validate(raw["metadata"])
    what = f"{kind.name} {found.name} in namespace {cluster.namespace}"
    if (owner := found.labels.get(LABEL)) is None:
        raise Failure(f"{what} is no part of a topology; delete it, or choose another namespace with -n")
    if owner != network.name:
        raise Failure(
            f"{what} belongs to the topology {owner}; replace that with --name {owner}, "
            f"choose another namespace with -n, or run: {_removal(cluster, owner)}"
        )
    if found.deletion_timestamp:
        raise Failure(f"{what} is being deleted; try again when it has gone")


async def _prune(cluster: Cluster, network: Network, kind: kinds.Kind, wanted: list[Json]) -> None:
    """Deletes what an earlier run made, and the file no longer has."""
    kept = {each["metadata"]["name"] for each in wanted}
    for raw in await cluster.api.list(kind, cluster.namespace, labelSelector=network.selector):
        if (name := raw["metadata"]["name"]) not in kept:
            await cluster.api.delete(kind, cluster.namespace, name, raw["metadata"]["uid"])
            progress.print(f"Deleted {kind.name} {name}, which the topology no longer has.")


async def _apply(cluster: Cluster, kind: kinds.Kind, wanted: Json) -> None:
    path = kind.path(cluster.namespace, wanted["metadata"]["name"])
    await cluster.api.request("PATCH", path, wanted, _APPLY, fieldManager="p4fleet-run", force="true")


async def _start(cluster: Cluster, made: Manifests) -> run.Started:
    name = made.program["metadata"]["name"]
    return await run.start(cluster, made, lambda line: progress.print(f"{name}: {line}"))


async def _finish(started: run.Started) -> None:
    try:
        await started.finish()
    except Failure as failure:
        raise Failure(f"switch {started.applied['metadata']['name']}: {failure}") from None


async def _until_joined(cluster: Cluster, network: Network) -> None:
    async def waiting() -> list[Json]:
        listed = await cluster.api.list(kinds.LINK, cluster.namespace, labelSelector=network.selector)
        kept = [raw for raw in listed if "deletionTimestamp" not in raw["metadata"]]
        if len(kept) < len(network.links):
            raise Failure(f"a link of the topology {network.name} was deleted")
        return [raw for raw in kept if not _joined(raw)]

    told: set[str] = set()
    links = await waiting()
    while not await ends_within(
        _PATIENCE_SECONDS, together(cluster.follow(kinds.LINK, raw, _joined) for raw in links)
    ):
        links = await waiting()
        for link in map(P4Link.model_validate, links):
            why = link.status.ready.message if link.status.ready else "the controller has not seen it yet"
            if (line := f"Waiting for link {link.metadata.name}: {why}") not in told:
                told.add(line)
                progress.print(line)


def _joined(raw: Json) -> P4Link | None:
    link = P4Link.model_validate(raw)
    ready = link.status.ready
    if ready and ready.observed_generation == link.metadata.generation and ready.reason == Reason.END_REFUSED:
        raise Failure(f"link {link.metadata.name}: {ready.reason}: {ready.message}")
    return link if link.is_ready else None
