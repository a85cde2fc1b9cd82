"""A node takes only so many volumes of each driver."""

from p4fleet_controller.placement.cluster import Cluster
from p4fleet_controller.placement.columns import Refused, Rejections
from p4fleet_controller.placement.workload import Workload


def reject(workload: Workload, cluster: Cluster) -> Rejections:
    if not workload.claims:
        return
    storage = cluster.storage
    wanted = storage.attachments_for(workload.claims)

    def is_full(row: int, driver: str) -> bool:
        node = cluster.nodes[row]
        limit, attached = node.attach_limits.get(driver), storage.attachments.get(node.name, ())
        if limit is None or cluster.mounts[row] + len(attached) + len(wanted) <= limit:
            return False
        there = storage.attachments_for(key for each in cluster.placed[row] for key in each.workload.claims)
        there |= {(each.driver, each.volume) for each in attached}
        old, new = (sum(its == driver for its, _ in each) for each in (there, wanted - there))
        return new > 0 and old + new > limit

    for driver in sorted({driver for driver, _ in wanted}):
        full = cluster.mask_of(row for row in range(len(cluster)) if is_full(row, driver))
        yield Refused(f"have too many volumes of {driver}", full, curable=True)
