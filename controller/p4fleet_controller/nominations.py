"""Enters in the ledger the room that any scheduler is clearing, so that nothing lower takes it."""

import asyncio

from p4fleet_api.kube.mirror import Key
from p4fleet_api.model import MAX_AMOUNT
from p4fleet_controller.ledger import Ledger
from p4fleet_controller.parsing.workloads import Pod
from p4fleet_controller.placement.workload import Placement, Workload, nomination

_PATIENCE_SECONDS = 5


class PodNominations:
    """kube-scheduler may delete its victims before it says for whom. Until then, the whole node is held."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    def on_pod(self, key: Key, old: Pod | None, new: Pod | None) -> None:
        if new is None or new.finished:
            return
        if new.node:
            if old and old.nominated_node and not old.node:
                self._ledger.drop_nomination(new.workload.uid)
            if new.preempted and old and not old.preempted:
                self._hold_for_unknown(new.node, above=new.workload.priority)
        elif new.nominated_node and not new.workload.terminating:
            self._ledger.nominate(nomination(new.workload, new.nominated_node))
            self._ledger.drop_nomination(_unknown_on(new.nominated_node))
        elif old and old.nominated_node:
            self._ledger.drop_nomination(new.workload.uid)

    def _hold_for_unknown(self, node: str, above: int) -> None:
        if any(each.node == node and each.workload.priority > above for each in self._ledger.nominations):
            return
        unknown = Workload(_unknown_on(node), "", "", priority=above + 1, requests={"pods": MAX_AMOUNT})
        self._ledger.nominate(held := nomination(unknown, node))
        asyncio.get_running_loop().call_later(_PATIENCE_SECONDS, self._expire, held)

    def _expire(self, held: Placement) -> None:
        if self._ledger.nominated(held.workload.uid) is held:
            self._ledger.drop_nomination(held.workload.uid)


def _unknown_on(node: str) -> str:
    return f"preemptor on {node}"
