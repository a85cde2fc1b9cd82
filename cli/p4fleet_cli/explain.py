"""`p4fleet explain`: why each node is in or out."""

import json
import uuid
from http import HTTPStatus
from pathlib import Path

from rich.text import Text

from p4fleet_api.kube import kinds
from p4fleet_api.kube.client import ignoring
from p4fleet_api.kube.mirror import Key
from p4fleet_api.model import Json
from p4fleet_api.resources.request import ExplainQuestion, Explanation, NodeVerdict, RequestSpec
from p4fleet_cli.cluster import Cluster, read_manifests
from p4fleet_cli.table import Table
from p4fleet_cli.terminal import Failure, Format, out, print_json

_KINDS = {
    **dict.fromkeys(["pod", "pods", "po"], kinds.POD),
    **dict.fromkeys(["p4program", "p4programs", "p4"], kinds.PROGRAM),
}


def about_live(target: str) -> ExplainQuestion:
    kind, _, name = target.partition("/")
    found = _KINDS.get(kind.lower().partition(".")[0])
    if not found or not name:
        raise Failure(f'say pod/NAME or p4program/NAME, not "{target}"')
    return ExplainQuestion(kind=found.name, name=name)


def object_in(path: Path) -> Json:
    """The file's first pod or program. Of a Deployment or the like, its first member."""
    for raw in read_manifests(path):
        if not isinstance(raw["metadata"].get("namespace") or "", str):
            raise Failure(f"{path}: metadata.namespace must be text; put it in quotes")
        if raw["kind"].lower() in _KINDS:
            return raw
        if raw["kind"] in ("Deployment", "StatefulSet", "ReplicaSet", "Job", kinds.SET.name):
            return _first_member(raw, path)
    raise Failure(f"{path} has no pod and no P4Program")


def _first_member(owner: Json, path: Path) -> Json:
    match owner:
        case {"spec": {"template": {"spec": spec} as template}} if isinstance(
            template.get("metadata") or {}, dict
        ):
            own = {"name": f"{_name_of(owner)}-0", "namespace": owner["metadata"].get("namespace")}
            kind = kinds.PROGRAM if owner["kind"] == kinds.SET.name else kinds.POD
            return {"kind": kind.name, "metadata": (template.get("metadata") or {}) | own, "spec": spec}
    raise Failure(f"{path}: {owner['kind']} {_name_of(owner)} has no spec.template.spec")


def _name_of(raw: Json) -> str:
    return str(raw["metadata"].get("name") or "unnamed")


async def about_object(cluster: Cluster, raw: Json) -> ExplainQuestion:
    """A dry run gives the object as the controller would see it: checked, with defaults and priority."""
    kind, name = _KINDS[raw["kind"].lower()], _name_of(raw)
    # Under another name, as this one may be taken.
    metadata = raw["metadata"] | {
        "name": f"x{uuid.uuid4().hex}",
        "namespace": cluster.namespace,
        "resourceVersion": None,
    }
    body = raw | {"metadata": metadata}
    admitted = await cluster.api.create(kind, cluster.namespace, body, dryRun="All", fieldValidation="Strict")
    del admitted["metadata"]["managedFields"]
    return ExplainQuestion(kind=kind.name, name=name, manifest=json.dumps(admitted))


async def show(cluster: Cluster, question: ExplainQuestion, output: Format) -> None:
    explanation = (await cluster.ask(RequestSpec(explain=question))).explain
    assert explanation
    if not all(each.name for each in explanation.victims):
        explanation = await _with_names(cluster, explanation)
    if output == Format.JSON:
        print_json(explanation.model_dump(by_alias=True))
    else:
        print_table(explanation)


async def _with_names(cluster: Cluster, explanation: Explanation) -> Explanation:
    """Of the victims in other namespaces, as far as the user may see them."""
    listed: list[Json] = []
    for kind, query in (
        (kinds.POD, {"fieldSelector": f"spec.nodeName={explanation.nominated_node}"}),
        (kinds.PROGRAM, {}),
    ):
        with ignoring(HTTPStatus.FORBIDDEN):
            listed += await cluster.api.list(kind, "", **query)
    known = {each["metadata"]["uid"]: str(Key.of(each)) for each in listed}
    return explanation.but(
        victims=[each.but(name=known.get(each.uid, each.name)) for each in explanation.victims]
    )


def print_table(explanation: Explanation) -> None:
    """The winner first, then by total. A score is bold where it is the best and others differ."""
    feasible = [node for node in explanation.nodes if not node.rejected]
    scorers = [name for name in explanation.weights if any(name in node.scores for node in feasible)]
    rows = Table(
        "",
        "NODE",
        *(f"{name} x{explanation.weights[name]:g}" for name in scorers),
        "TOTAL",
        "FILTERS",
        keys=2,
    )

    def cell(node: NodeVerdict, scorer: str) -> Text:
        others = {each.scores[scorer] for each in feasible}
        decisive = len(others) > 1 and node.scores[scorer] == max(others)
        return Text(f"{node.scores[scorer]:g}", "bold green" if decisive else "")

    for node in sorted(feasible, key=lambda each: (each.name != explanation.node, -(each.total or 0))):
        mark = "*" if node.name == explanation.node else ""
        rows.add_row(mark, node.name, *(cell(node, name) for name in scorers), f"{node.total:g}", "passes")
    for node in explanation.nodes:
        if node.rejected:
            verdict = f"{node.filter}: {node.rejected}" if node.filter else "-"
            verdict += " (evicting could cure this)" if node.curable else ""
            rows.add_row("", node.name, *["-"] * (len(scorers) + 1), Text(verdict, "red"))
    out.print(rows, "", explanation.message, sep="\n")
    if explanation.victims:
        victims = Table("KIND", "NAME", "PRIORITY", keys=2)
        for each in explanation.victims:
            victims.add_row(each.kind, each.name or "(in another namespace)", str(each.priority))
        out.print(f"It would preempt these on {explanation.nominated_node}:", "", victims, sep="\n")
    if why := _margin(explanation, feasible):
        out.print(why)


def _margin(explanation: Explanation, feasible: list[NodeVerdict]) -> str | None:
    ranked = sorted(feasible, key=lambda each: -(each.total or 0))
    if len(ranked) < 2 or ranked[0].name != explanation.node:
        return None
    winner, second = ranked[:2]
    if winner.total == second.total:
        return f"{winner.name} ties with {second.name}, and wins by name."
    leads = {
        name: weight * (winner.scores[name] - second.scores[name])
        for name, weight in explanation.weights.items()
    }
    return f"{winner.name} beats {second.name} by {sum(leads.values()):.4g}, mostly on {max(leads, key=lambda n: leads[n])}."
