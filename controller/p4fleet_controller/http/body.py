"""Reads the JSON that kube-scheduler and the API server send."""

from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus

import orjson
from fastapi import HTTPException, Request, Response

from p4fleet_api.model import MIB, Json

MAX_BODY = 64 * MIB  # Room for 5,000 whole nodes.


async def read_json(request: Request) -> Json:
    too_large = HTTPException(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"the body may have {MAX_BODY // MIB} MiB")
    if int(request.headers.get("content-length", 0)) > MAX_BODY:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BODY:
            raise too_large
    with malformed_is_400():
        return {**orjson.loads(body)}


@contextmanager
def malformed_is_400() -> Iterator[None]:
    try:
        yield
    except KeyError as error:
        raise HTTPException(HTTPStatus.BAD_REQUEST, f"malformed request: no {error}") from None
    except (ValueError, TypeError, AttributeError, ArithmeticError) as error:
        raise HTTPException(HTTPStatus.BAD_REQUEST, f"malformed request: {error}") from None


def json_response(content: object) -> Response:
    return Response(orjson.dumps(content), media_type="application/json")
