"""Whether a program that must leave its node can do so without stopping. Every replica can tell."""

from p4fleet_api.resources.conditions import READY
from p4fleet_api.resources.program import P4Program
from p4fleet_controller.placement.engine import decide
from p4fleet_controller.watches import Watches


def can_hand_over(program: P4Program, watches: Watches) -> bool:
    status = program.status
    ready = status.condition(READY)
    forwards = (status.cpus or (ready and ready.holds)) and status.last_good and not program.spec.suspend
    return (
        bool(forwards) and status.node in watches.liveness.alive and not program.metadata.deletion_timestamp
    )


def can_move(program: P4Program, watches: Watches) -> bool:
    workload = watches.workload_of(program)
    if workload.problem or not can_hand_over(program, watches):
        return False
    with watches.ledger.view_for(workload.uid, workload.priority) as cluster:
        rows = decide(workload, cluster, scorers={}).feasible.nonzero()[0]
        return any(cluster.nodes[row].name != program.status.node for row in rows)
