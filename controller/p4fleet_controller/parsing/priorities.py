"""PriorityClasses and PodDisruptionBudgets: who may push out whom."""

from typing import NamedTuple

from p4fleet_api.model import Json
from p4fleet_controller.parsing.constraints import selector_of
from p4fleet_controller.placement.selectors import PeerSelector
from p4fleet_controller.placement.workload import Budget


class Priority(NamedTuple):
    value: int = 0
    preempts: bool = True
    is_default: bool = False


def parse_priority(raw: Json) -> Priority:
    return Priority(raw["value"], raw.get("preemptionPolicy") != "Never", raw.get("globalDefault", False))


def parse_budget(raw: Json) -> Budget:
    status = raw.get("status", {})
    selector = selector_of(raw["spec"].get("selector")) or None  # To kube-scheduler, {} selects nothing.
    return Budget(
        PeerSelector(selector, frozenset([raw["metadata"]["namespace"]])),
        status.get("disruptionsAllowed", 0),
        frozenset(status.get("disruptedPods", ())),
    )
