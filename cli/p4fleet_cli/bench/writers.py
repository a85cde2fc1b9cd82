"""The two ways in which `bench write` puts the same entries into a switch. Each returns the seconds that it took."""

import asyncio
import sys
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from subprocess import PIPE, STDOUT

import grpc
from finsy.proto import p4i, p4r, p4r_grpc

from p4fleet_cli.terminal import Failure

PREFIX_BITS = 24
ELECTED = p4r.Uint128(low=1)
_MAX_MESSAGE = 256 << 20


@dataclass(frozen=True)
class Load:
    """Entries that send each of these hosts, or its network, to port 1."""

    hosts: Sequence[int]
    match: str

    def commands(self) -> bytes:
        prefix = f"/{PREFIX_BITS}" if self.match == "lpm" else ""
        return "".join(f"table_add hosts forward {host}{prefix} => 1\n" for host in self.hosts).encode()

    def updates(self, info: p4i.P4Info) -> list[p4r.Update]:
        (table,), updates = info.tables, []
        forward = next(each for each in info.actions if each.preamble.alias == "forward")
        for host in self.hosts:
            updates.append(update := p4r.Update(type=p4r.Update.INSERT))
            entry = update.entity.table_entry
            entry.table_id, entry.action.action.action_id = table.preamble.id, forward.preamble.id
            entry.action.action.params.add(param_id=1, value=b"\1")
            key = entry.match.add(field_id=1)
            if self.match == "lpm":
                key.lpm.value, key.lpm.prefix_len = host.to_bytes(4), PREFIX_BITS
            else:
                key.exact.value = host.to_bytes(4)
        return updates


@asynccontextmanager
async def _address_of(program: str, kubeconfig: str) -> AsyncIterator[str]:
    """The address of a `p4fleet connect`, as a user would run it."""
    line = [sys.argv[0], "connect", program, "--listen", "127.0.0.1:0", "--kubeconfig", kubeconfig]
    process = await asyncio.create_subprocess_exec(*line, stdout=PIPE, stderr=STDOUT)
    try:
        assert process.stdout
        said = (await process.stdout.readline()).decode()
        if not said.startswith("P4Runtime"):
            raise Failure(f"p4fleet connect failed: {said}")
        yield said.split()[-1]
    finally:
        if process.returncode is None:
            process.terminate()
        await process.wait()


@asynccontextmanager
async def as_primary(
    program: str, kubeconfig: str
) -> AsyncIterator[tuple[p4r_grpc.P4RuntimeStub, p4i.P4Info]]:
    options = [("grpc.max_receive_message_length", _MAX_MESSAGE), ("grpc.enable_http_proxy", 0)]
    async with (
        _address_of(program, kubeconfig) as address,
        grpc.aio.insecure_channel(address, options) as channel,
    ):
        stub = p4r_grpc.P4RuntimeStub(channel)
        session = stub.StreamChannel()
        await session.write(
            p4r.StreamMessageRequest(arbitration=p4r.MasterArbitrationUpdate(election_id=ELECTED))
        )
        await session.read()
        config = await stub.GetForwardingPipelineConfig(p4r.GetForwardingPipelineConfigRequest())
        yield stub, config.config.p4info
        session.cancel()


class P4RuntimeWriter:
    def __init__(self, stub: p4r_grpc.P4RuntimeStub, requests: list[p4r.WriteRequest]) -> None:
        self._stub = stub
        self._requests = requests

    @classmethod
    @asynccontextmanager
    async def prepared(
        cls, program: str, kubeconfig: str, load: Load, batch: int
    ) -> AsyncIterator["P4RuntimeWriter"]:
        async with as_primary(program, kubeconfig) as (stub, info):
            updates = load.updates(info)
            parts = (updates[at : at + batch] for at in range(0, len(updates), batch))
            yield cls(stub, [p4r.WriteRequest(election_id=ELECTED, updates=each) for each in parts])

    async def write(self) -> float:
        """Each batch waits for the answer to the last."""
        return await self._timed(self._requests)

    async def rewrite_one(self) -> float:
        """Sends the last entry to another port than it had."""
        update = self._requests[-1].updates[-1]
        update.type, port = p4r.Update.MODIFY, update.entity.table_entry.action.action.params[0]
        port.value = bytes([port.value[0] ^ 1])
        return await self._timed([p4r.WriteRequest(election_id=ELECTED, updates=[update])])

    async def _timed(self, requests: Sequence[p4r.WriteRequest]) -> float:
        started = time.monotonic()
        try:
            for request in requests:
                await self._stub.Write(request)  # type: ignore[misc]  # The stubs' types are those of a blocking channel.
        except grpc.aio.AioRpcError as error:
            raise Failure(f"a Write failed with {error.code().name}: {error.details()}") from None
        return time.monotonic() - started


async def run_cli(line: Sequence[str], commands: bytes) -> float:
    """simple_switch_CLI, from its start to its end."""
    started = time.monotonic()
    process = await asyncio.create_subprocess_exec(*line, stdin=PIPE, stdout=PIPE, stderr=STDOUT)
    said = (await process.communicate(commands))[0].decode(errors="replace")
    if process.returncode or said.count("has been added") != commands.count(b"\n"):
        raise Failure(f"simple_switch_CLI did not add every entry: {said[-300:]}")
    return time.monotonic() - started
