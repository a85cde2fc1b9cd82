"""Tells before anything is made that a network cannot fit. Whether it does fit is for the controller to say."""

from collections import Counter

from p4fleet_api.model import MIB, Json, amount
from p4fleet_api.resources.node import P4Node
from p4fleet_api.resources.program_spec import Resources, cores_text
from p4fleet_cli.terminal import Failure


def check(switches: list[Resources], nodes: list[P4Node], others: list[Json]) -> None:
    """All switches ask for the same cores. `others` are the programs that will stay."""
    cores = Counter({node.metadata.name: node.status.cores * 1000 for node in nodes})
    memory = Counter({node.metadata.name: node.status.memory for node in nodes})
    total = cores.total()
    for raw in others:
        if (node := raw.get("status", {}).get("node")) in cores:
            held = Resources.model_validate(raw["spec"].get("resources", {}))
            cores[node] -= held.millicores
            memory[node] -= amount(held.memory)
    cores, memory = +cores, +memory
    count, each = len(switches), switches[0].millicores
    where = f"{nodes[0].metadata.name} has" if len(nodes) == 1 else f"the {len(nodes)} nodes have"
    if (places := sum(free // each for free in cores.values())) < count:
        raise Failure(
            f"the network needs {cores_text(count * each)} of CPU, {cores_text(each)} for each of {count} switches, "
            f"and {where} {cores_text(cores.total())} of {cores_text(total)} free, which is room for {places}; "
            "give a smaller --cores, delete other programs, or add nodes"
        )
    if (needed := sum(amount(switch.memory) for switch in switches)) > memory.total():
        raise Failure(
            f"the network needs {needed // MIB}Mi of memory for its {count} switches, and {where} "
            f"{memory.total() // MIB}Mi free; delete other programs, or add nodes"
        )
