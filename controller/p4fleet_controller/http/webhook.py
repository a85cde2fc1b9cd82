"""Gives a new pod that has one of our annotations to p4fleet, unless p4fleet could not judge it."""

import base64

import orjson
from fastapi import FastAPI, Request, Response

from p4fleet_api import names
from p4fleet_api.kube.client import Api
from p4fleet_api.model import Json
from p4fleet_controller.http import evictions
from p4fleet_controller.http.body import json_response, malformed_is_400, read_json
from p4fleet_controller.parsing import annotations
from p4fleet_controller.parsing.workloads import parse_pod
from p4fleet_controller.watches import Watches

_TAKE = orjson.dumps([{"op": "add", "path": "/spec/schedulerName", "value": names.SCHEDULER}])


def review(request: Json) -> Json:
    response = {"uid": request["uid"], "allowed": True}
    raw = request["object"]
    raw["metadata"]["namespace"] = request["namespace"]
    pod = parse_pod(raw)
    if (
        pod.node
        or pod.scheduler != names.DEFAULT_SCHEDULER
        or not annotations.ours(raw["metadata"].get("annotations", {}))
    ):
        return response
    if pod.obstacle:
        return response | {"warnings": [f"this pod stays with the default scheduler: {pod.obstacle}"]}
    warnings = [pod.workload.problem] if pod.workload.problem else []
    return response | {
        "patchType": "JSONPatch",
        "patch": base64.b64encode(_TAKE).decode(),
        "warnings": warnings,
    }


def app(api: Api, watches: Watches) -> FastAPI:
    webhook = FastAPI(openapi_url=None)

    @webhook.post("/pods")
    async def admit(request: Request) -> Response:
        body = await read_json(request)
        with malformed_is_400():
            return _answer(review(body["request"]))

    @webhook.post("/evictions")
    async def evict(request: Request) -> Response:
        body = await read_json(request)
        with malformed_is_400():
            return _answer(await evictions.review(api, watches, body["request"]))

    return webhook


def _answer(response: Json) -> Response:
    return json_response(
        {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}
    )
