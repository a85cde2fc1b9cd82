"""Writes that may trail hold up no binding, even when the API server sits on them."""

import select
import socket
from contextlib import contextmanager

from p4fleet_api.kube import kinds
from tests.e2e.harness import STAMP, Refused, condition, edit, stamping
from tests.e2e.waiting import until

WEBHOOKS = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"


def hook(name, resource, port, namespace):
    rule = {"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["CREATE", "UPDATE"]}
    return {
        "name": f"{name}.p4fleet.test",
        "clientConfig": {"url": f"https://127.0.0.1:{port}/"},
        "rules": [rule | {"resources": [resource]}],
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
        "timeoutSeconds": 30,
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    }


@contextmanager
def stalling(fleet, resource, when="true"):
    """Yields a webhook's socket. Each such write calls it, and goes on when that call is closed."""

    def is_in_force():
        try:
            fleet.call("POST", fleet.path(kinds.CONFIG_MAP), {"metadata": {"name": "x"}}, dryRun="All")
        except Refused as error:
            return "connection refused" in str(error)

    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        listener.settimeout(40)
        port = listener.getsockname()[1]
        stall = {"failurePolicy": "Ignore", "matchConditions": [{"name": "chosen", "expression": when}]}
        hooks = [
            hook("stall", resource, port, fleet.namespace) | stall,
            hook("probe", "configmaps", port, fleet.namespace)
            | {"matchConditions": [{"name": "dry", "expression": "request.dryRun"}]},
        ]
        fleet.call("POST", WEBHOOKS, {"metadata": {"name": fleet.namespace}, "webhooks": hooks})
        try:
            until(is_in_force)
            listener.listen(100)
            yield listener
        finally:
            fleet.call("DELETE", f"{WEBHOOKS}/{fleet.namespace}")


def is_still_waiting(caller):
    poll = select.poll()
    poll.register(caller, select.POLLRDHUP)
    return not poll.poll(0)


def test_an_edit_does_not_wait_for_the_reservation_pod(fleet):
    with stalling(fleet, "pods") as webhook:
        fleet.apply()
        with webhook.accept()[0] as reservation:
            fleet.patch("stamp", spec={"portCount": 3})
            fleet.wait("stamp", lambda program: len(program["status"]["ports"]) == 3)
            assert is_still_waiting(reservation)
    fleet.reason("stamp", "Reserved", "PodCreated")


def test_a_program_does_not_wait_for_the_refusals_of_others(fleet):
    with stalling(fleet, "p4programs/status", "request.name.startsWith('big')") as webhook:
        for number in range(40):  # More than --binds-in-flight.
            fleet.apply(f"big-{number}", portCount=9)
        with webhook.accept()[0] as refusal:
            fleet.apply()
            fleet.wait("stamp", lambda program: condition(program, "Scheduled").get("status") == "True")
            assert is_still_waiting(refusal)
    assert "fewer than 9 free ports" in fleet.reason("big-39", "Scheduled", "Unschedulable")


def test_a_pod_is_bound_once_it_fits_though_its_refusal_is_yet_to_be_written(fleet):
    with stalling(fleet, "pods/status") as webhook:
        fleet.pod("waits", schedulerName="p4fleet", nodeSelector={fleet.namespace: "yes"})
        with webhook.accept()[0] as refusal:
            fleet.patch("node-2", kinds.NODE, metadata={"labels": {fleet.namespace: "yes"}})
            assert fleet.node_of("waits") == "node-2" and is_still_waiting(refusal)


def test_a_drain_moves_a_program_whose_reservation_pod_is_yet_to_be_made(fleet):
    with stalling(fleet, "pods"):
        node = fleet.deploy()["status"]["node"]
        fleet.kubectl("drain", node)
        assert fleet.stamp_of(fleet.ready(check=lambda each: each["status"]["node"] != node)) == STAMP


def test_a_program_that_tolerates_the_cordon_stays_while_its_reservation_pod_is_made(fleet):
    fleet.kubectl("cordon", "node-1", "node-2")
    tolerations = [{"key": "node.kubernetes.io/unschedulable", "operator": "Exists"}]
    with stalling(fleet, "pods"):
        program = fleet.deploy(tolerations=tolerations, annotations={"p4fleet.io/node-regex": "[12]"})
    fleet.reason("stamp", "Reserved", "PodCreated")
    assert fleet.get("stamp")["status"]["scheduledAt"] == program["status"]["scheduledAt"]


def test_an_eviction_counts_though_it_comes_in_the_middle_of_a_write(fleet):
    node = fleet.deploy()["status"]["node"]
    fleet.reason("stamp", "Reserved", "PodCreated")
    pod = fleet.list(kinds.POD)[0]["metadata"]["name"]
    with stalling(fleet, "p4programs/status", "request.userInfo.username.endsWith('controller')") as webhook:
        edit(fleet, stamping(1))
        with webhook.accept()[0]:
            eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}}
            fleet.call("POST", fleet.path(kinds.POD, pod, "eviction"), eviction)
            until(lambda: not fleet.list(kinds.POD))
    fleet.ready(check=lambda each: each["status"]["node"] != node)
