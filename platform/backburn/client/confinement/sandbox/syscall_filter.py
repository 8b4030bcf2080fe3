"""A seccomp program for the few ways out that namespaces leave open."""

import errno
import os
import struct
from typing import NamedTuple

from backburn.client.confinement.plan import CannotConfine


class _Architecture(NamedTuple):
    audit: int
    ioctl: int
    socket: int
    keyrings: tuple[int, int, int]  # add_key, request_key, keyctl


_ARCHITECTURES = {
    "x86_64": _Architecture(0xC000003E, 16, 41, (248, 249, 250)),
    "aarch64": _Architecture(0xC00000B7, 29, 198, (217, 218, 219)),
}
_IO_URING_SETUP, _FIRST_X32_CALL = 425, 0x40000000
_AF_VSOCK, _TIOCSTI, _TIOCLINUX = 40, 0x5412, 0x541C
# Offsets in `struct seccomp_data`. The kernel reads only the lower half of these arguments.
_NUMBER, _ARCHITECTURE, _FIRST_ARGUMENT, _SECOND_ARGUMENT = 0, 4, 16, 24
_LOAD, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x15, 0x35, 0x06
_ALLOW, _FAIL_WITH = 0x7FFF0000, 0x00050000


def syscall_filter() -> bytes:
    machine = os.uname().machine
    if machine not in _ARCHITECTURES:
        raise CannotConfine(f"Confinement needs an x86-64 or ARM64 processor, not {machine}.")
    calls = _ARCHITECTURES[machine]
    return b"".join(
        [
            # The 32-bit interfaces have other numbers, which would pass every test below.
            _step(_LOAD, _ARCHITECTURE),
            _step(_IF_EQUAL, calls.audit, skip_if_true=1),
            _step(_RETURN, _FAIL_WITH | errno.ENOSYS),
            _step(_LOAD, _NUMBER),
            _fail(_IF_AT_LEAST, _FIRST_X32_CALL, errno.ENOSYS),
            # The login's keyring is inherited, with its tickets and passwords.
            *(_fail(_IF_EQUAL, call, errno.ENOSYS) for call in calls.keyrings),
            # io_uring makes sockets without a system call.
            _fail(_IF_EQUAL, _IO_URING_SETUP, errno.ENOSYS),
            # A virtual machine's sockets to its host ignore network namespaces.
            _fail_for(calls.socket, _FIRST_ARGUMENT, [_AF_VSOCK], errno.EAFNOSUPPORT),
            # These type into a terminal.
            _fail_for(calls.ioctl, _SECOND_ARGUMENT, [_TIOCSTI, _TIOCLINUX], errno.EPERM),
            _step(_RETURN, _ALLOW),
        ]
    )


def _step(code: int, value: int, *, skip_if_true: int = 0, skip_if_false: int = 0) -> bytes:
    return struct.pack("HBBI", code, skip_if_true, skip_if_false, value)


def _fail(test: int, value: int, error: int) -> bytes:
    return _step(test, value, skip_if_false=1) + _step(_RETURN, _FAIL_WITH | error)


def _fail_for(call: int, argument: int, values: list[int], error: int) -> bytes:
    tests = b"".join(_fail(_IF_EQUAL, value, error) for value in values)
    body = _step(_LOAD, argument) + tests + _step(_RETURN, _ALLOW)
    return _step(_IF_EQUAL, call, skip_if_false=len(body) // 8) + body
