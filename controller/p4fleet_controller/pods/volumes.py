"""Tells Kubernetes which volume a claim is to get, or where to make one. Its own controllers do the rest."""

from http import HTTPStatus

from p4fleet_api.kube import kinds
from p4fleet_api.kube.client import ApiError
from p4fleet_api.model import Json
from p4fleet_controller.context import Context
from p4fleet_controller.parsing.volumes import SELECTED_NODE
from p4fleet_controller.placement.workload import Placement

# With it, Kubernetes frees the volume again if the claim is bound to another.
_BOUND_BY_CONTROLLER = {"pv.kubernetes.io/bound-by-controller": "yes"}


async def start_binding(context: Context, placement: Placement) -> None:
    """Writes only what is not written yet."""
    api, watched, storage = context.api, context.watches.storage, context.watches.ledger.storage
    for key, chosen in placement.volumes:
        claim, volume = storage.claims.get(key), storage.volumes.get(chosen or "")
        if claim is None or claim.bound or claim.selected_node:
            continue
        patch: Json
        if chosen is None:
            annotations = {SELECTED_NODE: placement.node}
            patch = {"metadata": {"resourceVersion": claim.version, "annotations": annotations}}
            watched.claims.put(await api.patch(kinds.CLAIM, key.namespace, key.name, patch))
        elif volume is None or not (volume.is_kept_for(claim) or volume.suits(claim)):
            raise ApiError(HTTPStatus.CONFLICT, f'persistentvolume "{chosen}" was taken meanwhile')
        elif volume.claim_uid != claim.uid:
            reference = {"apiVersion": "v1", "kind": kinds.CLAIM.name, "uid": claim.uid, **key._asdict()}
            annotations = {} if volume.claim else _BOUND_BY_CONTROLLER
            patch = {
                "metadata": {"resourceVersion": volume.version, "annotations": annotations},
                "spec": {"claimRef": reference},
            }
            watched.volumes.put(await api.patch(kinds.VOLUME, "", chosen, patch))
