"""Generates the CRDs from the models. `make crds` writes them to manifests/."""

import ast
import inspect
from itertools import pairwise
from pathlib import Path

import yaml
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core.core_schema import ModelSchema

from p4fleet_api import names
from p4fleet_api.kube import kinds
from p4fleet_api.model import Json, Model, rules
from p4fleet_api.resources.link import P4Link
from p4fleet_api.resources.node import P4Node
from p4fleet_api.resources.program import P4Program
from p4fleet_api.resources.program_set import P4ProgramSet
from p4fleet_api.resources.request import P4Request
from p4fleet_api.resources.state import P4State

MANIFESTS = Path(__file__).parent / "manifests"
_SCALE = {
    "specReplicasPath": ".spec.replicas",
    "statusReplicasPath": ".status.replicas",
    "labelSelectorPath": ".status.selector",
}
# The name of a set is a label's value on its members.
_SET_NAME = rules(("size(self.metadata.name) <= 63", "a set's name may have 63 characters"))


class _WithDocstrings(GenerateJsonSchema):
    """pydantic can read the fields' docstrings itself, but does so whenever a model is imported, which is slow."""

    def model_schema(self, schema: ModelSchema) -> Json:
        made, fields = super().model_schema(schema), schema["cls"].model_fields
        for model in (each for each in schema["cls"].__mro__ if issubclass(each, Model)):
            (definition,) = ast.parse(inspect.getsource(model)).body
            for pair in pairwise(ast.iter_child_nodes(definition)):
                match pair:
                    case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(
                        value=ast.Constant(value=str(text))
                    ):
                        made["properties"][fields[name].alias].setdefault(
                            "description", inspect.cleandoc(text)
                        )
        return made


def _structural(schema: Json, definitions: Json, defaults: bool) -> Json:
    """Turns pydantic's JSON Schema into Kubernetes's subset, which has no references and no nulls."""
    schema = dict(schema)
    if "anyOf" in schema:
        (present,) = (option for option in schema.pop("anyOf") if option.get("type") != "null")
        schema = present | schema
    if "$ref" in schema:
        schema = definitions[schema.pop("$ref").rpartition("/")[2]] | schema
    schema.pop("title", None)
    if not defaults or schema.get("default") is None:
        schema.pop("default", None)
    elif "properties" in schema:
        schema["default"] = {name: value for name, value in schema["default"].items() if value is not None}
    for key in ("items", "additionalProperties"):
        if key in schema:
            schema[key] = _structural(schema[key], definitions, defaults)
    if "properties" in schema:
        schema["properties"] = {
            name: _structural(field, definitions, defaults) for name, field in schema["properties"].items()
        }
    return schema


def _schema(model: type[Model]) -> Json:
    schema = model.model_json_schema(by_alias=True, schema_generator=_WithDocstrings)
    fields, definitions = schema["properties"], schema["$defs"]
    return {
        "type": "object",
        "description": schema["description"],
        "required": ["spec"] if "spec" in schema["required"] else [],
        "properties": {
            "spec": _structural(fields["spec"], definitions, defaults=True),
            **(
                {"status": _structural(fields["status"], definitions, defaults=False)}
                if "status" in fields
                else {}
            ),
        },
    }


def _column(name: str, path: str, kind: str = "string", **more: object) -> Json:
    return {"name": name, "type": kind, "jsonPath": path, **more}


def _crd(
    kind: kinds.Kind, model: type[Model], columns: list[Json], select_by: list[str], **aliases: object
) -> Json:
    version = {
        "name": names.VERSION,
        "served": True,
        "storage": True,
        "subresources": {
            **({} if kind is kinds.STATE else {"status": {}}),
            **({"scale": _SCALE} if kind is kinds.SET else {}),
        },
        "selectableFields": [{"jsonPath": each} for each in select_by],
        "additionalPrinterColumns": [*columns, _column("Age", ".metadata.creationTimestamp", "date")],
        "schema": {"openAPIV3Schema": _schema(model) | (_SET_NAME if kind is kinds.SET else {})},
    }
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{kind.plural}.{names.GROUP}"},
        "spec": {
            "group": names.GROUP,
            "scope": "Cluster" if kind is kinds.P4NODE else "Namespaced",
            "names": {"kind": kind.name, "plural": kind.plural, "singular": kind.name.lower(), **aliases},
            "versions": [version],
        },
    }


def generate() -> dict[Path, str]:
    program_columns = [
        _column("Phase", ".status.phase"),
        _column("Node", ".status.node"),
        _column("Latency", ".status.latency.totalMs", "number", description="Of the latest deploy, in ms."),
        _column("Moving to", ".status.movingTo", priority=1),
        _column("Ports", ".status.ports", priority=1),
        _column("Restarts", ".status.restartCount", "integer", priority=1),
    ]
    node_columns = [
        _column("Ports", ".status.ports"),
        _column("Cores", ".status.cores", "integer"),
        _column("Via", ".spec.ssh.via"),
    ]
    set_columns = [
        _column(name, f".status.{field}", "integer")
        for name, field in (
            ("Members", "replicas"),
            ("Ready", "readyReplicas"),
            ("Up-to-date", "updatedReplicas"),
        )
    ]
    link_columns = [
        _column(name, f'.status.conditions[?(@.type=="Ready")].{field}')
        for name, field in (("Ready", "status"), ("Message", "message"))
    ]
    crds = [
        _crd(kinds.LINK, P4Link, link_columns, []),
        _crd(kinds.SET, P4ProgramSet, set_columns, [], shortNames=["p4set"]),
        _crd(
            kinds.PROGRAM,
            P4Program,
            program_columns,
            [".status.agent", ".status.move.agent"],
            shortNames=["p4"],
        ),
        _crd(kinds.P4NODE, P4Node, node_columns, [".spec.ssh.via"]),
        _crd(kinds.STATE, P4State, [_column("Keeper", ".spec.keeper")], []),
        _crd(kinds.REQUEST, P4Request, [], [".spec.agent"]),
    ]
    header = "# Generated from the models in p4fleet_api by `make crds`.\n"
    return {
        MANIFESTS / f"{crd['spec']['names']['plural']}.yaml": header
        + yaml.safe_dump(crd, sort_keys=False, width=110)
        for crd in crds
    }


if __name__ == "__main__":
    for path, text in generate().items():
        path.write_text(text)
