"""Answers `p4fleet trace`."""

from anyio.abc import ByteStream

from p4fleet_agent.p4.entities import Code, Refusal
from p4fleet_agent.state.runtime import Runtime
from p4fleet_agent.wire import lines
from p4fleet_agent.wire.hops import Traced
from p4fleet_api.server.tasks import until_first_ends


async def serve(runtime: Runtime, stream: ByteStream) -> None:
    async def pass_on() -> None:
        try:
            await runtime.encoder()
        except Refusal as refusal:
            if refusal.code == Code.UNAVAILABLE:
                return await lines.send(stream, Traced(error=str(refusal)))
        async with runtime.tracing.subscribe() as subscription:
            subscription.put(Traced())
            while True:
                await lines.send(stream, await subscription.get())

    await until_first_ends(pass_on(), stream.receive())  # The client says nothing but goodbye.
