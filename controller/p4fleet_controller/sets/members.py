"""A set's members as they are written to the API server."""

from p4fleet_api import names
from p4fleet_api.model import Json, digest
from p4fleet_api.resources.program_set import P4ProgramSet, TemplateMetadata

SET_LABEL = f"{names.GROUP}/set"
_MARKS = ("labels", "annotations")
# Of a member that has no note, only what would place it wrongly is taken for its template's.
_ASSUMED_KEYS = ",".join(f"annotations.{key}" for key in names.PLACEMENT_ANNOTATIONS)


def revision_of(program_set: P4ProgramSet) -> str:
    return digest(program_set.spec.template.model_dump(mode="json", exclude_defaults=True))[:10]


def template_keys(program_set: P4ProgramSet) -> str:
    given = program_set.spec.template.metadata or TemplateMetadata()
    return ",".join(f"{field}.{key}" for field in _MARKS for key in getattr(given, field) or ())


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
    noted = {names.REVISION: revision_of(program_set), names.TEMPLATE_KEYS: template_keys(program_set)}
    metadata = {
        "name": name,
        "namespace": owner.namespace,
        "labels": {**(given.labels or {}), SET_LABEL: owner.name},
        "annotations": {**(given.annotations or {}), **noted},
        "ownerReferences": [owner_reference(program_set)],
        "finalizers": [names.FINALIZER],  # It saves a write before the binding.
    }
    spec = template.spec.to_json() | ({"nodeName": node} if node else {})
    return {"apiVersion": names.API_VERSION, "kind": "P4Program", "metadata": metadata, "spec": spec}


def updated(live: Json, wanted: Json) -> Json:
    """The template owns the spec, and the labels and annotations that it set. All else stays."""
    metadata = live["metadata"]
    was_set = metadata.get("annotations", {}).get(names.TEMPLATE_KEYS, _ASSUMED_KEYS).split(",")

    def merged(field: str) -> Json:
        others = {
            key: value for key, value in metadata.get(field, {}).items() if f"{field}.{key}" not in was_set
        }
        return {**others, **wanted["metadata"][field]}

    return wanted | {"metadata": metadata | {field: merged(field) for field in _MARKS}}
