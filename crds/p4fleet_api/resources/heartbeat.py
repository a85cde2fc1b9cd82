"""The Lease by which an agent shows that a node is alive, and the usage reading that rides on it."""

from contextlib import suppress
from typing import Annotated

from pydantic import AwareDatetime, Field

from p4fleet_api import names
from p4fleet_api.model import MAX_AMOUNT, Json, Model, micro_time

LABEL = f"{names.GROUP}/heartbeat"
_USAGE = f"{names.GROUP}/usage"
_PREFIX, _VIA = "node-", ".via."
_Used = Annotated[int, Field(ge=-MAX_AMOUNT, le=MAX_AMOUNT)]


class Reading(Model):
    """Millicores and bytes in use: on the whole machine, and by its switches."""

    cpu: _Used
    memory: _Used
    switch_cpu: _Used
    switch_memory: _Used


class Heartbeat(Model):
    node: str
    agent: str
    renewed: AwareDatetime
    reading: Reading | None

    @classmethod
    def from_lease(cls, lease: Json) -> "Heartbeat":
        usage = lease["metadata"].get("annotations", {}).get(_USAGE)
        agent, reading = lease["spec"]["holderIdentity"], None
        with suppress(ValueError):  # The agent is alive all the same.
            reading = Reading.model_validate_json(usage) if usage else None
        return cls(
            node=lease["metadata"]["name"].removeprefix(_PREFIX).removesuffix(_VIA + agent),
            agent=agent,
            renewed=lease["spec"]["renewTime"],
            reading=reading,
        )


def lease_name(node: str, agent: str) -> str:
    """It ends in the agent's name, by which the admission policy tells whose it is."""
    return _PREFIX + (node if node == agent else node + _VIA + agent)


def lease_for(node: str, agent: str, reading: Reading | None) -> Json:
    return {
        "metadata": {
            "name": lease_name(node, agent),
            "labels": {LABEL: "true"},
            "annotations": {_USAGE: reading.model_dump_json(by_alias=True)} if reading else {},
        },
        "spec": {"holderIdentity": agent, "renewTime": micro_time()},
    }
