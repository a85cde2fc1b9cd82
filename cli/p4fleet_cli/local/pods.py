"""With no kubelet, a pod that has a link is a network namespace, held by a process that sleeps."""

import asyncio
import sys
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel

from p4fleet_agent.wire import STAND_IN
from p4fleet_api.kube import kinds
from p4fleet_api.kube.client import connect
from p4fleet_api.kube.mirror import Key, Mirror
from p4fleet_api.resources.link import P4Link
from p4fleet_api.server.tasks import until_first_ends
from p4fleet_cli.local import network
from p4fleet_cli.local.state import Daemon, Folder
from p4fleet_cli.terminal import Failure


class StandIn(BaseModel):
    uid: str
    holder: Daemon


def _file(folder: Folder, pod: Key) -> Path:
    return folder.data / "pods" / pod.namespace / pod.name


def _stand_ins(folder: Folder) -> dict[Key, StandIn]:
    return {
        Key(file.parent.name, file.name): StandIn.model_validate_json(file.read_bytes())
        for file in folder.data.glob("pods/*/*")
    }


def holder_of(folder: Folder, namespace: str, name: str) -> Daemon:
    with suppress(OSError, ValueError):
        holder = StandIn.model_validate_json(_file(folder, Key(namespace, name)).read_bytes()).holder
        if holder.running:
            return holder
    raise Failure(
        f'pod "{name}" of namespace {namespace} is not running here: only a pod that is on a node and has '
        "a P4Link is; see `kubectl get p4links`"
    )


def end_all(folder: Folder) -> None:
    for each in _stand_ins(folder).values():
        each.holder.stop(gently=False)


def _begin(folder: Folder, pod: Key, uid: str, beside: Daemon) -> None:
    holder = network.hold_namespace(network.as_node_root(beside), folder.log("pods"), {STAND_IN: uid})
    fresh, file = folder.data / "pod.new", _file(folder, pod)
    file.parent.mkdir(parents=True, exist_ok=True)
    fresh.write_text(StandIn(uid=uid, holder=holder).model_dump_json())
    fresh.replace(file)
    network.ip(holder, ["link set lo up"])


def _reconcile(folder: Folder, links: list[P4Link]) -> None:
    nodes, running = folder.load().nodes, _stand_ins(folder)
    wanted = {
        Key(link.metadata.namespace, end.pod): (place.uid, nodes[place.node].ports)
        for link in links
        for end, place in zip(link.spec.ends, link.status.ends, strict=False)
        if end.pod and place.holds == str(end) and place.uid and place.node in nodes
    }
    held = {end.uid for link in links for end in link.status.ends}
    for pod, each in list(running.items()):
        is_replaced = pod in wanted and wanted[pod][0] != each.uid
        if each.uid not in held or is_replaced or not each.holder.running:
            running.pop(pod).holder.stop(gently=False)
            _file(folder, pod).unlink()
    for pod in wanted.keys() - running.keys():
        _begin(folder, pod, *wanted[pod])


async def keep(folder: Folder) -> None:
    async with connect(str(folder.kubeconfig)) as api:
        links, changed = Mirror(api, kinds.LINK, P4Link.model_validate), asyncio.Event()
        links.listeners.append(lambda *_: changed.set())

        async def follow() -> None:
            await links.synced.wait()
            while True:
                changed.clear()
                _reconcile(folder, [link for _, link in links.items()])
                await changed.wait()

        await until_first_ends(links.watch(), follow())


if __name__ == "__main__":
    asyncio.run(keep(Folder(Path(sys.argv[1]))))
