"""One StreamChannel: arbitration, packets both ways, digests and idle timeouts."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress

from finsy.proto import p4d, p4r, rpc_code

from p4fleet_agent.p4.entities import Code, DigestList, IdleEntries, Notification, Packet, Refusal
from p4fleet_agent.serve.p4runtime.arbitration import Client
from p4fleet_agent.serve.p4runtime.device import Device
from p4fleet_agent.serve.p4runtime.schema import canonical, data_of, values_of
from p4fleet_agent.serve.p4runtime.table_entries import put_entry
from p4fleet_api.server.tasks import until_first_ends

_OUTBOX = 64


class Stream:
    def __init__(self, device: Device, may_write: bool) -> None:
        self._device = device
        self._client = Client(
            lambda notice: self._post(p4r.StreamMessageResponse(arbitration=notice)), may_write
        )
        self._outbox: asyncio.Queue[p4r.StreamMessageResponse] = asyncio.Queue(_OUTBOX)

    async def serve(
        self,
        requests: AsyncIterator[p4r.StreamMessageRequest],
        send: Callable[[p4r.StreamMessageResponse], Awaitable[None]],
    ) -> None:
        """Until the client has no more to say. Raises Refusal for a bid that ends the stream."""

        async def deliver() -> None:
            while True:
                await send(await self._outbox.get())
                self._outbox.task_done()

        try:
            async with self._device.runtime.listener.subscribe() as notifications:
                await until_first_ends(self._listen(requests), self._notify(notifications), deliver())
        finally:
            self._device.election.leave(self._client)

    def _post(self, response: p4r.StreamMessageResponse) -> None:
        """Never waits, as another client's bid may be the cause. A client that does not read loses the oldest."""
        if self._outbox.full():
            self._outbox.get_nowait()
            self._outbox.task_done()
        self._outbox.put_nowait(response)

    async def _listen(self, requests: AsyncIterator[p4r.StreamMessageRequest]) -> None:
        async for request in requests:
            if request.HasField("arbitration"):
                async with self._device.writing:
                    self._device.election.bid(self._client, request.arbitration)
                continue
            try:
                await self._take(request)
            except Refusal as refusal:
                await self._outbox.put(p4r.StreamMessageResponse(error=_error(request, refusal)))
        await self._outbox.join()

    async def _take(self, request: p4r.StreamMessageRequest) -> None:
        if not (request.HasField("packet") or request.HasField("digest_ack")):
            raise Refusal(
                Code.UNIMPLEMENTED, "a stream takes only arbitration, packets and digests' acknowledgements"
            )
        if not self._device.election.is_primary(self._client):
            raise Refusal(
                Code.PERMISSION_DENIED, "only the primary client may send packets or acknowledge digests"
            )
        schema, runtime = await self._device.schema(), self._device.runtime
        if request.HasField("digest_ack"):
            return runtime.listener.acknowledge(
                schema.digests[request.digest_ack.digest_id], request.digest_ack.list_id
            )
        given = [(each.metadata_id, each.value) for each in request.packet.metadata]
        listed = [each for each in schema.p4info.packet_out if each.id]  # A hidden field is 0.
        values = iter(values_of(given, listed, "the metadata of a packet-out"))
        metadata = tuple(next(values) if each.id else 0 for each in schema.p4info.packet_out)
        await runtime.send([Packet(request.packet.payload, metadata)])

    async def _notify(self, notifications: AsyncIterator[Notification]) -> None:
        async for notification in notifications:
            if self._device.election.is_primary(self._client):
                with suppress(Refusal):  # Its switch has just ended.
                    await self._outbox.put(await self._message(notification))

    async def _message(self, notification: Notification) -> p4r.StreamMessageResponse:
        response = p4r.StreamMessageResponse()
        match notification:
            case Packet(payload, metadata):
                response.packet.payload = payload
                for field, value in zip(
                    (await self._device.schema()).p4info.packet_in, metadata, strict=False
                ):
                    if field.id:
                        response.packet.metadata.add(metadata_id=field.id, value=canonical(value))
            case DigestList(digest, list_id, samples):
                response.digest.digest_id, response.digest.list_id = digest.id, list_id
                response.digest.timestamp = time.time_ns()
                for sample in samples:
                    typed = zip(sample, digest.fields, strict=True)
                    members = [data_of(value, field.bits, field.type) for value, field in typed]
                    whole = (
                        p4d.P4Data(struct=p4d.P4StructLike(members=members))
                        if digest.is_struct
                        else members[0]
                    )
                    response.digest.data.append(whole)
            case IdleEntries(entries):
                response.idle_timeout_notification.timestamp = time.time_ns()
                for entry in entries:
                    put_entry(response.idle_timeout_notification.table_entry.add(), entry)
        return response


def _error(request: p4r.StreamMessageRequest, refusal: Refusal) -> p4r.StreamError:
    error = p4r.StreamError(canonical_code=rpc_code.Code.Value(refusal.code.name), message=str(refusal))
    if request.HasField("packet"):
        error.packet_out.SetInParent()
    elif request.HasField("digest_ack"):
        error.digest_list_ack.digest_list_ack.CopyFrom(request.digest_ack)
    else:
        error.other.SetInParent()
    return error
