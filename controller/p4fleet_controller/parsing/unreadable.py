"""What a pod or a program counts as while it cannot be read."""

from contextlib import suppress

from p4fleet_api.model import MAX_AMOUNT, Json
from p4fleet_api.resources.program_status import ProgramStatus
from p4fleet_controller.parsing.workloads import room_held
from p4fleet_controller.placement.workload import UNTOUCHABLE, Placement, Workload

_GRANTED = ("ports", "grant", "lastGood")


def assumed_placement(raw: Json) -> Placement | None:
    """What it was granted, if that much can be read. Otherwise all of its node."""
    metadata, status = raw["metadata"], raw.get("status") or {}
    is_pod = "containers" in raw.get("spec", {})
    node = raw["spec"].get("nodeName") if is_pod else status.get("node")
    if not node or (is_pod and status.get("phase") in ("Succeeded", "Failed")):
        return None
    ports: tuple[str, ...] = ()
    requests = {"pods": MAX_AMOUNT}
    with suppress(ValueError):
        granted = ProgramStatus.model_validate({key: status[key] for key in _GRANTED if key in status})
        if granted.grant:
            ports, requests = room_held(granted, granted.grant)
    workload = Workload(
        metadata["uid"], metadata["namespace"], metadata["name"], priority=UNTOUCHABLE, requests=requests
    )
    return Placement(workload, node, ports)
