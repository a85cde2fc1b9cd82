"""`p4fleet pingall`"""

import itertools
import re
from concurrent.futures import ThreadPoolExecutor

from p4fleet_api.kube import kinds
from p4fleet_api.resources.link import P4Link
from p4fleet_cli.cluster import Cluster
from p4fleet_cli.local.hosts import Host
from p4fleet_cli.local.pods import holder_of
from p4fleet_cli.local.state import Folder
from p4fleet_cli.terminal import Failure, out

_AT_ONCE = 32


async def hosts_in(cluster: Cluster, folder: Folder) -> dict[str, Host]:
    """A pod with several addresses is asked at that of its first interface."""
    if f"server: {cluster.api.server}\n" not in folder.kubeconfig.read_text():
        raise Failure(
            f"the kubeconfig is not of the local cluster in {folder.path}; give that cluster's --dir"
        )
    links = map(P4Link.model_validate, await cluster.api.list(kinds.LINK, cluster.namespace))
    ends = sorted((end for link in links for end in link.spec.ends if end.address), key=str, reverse=True)
    addresses = {end.name: str(end.address).partition("/")[0] for end in ends}
    if len(addresses) < 2:
        raise Failure(
            f"pingall needs two pods that have a link with an address, in namespace {cluster.namespace}"
        )
    names = sorted(addresses, key=lambda name: re.sub(r"\d+", lambda digits: digits[0].zfill(9), name))
    return {name: Host(holder_of(folder, cluster.namespace, name), addresses[name]) for name in names}


def ping_all(hosts: dict[str, Host], seconds: int) -> bool:
    """Prints a line for each host, as Mininet does."""

    def answers(pair: tuple[str, str]) -> bool:
        source, target = (hosts[name] for name in pair)
        return source.run("ping", "-nq", "-c", "1", "-w", str(seconds), target.address).returncode == 0

    pairs, answered = list(itertools.permutations(hosts, 2)), 0
    pool = ThreadPoolExecutor(_AT_ONCE)
    try:
        results = zip(pairs, pool.map(answers, pairs), strict=True)
        for source, row in itertools.groupby(results, lambda result: result[0][0]):
            marks = [target if has_answered else "X" for (_, target), has_answered in row]
            answered += len(marks) - marks.count("X")
            out.print(f"{source} -> {' '.join(marks)}", soft_wrap=True)
    finally:
        pool.shutdown(cancel_futures=True)  # Or Ctrl-C would wait for them all.
    out.print(f"{answered} of {len(pairs)} pings were answered.")
    return answered == len(pairs)
