import os
import select
import subprocess
from pathlib import Path

import pytest

from p4fleet_api.server import syscalls


def test_a_pidfd_becomes_readable_when_its_process_ends_and_none_is_given_for_one_that_is_gone():
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as process:
        handle = syscalls.pidfd_open(process.pid)
        assert select.select([handle], [], [], 0)[0] == []
    assert select.select([handle], [], [], 0)[0] == [handle]
    os.close(handle)
    with pytest.raises(ProcessLookupError):
        syscalls.pidfd_open(process.pid)


def test_a_memfd_can_be_read_by_its_path_and_is_not_inherited():
    file = syscalls.memfd_create("key")
    os.write(file, b"secret")
    assert (Path(f"/proc/self/fd/{file}").read_text(), os.get_inheritable(file)) == ("secret", False)
    os.close(file)
