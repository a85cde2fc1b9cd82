"""Runs `p4fleet` in a fork of a process that has imported it, as that takes most of a command's time."""

import multiprocessing
import os
import pkgutil
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from multiprocessing.connection import Connection
from subprocess import CompletedProcess

import p4fleet_cli
from p4fleet_cli.main import main

_SERVER = multiprocessing.get_context("forkserver")
_MODULES = [each.name for each in pkgutil.walk_packages(p4fleet_cli.__path__, "p4fleet_cli.")]
_SERVER.set_forkserver_preload([*(each for each in _MODULES if not each.endswith("__main__")), __name__])


def _main(arguments, environment, ends):
    for number, end in enumerate(ends):
        os.dup2(end.fileno(), number)
        end.close()
    os.environ.clear()
    os.environ.update(environment)
    sys.argv, sys.stdin = ["p4fleet", *arguments], os.fdopen(0, closefd=False)
    main()


class Command:
    """Like a Popen with three pipes."""

    def __init__(self, *arguments, **variables):
        (reads, feed), (output, writes), (errors, complains) = os.pipe(), os.pipe(), os.pipe()
        ends = list(map(Connection, (reads, writes, complains)))
        self._process = _SERVER.Process(
            target=_main, args=(list(map(str, arguments)), os.environ | variables, ends), daemon=True
        )
        self._process.start()
        for end in ends:
            end.close()
        self.stdin, self.stdout, self.stderr = map(os.fdopen, (feed, output, errors), ("wb", "rb", "rb"))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        self.wait()
        for pipe in (self.stdin, self.stdout, self.stderr):
            pipe.close()

    @property
    def returncode(self):
        return self._process.exitcode

    def send_signal(self, number):
        if self.returncode is None:
            with suppress(ProcessLookupError):
                os.kill(self._process.pid, number)

    def kill(self):
        self.send_signal(signal.SIGKILL)

    def wait(self, timeout=None):
        self._process.join(timeout)
        assert self.returncode is not None, f"the command has not ended after {timeout} s"
        return self.returncode

    def communicate(self, stdin=b"", timeout=None):
        with ThreadPoolExecutor() as pool:
            said = [pool.submit(pipe.read) for pipe in (self.stdout, self.stderr)]
            try:
                with suppress(BrokenPipeError), self.stdin:
                    self.stdin.write(stdin)
                self.wait(timeout)
            finally:
                self.kill()
        return [each.result() for each in said]


def run(*arguments, stdin="", **variables):
    with Command(*arguments, **variables) as command:
        output, errors = command.communicate(stdin.encode())
    return CompletedProcess(arguments, command.returncode, output.decode(), errors.decode())
