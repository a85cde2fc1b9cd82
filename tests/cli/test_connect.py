import pytest

from p4fleet_cli.streams.connect import loopback_address
from p4fleet_cli.terminal import Failure


@pytest.mark.parametrize(
    ("written", "address"),
    [("127.0.0.2:9559", ("127.0.0.2", 9559)), ("localhost:0", ("127.0.0.1", 0)), ("[::1]:80", ("::1", 80))],
)
def test_connect_listens_on_any_loopback_address(written, address):
    assert loopback_address(written) == address


@pytest.mark.parametrize(
    "written",
    ["0.0.0.0:50051", "[::]:1", "10.0.0.1:1", ":50051", "50051", "127.0.0.1", "127.0.0.1:70000", ""],
)
def test_connect_listens_nowhere_else(written):
    with pytest.raises(Failure, match="give a loopback address and a port"):
        loopback_address(written)
