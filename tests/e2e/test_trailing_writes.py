"""Writes that may trail hold up no binding, even when the API server sits on them."""

import select
import socket
from contextlib import contextmanager

from p4fleet_api.kube import kinds
from tests.e2e.harness import Refused, condition
from tests.e2e.waiting import until

WEBHOOKS = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"


@contextmanager
def stalling(fleet, resource, when):
    """Holds such writes in a webhook that never answers. Yields a socket that each of them calls."""
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        listener.settimeout(40)
        rule = {"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["CREATE", "UPDATE"]}
        hook = {
            "name": "stall.p4fleet.test",
            "clientConfig": {"url": f"https://127.0.0.1:{listener.getsockname()[1]}/"},
            "rules": [rule | {"resources": [resource, "configmaps"]}],
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": fleet.namespace}},
            "matchConditions": [{"name": "chosen", "expression": f"request.dryRun || {when}"}],
            "timeoutSeconds": 30,
            "sideEffects": "None",
            "admissionReviewVersions": ["v1"],
        }

        def is_in_force():
            try:
                fleet.call("POST", fleet.path(kinds.CONFIG_MAP), {"metadata": {"name": "x"}}, dryRun="All")
            except Refused as error:
                return "connection refused" in str(error)

        fleet.call("POST", WEBHOOKS, {"metadata": {"name": fleet.namespace}, "webhooks": [hook]})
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
    with stalling(fleet, "pods", "object.kind == 'Pod'") as webhook:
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
