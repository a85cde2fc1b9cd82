"""Requests to the API server. The official client finds the credentials; its models are too slow."""

import asyncio
import os
import ssl
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from http import HTTPStatus

import aiohttp
import orjson
from kubernetes.aio import config
from kubernetes.aio.client.configuration import Configuration
from yarl import URL

from p4fleet_api.kube.kinds import Kind
from p4fleet_api.model import Json, Metadata, Model

MERGE = "application/merge-patch+json"
STRATEGIC = "application/strategic-merge-patch+json"
WATCH_SECONDS = 30  # The server ends each watch after this, so a silent one is noticed.
_REQUEST_TIMEOUT = aiohttp.ClientTimeout(sock_connect=5, sock_read=20)
_PAGE = 1000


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
    def __init__(self, configuration: Configuration) -> None:
        self._configuration = configuration
        self.server: str = configuration.host
        self._session = self._new_session()

    def signing_session(self) -> aiohttp.ClientSession:
        """For a library that makes its own requests."""

        async def sign(
            request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
        ) -> aiohttp.ClientResponse:
            request.headers.update(await self._credentials())
            request.server_hostname = self._configuration.tls_server_name
            return await send(request)

        return self._new_session(sign)

    def _new_session(self, *middlewares: aiohttp.ClientMiddlewareType) -> aiohttp.ClientSession:
        settings = self._configuration
        tls = ssl.create_default_context(cafile=settings.ssl_ca_cert)
        if settings.cert_file:
            tls.load_cert_chain(settings.cert_file, settings.key_file)
        if not settings.verify_ssl:
            tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=tls, limit=0, keepalive_timeout=60),
            headers={"User-Agent": "p4fleet", "Accept-Encoding": "identity"},
            cookie_jar=aiohttp.DummyCookieJar(),
            middlewares=middlewares,
            proxy=settings.proxy,
            timeout=_REQUEST_TIMEOUT,
        )

    async def _credentials(self) -> dict[str, str]:
        """Asked for each time, as tokens rotate."""
        token = (await self._configuration.auth_settings()).get("BearerToken")
        return {"Authorization": str(token["value"])} if token else {}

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
        try:
            while True:
                async with self._session.request(
                    method,
                    URL(self.server + path, encoded=True),
                    data=data,
                    params=query,
                    headers={"Content-Type": content_type, **await self._credentials()},
                    server_hostname=self._configuration.tls_server_name,
                    timeout=timeout,
                ) as response:
                    if response.ok:
                        yield response
                        return
                    if response.status != HTTPStatus.TOO_MANY_REQUESTS:
                        raise ApiError(response.status, await _message_of(response))
                await asyncio.sleep(float(response.headers.get("Retry-After", 1)))
        except (aiohttp.ClientError, TimeoutError) as error:
            raise ApiError(0, f"cannot reach the API server at {self.server}: {error!s}") from error

    async def request(
        self,
        method: str,
        path: str,
        body: Json | None = None,
        content_type: str = "application/json",
        **query: str,
    ) -> Json:
        async with self._send(method, path, body, query, content_type) as response:
            answer: Json = orjson.loads(await response.read())
        return answer

    async def get(self, kind: Kind, namespace: str, name: str) -> Json:
        return await self.request("GET", kind.path(namespace, name))

    async def find(self, kind: Kind, namespace: str, name: str) -> Json | None:
        with ignoring(HTTPStatus.NOT_FOUND):
            return await self.get(kind, namespace, name)
        return None

    async def pages(self, kind: Kind, namespace: str = "", **query: str) -> AsyncIterator[Json]:
        query["limit"] = str(_PAGE)
        while True:
            page = await self.request("GET", kind.path(namespace), None, **query)
            yield page
            if not page["metadata"].get("continue"):
                return
            query["continue"] = page["metadata"]["continue"]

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
        metadata = {"name": seen.name, "namespace": seen.namespace, "resourceVersion": seen.resource_version}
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
                    event = orjson.loads(line)
                    if event["type"] == "ERROR":
                        raise ApiError(event["object"]["code"], event["object"]["message"])
                    yield event["type"], event["object"]


async def _message_of(response: aiohttp.ClientResponse) -> str:
    if response.content_type == "application/json":
        return str((await response.json())["message"])
    return (await response.text()).strip()


@asynccontextmanager
async def connect(kubeconfig: str | None = None, context: str | None = None) -> AsyncIterator[Api]:
    """Finds the cluster as kubectl does: the given file, KUBECONFIG, or else the pod's own account."""
    configuration = Configuration()
    kubeconfig = kubeconfig or os.environ.get("KUBECONFIG")
    if not kubeconfig and "KUBERNETES_SERVICE_HOST" in os.environ:
        config.load_incluster_config(configuration)
    else:
        await config.load_kube_config(kubeconfig, context, configuration, persist_config=False)
    api = Api(configuration)
    try:
        yield api
    finally:
        await api.close()
