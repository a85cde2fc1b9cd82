"""Claims, volumes, storage classes and what their drivers report."""

from p4fleet_api.model import Json, amount
from p4fleet_controller.parsing.constraints import node_terms, selector_of
from p4fleet_controller.placement.selectors import NodeTerm, Requirement
from p4fleet_controller.placement.storage import (
    Attachment,
    Capacity,
    Claim,
    ClaimKey,
    Reach,
    Shape,
    StorageClass,
    Volume,
)

SELECTED_NODE = "volume.kubernetes.io/selected-node"
_ZONE_LABELS = ("topology.kubernetes.io/zone", "topology.kubernetes.io/region")
_NO_PROVISIONER = "kubernetes.io/no-provisioner"
# Kubernetes hands its former built-in volumes to these drivers: by a volume's field, or a class's provisioner.
_MIGRATED = {
    name: driver
    for driver, names in {
        "ebs.csi.aws.com": ("awsElasticBlockStore", "kubernetes.io/aws-ebs"),
        "pd.csi.storage.gke.io": ("gcePersistentDisk", "kubernetes.io/gce-pd"),
        "disk.csi.azure.com": ("azureDisk", "kubernetes.io/azure-disk"),
        "cinder.csi.openstack.org": ("cinder", "kubernetes.io/cinder"),
        "pxd.portworx.com": ("portworxVolume", "kubernetes.io/portworx-volume"),
    }.items()
    for name in names
}


def _shape(raw: Json) -> Shape:
    spec, annotations = raw["spec"], raw["metadata"].get("annotations", {})
    return Shape(
        annotations.get("volume.beta.kubernetes.io/storage-class", spec.get("storageClassName", "")),
        spec.get("volumeMode", "Filesystem"),
        spec.get("volumeAttributesClassName", ""),
    )


def parse_claim(raw: Json) -> Claim:
    metadata, spec, annotations = raw["metadata"], raw["spec"], raw["metadata"].get("annotations", {})
    return Claim(
        key=ClaimKey(metadata["namespace"], metadata["name"]),
        uid=metadata["uid"],
        version=metadata["resourceVersion"],
        shape=_shape(raw),
        size=amount(spec["resources"]["requests"]["storage"]),
        access_modes=frozenset(spec["accessModes"]),
        selector=selector_of(spec.get("selector")) or (),
        volume=spec.get("volumeName"),
        bound="volumeName" in spec and "pv.kubernetes.io/bind-completed" in annotations,
        selected_node=annotations.get(SELECTED_NODE),
        terminating="deletionTimestamp" in metadata,
        owner=next(
            (each["uid"] for each in metadata.get("ownerReferences", ()) if each.get("controller")), None
        ),
    )


def parse_volume(raw: Json) -> Volume:
    metadata, spec, claim = raw["metadata"], raw["spec"], raw["spec"].get("claimRef")
    return Volume(
        name=metadata["name"],
        version=metadata["resourceVersion"],
        shape=_shape(raw),
        size=amount(spec["capacity"]["storage"]),
        access_modes=frozenset(spec["accessModes"]),
        labels=metadata.get("labels", {}),
        reach=_reach(raw),
        driver=spec.get("csi", {}).get("driver") or next(filter(None, map(_MIGRATED.get, spec)), None),
        available=raw.get("status", {}).get("phase") == "Available" and "deletionTimestamp" not in metadata,
        claim=None if claim is None else ClaimKey(claim.get("namespace", ""), claim.get("name", "")),
        claim_uid=(claim or {}).get("uid", ""),
    )


def _reach(volume: Json) -> Reach:
    required = volume["spec"].get("nodeAffinity", {}).get("required")
    terms = [node_terms(required)] if required else []
    # Older volumes give their zones as labels. A node that is in no zone reaches them all.
    labels = volume["metadata"].get("labels", {})
    if zones := tuple(
        Requirement(key, "In", tuple(labels[key].split("__"))) for key in _ZONE_LABELS if key in labels
    ):
        terms.append(
            (NodeTerm(zones), NodeTerm(tuple(Requirement(key, "DoesNotExist") for key in _ZONE_LABELS)))
        )
    return tuple(terms)


def parse_storage_class(raw: Json) -> StorageClass:
    allowed = tuple(
        NodeTerm(tuple(Requirement(each["key"], "In", tuple(each["values"])) for each in expressions))
        for expressions in (
            term.get("matchLabelExpressions", ()) for term in raw.get("allowedTopologies", ())
        )
    )
    provisioner = raw["provisioner"]
    return StorageClass(
        waits_for_consumer=raw.get("volumeBindingMode") == "WaitForFirstConsumer",
        driver=None if provisioner == _NO_PROVISIONER else _MIGRATED.get(provisioner, provisioner),
        reach=(allowed,) if allowed else (),
    )


def parse_capacity(raw: Json) -> Capacity:
    size = raw.get("maximumVolumeSize", raw.get("capacity", 0))
    return Capacity(raw["storageClassName"], selector_of(raw.get("nodeTopology")), amount(size))


def parse_attachment(raw: Json) -> Attachment:
    spec = raw["spec"]
    volume = spec["source"].get("persistentVolumeName", raw["metadata"]["name"])
    return Attachment(spec["nodeName"], spec["attacher"], volume)


def parse_attach_limits(csi_node: Json) -> dict[str, int]:
    drivers = csi_node["spec"].get("drivers") or ()
    return {each["name"]: each["allocatable"]["count"] for each in drivers if each.get("allocatable")}
