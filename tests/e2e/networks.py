"""Brings a topology up across two nodes, and sends from its hosts."""

import itertools
import os
import shutil
import socket
from contextlib import contextmanager
from pathlib import Path

import pytest

from p4fleet_api.kube import kinds
from p4fleet_cli.local import network
from p4fleet_cli.local.hosts import Host
from p4fleet_cli.local.pods import holder_of

TUTORIALS = Path(os.environ.get("P4_TUTORIALS", ""))
needs_tutorials = pytest.mark.skipif(not os.environ.get("P4_TUTORIALS"), reason="needs P4_TUTORIALS")
_NODES = ("node-1", "node-2")
_ALL_PROTOCOLS = 3


@contextmanager
def on_two_small_nodes(fleet):
    """Each has room for two switches, so that any three have a link between nodes."""
    fleet.patch("node-3", kinds.NODE, spec={"unschedulable": True})
    cpus = sorted(os.sched_getaffinity(0))
    nodes = _NODES if len(cpus) > 2 else ()
    try:
        for node in nodes:
            fleet.patch(node, kinds.P4NODE, spec={"cpus": cpus[:2]})
            fleet.wait(node, lambda each: each["status"]["cores"] == 2, kinds.P4NODE)
        yield fleet
    finally:
        for node in nodes:
            fleet.patch(node, kinds.P4NODE, spec={"cpus": None})


def solved(exercise, folder):
    """A copy of the exercise, as its student leaves it."""
    shutil.copytree(TUTORIALS / "exercises" / exercise, folder, dirs_exist_ok=True)
    shutil.copytree(folder / "solution", folder, dirs_exist_ok=True)
    return folder


def bring_up(fleet, source, topology, *options, on_both_nodes=True):
    """Returns the hosts, by name."""
    cores = ("--cores", "700m") if on_both_nodes else ()
    fleet.cli("run", str(source), "--topology", str(topology), "-n", fleet.namespace, *cores, *options)
    if on_both_nodes:
        assert {each["status"]["node"] for each in fleet.list(kinds.PROGRAM)} == set(_NODES)
    ends = [end for link in fleet.list(kinds.LINK) for end in link["spec"]["ends"] if "pod" in end]
    return {
        end["pod"]: Host(
            holder_of(fleet.folder, fleet.namespace, end["pod"]), end["address"].partition("/")[0]
        )
        for end in ends
    }


def ping(source, target, seconds=20):
    """The TTL of the answer; None if there is none. It is sent once, as `run` has promised a network."""
    said = source.run("ping", "-n", "-c", "1", "-W", str(seconds), target.address).stdout
    return int(said.partition("ttl=")[2].split()[0]) if "ttl=" in said else None


def ping_all(hosts):
    return {(a, b): ping(hosts[a], hosts[b]) for a, b in itertools.permutations(sorted(hosts), 2)}


def wire_of(host):
    """A packet socket on its interface."""
    opened = network.open_socket(host.namespace, socket.AF_PACKET, socket.SOCK_RAW)
    opened.bind(("eth0", _ALL_PROTOCOLS))
    return opened
