"""A set's members as they are written to the API server."""

from p4fleet_api import names
from p4fleet_api.kube.client import FIELD_MANAGER
from p4fleet_api.model import Json, digest
from p4fleet_api.resources.program_set import P4ProgramSet, TemplateMetadata

SET_LABEL = f"{names.GROUP}/set"


def revision_of(program_set: P4ProgramSet) -> str:
    return digest(program_set.spec.template.model_dump(mode="json", exclude_defaults=True))[:10]


def owner_reference(program_set: P4ProgramSet) -> Json:
    return {
        "apiVersion": names.API_VERSION,
        "kind": "P4ProgramSet",
        "name": program_set.metadata.name,
        "uid": program_set.metadata.uid,
        "controller": True,
    }


def member(program_set: P4ProgramSet, name: str, node: str | None) -> Json:
    owner, template = program_set.metadata, program_set.spec.template
    given = template.metadata or TemplateMetadata()
    metadata = {
        "name": name,
        "namespace": owner.namespace,
        "labels": {**(given.labels or {}), SET_LABEL: owner.name},
        "annotations": {**(given.annotations or {}), names.REVISION: revision_of(program_set)},
        "ownerReferences": [owner_reference(program_set)],
        "finalizers": [names.FINALIZER],  # It saves a write before the binding.
    }
    spec = template.spec.to_json() | ({"nodeName": node} if node else {})
    return {"apiVersion": names.API_VERSION, "kind": "P4Program", "metadata": metadata, "spec": spec}


def updated(live: Json, wanted: Json) -> Json:
    """The template owns the spec, and the labels and annotations that it set. The API server knows which."""
    metadata = live["metadata"]
    ours = [
        entry["fieldsV1"].get("f:metadata", {})
        for entry in metadata.get("managedFields", ())
        if entry["manager"] == FIELD_MANAGER
    ]

    def merged(field: str) -> Json:
        set_by_us = {key.removeprefix("f:") for each in ours for key in each.get(f"f:{field}", ())}
        others = {key: value for key, value in metadata.get(field, {}).items() if key not in set_by_us}
        return {**others, **wanted["metadata"][field]}

    return wanted | {"metadata": metadata | {field: merged(field) for field in ("labels", "annotations")}}
