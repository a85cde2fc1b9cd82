"""A machine that is reached over one SSH connection, by key, and only if its own key is the known one."""

import asyncio
import io
import shlex
import socket
import threading
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import TypeVar

import paramiko
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from paramiko.hostkeys import HostKeyEntry, InvalidHostKey

from p4fleet_agent.errors import HostError
from p4fleet_agent.hosts.base import ANSWER_SECONDS, MAX_ANSWER, MAX_READ, Host, Result
from p4fleet_agent.hosts.sandbox import SYSTEM_PATH
from p4fleet_api.resources.node import Ssh
from p4fleet_api.server.tasks import until_first_ends

T = TypeVar("T")
_CONNECT_SECONDS = 5
_COMMAND_SECONDS = 15
_CURVES = ("secp256r1", "secp384r1", "secp521r1")
_SESSIONS = 6  # sshd allows ten on a connection, and counts one until it has closed it.
# Perl is the one thing that every Debian and Ubuntu has that can reach a Unix socket. 010000000 is O_PATH.
# It has no sendmsg, which alone can pass descriptors, so that is called by its number, with 64-bit structures.
_ASK_SOCKET = """
use Socket; use Fcntl; use POSIX ();
my ($path, $seconds, $limit, @files) = @ARGV; my $request = do { local $/; <STDIN> };
$SIG{$_} = sub { exit } for qw(ALRM PIPE); alarm POSIX::ceil($seconds);
my $handle = POSIX::open($path, 010000000 | O_NOFOLLOW) // exit;
socket(S, AF_UNIX, SOCK_STREAM, 0) && connect(S, pack_sockaddr_un("/proc/self/fd/$handle")) or exit;
if (@files) {
    my $descriptors = pack "i*", map { POSIX::open($_, O_RDONLY) // exit } @files;
    my $control = pack("Q i i", 16 + length $descriptors, SOL_SOCKET, SCM_RIGHTS) . $descriptors;
    my $data = pack "P Q", $request, length $request;
    my $message = pack "x16 P Q P Q x8", $data, 1, $control, length $control;
    my $sendmsg = {x86_64 => 46, aarch64 => 211, riscv64 => 211, ppc64le => 341}->{(POSIX::uname())[4]} // exit;
    my $sent = syscall($sendmsg, fileno S, $message, 0); $sent > 0 or exit; substr($request, 0, $sent) = "";
}
select S; $| = 1; print $request; vec(my $set, fileno S, 1) = 1; select($set, undef, undef, $seconds) or exit;
read(S, my $answer, $limit); print STDOUT $answer;
"""


class SshHost(Host):
    poll_seconds = 0.02
    leaves_cgroup = True  # logind may end a session's cgroup with the connection.

    def __init__(self, settings: Ssh, private_key: Callable[[], Awaitable[str]]) -> None:
        self._settings = settings
        self._private_key = private_key
        self._name = f"{settings.user}@{settings.host}"
        self._transport: paramiko.Transport | None = None
        self._login: asyncio.Future[paramiko.Transport] | None = None
        # Its own, so that a host that hangs holds none that other hosts or the agent's own node need.
        self._threads = ThreadPoolExecutor(_SESSIONS + 3)  # For the login too, and a conversation.
        self._sessions = asyncio.Semaphore(_SESSIONS)

    async def execute(self, argv: Sequence[str], stdin: bytes = b"") -> Result:
        return await self._send(self._as_root(argv), stdin)

    def _as_root(self, argv: Sequence[str]) -> str:
        sudo = [] if self._settings.user == "root" else ["sudo", "-n"]
        return shlex.join([*sudo, "env", "-i", f"PATH={SYSTEM_PATH}", "LANG=C.UTF-8", *argv])

    async def converse(
        self, argv: Sequence[str], said: asyncio.Queue[bytes], heard: Callable[[bytes], None]
    ) -> str:
        transport, loop = await self._connected(), asyncio.get_running_loop()

        def in_thread(job: Callable[[], T]) -> asyncio.Future[T]:
            return _outlasting_its_caller(loop.run_in_executor(self._threads, job))

        async def speak() -> None:
            while True:
                await in_thread(partial(channel.sendall, await said.get()))

        async def listen() -> None:
            while part := await in_thread(partial(channel.recv, 1 << 16)):
                heard(part)

        try:
            channel = await in_thread(partial(transport.open_session, timeout=_CONNECT_SECONDS))
            try:
                await in_thread(partial(channel.exec_command, self._as_root(argv)))
                await until_first_ends(speak(), listen())
                errors = await in_thread(channel.makefile_stderr("rb").read)
            finally:
                channel.close()
            if transport.is_active():
                return errors.decode(errors="replace")
        except (paramiko.SSHException, OSError, EOFError):
            pass
        raise HostError(f"lost the connection to {self._name}")

    async def _send(self, command: str, stdin: bytes = b"") -> Result:
        transport = await self._connected()
        await self._sessions.acquire()
        job = asyncio.get_running_loop().run_in_executor(
            self._threads, self._exchange, transport, command, stdin
        )
        job.add_done_callback(lambda _: self._sessions.release())
        return await _outlasting_its_caller(
            job
        )  # A thread cannot be cancelled, and holds its session to the end.

    async def _connected(self) -> paramiko.Transport:
        """All who wait share one try, and its failure."""

        async def log_in() -> paramiko.Transport:
            key = await self._private_key()
            self._transport = await asyncio.get_running_loop().run_in_executor(
                self._threads, self._connect, key
            )
            return self._transport

        if self._transport and self._transport.is_active():
            return self._transport
        if self._login is None or self._login.done():
            self._login = asyncio.ensure_future(log_in())
        return await _outlasting_its_caller(self._login)

    def _connect(self, private_key: str) -> paramiko.Transport:
        settings, expected, key = self._settings, _host_key(self._settings.host_key), login_key(private_key)
        try:
            connection = socket.create_connection((settings.host, settings.port), _CONNECT_SECONDS)
        except (OSError, UnicodeError) as error:  # The latter for a malformed name.
            raise HostError(f"cannot reach {settings.host} on port {settings.port}: {error}") from None
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        transport = paramiko.Transport(connection)
        is_rsa = isinstance(expected, paramiko.RSAKey)
        transport.get_security_options().key_types = (
            ["rsa-sha2-512", "rsa-sha2-256"] if is_rsa else [expected.get_name()]
        )
        try:
            transport.start_client(timeout=_CONNECT_SECONDS)
            shown = transport.get_remote_server_key()
            if shown.asbytes() == expected.asbytes():
                transport.auth_publickey(settings.user, key)
                return transport
            fault = (
                f"its host key has changed to {shown.fingerprint}; if that is right, update spec.ssh.hostKey"
            )
        except paramiko.AuthenticationException:
            fault = f"it refused the key in Secret {settings.key_secret}; add the public key to its authorized_keys"
        except (paramiko.SSHException, OSError, EOFError) as error:
            fault = str(error) or "the connection closed"
        transport.close()
        raise HostError(f"cannot log in to {self._name}: {fault}")

    def _exchange(self, transport: paramiko.Transport, command: str, stdin: bytes) -> Result:
        try:
            with transport.open_session(timeout=_CONNECT_SECONDS) as channel:
                channel.settimeout(_COMMAND_SECONDS)
                give_up = threading.Timer(_COMMAND_SECONDS, transport.close)  # This one call has no timeout.
                give_up.start()
                try:
                    # If a command ends at once, paramiko may send our EOF after its own close, and sshd hangs up.
                    channel.exec_command(command if stdin else f"{command} </dev/null")
                finally:
                    give_up.cancel()
                if stdin:
                    channel.sendall(stdin)
                    channel.shutdown_write()
                output, errors = channel.makefile("rb").read(), channel.makefile_stderr("rb").read()
                if channel.status_event.wait(_COMMAND_SECONDS) and channel.exit_status >= 0:
                    return Result(channel.exit_status, output, errors.decode(errors="replace"))
        except (paramiko.SSHException, OSError, EOFError):
            pass
        transport.close()
        raise HostError(f"lost the connection to {self._name}")

    async def read(self, path: str, offset: int = 0, limit: int = MAX_READ) -> bytes:
        start = f"+{offset + 1}" if offset >= 0 else str(-offset)
        script = 'tail -c "$2" "$1" 2>/dev/null | head -c "$3"'
        return self._checked(await self.execute(["sh", "-c", script, "p4fleet", path, start, str(limit)]))

    async def write(self, path: str, data: bytes, append: bool = False, sync: bool = False) -> None:
        appending = 'cat >>"$1" && $sync "$1"'
        replacing = 'cat >"$1.new" && [ "$(wc -c <"$1.new")" = "$2" ] && $sync "$1.new" && mv "$1.new" "$1"'
        script = f'sync={"sync" if sync else "true"}; mkdir -p "${{1%/*}}" && '
        script += appending if append else replacing + ' && $sync "${1%/*}" "${1%/*/*}/"'
        self._checked(await self.execute(["sh", "-c", script, "p4fleet", path, str(len(data))], data))

    async def move(self, path: str, target: str) -> None:
        await self.run("mv", "-T", path, target)

    async def ask_socket(
        self, path: str, request: bytes, seconds: float = ANSWER_SECONDS, files: Sequence[str] = ()
    ) -> bytes:
        argv = ["perl", "-e", _ASK_SOCKET, path, str(seconds), str(MAX_ANSWER), *files]
        return self._checked(await self.execute(argv, request))

    def _checked(self, result: Result) -> bytes:
        if result.code:
            raise HostError(f"{self._name}: {result.errors.strip()}")
        return result.output

    async def own_addresses(self) -> set[str]:
        return set(self._checked(await self._send("printenv SSH_CONNECTION")).decode().split()[2:3])

    def close(self) -> None:
        if self._transport:
            self._transport.close()
        if self._login and not self._login.done():
            self._login.add_done_callback(lambda _: self.close())


def _outlasting_its_caller(job: asyncio.Future[T]) -> asyncio.Future[T]:
    job.add_done_callback(lambda _: job.cancelled() or job.exception())  # Or asyncio logs it as never seen.
    return asyncio.shield(job)


def _host_key(text: str) -> paramiko.PKey:
    """From a line of a .pub file, or of ssh-keyscan, which puts the host's name first."""
    words = text.split()
    with suppress(InvalidHostKey, paramiko.SSHException, StopIteration, ValueError):
        start = next(index for index, word in enumerate(words) if word.startswith("AAAA"))
        if entry := HostKeyEntry.from_line(" ".join(["host", *words[start - 1 : start + 1]])):
            return entry.key
    raise HostError("spec.ssh.hostKey is no public key; copy the host's /etc/ssh/ssh_host_ed25519_key.pub")


def login_key(text: str) -> paramiko.PKey:
    """In any form that ssh reads. paramiko's own readers know no PKCS#8."""
    for load in (serialization.load_ssh_private_key, serialization.load_pem_private_key):
        with suppress(ValueError, TypeError, UnsupportedAlgorithm):
            match load(text.encode(), None):
                case rsa.RSAPrivateKey() as key:
                    return paramiko.RSAKey(key=key)
                case ec.EllipticCurvePrivateKey() as key if key.curve.name in _CURVES:
                    return paramiko.ECDSAKey(vals=(key, key.public_key()))
                case ed25519.Ed25519PrivateKey() as key:  # paramiko takes this one only as OpenSSH writes it.
                    form = serialization.PrivateFormat.OpenSSH
                    written = key.private_bytes(
                        serialization.Encoding.PEM, form, serialization.NoEncryption()
                    )
                    return paramiko.Ed25519Key.from_private_key(io.StringIO(written.decode()))
    raise HostError("the Secret's ssh-privatekey is no Ed25519, ECDSA or RSA key without a passphrase")
