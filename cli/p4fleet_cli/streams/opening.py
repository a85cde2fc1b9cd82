"""Opens an encrypted stream to a program's agent, with nothing but a kubeconfig."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from http import HTTPStatus

import aiohttp
from anyio.abc import ByteStream

from p4fleet_api.kube import kinds
from p4fleet_api.kube.client import Api, ApiError
from p4fleet_api.resources.request import Purpose, RequestSpec, StreamAnswer, StreamQuestion
from p4fleet_api.server import calling, tunnel
from p4fleet_cli.cluster import Cluster
from p4fleet_cli.terminal import Failure


class Forbidden(Failure):
    pass


@asynccontextmanager
async def open_stream(
    cluster: Cluster,
    program_name: str,
    purpose: Purpose,
    direct: bool,
    port: int | None = None,
    name: str | None = None,
) -> AsyncIterator[ByteStream]:
    program = await cluster.program(program_name)
    if not (agent := program.status.agent):
        raise Failure(f"{program_name} is on no node, so it has no switch. {program.status.trouble or ''}")
    identity = tunnel.Identity(is_agent=False)
    question = StreamQuestion(
        program=program.metadata.name, purpose=purpose, certificate=identity.certificate, port=port, name=name
    )
    answer = await _ask(cluster, agent, question)
    identity.trust(answer.certificate)
    async with AsyncExitStack() as stack:
        if answer.pod and not direct:
            socket = await _through_the_proxy(cluster.api, answer.pod, answer)
        else:
            socket = await calling.straight(await stack.enter_async_context(calling.new_session()), answer)
        carrier = await stack.enter_async_context(calling.Carrier(socket))
        try:
            stream = await identity.secure(carrier)
        except tunnel.GONE as error:
            raise Failure(f"what answered did not prove to be the agent of {agent}: {error!r}") from None
        yield stream


async def _ask(cluster: Cluster, agent: str, question: StreamQuestion) -> StreamAnswer:
    try:
        answer = (await cluster.ask(RequestSpec(agent=agent, stream=question))).stream
    except ApiError as error:
        if error.status != HTTPStatus.FORBIDDEN:
            raise
        raise Forbidden(str(error).rpartition("denied request: ")[2]) from None
    if answer is None:
        raise Failure(f"the agent of {agent} serves no streams; upgrade p4fleet in the cluster")
    return answer


async def _through_the_proxy(api: Api, pod: str, answer: StreamAnswer) -> aiohttp.ClientWebSocketResponse:
    namespace, _, name = pod.partition("/")
    try:
        path = f"{kinds.POD.path(namespace, name)}:{answer.port}/proxy{answer.path}"
        return await api.websocket(path, calling.HEARTBEAT_SECONDS)
    except ApiError as error:
        raise Failure(
            f"the API server's proxy does not lead to the agent ({error}); "
            f"let the API server reach port {answer.port} of the nodes, or use --direct"
        ) from None
