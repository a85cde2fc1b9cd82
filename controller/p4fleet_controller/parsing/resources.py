"""What a pod asks of a node, added up as Kubernetes does."""

from collections import Counter
from collections.abc import Mapping
from functools import lru_cache, reduce
from operator import or_

import orjson

from p4fleet_api.model import MAX_AMOUNT, Json, amount
from p4fleet_controller.placement.workload import ANY_ADDRESS, HostPort


def amounts(quantities: Json) -> dict[str, int]:
    return {name: amount(value, 1000 if name == "cpu" else 1) for name, value in quantities.items()}


def _requested(holder: Json) -> Json:
    requests: Json = holder.get("resources", {}).get("requests", {})
    return requests


def _is_sidecar(container: Json) -> bool:
    return container.get("restartPolicy") == "Always"


def requests_of(spec: Json, status: Json) -> Mapping[str, int]:
    """While a container is resized, it counts as the larger of what it asks for and what it has."""
    states = (*status.get("containerStatuses", ()), *status.get("initContainerStatuses", ()))
    held = {
        each["name"]: [_requested(each), each.get("allocatedResources", {})]
        for each in states
        if "resources" in each
    }
    refused = held and any(
        (each["type"], each.get("reason")) == ("PodResizePending", "Infeasible")
        for each in status.get("conditions", ())
    )

    def sizes(container: Json) -> list[Json]:
        has = held.get(container.get("name"), [])
        return has if has and refused else [_requested(container), *has]

    containers = [sizes(each) for each in spec.get("containers") or ()]
    inits = [
        (sizes(each), True) if _is_sidecar(each) else ([_requested(each)], False)
        for each in spec.get("initContainers", ())
    ]
    return _add_up(orjson.dumps([containers, inits, _requested(spec), spec.get("overhead", {})]))


def _largest(sizes: list[Json]) -> Counter[str]:
    return reduce(or_, (Counter(amounts(each)) for each in sizes), Counter())


@lru_cache(maxsize=4096)
def _add_up(fields: bytes) -> Mapping[str, int]:
    containers, inits, pod_level, overhead = orjson.loads(fields)
    running: Counter[str] = Counter()
    peak: Counter[str] = Counter()
    for sizes, is_sidecar in inits:  # Each runs beside the sidecars that started before it.
        together = running + _largest(sizes)
        peak |= together
        if is_sidecar:
            running = together
    for sizes in containers:
        running += _largest(sizes)
    total = Counter({**(running | peak), **amounts(pod_level)})
    total = Counter(pods=1) + total + Counter(amounts(overhead))
    return {name: min(value, MAX_AMOUNT) for name, value in total.items()}


def host_ports_of(spec: Json) -> tuple[HostPort, ...]:
    return tuple(
        HostPort(port.get("protocol", "TCP"), port["hostPort"], port.get("hostIP") or ANY_ADDRESS)
        for container in (
            *filter(_is_sidecar, spec.get("initContainers", ())),
            *(spec.get("containers") or ()),
        )
        for port in container.get("ports", ())
        if port.get("hostPort")
    )
