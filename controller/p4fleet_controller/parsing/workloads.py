"""Pods and programs as workloads."""

import sys
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import datetime
from math import inf
from typing import NamedTuple

from p4fleet_api import names
from p4fleet_api.model import Json, amount
from p4fleet_api.resources.command import CompilerCommand
from p4fleet_api.resources.program import P4Program
from p4fleet_api.resources.program_spec import Resources
from p4fleet_api.resources.program_status import Grant, ProgramStatus
from p4fleet_api.resources.toolchain import Reference
from p4fleet_controller.parsing import annotations
from p4fleet_controller.parsing.constraints import constraints_of
from p4fleet_controller.parsing.priorities import Priority
from p4fleet_controller.parsing.resources import host_ports_of, requests_of
from p4fleet_controller.parsing.spreading import spread_by_default
from p4fleet_controller.placement.numbered import ordinal_of
from p4fleet_controller.placement.storage import ClaimKey
from p4fleet_controller.placement.workload import (
    CORES,
    OWNER_LABEL,
    PORTS,
    PROGRAM_LABEL,
    Policy,
    SwitchNeeds,
    Workload,
)

PREEMPTED = "PreemptionByScheduler"
_STATEFUL_POD_LABEL = "statefulset.kubernetes.io/pod-name"  # OpenKruise sets it too.


class Controller(NamedTuple):
    api_version: str
    kind: str
    name: str
    uid: str


class Pod(NamedTuple):
    """The little that is kept of each pod in the cluster."""

    workload: Workload
    version: str
    node: str | None
    nominated_node: str | None
    scheduler: str
    fallback_scheduler: str | None
    unknown_annotations: tuple[str, ...]
    controller: Controller | None
    has_resource_claims: bool
    host_network: bool
    gated: bool
    finished: bool
    disrupted: bool
    preempted: bool
    message: str  # Why it is not scheduled, or why it failed.

    @property
    def obstacle(self) -> str | None:
        """Why it needs another scheduler."""
        return "p4fleet does not allocate resource claims" if self.has_resource_claims else None

    @property
    def reserves_for(self) -> Controller | None:
        """The program, if this is its reservation pod."""
        owner = self.controller
        return (
            owner if owner and (owner.api_version, owner.kind) == (names.API_VERSION, "P4Program") else None
        )


def _controller_of(metadata: Json) -> Controller | None:
    for owner in metadata.get("ownerReferences", ()):
        if owner.get("controller"):
            return Controller(*(sys.intern(owner[key]) for key in ("apiVersion", "kind", "name", "uid")))
    return None


def _claims_of(volumes: Iterable[Json], namespace: str, name: str) -> tuple[ClaimKey, ...]:
    claims = (
        f"{name}-{each['name']}" if "ephemeral" in each else each["persistentVolumeClaim"]["claimName"]
        for each in volumes
        if "ephemeral" in each or "persistentVolumeClaim" in each
    )
    return tuple(ClaimKey(namespace, claim) for claim in dict.fromkeys(claims))


def _workload(
    metadata: Json, spec: Json, priority: Priority, requests: Mapping[str, int], started: str | None
) -> Workload:
    name, namespace = metadata.get("name", ""), sys.intern(metadata["namespace"])
    labels = {sys.intern(key): sys.intern(value) for key, value in metadata.get("labels", {}).items()}
    if owner := _controller_of(metadata):
        labels[OWNER_LABEL] = owner.uid
    try:
        policy, problem = annotations.policy_of(annotations.ours(metadata.get("annotations", {}))), None
    except ValueError as error:
        policy, problem = Policy(), str(error)
    volumes = spec.get("volumes")
    in_set = _STATEFUL_POD_LABEL in labels or (owner and owner.kind == "P4ProgramSet")
    return Workload(
        uid=metadata.get("uid", ""),
        namespace=namespace,
        name=name,
        labels=labels,
        priority=priority.value,
        preempts=priority.preempts,
        started=datetime.fromisoformat(started).timestamp() if started else inf,
        requests=requests,
        host_ports=host_ports_of(spec),
        claims=_claims_of(volumes, namespace, name) if volumes else (),
        ephemeral=_claims_of((v for v in volumes if "ephemeral" in v), namespace, name) if volumes else (),
        constraints=constraints_of(spec, namespace, labels),
        policy=policy,
        ordinal=ordinal_of(name) if in_set or policy.siblings is not None else None,
        terminating="deletionTimestamp" in metadata,
        problem=problem,
    )


def parse_pod(raw: Json) -> Pod:
    metadata, spec, status = raw["metadata"], raw["spec"], raw.get("status", {})
    conditions = {each["type"]: each for each in status.get("conditions", ())}
    priority = Priority(spec.get("priority", 0), spec.get("preemptionPolicy") != "Never")
    workload = _workload(metadata, spec, priority, requests_of(spec, status), status.get("startTime"))
    disruption = conditions.get("DisruptionTarget", {})
    disrupted = disruption.get("status") == "True"
    return Pod(
        workload=workload,
        version=metadata.get("resourceVersion", ""),
        node=spec.get("nodeName"),
        nominated_node=status.get("nominatedNodeName"),
        scheduler=sys.intern(spec.get("schedulerName", names.DEFAULT_SCHEDULER)),
        fallback_scheduler=metadata.get("annotations", {}).get(names.FALLBACK_SCHEDULER, "").strip() or None,
        unknown_annotations=annotations.unknown(metadata.get("annotations", {})),
        controller=_controller_of(metadata),
        has_resource_claims=bool(spec.get("resourceClaims")),
        host_network=spec.get("hostNetwork", False),
        gated=bool(spec.get("schedulingGates")),
        finished=status.get("phase") in ("Succeeded", "Failed"),
        disrupted=disrupted,
        preempted=disrupted and disruption.get("reason") == PREEMPTED,
        message=status.get("message") or conditions.get("PodScheduled", {}).get("message", ""),
    )


def _bytes(quantity: int | str) -> int | None:
    """None for what an earlier release's CRD let in, such as a bare "Mi"."""
    try:
        return amount(quantity)
    except ValueError:
        return None


def switch_requests(resources: Resources, ports: int) -> dict[str, int]:
    requests = {
        PORTS: ports,
        CORES: resources.millicores,
        "cpu": resources.millicores,
        "memory": _bytes(resources.memory),
        "hugepages-2Mi": _bytes(resources.hugepages),
        "pods": 1,
    }
    return {name: value for name, value in requests.items() if value}


def room_held(status: ProgramStatus, grant: Grant) -> tuple[tuple[str, ...], dict[str, int]]:
    """A program's ports and requests. Until an edit forwards, they include what a rollback would need."""
    good = status.last_good
    ports = tuple(dict.fromkeys([*(status.ports or ()), *(good.ports if good else ())]))
    requests = Counter(switch_requests(grant.resources, len(ports)))
    return ports, dict(requests | Counter(switch_requests(good.resources, 0) if good else {}))


def program_workload(program: P4Program, priority: Priority | None) -> Workload:
    """`priority` is None if the program's PriorityClass does not exist."""
    spec = program.spec
    requests = switch_requests(spec.resources, spec.ports_wanted)
    shared_with_pods = spec.model_dump(by_alias=True, exclude_none=True, exclude={"source", "table_entries"})
    metadata = program.metadata.to_json()
    workload = _workload(
        metadata, shared_with_pods, priority or Priority(), requests, metadata.get("creationTimestamp")
    )
    if owner := _controller_of(metadata):
        workload = spread_by_default(workload, owner.kind)
    compiler, problem = "", workload.problem
    try:
        compiler = CompilerCommand.parse(spec.compiler_command).compiler
    except ValueError as error:
        problem = str(error)
    for field, quantity in (("memory", spec.resources.memory), ("hugepages", spec.resources.hugepages)):
        if _bytes(quantity) is None:
            problem = f'resources.{field} is "{quantity}"; write a quantity such as 512Mi'
    if priority is None:
        problem = (
            f'there is no PriorityClass "{spec.priority_class_name}"; create it or change priorityClassName'
        )
    toolchain = spec.toolchain and str(Reference.parse(spec.toolchain))
    return replace(
        workload,
        labels={**workload.labels, PROGRAM_LABEL: workload.name},
        constraints=replace(workload.constraints, node_name=spec.node_name),
        switch=SwitchNeeds(compiler, tuple(spec.ports or ()), program.cache_hint, toolchain),
        problem=problem,
    )
