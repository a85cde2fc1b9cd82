"""Kills one thing at one step of a move or a swap, and checks what must hold afterwards. The soak does them all."""

import re
import subprocess
import time
from contextlib import contextmanager, nullcontext, suppress

import psutil

from p4fleet_api.kube import kinds
from tests.e2e.harness import frozen, is_ready
from tests.e2e.links import VIRTUAL, between_pods, joined
from tests.e2e.sequence import SPEC, held, warnings
from tests.e2e.test_moves import start_on, straightened, writing
from tests.e2e.waiting import until
from tests.e2e.wire import Traffic

NODES = ("node-1", "node-2", "node-3")
MOVE_STEPS, SWAP_STEPS = ("chosen", "launched", "diverted", "arrived"), ("beside", "redirected")
VICTIMS = ("old agent", "new agent", "old switch", "new switch", "controller")
ALL = [
    (step, victim)
    for step in MOVE_STEPS + SWAP_STEPS
    for victim in VICTIMS
    if step in MOVE_STEPS or victim != "new agent"
]


@contextmanager
def counting(fleet):
    start_on(fleet, "node-1", text=SPEC.replace("size 0x400", "size 0x8000"), **VIRTUAL)
    with between_pods(fleet, nodes=("node-3", "node-3")) as sockets:
        yield sockets


def _redirects(fleet, node):
    """Of the virtual ports that have a link."""
    script = (
        "for n in $(ip -o link | grep -o 'p4v[0-9a-f]*[nm][0-9]*'); do tc filter show dev $n ingress; done"
    )
    with suppress(subprocess.CalledProcessError):
        return fleet.on_node(node, "sh", "-c", script)
    return ""


def _is_settled(fleet):
    program = fleet.get("stamp")
    is_moving = {"movingTo", "leaving"} & set(program["status"]) or "annotations" in program["metadata"]
    switches = [node for node in NODES for _ in fleet.switches(node)]
    pods = [
        each["spec"]["nodeName"] for each in fleet.list(kinds.POD, labelSelector="p4fleet.io/reservation")
    ]
    return is_ready(program) and not is_moving and switches == pods == [program["status"]["node"]]


def strike(fleet, sockets, step, victim):
    """A step may be over before the kill lands, which tries a later moment."""
    until(lambda: _is_settled(fleet), what=lambda: fleet.get("stamp")["status"])
    program, earlier = fleet.get("stamp"), {each["metadata"]["uid"] for each in fleet.events("stamp")}
    here = program["status"]["node"]
    there = here if step in SWAP_STEPS else NODES[here == NODES[0]]
    (old,), before = fleet.switches(here), _redirects(fleet, here)

    def move():
        return fleet.get("stamp")["status"].get("move", {})

    def told(reason):
        return any(
            each["reason"] == reason and each["metadata"]["uid"] not in earlier
            for each in fleet.events("stamp")
        )

    def is_reached():
        match step:
            case "chosen":
                return move().get("startedAt") != program["status"].get("move", {}).get("startedAt")
            case "launched" | "beside":
                return set(fleet.switches(there)) - {old}
            case "diverted" | "redirected":
                targets = set(re.findall(r"device (\w+)", _redirects(fleet, here)))
                return not old.is_running() or targets - set(re.findall(r"device (\w+)", before))
            case "arrived":
                return move().get("arrived")

    with Traffic(*sockets) as traffic, writing(fleet) as acknowledged:
        if step in SWAP_STEPS:
            memory = "513Mi" if program["spec"]["resources"]["memory"] == "512Mi" else "512Mi"
            fleet.patch("stamp", spec={"resources": {"memory": memory}})
        else:
            fleet.patch("stamp", metadata={"annotations": {"p4fleet.io/move": there}})
        if step == "arrived":
            fleet.wait(
                "stamp", lambda each: each["status"].get("movingTo") and "annotations" not in each["metadata"]
            )
        with frozen(fleet.component("controller").pid) if step == "arrived" else nullcontext():
            deadline = time.monotonic() + 3
            while not is_reached() and time.monotonic() < deadline:
                pass
            component = {
                "old agent": f"agent/{here}",
                "new agent": f"agent/{there}",
                "controller": "controller",
            }.get(victim)
            if component and (step, victim) != ("arrived", "controller"):
                fleet.kill(component)
            for switch in {"old switch": [old], "new switch": set(fleet.switches(there)) - {old}}.get(
                victim, ()
            ):
                with suppress(psutil.NoSuchProcess):
                    switch.kill()
        if component:
            fleet.kill(component)
            fleet.local("start", component)
        if fleet.get("stamp")["status"].get("rollback") or victim == "new switch":
            until(lambda: _is_settled(fleet) or fleet.get("stamp")["status"].get("rollback"))
            fleet.patch("stamp", spec={"resources": program["spec"]["resources"]})
        until(lambda: _is_settled(fleet), 90, lambda: fleet.get("stamp")["status"])
        straightened(fleet)
        joined(fleet, "left", "right")
        gaps = traffic.gaps()
    barred = {int(next(iter(each["match"].values())).replace(":", ""), 16) for each in held(fleet, "barred")}
    if not barred.issuperset(
        acknowledged
    ):  # On a slow machine, the agent is away until its node counts as lost.
        assert victim.endswith("agent")
        until(lambda: told("EntriesLost"), what=lambda: warnings(fleet))
    given = [each[0] for each in traffic.received.values()]
    if len(set(given)) < len(given) or min(given) != traffic.received[0][0]:
        until(lambda: told("StateLost"), what=lambda: warnings(fleet))
    return sum(gaps), [each for each in ("MoveFailed", "StateLost", "EntriesLost") if told(each)]
