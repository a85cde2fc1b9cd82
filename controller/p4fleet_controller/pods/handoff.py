"""Gives the pods of a Deployment or StatefulSet to another scheduler.

A pod's schedulerName cannot change, so this edits the template that the pod came from.
"""

import asyncio
from http import HTTPStatus

from p4fleet_api import names
from p4fleet_api.kube import kinds
from p4fleet_api.kube.client import Api, ApiError
from p4fleet_api.kube.events import Events, Subject
from p4fleet_api.model import Json
from p4fleet_controller.parsing.workloads import Pod

_OBSERVE_SECONDS = 10


async def hand_off(api: Api, events: Events, pod: Pod, scheduler: str) -> str:
    """Returns what was done, or what the user must do instead."""
    namespace = pod.workload.namespace
    try:
        found = await _template_owner(api, pod)
        if found is None:
            return f"it has no Deployment or StatefulSet, so create it again with schedulerName: {scheduler}"
        kind, owner = found
        name = owner["metadata"]["name"]
        done = f'{kind.name} "{name}" is handed to scheduler "{scheduler}"'
        if owner["spec"]["template"]["spec"]["schedulerName"] == names.SCHEDULER:
            patch = {
                "metadata": {"resourceVersion": owner["metadata"]["resourceVersion"]},
                "spec": {"template": {"spec": {"schedulerName": scheduler}}},
            }
            await api.patch(kind, namespace, name, patch)
            for subject in (
                Subject(kind, namespace, name, owner["metadata"]["uid"]),
                Subject(kinds.POD, namespace, pod.workload.name, pod.workload.uid),
            ):
                events.emit(subject, "HandedOff", f"{done}, as p4fleet cannot judge pod {pod.workload.name}")
        if kind is kinds.STATEFUL_SET:
            return await _replace_member(api, pod, name) or done
        return f"{done}; resume its rollout to replace this pod" if owner["spec"].get("paused") else done
    except ApiError as error:
        if error.status != HTTPStatus.FORBIDDEN:
            raise
        return "p4fleet lacks the rights to hand it off: apply deploy/hand-off"


async def _template_owner(api: Api, pod: Pod) -> tuple[kinds.Kind, Json] | None:
    namespace, owner = pod.workload.namespace, pod.controller
    if owner is None or owner.api_version != "apps/v1":
        return None
    if owner.kind == kinds.STATEFUL_SET.name:
        return kinds.STATEFUL_SET, await api.get(kinds.STATEFUL_SET, namespace, owner.name)
    if owner.kind == kinds.REPLICA_SET.name:
        replica_set = await api.get(kinds.REPLICA_SET, namespace, owner.name)
        for above in replica_set["metadata"].get("ownerReferences", ()):
            if (above["apiVersion"], above["kind"]) == ("apps/v1", kinds.DEPLOYMENT.name):
                return kinds.DEPLOYMENT, await api.get(kinds.DEPLOYMENT, namespace, above["name"])
    return None


async def _replace_member(api: Api, pod: Pod, set_name: str) -> str | None:
    """A StatefulSet waits for a pending pod rather than update it. Returns a hindrance, if any."""
    workload = pod.workload
    async with asyncio.timeout(_OBSERVE_SECONDS):
        while True:  # Deleted any sooner, it would come back from the old template.
            owner = await api.get(kinds.STATEFUL_SET, workload.namespace, set_name)
            if owner["status"].get("observedGeneration") == owner["metadata"]["generation"]:
                break
            await asyncio.sleep(0.05)
    if (workload.ordinal or 0) < owner["spec"]["updateStrategy"].get("rollingUpdate", {}).get("partition", 0):
        return f'lower the partition of StatefulSet "{set_name}", so that this pod is replaced'
    await api.delete(kinds.POD, workload.namespace, workload.name, workload.uid)
    return None
