"""`p4fleet capture`: a pcap of one port. Only whole records are written, so it is valid however it ends."""

import asyncio
import os
import select
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from anyio import IncompleteRead
from anyio.streams.buffered import BufferedByteReceiveStream

from p4fleet_agent.wire.sniffer import BATCH, FILE_HEADER, RECORD
from p4fleet_api.resources.request import Purpose
from p4fleet_api.server import tunnel
from p4fleet_api.server.tasks import until_first_ends
from p4fleet_cli.cluster import Cluster
from p4fleet_cli.streams.opening import open_stream
from p4fleet_cli.terminal import Failure, progress


@dataclass
class _Counts:
    captured: int = 0
    missed: int = 0


async def record(cluster: Cluster, name: str, port: int, path: Path, direct: bool) -> None:
    to_stdout, counts = str(path) == "-", _Counts()
    if to_stdout and sys.stdout.isatty():
        raise Failure("a pcap is not for a terminal; name a file, or pipe it into `tcpdump -r -`")
    async with open_stream(cluster, name, Purpose.CAPTURE, direct, port=port) as stream:
        batches = BufferedByteReceiveStream(stream)
        await _next_batch(batches, counts)  # The agent listens from now on, so a file may be replaced.
        with (
            suppress(
                BrokenPipeError, asyncio.CancelledError
            ),  # Its reader's end and Ctrl-C are how it stops.
            os.fdopen(os.dup(sys.stdout.fileno()), "wb") if to_stdout else path.open("wb") as file,
        ):
            file.write(FILE_HEADER)
            file.flush()
            progress.print(f"Capturing port {port} of {name}; stop with Ctrl-C.")
            try:
                await until_first_ends(_copy(batches, file, counts), until_unread(file))
            finally:
                progress.print(
                    f"Frames captured: {counts.captured}. Missed, as they came too fast: {counts.missed}."
                )


async def _next_batch(batches: BufferedByteReceiveStream, counts: _Counts) -> bytes:
    try:
        length, counts.missed = BATCH.unpack(await batches.receive_exactly(BATCH.size))
        return await batches.receive_exactly(length)
    except (IncompleteRead, *tunnel.GONE):
        raise Failure(
            "the capture was cut off: the port went down or is no longer the program's, or the agent is gone"
        ) from None


async def _copy(batches: BufferedByteReceiveStream, file: BinaryIO, counts: _Counts) -> None:
    while True:
        records, offset = await _next_batch(batches, counts), 0
        file.write(records)
        file.flush()
        while offset < len(records):
            offset += RECORD.size + RECORD.unpack_from(records, offset)[2]
            counts.captured += 1


async def until_unread(file: BinaryIO) -> None:
    """On a silent port, no failing write would tell that a pipe's reader has gone."""
    errors = select.poll()
    errors.register(file, 0)
    while not errors.poll(0):
        await asyncio.sleep(0.2)
