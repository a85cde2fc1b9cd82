"""simple_switch's Thrift services, through the Python modules that the node's BMv2 has installed."""

from __future__ import annotations

import socket
import time
from collections.abc import Sequence
from typing import Any

from bm_runtime.simple_pre_lag import SimplePreLAG
from bm_runtime.standard import Standard
from sswitch_runtime import SimpleSwitch
from thrift.protocol.TBinaryProtocol import TBinaryProtocolAccelerated
from thrift.protocol.TMultiplexedProtocol import TMultiplexedProtocol
from thrift.Thrift import TApplicationException
from thrift.transport import TSocket, TTransport

_ADDRESS = ("127.0.0.1", 9090)  # In a network namespace that holds only the switch and us.
_RETRY_SECONDS = 0.002
_CALLS_UNDER_WAY = 256  # Their answers fit the socket's buffer.
_UNLIMITED = (10**12, 2**31 - 1) * 2  # Thrift has no call that takes a meter's rates away.
CONTEXT = 0

REFUSALS: tuple[type[Exception], ...] = (
    Standard.InvalidTableOperation,
    Standard.InvalidDevMgrOperation,
    Standard.InvalidCounterOperation,
    Standard.InvalidRegisterOperation,
    Standard.InvalidMeterOperation,
    Standard.InvalidLearnOperation,
    SimplePreLAG.InvalidMcOperation,
    SimpleSwitch.InvalidMirroringOperation,
)


_CAUSES = {
    "RESOURCE_EXHAUSTED": ("TABLE_FULL",),
    "ALREADY_EXISTS": ("DUPLICATE_ENTRY",),
    "PERMISSION_DENIED": ("IMMUTABLE_TABLE_ENTRIES", "DEFAULT_ACTION_IS_CONST", "DEFAULT_ENTRY_IS_CONST"),
    "INVALID_ARGUMENT": (
        "BAD_MATCH_KEY",
        "BAD_ACTION_DATA",
        "INVALID_ACTION_NAME",
        "INVALID_METER_OPERATION",
    ),
    "FAILED_PRECONDITION": ("MBR_STILL_USED", "GRP_STILL_USED"),
}


class Refused(Exception):
    def __init__(self, why: str, code: str = "UNKNOWN") -> None:
        """`code` is one of gRPC's."""
        super().__init__(f"{code}: {why}")
        self.code = code


def refused(refusal: Any, about: str) -> Refused:
    """From one of REFUSALS."""
    codes = {
        Standard.InvalidTableOperation: Standard.TableOperationErrorCode,
        SimplePreLAG.InvalidMcOperation: SimplePreLAG.McOperationErrorCode,
    }.get(type(refusal))
    reason = str(codes._VALUES_TO_NAMES.get(refusal.code, refusal) if codes else refusal)
    other = "INVALID_ARGUMENT" if isinstance(refusal, Standard.InvalidMeterOperation) else "UNKNOWN"
    return Refused(
        f"{about}: {reason}", next((code for code, each in _CAUSES.items() if reason in each), other)
    )


class _Transport(TTransport.TBufferedTransport):  # type: ignore[misc]
    is_gathering = False

    def flush(self) -> None:
        if not self.is_gathering:
            super().flush()


class Services:
    """For one thread at a time."""

    def __init__(self) -> None:
        connection = socket.socket()
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection.connect(_ADDRESS)
        transport = TSocket.TSocket()
        transport.setHandle(connection)
        self._transport = _Transport(transport, 1 << 16)
        protocol = TBinaryProtocolAccelerated(self._transport)
        self.standard = Standard.Client(TMultiplexedProtocol(protocol, "standard"))
        self.copies = SimplePreLAG.Client(TMultiplexedProtocol(protocol, "simple_pre_lag"))
        self.switch = SimpleSwitch.Client(TMultiplexedProtocol(protocol, "simple_switch"))

    def call_many(self, method: str, calls: Sequence[Sequence[Any]]) -> list[Any]:
        """Of the standard service, without waiting for each answer. A refusal takes the place of its result."""
        send, receive = getattr(self.standard, f"send_{method}"), getattr(self.standard, f"recv_{method}")
        results = []
        for at in range(0, len(calls), _CALLS_UNDER_WAY):
            part = calls[at : at + _CALLS_UNDER_WAY]
            self._transport.is_gathering = True
            for arguments in part:
                send(CONTEXT, *arguments)
            self._transport.is_gathering = False
            self._transport.flush()
            for _ in part:
                try:
                    results.append(receive())
                except REFUSALS as refusal:
                    results.append(refusal)
        return results

    def call_all(self, method: str, calls: Sequence[Sequence[Any]]) -> list[Any]:
        """Raises the first refusal."""
        results = self.call_many(method, calls)
        for each in results:
            if isinstance(each, Exception):
                raise each
        return results


def connect() -> Services:
    """Waits for the switch, which adds its own service last. The agent gives up on one that takes too long."""
    while True:
        try:
            services = Services()
            services.switch.get_time_elapsed_us()
            return services
        except (OSError, TApplicationException, TTransport.TTransportException):
            time.sleep(_RETRY_SECONDS)


def match_param(kind: str, first: str, second: Any = None) -> Any:
    value, types = bytes.fromhex(first), Standard.BmMatchParamType
    if kind == "exact":
        return Standard.BmMatchParam(types.EXACT, exact=Standard.BmMatchParamExact(value))
    if kind == "lpm":
        return Standard.BmMatchParam(types.LPM, lpm=Standard.BmMatchParamLPM(value, second))
    other = bytes.fromhex(second)
    if kind == "range":
        return Standard.BmMatchParam(types.RANGE, range=Standard.BmMatchParamRange(value, other))
    return Standard.BmMatchParam(types.TERNARY, ternary=Standard.BmMatchParamTernary(value, other))


def action_call(call: Sequence[str]) -> tuple[str, list[bytes]]:
    return call[0], list(map(bytes.fromhex, call[1:]))


def entry_options(priority: int) -> Any:
    return Standard.BmAddEntryOptions(priority)


def session_config(port: int | None, group: int | None) -> Any:
    return SimpleSwitch.MirroringSessionConfig(port, group)


def counter_value(packets: int, octets: int) -> Any:
    return Standard.BmCounterValue(bytes=octets, packets=packets)


def meter_rates(rates: Sequence[int] | None) -> list[Any]:
    committed, committed_burst, peak, peak_burst = rates or _UNLIMITED
    config = Standard.BmMeterRateConfig
    return [config(committed / 1e6, committed_burst), config(peak / 1e6, peak_burst)]
