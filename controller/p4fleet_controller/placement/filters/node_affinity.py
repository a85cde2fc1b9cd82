"""The node selector and required node affinity."""

from p4fleet_controller.placement.cluster import Cluster
from p4fleet_controller.placement.columns import Refused, Rejections
from p4fleet_controller.placement.selectors import selects
from p4fleet_controller.placement.workload import Workload


def reject(workload: Workload, cluster: Cluster) -> Rejections:
    selector, terms = workload.constraints.node_selector, workload.constraints.node_terms
    if selector:
        selected = cluster.where(("selector", selector), lambda node: selects(selector, node.labels))
        yield Refused("do not match the node selector", ~selected)
    if terms is not None:
        matching = cluster.where(("terms", terms), lambda n: any(t.selects(n.name, n.labels) for t in terms))
        yield Refused("do not match the node affinity", ~matching)
