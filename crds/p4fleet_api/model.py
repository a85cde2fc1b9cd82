"""What all resource models share."""

import hashlib
from datetime import UTC, datetime
from functools import lru_cache
from math import ceil
from typing import Annotated, Any, Self

import orjson
from pydantic import BaseModel, ConfigDict, Field, WithJsonSchema
from pydantic.alias_generators import to_camel

Json = dict[str, Any]
MIB = 1 << 20
MAX_AMOUNT = 1 << 50  # Thousands of them still add up within 64 bits.

Quantity = Annotated[
    int | str,
    WithJsonSchema({"x-kubernetes-int-or-string": True, "maxLength": 32}),
]
ObjectName = Annotated[str, Field(max_length=253, pattern=r"^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$")]


class Model(BaseModel):
    """Frozen, camelCase on the wire; a field's docstring is its text in `kubectl explain`."""

    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True, frozen=True)

    def to_json(self) -> Json:
        return self.model_dump(mode="json", by_alias=True, exclude_none=True)

    def but(self, **changes: object) -> Self:
        return self.model_copy(update=changes)


class Owner(Model):
    api_version: str
    kind: str
    name: str
    uid: str
    controller: bool = False


class Metadata(Model):
    name: str
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    generation: int = 1
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    finalizers: list[str] = []
    owner_references: list[Owner] = []
    creation_timestamp: datetime | None = None
    deletion_timestamp: datetime | None = None


def rules(*pairs: tuple[str, str]) -> Json:
    """Schema for checks that the API server makes: pairs of a CEL rule and its message."""
    return {"x-kubernetes-validations": [{"rule": rule, "message": message} for rule, message in pairs]}


@lru_cache(maxsize=4096)
def amount(quantity: int | str, scale: int = 1) -> int:
    """A Kubernetes quantity such as `512Mi` as a whole number, rounded up. Scale 1000 gives millicores.

    It is kept between 0 and MAX_AMOUNT. Raises ValueError for what is no quantity.
    """
    from kubernetes.utils.quantity import (
        parse_quantity,  # It brings the whole client, which is slow to import.
    )

    value = parse_quantity(quantity)
    if not value.is_finite():
        raise ValueError(f"{quantity} is no quantity")
    # The bound comes first, as 1e900001 takes seconds to write out.
    return 0 if value <= 0 else min(ceil(min(value, MAX_AMOUNT) * scale) or 1, MAX_AMOUNT)


def digest(*parts: object) -> str:
    return hashlib.sha256(orjson.dumps(parts, option=orjson.OPT_SORT_KEYS)).hexdigest()[:32]


def now() -> datetime:
    return datetime.now(UTC)


def micro_time(moment: datetime | None = None) -> str:
    """Kubernetes's MicroTime, which insists on six digits. By default, the present."""
    return (moment or now()).isoformat(timespec="microseconds").replace("+00:00", "Z")
