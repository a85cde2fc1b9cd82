"""Whether a program still has, on its node, what it was granted there."""

from p4fleet_api.resources.program import P4Program
from p4fleet_controller.placement.node import Node
from p4fleet_controller.placement.workload import CORES
from p4fleet_controller.watches import Watches


def is_well_placed(program: P4Program, spec_hash: str, watches: Watches) -> bool:
    status = program.status
    node = watches.ledger.nodes.get(status.node or "")
    return bool(
        status.grant
        and status.grant.spec_hash == spec_hash
        and node
        and node.offer
        and not _is_crowded_out(program, node, watches)
        and set(node.offer.ports) >= set(status.ports or ())
        and node.name not in watches.liveness.lost
    )


def _is_crowded_out(program: P4Program, node: Node, watches: Watches) -> bool:
    """When its admin has taken away CPUs, the programs of higher priority keep theirs, then the older."""
    with watches.ledger.view_for("") as cluster:
        if cluster.free(CORES)[cluster.row[node.name]] >= 0:
            return False

    def rank(each: P4Program) -> tuple[int, str, str]:
        return -watches.workload_of(each).priority, str(each.metadata.creation_timestamp), each.metadata.uid

    left = node.allocatable[CORES]
    for each in sorted(watches.programs_on[node.name], key=rank):
        cores = each.status.grant.resources.millicores if each.status.grant else 0
        if each.metadata.uid == program.metadata.uid:
            return cores > left
        left -= cores if cores <= left else 0
    return False
