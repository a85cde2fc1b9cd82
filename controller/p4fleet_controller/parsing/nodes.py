"""A Node and its P4Node as the engine's one node."""

from dataclasses import replace

from p4fleet_api.model import MAX_AMOUNT, Json
from p4fleet_api.resources.node import P4Node
from p4fleet_api.resources.toolchain import OWN
from p4fleet_controller.parsing.resources import amounts
from p4fleet_controller.placement.node import Node, SwitchOffer
from p4fleet_controller.placement.selectors import Taint
from p4fleet_controller.placement.workload import CORES, PORTS


def parse_node(raw: Json) -> Node:
    spec = raw.get("spec", {})
    return Node(
        name=raw["metadata"]["name"],
        labels=raw["metadata"].get("labels", {}),
        allocatable=amounts(raw.get("status", {}).get("allocatable", {})),
        taints=tuple(
            Taint(each["key"], each.get("value", ""), each["effect"]) for each in spec.get("taints", ())
        ),
        cordoned=spec.get("unschedulable", False),
    )


def combine(node: Node | None, p4node: P4Node | None, alive: bool) -> Node | None:
    if p4node is None:
        return node
    report = p4node.status
    millicores, memory, hugepages = (
        min(max(each, 0), MAX_AMOUNT) for each in (report.cores * 1000, report.memory, report.hugepages)
    )
    if node is None and p4node.spec.ssh:
        name = p4node.metadata.name
        node = Node(
            name=name,
            labels={"kubernetes.io/hostname": name, **p4node.metadata.labels},
            allocatable={
                "cpu": millicores,
                "memory": memory,
                "hugepages-2Mi": hugepages,
                "pods": millicores,  # As many as the smallest shares would make.
            },
            taints=tuple(Taint(each.key, each.value, each.effect) for each in p4node.spec.taints or ()),
            runs_pods=False,
        )
    if node is None:
        return None
    toolchains = {OWN: frozenset(report.compilers)} | {
        name: frozenset(each.compilers)
        for each in report.toolchains
        if each.compilers or each.name == OWN
        for name in each.names
    }
    return replace(
        node,
        allocatable={**node.allocatable, CORES: millicores, PORTS: len(report.ports)},
        offer=SwitchOffer(
            p4node.agent,
            alive,
            frozenset(report.compilers),
            tuple(report.ports),
            frozenset(report.cached),
            toolchains,
        ),
    )
