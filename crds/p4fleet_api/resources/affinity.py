"""The parts of a pod's spec that a P4Program shares, so that the API server checks them alike."""

from typing import Annotated, Literal

from pydantic import Field

from p4fleet_api.model import Model

Effect = Literal["NoSchedule", "PreferNoSchedule", "NoExecute"]
Weight = Annotated[int, Field(ge=1, le=100, description="How much this preference counts, 1 to 100.")]


class Requirement(Model):
    key: str
    """The label."""
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"]
    """How it relates to the values. Gt and Lt are for nodes."""
    values: list[str] | None = None
    """The values to compare with."""


class NodeSelectorTerm(Model):
    match_expressions: list[Requirement] | None = None
    """Requirements on the node's labels."""
    match_fields: list[Requirement] | None = None
    """Requirements on metadata.name."""


class NodeSelector(Model):
    node_selector_terms: list[NodeSelectorTerm]
    """A node must match one of these."""


class PreferredNodes(Model):
    weight: Weight
    preference: NodeSelectorTerm
    """The nodes to prefer."""


class NodeAffinity(Model):
    required_during_scheduling_ignored_during_execution: NodeSelector | None = None
    """Only these nodes."""
    preferred_during_scheduling_ignored_during_execution: list[PreferredNodes] | None = None
    """These nodes if possible."""


class LabelSelector(Model):
    match_labels: dict[str, str] | None = None
    """Labels that must all be there."""
    match_expressions: list[Requirement] | None = None
    """Requirements that must all hold."""


class PodAffinityTerm(Model):
    topology_key: str
    """Nodes with the same value of this label count as one place."""
    label_selector: LabelSelector | None = None
    """The pods and programs meant."""
    namespaces: list[str] | None = None
    """Their namespaces. With no namespaceSelector either: the program's own."""
    namespace_selector: LabelSelector | None = None
    """Their namespaces, by label."""


class PreferredPods(Model):
    weight: Weight
    pod_affinity_term: PodAffinityTerm
    """The pods and programs meant, and what counts as one place."""


class PodAffinity(Model):
    required_during_scheduling_ignored_during_execution: list[PodAffinityTerm] | None = None
    """Terms that must all hold."""
    preferred_during_scheduling_ignored_during_execution: list[PreferredPods] | None = None
    """Terms that should hold."""


class Affinity(Model):
    node_affinity: NodeAffinity | None = None
    """Nodes to run on."""
    pod_affinity: PodAffinity | None = None
    """Pods and programs to run beside."""
    pod_anti_affinity: PodAffinity | None = None
    """Pods and programs to keep away from."""


class Toleration(Model):
    key: str | None = None
    """The taint's key. None, with operator Exists, tolerates every taint."""
    operator: Literal["Equal", "Exists"] | None = None
    """Equal (the default) compares the value; Exists does not."""
    value: str | None = None
    """The taint's value."""
    effect: Literal[Effect, ""] | None = None
    """The taint's effect. None: any."""
    toleration_seconds: int | None = None
    """For NoExecute: how long the reservation pod, and so the program, stays."""


class Taint(Model):
    key: str
    """The taint's key."""
    value: str = ""
    """The taint's value."""
    effect: Effect
    """What it does to the placing of programs that do not tolerate it."""
