"""What works for kubectl works for us, against the real API server."""

import asyncio
import json
import select
import socket
import socketserver
import threading
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import yaml

from p4fleet_api.kube import kinds
from p4fleet_api.kube.client import ApiError, connect
from p4fleet_cli.cluster import Target, open_cluster

EXEC_API = "client.authentication.k8s.io/v1"


def kubeconfig(fleet, folder, user=None, **cluster):
    config = yaml.safe_load(Path(fleet.kubeconfig).read_text())
    config["users"][0]["user"] = user or config["users"][0]["user"]
    config["clusters"][0]["cluster"] |= cluster
    (folder / "config").write_text(yaml.safe_dump(config))
    return str(folder / "config")


def token_of(fleet):
    return fleet.http.headers["Authorization"].split()[1]


def list_nodes(path, times=1):
    async def run():
        async with connect(path) as api:
            for _ in range(times):
                assert await api.list(kinds.NODE)

    asyncio.run(run())


@pytest.mark.parametrize(
    "expiry", [{"expirationTimestamp": "2020-01-01T00:00:00Z"}, {}], ids=["expired", "refused"]
)
def test_a_plugin_is_asked_again_once_its_token_is_no_good_and_not_before(fleet, tmp_path, expiry):
    # An expired token is one that the server still takes, so that only our clock can tell.
    first = {"token": token_of(fleet) if expiry else "revoked", **expiry}
    for name, status in (("next", first), ("later", {"token": token_of(fleet)})):
        (tmp_path / name).write_text(
            json.dumps({"apiVersion": EXEC_API, "kind": "ExecCredential", "status": status})
        )
    (tmp_path / "plugin").write_text(f"#!/bin/sh\ncd {tmp_path}; echo >>calls; cat next; cp later next")
    (tmp_path / "plugin").chmod(0o700)
    list_nodes(
        kubeconfig(fleet, tmp_path, {"exec": {"apiVersion": EXEC_API, "command": "./plugin"}}), times=3
    )
    assert (tmp_path / "calls").read_text() == "\n" * 2


def test_a_token_file_may_end_in_a_newline_and_its_user_may_act_as_another(fleet, tmp_path):
    (tmp_path / "token").write_text(f"{token_of(fleet)}\n")
    list_nodes(kubeconfig(fleet, tmp_path, {"tokenFile": "token"}))
    with pytest.raises(ApiError, match='User "guest" cannot list'):
        list_nodes(kubeconfig(fleet, tmp_path, {"tokenFile": "token", "as": "guest"}))


def test_a_command_opens_few_connections_however_many_requests_it_has(fleet):
    async def run():
        before = len(list(Path("/proc/self/fd").iterdir()))
        async with open_cluster(Target(str(fleet.kubeconfig))) as cluster:
            assert all(await asyncio.gather(*(cluster.api.list(kinds.NODE) for _ in range(104))))
            return len(list(Path("/proc/self/fd").iterdir())) - before

    assert 1 < asyncio.run(run()) <= 8


def test_https_proxy_leads_to_a_server_that_only_the_proxy_knows(fleet, tmp_path, monkeypatch):
    asked = []

    class Proxy(socketserver.BaseRequestHandler):
        def handle(self):
            asked.append(self.request.recv(4096).split()[:2])
            self.request.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            with (
                socket.create_connection(("127.0.0.1", urlsplit(fleet.server).port)) as server,
                suppress(OSError),
            ):
                other = {self.request: server, server: self.request}
                while data := (end := select.select(other, [], [])[0][0]).recv(65536):
                    other[end].sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Proxy) as proxy:
        proxy.daemon_threads = True
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        monkeypatch.delenv("https_proxy", raising=False)
        monkeypatch.setenv("HTTPS_PROXY", f"127.0.0.1:{proxy.server_address[1]}")
        named = {"server": "https://cluster.invalid", "tls-server-name": "kubernetes.default.svc"}
        list_nodes(kubeconfig(fleet, tmp_path, **named))
        list_nodes(fleet.kubeconfig)  # Loopback is never sent there.
        proxy.shutdown()
    assert asked == [[b"CONNECT", b"cluster.invalid:443"]]
