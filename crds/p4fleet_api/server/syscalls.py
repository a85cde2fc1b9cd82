"""Two system calls that `os` lacks in a Python built for an old C library, as conda-forge's is."""

import ctypes
import os

_LIBC = ctypes.CDLL(None, use_errno=True)
_PIDFD_OPEN = 434  # On every architecture that DPDK has. glibc names it only from 2.36 on.
_MFD_CLOEXEC = 1


def pidfd_open(pid: int) -> int:
    return _checked(_LIBC.syscall(_PIDFD_OPEN, pid, 0))


def memfd_create(name: str) -> int:
    return _checked(_LIBC.memfd_create(name.encode(), _MFD_CLOEXEC))


def _checked(descriptor: int) -> int:
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return descriptor
