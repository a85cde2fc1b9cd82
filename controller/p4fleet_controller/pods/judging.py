"""Completes a pod's workload with its volumes, or says why p4fleet cannot judge it."""

from dataclasses import replace

from p4fleet_api.kube.mirror import Key
from p4fleet_controller.parsing.workloads import Pod
from p4fleet_controller.placement.workload import Workload
from p4fleet_controller.watches import Watches


class CannotJudge(Exception):
    def __init__(self, message: str, needs_other_scheduler: bool = True) -> None:
        super().__init__(message)
        self.needs_other_scheduler = needs_other_scheduler


def judge(pod: Pod, watches: Watches) -> Workload:
    if pod.has_resource_claims:
        raise CannotJudge("p4fleet does not allocate resource claims")
    workload = pod.workload
    for name in pod.claims:
        claim = watches.claims.get(Key(workload.namespace, name))
        if claim is None or claim.terminating:
            raise CannotJudge(f'persistentvolumeclaim "{name}" not found', needs_other_scheduler=False)
        if claim.volume is None:
            raise CannotJudge(f'persistentvolumeclaim "{name}" is unbound, and p4fleet does not bind volumes')
        if claim.single_pod:
            raise CannotJudge(
                f'persistentvolumeclaim "{name}" is ReadWriteOncePod, which p4fleet does not check'
            )
        terms = watches.volumes.get(Key("", claim.volume))
        if terms is None:
            raise CannotJudge(f'persistentvolume "{claim.volume}" not found', needs_other_scheduler=False)
        workload = replace(workload, volume_terms=workload.volume_terms + terms)
    return workload
