"""P4ProgramSet: several programs from one template."""

from math import ceil
from typing import Annotated

from pydantic import ConfigDict, Field, WithJsonSchema

from p4fleet_api.model import Metadata, Model, rules
from p4fleet_api.resources.conditions import Condition
from p4fleet_api.resources.program_spec import ProgramSpec

CountOrPercentage = Annotated[int | str, WithJsonSchema({"x-kubernetes-int-or-string": True, "maxLength": 4})]


class TemplateMetadata(Model):
    labels: dict[str, str] | None = None
    """Labels of each member."""
    annotations: dict[str, str] | None = None
    """Annotations of each member, such as p4fleet's placement policies."""


class Template(Model):
    metadata: TemplateMetadata | None = None
    """Metadata of each member."""
    spec: ProgramSpec
    """The spec of each member."""


class SetSpec(Model):
    model_config = ConfigDict(
        json_schema_extra=rules(
            (
                "has(self.replicas) != (has(self.everyNode) && self.everyNode)",
                "give either replicas or everyNode: true",
            ),
            (
                "!has(self.maxUnavailable) || (type(self.maxUnavailable) == int ? self.maxUnavailable >= 1 "
                ": self.maxUnavailable.matches('^(100|[1-9][0-9]?)%$'))",
                "maxUnavailable must be a number from 1, or a percentage from 1% to 100%",
            ),
        )
    )

    replicas: int | None = Field(None, ge=0, le=5000)
    """How many members: NAME-0, NAME-1, ..."""
    every_node: bool | None = None
    """One member, NAME-NODE, on each node that has the compiler and matches the template."""
    max_unavailable: CountOrPercentage | None = None
    """How many members a rollout updates at once, as a number or a percentage that is rounded up; by default 1."""
    template: Template
    """Changing it updates the members in turn, and halts at one that does not become Ready."""

    def most_unavailable(self, members: int) -> int:
        limit = self.max_unavailable or 1
        return limit if isinstance(limit, int) else ceil(members * int(limit.removesuffix("%")) / 100)


class SetStatus(Model):
    observed_generation: int = 0
    """The generation that this is about."""
    replicas: int = 0
    """How many members there are."""
    ready_replicas: int = 0
    """How many forward, whether by the current template or an older one."""
    updated_replicas: int = 0
    """How many are Ready with the current template."""
    selector: str = ""
    """The label of the members."""
    conditions: list[Condition] = Field(
        [], json_schema_extra={"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["type"]}
    )
    """Ready: every member is there, and Ready with the current template."""


class P4ProgramSet(Model):
    """Numbered copies of a P4Program, or one on each node."""

    metadata: Metadata
    spec: SetSpec
    """The members to have."""
    status: SetStatus = SetStatus()
    """How far they are."""
