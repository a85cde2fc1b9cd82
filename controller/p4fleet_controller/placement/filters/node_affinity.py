"""The node selector and required node affinity."""

from p4fleet_controller.placement.cluster import Cluster
from p4fleet_controller.placement.columns import Mask, Rejections
from p4fleet_controller.placement.selectors import NodeTerm, selects
from p4fleet_controller.placement.workload import Workload


def reject(workload: Workload, cluster: Cluster) -> Rejections:
    selector, terms = workload.constraints.node_selector, workload.constraints.node_terms
    if selector:
        selected = cluster.where(("selector", selector), lambda node: selects(selector, node.labels))
        yield "do not match the node selector", ~selected
    if terms is not None:
        yield "do not match the node affinity", ~matching_any(terms, cluster)


def matching_any(terms: tuple[NodeTerm, ...], cluster: Cluster) -> Mask:
    return cluster.where(("terms", terms), lambda node: any(t.selects(node.name, node.labels) for t in terms))
