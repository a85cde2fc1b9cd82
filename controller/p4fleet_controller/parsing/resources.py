"""What a pod asks of a node, added up as Kubernetes does."""

from collections import Counter
from collections.abc import Mapping
from functools import lru_cache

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


def requests_of(spec: Json) -> Mapping[str, int]:
    containers = [_requested(each) for each in spec.get("containers") or ()]
    inits = [(_requested(each), _is_sidecar(each)) for each in spec.get("initContainers", ())]
    return _add_up(orjson.dumps([containers, inits, _requested(spec), spec.get("overhead", {})]))


@lru_cache(maxsize=4096)
def _add_up(fields: bytes) -> Mapping[str, int]:
    containers, inits, pod_level, overhead = orjson.loads(fields)
    running: Counter[str] = Counter()
    peak: Counter[str] = Counter()
    for requests, is_sidecar in inits:  # Each runs beside the sidecars that started before it.
        together = running + Counter(amounts(requests))
        peak |= together
        if is_sidecar:
            running = together
    for requests in containers:
        running += Counter(amounts(requests))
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
