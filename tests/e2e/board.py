"""An SSH host that needs no sshd: a server on loopback, which runs its commands in namespaces of their own.

tests/cluster has one with OpenSSH.
"""

import socket
import subprocess
import threading
from contextlib import contextmanager, suppress

import paramiko
import psutil
from cryptography.hazmat.primitives.asymmetric import ed25519

from p4fleet_agent.hosts.ssh import login_key
from p4fleet_agent.targets import native
from tests.agent.test_ssh_host import private, public

# A fresh /sys has the namespace's interfaces, and hides the cgroups, which a switch on an SSH host would leave.
_BOOT = """
mount -t sysfs sysfs /sys && mount -t tmpfs tmpfs /usr/local/sbin && ln -s "$1/p4fleet-swxc" /usr/local/sbin/ || exit
echo up; sleep infinity & wait
"""
_NAMESPACES = ("--net", "--mount", "--pid")


class Board(paramiko.ServerInterface):
    def __init__(self, init, listener):
        self.init, self.commands = init, []
        self._listener = listener
        self._own_key, self._login = (ed25519.Ed25519PrivateKey.generate() for _ in range(2))
        self._transports = []

    @property
    def address(self):
        """For spec.ssh."""
        host, port = self._listener.getsockname()
        return {"host": host, "port": port, "hostKey": public(self._own_key)}

    @property
    def secret(self):
        return {"ssh-privatekey": private(self._login)}

    def serve(self):
        with suppress(OSError):
            while True:
                connection = self._listener.accept()[0]
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self._transports.append(transport := paramiko.Transport(connection))
                transport.add_server_key(login_key(private(self._own_key)))
                transport.start_server(threading.Event(), self)

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        for each in self._transports:
            each.close()

    def check_auth_publickey(self, username, key):
        is_known = key.get_base64() == public(self._login).split()[1]
        return paramiko.AUTH_SUCCESSFUL if is_known else paramiko.AUTH_FAILED

    def check_channel_request(self, kind, chanid):
        return paramiko.OPEN_SUCCEEDED

    def check_channel_exec_request(self, channel, command):
        self.commands.append(command.decode())
        threading.Thread(target=self._run, args=(channel, command), daemon=True).start()
        return True

    def _run(self, channel, command):
        def pump(read, write, finish=lambda: None):
            with suppress(OSError, EOFError, ValueError):
                while part := read(1 << 16):
                    write(part)
            with suppress(OSError):
                finish()

        def feed(part):
            process.stdin.write(part)
            process.stdin.flush()

        line = ["nsenter", f"--target={self.init.pid}", *_NAMESPACES]
        line += ["env", "SSH_CONNECTION=127.0.0.1 1 127.0.0.1 22", "sh", "-c", command]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        with suppress(OSError, EOFError), channel, subprocess.Popen(line, **pipes) as process:
            threading.Thread(target=pump, args=(channel.recv, feed, process.stdin.close), daemon=True).start()
            errors = threading.Thread(target=pump, args=(process.stderr.read1, channel.sendall_stderr))
            errors.start()
            pump(process.stdout.read1, channel.sendall)
            errors.join()
            channel.send_exit_status(process.wait() % 256)

    def switches(self):
        found = []
        for each in self.init.children(recursive=True):
            with suppress(psutil.Error):
                found += [each] if each.name() == "p4fleet-swx" else []
        return found


@contextmanager
def running_board():
    boot = [
        "unshare",
        *_NAMESPACES,
        "--kill-child",
        "--mount-proc",
        "sh",
        "-c",
        _BOOT,
        "boot",
        native.swx_kit(),
    ]
    with (
        subprocess.Popen(boot, stdout=subprocess.PIPE) as machine,
        socket.create_server(("127.0.0.1", 0)) as listener,
    ):
        try:
            assert machine.stdout.readline() == b"up\n"
            board = Board(psutil.Process(machine.pid).children()[0], listener)
            threading.Thread(target=board.serve, daemon=True).start()
            try:
                yield board
            finally:
                board.close()
        finally:
            machine.kill()
