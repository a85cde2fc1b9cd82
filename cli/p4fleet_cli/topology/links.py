"""`p4fleet link`, and the wait until links are as their specs say."""

import asyncio

from p4fleet_api.kube import kinds
from p4fleet_api.model import Json
from p4fleet_api.resources.conditions import Reason
from p4fleet_api.resources.link import P4Link
from p4fleet_api.server.tasks import ends_within, together, until_first_ends
from p4fleet_cli.cluster import Cluster
from p4fleet_cli.terminal import Failure, progress

_PATIENCE_SECONDS = 3  # After this, a link that is waited for gets to say why.
_CHANGE_SECONDS = 30


async def set_down(cluster: Cluster, one: str, other: str, down: bool) -> None:
    """All links between the two. Each is a name, or pod/NAME or p4program/NAME where that is not enough."""
    api, namespace = cluster.api, cluster.namespace
    names = []
    for link in map(P4Link.model_validate, await api.list(kinds.LINK, namespace)):
        first, second = (
            {end.name, f"{'pod' if end.pod else 'p4program'}/{end.name}"} for end in link.spec.ends
        )
        if (one in first and other in second) or (one in second and other in first):
            names.append(link.metadata.name)
    if not names:
        raise Failure(f"no link joins {one} and {other} in namespace {namespace}; see `p4fleet status`")
    await together(api.patch(kinds.LINK, namespace, name, {"spec": {"down": down or None}}) for name in names)
    if not await ends_within(_CHANGE_SECONDS, until_settled(cluster, names)):
        raise Failure(f"the change is stored, but has not taken effect within {_CHANGE_SECONDS} s")
    for name in () if down else names:
        progress.print(f"Link {name} is up.")


async def until_settled(cluster: Cluster, names: list[str], **selector: str) -> None:
    """Each carries frames or, if it is set down, no longer does."""
    waiting: dict[str, str] = {}

    def is_settled(raw: Json) -> bool:
        link = P4Link.model_validate(raw)
        name, ready = link.metadata.name, link.status.ready
        waiting.pop(name, None)
        if ready and ready.observed_generation == link.metadata.generation:
            if ready.reason in (Reason.END_REFUSED, Reason.UNSUPPORTED):
                raise Failure(f"link {name}: {ready.reason}: {ready.message}")
            if link.spec.down and ready.reason == Reason.SET_DOWN:
                progress.print(f"Link {name} is down.")
                return True
            if ready.holds and not link.spec.down:
                return True
        waiting[name] = ready.message if ready else "the controller has not seen it yet"
        return False

    async def say_why() -> None:
        told = None
        while True:
            await asyncio.sleep(_PATIENCE_SECONDS)
            if waiting:
                name, more = min(waiting), f" and {len(waiting) - 1} more" if len(waiting) > 1 else ""
                if (line := f"Waiting for link {name}{more}: {waiting[name]}") != told:
                    progress.print(told := line)

    await until_first_ends(cluster.follow_all(kinds.LINK, names, is_settled, **selector), say_why())
