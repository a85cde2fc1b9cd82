"""Keeps a stand-in for each pod that is on a node and has a link."""

import asyncio
import sys
from pathlib import Path

from p4fleet_api.kube import kinds
from p4fleet_api.kube.client import connect
from p4fleet_api.kube.mirror import Mirror
from p4fleet_api.resources.link import P4Link
from p4fleet_api.server.tasks import until_first_ends
from p4fleet_cli.local import pods
from p4fleet_cli.local.state import Folder, Network


def _reconcile(
    folder: Folder, nodes: dict[str, Network], running: dict[pods.Key, pods.StandIn], links: list[P4Link]
) -> None:
    wanted = {
        (link.metadata.namespace, end.pod): (place.uid, nodes[place.node].ports)
        for link in links
        for end, place in zip(link.spec.ends, link.status.ends, strict=False)
        if end.pod and place.holds == str(end) and place.uid and place.node in nodes
    }
    held = {end.uid for link in links for end in link.status.ends}
    for pod, each in list(running.items()):
        is_replaced = pod in wanted and wanted[pod][0] != each.uid
        if each.uid not in held or is_replaced or not each.holder.running:
            pods.end(folder, pod, running.pop(pod))
    for pod in wanted.keys() - running.keys():
        running[pod] = pods.begin(folder, pod, *wanted[pod])


async def keep(folder: Folder) -> None:
    async with connect(str(folder.kubeconfig)) as api:
        links, changed = Mirror(api, kinds.LINK, P4Link.model_validate), asyncio.Event()
        links.listeners.append(lambda *_: changed.set())

        async def follow() -> None:
            nodes, running = folder.load().nodes, pods.stand_ins(folder)
            await links.synced.wait()
            while True:
                changed.clear()
                _reconcile(folder, nodes, running, [link for _, link in links.items()])
                await changed.wait()

        await until_first_ends(links.watch(), follow())


if __name__ == "__main__":
    asyncio.run(keep(Folder(Path(sys.argv[1]))))
