"""Faults for the soak. Each returns False if it found nothing to strike; the soak then checks what follows."""

import signal
from contextlib import suppress

import psutil

from p4fleet_api.kube import kinds
from p4fleet_cli.local import network
from tests.e2e import faults
from tests.e2e.harness import SPEC, Refused


def stop_switch(fleet, draw, node):
    for switch in fleet.switches(node)[:1]:
        with suppress(psutil.NoSuchProcess):
            switch.send_signal(signal.SIGSTOP)
            return True
    return False


def remake_port(fleet, draw, node):
    wiring, port = fleet.folder.load().nodes[node], f"p{draw.randrange(network.PORTS)}"
    network.ip(wiring.ports, [f"link delete {port}"])
    network.lay_cable(wiring, port, draw.choice([1500, 9000]))


def change_mtu(fleet, draw, node):
    port, mtu = f"p{draw.randrange(network.PORTS)}", draw.choice([1400, 1500, 9000])
    network.ip(fleet.folder.load().nodes[node].ports, [f"link set {port} mtu {mtu}"])


def destroy_cable(fleet, draw, node):
    faults.destroy_cable(fleet, node, f"h{draw.randrange(network.PORTS)}")


def outsized_pod(fleet, draw, node):
    """It stays until the next, so that restarts meet it too."""
    if fleet.get("outsized", kinds.POD):
        fleet.delete("outsized", kinds.POD)
    memory, scheduler = draw.choice(["10e999999", "1e900001"]), draw.choice(["p4fleet", "nobody"])
    fleet.pod("outsized", requests={"memory": memory}, schedulerName=scheduler)


def malformed_quantity(fleet, draw, node):
    try:
        fleet.apply("malformed", SPEC, resources={"hugepages": draw.choice(["Mi", "0e999999999", "."])})
    except Refused as refusal:
        assert str(refusal).startswith("422"), refusal
    else:
        raise AssertionError("a malformed quantity was accepted")


def unreadable_metrics(fleet, draw, node):
    faults.serve_metrics(fleet)
    with suppress(Refused):
        fleet.call("DELETE", fleet.path(kinds.NODE_METRICS, node))
    timestamp, usage = draw.choice([None, "soon"]), draw.choice([None, {"cpu": "1e999999999"}])
    fleet.create(kinds.NODE_METRICS, node, timestamp=timestamp, usage=usage)


def restore_etcd(fleet, draw, node):
    """To before some edits that change nothing of what the soak wants."""
    with faults.undone_by_a_restore(fleet):
        for program in fleet.list(kinds.PROGRAM):
            for count in range(20):
                with suppress(Refused):
                    fleet.patch(program["metadata"]["name"], metadata={"labels": {"lost": str(count)}})


FAULTS = {  # With their weights.
    "stop switch": (2, stop_switch),
    "remake port": (1, remake_port),
    "change MTU": (1, change_mtu),
    "destroy cable": (1, destroy_cable),
    "outsized pod": (0.5, outsized_pod),
    "malformed quantity": (0.5, malformed_quantity),
    "unreadable metrics": (0.5, unreadable_metrics),
    "restore etcd": (0.15, restore_etcd),
}
