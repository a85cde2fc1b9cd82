"""A switch needs a live agent, its compiler and its ports. Anything else needs a kubelet."""

from p4fleet_controller.placement.cluster import Cluster
from p4fleet_controller.placement.columns import Mask, Refused, Rejections
from p4fleet_controller.placement.workload import PORTS, Workload


def reject(workload: Workload, cluster: Cluster) -> Rejections:
    needs = workload.switch
    if needs is None:
        yield Refused("are for programs only", cluster.where("ssh", lambda node: not node.runs_pods))
        return
    yield Refused("have no p4fleet agent", cluster.where("no agent", lambda node: not node.offer))
    yield Refused("have no live agent", ~cluster.where("alive", lambda node: node.offer and node.offer.alive))
    compiler, toolchain = needs.compiler, needs.toolchain
    if toolchain:
        listing = cluster.where(
            ("toolchain", toolchain), lambda n: n.offer and toolchain in n.offer.toolchains
        )
        yield Refused(f"have no toolchain {toolchain}", ~listing)
    yield Refused(
        f"have no compiler {compiler}" + (f" in {toolchain}" if toolchain else ""),
        ~cluster.where(
            ("compiler", compiler, toolchain), lambda n: n.offer and n.offer.has(compiler, toolchain)
        ),
    )
    for port in needs.named_ports:
        yield Refused(f"have no port {port}", ~_having(port, cluster))
        yield Refused(f"have port {port} in use", cluster.claimed(port), curable=True)
    free, wanted = cluster.free(PORTS), workload.requests.get(PORTS)
    if not wanted:
        return
    too_small = cluster.allocatable(PORTS) < wanted
    for reason, short in (
        ("have no free port", free <= 0),
        (f"have fewer than {wanted} free ports", free < wanted),
    ):
        yield Refused(reason, short & too_small)
        yield Refused(reason, short, curable=True)


def _having(port: str, cluster: Cluster) -> Mask:
    return cluster.where(("port", port), lambda node: node.offer and port in node.offer.ports)
