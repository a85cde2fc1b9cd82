"""Tells before anything is made that a network cannot fit. Whether it does fit is for the controller to say."""

from collections import Counter
from contextlib import suppress

from p4fleet_api.model import MIB, Json, amount
from p4fleet_api.resources.node import P4Node
from p4fleet_api.resources.program_spec import Resources
from p4fleet_cli.terminal import Failure


def check(switches: list[Resources], nodes: list[P4Node], others: list[Json]) -> None:
    """All switches ask for the same cores. `others` are the programs that will stay."""
    cores = Counter({node.metadata.name: node.status.cores * 1000 for node in nodes})
    memory = Counter({node.metadata.name: node.status.memory for node in nodes})
    total = cores.total()
    for raw in others:
        status = raw.get("status", {})
        if status.get("node") in cores and "grant" in status:
            with suppress(ValueError):  # One that cannot be read must not stop this network.
                held = Resources.model_validate(status["grant"]["resources"])
                cores[status["node"]] -= held.millicores
                memory[status["node"]] -= amount(held.memory)
    cores, memory = +cores, +memory
    count, each = len(switches), switches[0].millicores
    where = f"{nodes[0].metadata.name} has" if len(nodes) == 1 else f"the {len(nodes)} nodes have"
    if (places := sum(free // each for free in cores.values())) < count:
        raise Failure(
            f"the network needs {count * each / 1000:g} cores, {each / 1000:g} for each of {count} switches, and "
            f"{where} {cores.total() / 1000:g} of {total // 1000} free, which is room for {places}; "
            "give a smaller --cores, delete other programs, or add nodes"
        )
    if (needed := sum(amount(switch.memory) for switch in switches)) > memory.total():
        raise Failure(
            f"the network needs {needed // MIB}Mi of memory for its {count} switches, and {where} "
            f"{memory.total() // MIB}Mi free; delete other programs, or add nodes"
        )
