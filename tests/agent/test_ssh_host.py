import asyncio
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from cryptography.hazmat.primitives import serialization as forms
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

from p4fleet_agent.errors import HostError
from p4fleet_agent.hosts.ssh import SshHost, login_key
from p4fleet_api.resources.node import Ssh

KEYS = {
    "ed25519": ed25519.Ed25519PrivateKey.generate(),
    "ecdsa": ec.generate_private_key(ec.SECP384R1()),
    "rsa": rsa.generate_private_key(65537, 2048),
}


def private(key, form="PKCS8", password=None):
    lock = forms.BestAvailableEncryption(password) if password else forms.NoEncryption()
    return key.private_bytes(forms.Encoding.PEM, getattr(forms.PrivateFormat, form), lock).decode()


def public(key):
    return key.public_key().public_bytes(forms.Encoding.OpenSSH, forms.PublicFormat.OpenSSH).decode()


@pytest.mark.parametrize(
    ("kind", "form"),
    [(kind, form) for kind in KEYS for form in ("PKCS8", "OpenSSH")]
    + [("rsa", "TraditionalOpenSSL"), ("ecdsa", "TraditionalOpenSSL")],
)
def test_a_key_is_read_in_each_form_that_ssh_reads(kind, form):
    key = login_key(private(KEYS[kind], form).replace("\n", "\r\n"))
    assert f"{key.get_name()} {key.get_base64()}" == public(KEYS[kind])
    assert key.can_sign()


@pytest.mark.parametrize(
    "text", ["", public(KEYS["rsa"]), private(KEYS["ed25519"], password=b"x")], ids=range(3)
)
def test_anything_else_is_refused_with_what_is_needed(text):
    with pytest.raises(HostError, match="without a passphrase"):
        login_key(text)


def test_a_host_that_hangs_holds_none_of_the_threads_that_others_need():
    async def key():
        return private(KEYS["ed25519"])

    async def run(listener):
        loop = asyncio.get_running_loop()
        loop.set_default_executor(ThreadPoolExecutor(1))
        address = dict(zip(("host", "port"), listener.getsockname(), strict=True))
        host = SshHost(Ssh(via="a", key_secret="a", host_key=public(KEYS["ed25519"]), **address), key)
        commands = asyncio.gather(*(host.run("true") for _ in range(20)), return_exceptions=True)
        with (await loop.sock_accept(listener))[0]:  # It says nothing.
            async with asyncio.timeout(3):  # Less than the login's own.
                await asyncio.to_thread(int)
        assert {type(each) for each in await commands} == {HostError}
        with pytest.raises(BlockingIOError):  # They all shared one try.
            listener.accept()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        asyncio.run(run(listener))
