"""simple_switch's Thrift services, through the Python modules that the node's BMv2 has installed."""

from __future__ import annotations

import socket
import time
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

REFUSALS: tuple[type[Exception], ...] = (
    Standard.InvalidTableOperation,
    Standard.InvalidDevMgrOperation,
    SimplePreLAG.InvalidMcOperation,
    SimpleSwitch.InvalidMirroringOperation,
)


def reason_of(refusal: Any) -> str:
    """As in TABLE_FULL."""
    codes = {
        Standard.InvalidTableOperation: Standard.TableOperationErrorCode,
        SimplePreLAG.InvalidMcOperation: SimplePreLAG.McOperationErrorCode,
    }.get(type(refusal))
    return str(codes._VALUES_TO_NAMES.get(refusal.code, refusal) if codes else refusal)


class Services:
    def __init__(self) -> None:
        connection = socket.socket()
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection.connect(_ADDRESS)
        transport = TSocket.TSocket()
        transport.setHandle(connection)
        protocol = TBinaryProtocolAccelerated(TTransport.TBufferedTransport(transport))
        self.standard = Standard.Client(TMultiplexedProtocol(protocol, "standard"))
        self.copies = SimplePreLAG.Client(TMultiplexedProtocol(protocol, "simple_pre_lag"))
        self.switch = SimpleSwitch.Client(TMultiplexedProtocol(protocol, "simple_switch"))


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


def entry_options(priority: int) -> Any:
    return Standard.BmAddEntryOptions(priority)


def session_config(port: int | None, group: int | None) -> Any:
    return SimpleSwitch.MirroringSessionConfig(port, group)
