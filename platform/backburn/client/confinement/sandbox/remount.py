"""A script that adds read-only mounts to a running sandbox.

Its input is PID SOURCE TARGET [SOURCE TARGET]..., with a zero byte between each and the next.
The launcher's account owns the sandbox's namespaces, so a process of its own may enter them with
the capabilities that nothing inside has. It needs Linux 5.12. Links are mounted, not followed.
"""

import ctypes
import errno
import fcntl
import os
import sys

_OPEN_TREE, _MOVE_MOUNT, _MOUNT_SETATTR = 428, 429, 442  # the same on every architecture
_NS_GET_USERNS, _AT_FDCWD = 0xB701, -100
_OPEN_TREE_CLONE, _AT_SYMLINK_NOFOLLOW, _AT_EMPTY_PATH, _AT_RECURSIVE = 1, 0x100, 0x1000, 0x8000
_MOVE_MOUNT_F_EMPTY_PATH = 4
_READ_ONLY = (1).to_bytes(8, sys.byteorder) + bytes(24)  # struct mount_attr
_libc = ctypes.CDLL(None, use_errno=True)


def main(process: bytes, *paths: bytes) -> None:
    try:
        mounts = os.open(b"/proc/%b/ns/mnt" % process, os.O_RDONLY)
    except (FileNotFoundError, ProcessLookupError):
        return  # the sandbox has ended
    _checked(_libc.setns(fcntl.ioctl(mounts, _NS_GET_USERNS), 0))
    _checked(_libc.setns(mounts, 0))
    for source, target in zip(paths[::2], paths[1::2], strict=True):
        try:
            _mount(source, target)
        except OSError as error:
            if error.errno != errno.ENOENT:  # removed again meanwhile
                sys.exit(f"{os.fsdecode(target)!a} could not be protected: {error.strerror}")


def _mount(source: bytes, target: bytes) -> None:
    flags = _OPEN_TREE_CLONE | _AT_SYMLINK_NOFOLLOW | _AT_RECURSIVE
    tree = _call(_OPEN_TREE, _AT_FDCWD, source, flags)
    _call(_MOUNT_SETATTR, tree, b"", _AT_EMPTY_PATH | _AT_RECURSIVE, _READ_ONLY, len(_READ_ONLY))
    _call(_MOVE_MOUNT, tree, b"", _AT_FDCWD, target, _MOVE_MOUNT_F_EMPTY_PATH)
    os.close(tree)


def _call(*arguments: int | bytes) -> int:
    words = [ctypes.c_long(each) if isinstance(each, int) else each for each in arguments]
    return _checked(_libc.syscall(*words))


def _checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


if __name__ == "__main__":
    main(*sys.stdin.buffer.read().split(b"\0"))
    os._exit(0)  # a run waits for this
