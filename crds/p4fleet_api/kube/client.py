"""Requests to the API server. The official client's models are too slow."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager, suppress
from http import HTTPStatus

import aiohttp
import orjson
from kubernetes.aio.config.config_exception import ConfigException
from yarl import URL

from p4fleet_api.kube.kinds import Kind
from p4fleet_api.kube.login import Credentials, Login
from p4fleet_api.kube.replies import read_reply
from p4fleet_api.model import Json, Metadata, Model

MERGE = "application/merge-patch+json"
STRATEGIC = "application/strategic-merge-patch+json"
WATCH_SECONDS = 30  # The server ends each watch after this, so a silent one is noticed.
_REQUEST_TIMEOUT = aiohttp.ClientTimeout(sock_connect=5, sock_read=20)
_PAGE = 1000
_IN_FLIGHT = 128  # More than the controller's own bounds add up to, so that its Lease never waits.
_SENT_WITH_STATUS = {"name", "namespace", "resource_version", "labels", "annotations", "finalizers"}


class ApiError(Exception):
    """A refusal, or with status 0, no answer at all."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status

    @property
    def refused(self) -> bool:
        """Whether the request is known to have had no effect."""
        return 400 <= self.status < 500


@contextmanager
def ignoring(*statuses: int) -> Iterator[None]:
    try:
        yield
    except ApiError as error:
        if error.status not in statuses:
            raise


class Api:
    def __init__(self, login: Login, in_flight: int = _IN_FLIGHT) -> None:
        """Each request in flight takes a connection, and a busy server is slow to greet many. Watches do not count."""
        self._login = login
        self._in_flight = asyncio.Semaphore(in_flight)
        self.server = login.server
        self.default_namespace = login.namespace
        self._session = self._new_session()

    def signing_session(self) -> aiohttp.ClientSession:
        """For a library that makes its own requests. After a 401 it should ask for a new one."""

        async def sign(
            request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
        ) -> aiohttp.ClientResponse:
            try:
                credentials = await self._credentials()
                for name, _ in credentials.headers:  # It may be signed already, if this is a second try.
                    request.headers.popall(name, None)
                request.headers.extend(credentials.headers)
                request.server_hostname = self._login.server_name
                response = await send(request)
                if response.status == HTTPStatus.UNAUTHORIZED:
                    await asyncio.sleep(1)  # kopf tries again at once.
                    await self._login.renew(credentials)
            except ConfigException as error:
                raise aiohttp.ClientConnectionError(str(error)) from None
            return response

        return self._new_session(sign)

    def _new_session(self, *middlewares: aiohttp.ClientMiddlewareType) -> aiohttp.ClientSession:
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=self._login.credentials.tls, limit=0, keepalive_timeout=60),
            headers={"User-Agent": "p4fleet", "Accept-Encoding": "identity"},
            cookie_jar=aiohttp.DummyCookieJar(),
            middlewares=middlewares,
            proxy=self._login.proxy,
            timeout=_REQUEST_TIMEOUT,
        )

    async def _credentials(self) -> Credentials:
        held = self._login.credentials
        return held if time.time() < held.good_until else await self._login.renew(held)

    def _read(self, text: bytes) -> Json:
        try:
            return read_reply(text)
        except ValueError:
            raise ApiError(0, f"{self.server} does not answer as an API server does: {text[:80]!r}") from None

    async def close(self) -> None:
        await self._session.close()

    @asynccontextmanager
    async def _send(
        self,
        method: str,
        path: str,
        body: Json | None,
        query: Mapping[str, str],
        content_type: str = "application/json",
        timeout: aiohttp.ClientTimeout = _REQUEST_TIMEOUT,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        data = None if body is None else orjson.dumps(body)
        may_renew = True
        try:
            while True:
                credentials = await self._credentials()
                async with self._session.request(
                    method,
                    URL(self.server + path, encoded=True),
                    data=data,
                    params=query,
                    headers=(("Content-Type", content_type), *credentials.headers),
                    ssl=credentials.tls,
                    server_hostname=self._login.server_name,
                    timeout=timeout,
                ) as response:
                    if response.ok:
                        yield response
                        return
                    refusal = ApiError(response.status, _message_in(await response.read()))
                if refusal.status == HTTPStatus.TOO_MANY_REQUESTS:
                    pause = response.headers.get("Retry-After", "")
                    await asyncio.sleep(int(pause) if pause.isdecimal() else 1)
                elif refusal.status == HTTPStatus.UNAUTHORIZED and may_renew:
                    may_renew = False
                    await self._login.renew(credentials)
                else:
                    raise refusal
        except (aiohttp.ClientError, TimeoutError) as error:
            raise ApiError(0, f"cannot reach the API server at {self.server}: {error!s}") from error
        except ConfigException as error:
            raise ApiError(0, f"cannot log in to {self.server} again: {error}") from None

    async def request(
        self,
        method: str,
        path: str,
        body: Json | None = None,
        content_type: str = "application/json",
        **query: str,
    ) -> Json:
        async with self._in_flight, self._send(method, path, body, query, content_type) as response:
            return self._read(await response.read())

    async def websocket(self, path: str, heartbeat: float) -> aiohttp.ClientWebSocketResponse:
        """Raises ApiError if it is refused."""
        try:
            credentials = await self._credentials()
            return await self._session.ws_connect(
                URL(self.server + path, encoded=True),
                headers=credentials.headers,
                ssl=credentials.tls,
                server_hostname=self._login.server_name,
                heartbeat=heartbeat,
            )
        except aiohttp.WSServerHandshakeError as error:
            raise ApiError(error.status, f"it answered {path} with status {error.status}") from None
        except (aiohttp.ClientError, TimeoutError, ConfigException) as error:
            raise ApiError(0, f"cannot reach the API server at {self.server}: {error!s}") from error

    async def get(self, kind: Kind, namespace: str, name: str) -> Json:
        return await self.request("GET", kind.path(namespace, name))

    async def find(self, kind: Kind, namespace: str, name: str) -> Json | None:
        with ignoring(HTTPStatus.NOT_FOUND):
            return await self.get(kind, namespace, name)
        return None

    async def pages(self, kind: Kind, namespace: str = "", **query: str) -> AsyncIterator[Json]:
        """The server makes each page while the caller reads the one before."""
        query["limit"] = str(_PAGE)
        page = await self.request("GET", kind.path(namespace), None, **query)
        while token := (page.get("metadata") or {}).get("continue"):
            query["continue"] = token
            coming = asyncio.ensure_future(self.request("GET", kind.path(namespace), None, **query))
            try:
                await asyncio.sleep(0)  # For it to be sent.
                yield _with_items(page)
                page = await coming
            finally:
                coming.cancel()
        yield _with_items(page)

    async def list(self, kind: Kind, namespace: str = "", **query: str) -> list[Json]:
        return [item async for page in self.pages(kind, namespace, **query) for item in page["items"]]

    async def create(self, kind: Kind, namespace: str, body: Json, **query: str) -> Json:
        typed = {"apiVersion": kind.api_version, "kind": kind.name, **body}
        return await self.request("POST", kind.path(namespace), typed, **query)

    async def patch(
        self, kind: Kind, namespace: str, name: str, body: Json, content_type: str = MERGE
    ) -> Json:
        return await self.request("PATCH", kind.path(namespace, name), body, content_type)

    async def put_status(self, kind: Kind, seen: Metadata, status: Model) -> Json:
        """Fails with 409 if the object has changed since it was `seen`."""
        # A label that we left out would stay, but lose its manager, and `apply` could never remove it.
        metadata = seen.model_dump(by_alias=True, exclude_defaults=True, include=_SENT_WITH_STATUS)
        body = {
            "apiVersion": kind.api_version,
            "kind": kind.name,
            "metadata": metadata,
            "status": status.to_json(),
        }
        return await self.request("PUT", kind.path(seen.namespace, seen.name, "status"), body)

    async def delete(self, kind: Kind, namespace: str, name: str, uid: str) -> None:
        """Deletes that very object, if it is still there, and never a successor of the same name."""
        with ignoring(HTTPStatus.NOT_FOUND, HTTPStatus.CONFLICT):
            await self.request("DELETE", kind.path(namespace, name), {"preconditions": {"uid": uid}})

    async def watch(
        self, kind: Kind, namespace: str, since: str, **query: str
    ) -> AsyncIterator[tuple[str, Json]]:
        query |= {
            "watch": "true",
            "resourceVersion": since,
            "allowWatchBookmarks": "true",
            "timeoutSeconds": str(WATCH_SECONDS),
        }
        timeout = aiohttp.ClientTimeout(sock_connect=5, sock_read=WATCH_SECONDS + 5)
        async with self._send("GET", kind.path(namespace), None, query, timeout=timeout) as response:
            rest = b""
            async for chunk in response.content.iter_any():
                *lines, rest = (rest + chunk).split(b"\n")
                for line in lines:
                    event = self._read(line)
                    if event["type"] == "ERROR":
                        raise ApiError(event["object"].get("code", 0), event["object"].get("message", ""))
                    yield event["type"], event["object"]


def _with_items(page: Json) -> Json:
    return page | {"items": page.get("items") or []}  # An aggregated API may write null.


def _message_in(body: bytes) -> str:
    with suppress(ValueError, KeyError):
        return str(read_reply(body)["message"])
    return body.decode(errors="replace").strip()


@asynccontextmanager
async def connect(
    kubeconfig: str | None = None, context: str | None = None, in_flight: int = _IN_FLIGHT
) -> AsyncIterator[Api]:
    """Finds the cluster as kubectl does: the given file, KUBECONFIG, or else the pod's own account."""
    login = Login(kubeconfig, context)
    await login.log_in()
    api = Api(login, in_flight)
    try:
        yield api
    finally:
        await api.close()
