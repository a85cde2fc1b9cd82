"""Each claim needs a volume that the node can reach: its own, a free one, or one that can be made."""

from p4fleet_controller.placement import volume_choice
from p4fleet_controller.placement.cluster import Cluster
from p4fleet_controller.placement.columns import Refused, Rejections
from p4fleet_controller.placement.workload import Workload


def reject(workload: Workload, cluster: Cluster) -> Rejections:
    if not workload.claims:
        return
    storage = cluster.storage
    for key in workload.claims:
        if obstacle := storage.obstacle(key):
            yield Refused(f"have to wait ({obstacle})", cluster.everywhere)
            return
        claim = storage.claims[key]
        if key in workload.ephemeral and claim.owner != workload.uid:
            yield Refused(f'have to wait (claim "{key.name}" was not made for this pod)', cluster.everywhere)
            return
        if claim.bound and claim.volume:
            reaching = cluster.mask_of(cluster.rows_in(storage.volumes[claim.volume].reach))
            yield Refused("do not match a volume's node affinity", ~reaching)
        elif cluster.is_claimed(("binding", key)):
            yield Refused(f'have to wait (claim "{key.name}" is being bound)', cluster.everywhere)
        if "ReadWriteOncePod" in claim.access_modes and cluster.is_claimed(key):
            reason = f'have to wait (ReadWriteOncePod claim "{key.name}" is in use)'
            yield Refused(reason, cluster.everywhere, curable=True)
    for each in volume_choice.options(workload, cluster):
        served = cluster.mask_of(each.existing) | each.provisioned
        yield Refused(f'have no volume for claim "{each.claim.key.name}"', ~served)
