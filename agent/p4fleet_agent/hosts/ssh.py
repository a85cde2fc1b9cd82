"""A machine that is reached over one SSH connection, by key, and only if its own key is the known one."""

import asyncio
import io
import shlex
import socket
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress

import paramiko
from paramiko.hostkeys import HostKeyEntry, InvalidHostKey

from p4fleet_agent.errors import HostError
from p4fleet_agent.hosts.base import ANSWER_SECONDS, MAX_ANSWER, MAX_READ, Host, Result
from p4fleet_agent.sandbox import SYSTEM_PATH
from p4fleet_api.resources.node import Ssh

_CONNECT_SECONDS = 5
_COMMAND_SECONDS = 15
_SESSIONS = 6  # sshd allows ten on a connection, and counts one until it has closed it.
# Perl is the one thing that every Debian and Ubuntu has that can reach a Unix socket. 010000000 is O_PATH.
_ASK_SOCKET = """
use Socket; use Fcntl; use POSIX ();
my ($path, $seconds, $limit) = @ARGV; my $request = do { local $/; <STDIN> };
$SIG{$_} = sub { exit } for qw(ALRM PIPE); alarm $seconds;
my $handle = POSIX::open($path, 010000000 | O_NOFOLLOW) // exit;
socket(S, AF_UNIX, SOCK_STREAM, 0) && connect(S, pack_sockaddr_un("/proc/self/fd/$handle")) or exit;
select S; $| = 1; print $request; read(S, my $answer, $limit); print STDOUT $answer;
"""


class SshHost(Host):
    poll_seconds = 0.02
    leaves_cgroup = True  # logind may end a session's cgroup with the connection.

    def __init__(self, settings: Ssh, private_key: Callable[[], Awaitable[str]]) -> None:
        self._settings = settings
        self._private_key = private_key
        self._name = f"{settings.user}@{settings.host}"
        self._transport: paramiko.Transport | None = None
        self._connecting = asyncio.Lock()
        self._sessions = asyncio.Semaphore(_SESSIONS)

    async def execute(self, argv: Sequence[str], stdin: bytes = b"") -> Result:
        sudo = [] if self._settings.user == "root" else ["sudo", "-n"]
        return await self._send(
            shlex.join([*sudo, "env", "-i", f"PATH={SYSTEM_PATH}", "LANG=C.UTF-8", *argv]), stdin
        )

    async def _send(self, command: str, stdin: bytes = b"") -> Result:
        async with self._connecting:
            if self._transport is None or not self._transport.is_active():
                self._transport = await asyncio.to_thread(self._connect, await self._private_key())
            transport = self._transport
        await self._sessions.acquire()
        job = asyncio.ensure_future(asyncio.to_thread(self._exchange, transport, command, stdin))
        job.add_done_callback(lambda _: self._sessions.release())
        return await asyncio.shield(job)  # A thread cannot be cancelled, and holds its session to the end.

    def _connect(self, private_key: str) -> paramiko.Transport:
        settings, expected, key = self._settings, _host_key(self._settings.host_key), _login_key(private_key)
        try:
            connection = socket.create_connection((settings.host, settings.port), _CONNECT_SECONDS)
        except OSError as error:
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
                # If a command ends at once, paramiko may send our EOF after its own close, and sshd hangs up.
                channel.exec_command(command if stdin else f"{command} </dev/null")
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

    async def write(self, path: str, data: bytes, append: bool = False) -> None:
        replace = 'cat >"$1.new" && [ "$(wc -c <"$1.new")" = "$2" ] && mv "$1.new" "$1"'
        script = 'mkdir -p "${1%/*}" && ' + ('cat >>"$1"' if append else replace)
        self._checked(await self.execute(["sh", "-c", script, "p4fleet", path, str(len(data))], data))

    async def ask_socket(self, path: str, request: bytes) -> bytes:
        argv = ["perl", "-e", _ASK_SOCKET, path, str(ANSWER_SECONDS), str(MAX_ANSWER)]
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


def _host_key(text: str) -> paramiko.PKey:
    """From a line of a .pub file, or of ssh-keyscan, which puts the host's name first."""
    words = text.split()
    with suppress(InvalidHostKey, paramiko.SSHException, StopIteration):
        start = next(index for index, word in enumerate(words) if word.startswith("AAAA"))
        if entry := HostKeyEntry.from_line(" ".join(["host", *words[start - 1 : start + 1]])):
            return entry.key
    raise HostError("spec.ssh.hostKey is no public key; copy the host's /etc/ssh/ssh_host_ed25519_key.pub")


def _login_key(text: str) -> paramiko.PKey:
    for kind in (paramiko.Ed25519Key, paramiko.ECDSAKey, paramiko.RSAKey):
        with suppress(paramiko.SSHException, ValueError):
            return kind.from_private_key(io.StringIO(text))
    raise HostError("the Secret's ssh-privatekey is no Ed25519, ECDSA or RSA key without a passphrase")
