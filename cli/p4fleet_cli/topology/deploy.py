"""Applies a topology's objects, and follows them until every link carries frames."""

import asyncio
import shlex
from collections.abc import Iterator
from http import HTTPStatus

from p4fleet_api.kube import kinds
from p4fleet_api.kube.client import ignoring
from p4fleet_api.model import Json, Metadata
from p4fleet_api.resources.program_spec import Resources
from p4fleet_api.server.tasks import together
from p4fleet_cli.cluster import Cluster
from p4fleet_cli.local import FIRST_NODE, NO_KUBELET
from p4fleet_cli.run import Run, nodes_for
from p4fleet_cli.terminal import Failure, progress
from p4fleet_cli.topology import room
from p4fleet_cli.topology.links import until_settled
from p4fleet_cli.topology.objects import LABEL, Network, with_memory

_REMOVED = (kinds.LINK, kinds.PROGRAM, kinds.POD, kinds.CONFIG_MAP)
_POLL_SECONDS = 0.05
_APPLY = "application/apply-patch+yaml"


async def is_local(cluster: Cluster) -> bool:
    """Every user of a local cluster may read its first node."""
    with ignoring(HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND):
        node = await cluster.api.get(kinds.NODE, "", FIRST_NODE)
        return any(each.get("reason") == NO_KUBELET for each in node.get("status", {}).get("conditions", ()))
    return False


async def deploy(cluster: Cluster, network: Network) -> None:
    programs = [made.program for made in network.switches]
    wanted = {kinds.LINK: network.links, kinds.PROGRAM: programs, kinds.POD: network.pods}
    listings = await together(cluster.api.list(kind, cluster.namespace) for kind in wanted)
    stale = [
        (kind, each)
        for kind, listed in zip(wanted, listings, strict=True)
        for each in _stale(cluster, network, kind, wanted[kind], listed)
    ]
    nodes = await nodes_for(cluster, network.switches[0])
    run = Run(cluster, nodes, {"labelSelector": network.selector}, is_network=True)
    switches = list(map(with_memory, run.choose_compilers(network.switches)))
    if nodes is not None:
        for made in switches:
            if lack := run.lack(made.command, made):
                raise Failure(
                    f"switch {made.name} cannot run, as {lack}; see `p4fleet status` and `p4fleet doctor`"
                )
        wishes = [Resources.model_validate(made.program["spec"]["resources"]) for made in switches]
        room.check(wishes, nodes, await _other_programs(cluster, network))

    await together(_prune(cluster, kind, each) for kind, each in stale)
    await together(_apply(cluster, kinds.LINK, each) for each in network.links)
    await run.apply(switches)
    await together(_apply(cluster, kinds.POD, each) for each in network.pods)
    await run.follow(switches)
    links = [each["metadata"]["name"] for each in network.links]
    await until_settled(cluster, links, labelSelector=network.selector)


async def remove(cluster: Cluster, name: str) -> None:
    """Returns when all of the network has gone."""
    selector = f"{LABEL}={name}"
    for kind in _REMOVED:
        await cluster.api.request("DELETE", kind.path(cluster.namespace), labelSelector=selector)
    for kind in _REMOVED:
        while await cluster.api.list(kind, cluster.namespace, labelSelector=selector):
            await asyncio.sleep(_POLL_SECONDS)


def removal(cluster: Cluster, name: str) -> str:
    where = [] if cluster.namespace == cluster.api.default_namespace else ["-n", cluster.namespace]
    return shlex.join(
        ["kubectl", "delete", ",".join(kind.plural for kind in _REMOVED), *where, "-l", f"{LABEL}={name}"]
    )


def _stale(
    cluster: Cluster, network: Network, kind: kinds.Kind, wanted: list[Json], listed: list[Json]
) -> Iterator[Metadata]:
    """What an earlier run made, and the file no longer has. Raises Failure for a name that is taken."""
    kept = {each["metadata"]["name"] for each in wanted}
    for found in (Metadata.model_validate(raw["metadata"]) for raw in listed):
        what, owner = f"{kind.name} {found.name} in namespace {cluster.namespace}", found.labels.get(LABEL)
        if found.name not in kept:
            if owner == network.name:
                yield found
        elif owner is None:
            raise Failure(f"{what} is no part of a topology; delete it, or choose another namespace with -n")
        elif owner != network.name:
            raise Failure(
                f"{what} belongs to the topology {owner}; replace that with --name {owner}, "
                f"choose another namespace with -n, or run: {removal(cluster, owner)}"
            )
        elif found.deletion_timestamp:
            raise Failure(f"{what} is being deleted; try again when it has gone")


async def _other_programs(cluster: Cluster, network: Network) -> list[Json]:
    """As far as this user may know."""
    with ignoring(HTTPStatus.FORBIDDEN):
        return [
            raw
            for raw in await cluster.api.list(kinds.PROGRAM)
            if not (found := Metadata.model_validate(raw["metadata"])).deletion_timestamp
            and (found.namespace, found.labels.get(LABEL)) != (cluster.namespace, network.name)
        ]
    return []


async def _prune(cluster: Cluster, kind: kinds.Kind, stale: Metadata) -> None:
    await cluster.api.delete(kind, cluster.namespace, stale.name, stale.uid)
    progress.print(f"Deleted {kind.name} {stale.name}, which the topology no longer has.")


async def _apply(cluster: Cluster, kind: kinds.Kind, wanted: Json) -> None:
    """A field that someone else has set stays, such as a link's `down`."""
    path = kind.path(cluster.namespace, wanted["metadata"]["name"])
    await cluster.api.request("PATCH", path, wanted, _APPLY, fieldManager="p4fleet-run", force="true")
