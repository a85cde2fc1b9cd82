"""What the local host does by itself, an SSH host does with commands. Here those run without the connection."""

import asyncio
import os
import socket

import pytest

from p4fleet_agent.hosts.local import LocalHost
from p4fleet_agent.hosts.ssh import SshHost
from p4fleet_api.resources.node import Ssh


@pytest.fixture(params=["local", "ssh"])
def host(request):
    local = LocalHost(os.environ["PATH"])
    if request.param == "local":
        return local
    remote = SshHost(Ssh(via="a", host="a", key_secret="a", host_key="a"), None)
    remote.execute = local.execute
    return remote


def test_a_request_brings_descriptors_for_reading_its_files(host, tmp_path):
    files = [tmp_path / name for name in ("one", "two words", "three")]
    for file in files:
        file.write_text(file.name)

    def answer(listener):
        with listener.accept()[0] as connection:
            request, descriptors, _, _ = socket.recv_fds(connection, 100, 10)
            connection.sendall(b",".join([request, *(os.read(each, 100) for each in descriptors)]))
        for each in descriptors:
            with pytest.raises(OSError, match="Bad file descriptor"):
                os.write(each, b"x")
            os.close(each)

    async def exchange(listener):
        asking = host.ask_socket(listener.getsockname(), b"take", files=list(map(str, files)))
        return (await asyncio.gather(asking, asyncio.to_thread(answer, listener)))[0]

    with socket.create_server(str(tmp_path / "socket"), family=socket.AF_UNIX) as listener:
        listener.settimeout(20)
        assert asyncio.run(exchange(listener)) == b"take,one,two words,three"


def test_stamps_follow_links_and_show_a_change_whose_time_was_set_back(host, tmp_path):
    for name in ("tools/a b/cc", "tools/.git/index", "elsewhere"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("old")
    for name, target in {"link": "../elsewhere", "loop": ".", "broken": "nothing"}.items():
        (tmp_path / "tools" / name).symlink_to(target)

    def stamps():
        return asyncio.run(host.stamps([f"{tmp_path}/tools", f"{tmp_path}/missing"]))

    before, times = stamps(), (tmp_path / "elsewhere").stat()
    assert [each.path for each in before] == [f"{tmp_path}/tools/a b/cc", f"{tmp_path}/tools/link"]
    while (
        tmp_path / "elsewhere"
    ).stat().st_ctime_ns == times.st_ctime_ns:  # Until the kernel's clock has ticked.
        (tmp_path / "elsewhere").write_text("new")
        os.utime(tmp_path / "elsewhere", ns=(times.st_atime_ns, times.st_mtime_ns))
    assert [old == new for old, new in zip(before, stamps(), strict=True)] == [True, False]
