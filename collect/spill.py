"""The private folder in which DuckDB puts what does not fit in its memory."""

import atexit
import contextlib
import fcntl
import os
import re
import shutil
import threading
import time
import zlib

_UNLOCKED = re.compile(r"nodetop-spill-[0-9a-f]{16}")  # As the first release named them.
_UNLOCKED_LIFE_SECONDS = 86400
_OPEN = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW

_folders: dict[int, str] = {}  # By process id, so that a forked child leaves its parent's alone.
_turn = threading.Lock()


def parent() -> str:
    return os.path.abspath(os.environ.get("TMPDIR") or "/tmp")


def _prefix() -> str:
    """A folder's lock is not seen by other NFS clients, so each host clears only its own."""
    return f"nodetop-spill-{zlib.crc32(os.fsencode(os.uname().nodename)):08x}-"


def _clear_if_abandoned(path: str, age: float) -> None:
    descriptor = os.open(path, _OPEN)
    try:
        found = os.fstat(descriptor)
        if found.st_uid == os.geteuid() and (not age or time.time() - found.st_mtime > age):
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(path)
    finally:
        os.close(descriptor)


def _sweep() -> None:
    """Clear what killed runs left."""
    prefix = _prefix()
    for name in os.listdir(parent()):
        if (is_locked := name.startswith(prefix)) or _UNLOCKED.fullmatch(name):
            with contextlib.suppress(OSError):
                _clear_if_abandoned(os.path.join(parent(), name), 0 if is_locked else _UNLOCKED_LIFE_SECONDS)


def _make() -> str:
    """It stays locked until the process ends. Another run may clear it just before that, hence the loop."""
    while True:
        os.mkdir(path := os.path.join(parent(), _prefix() + os.urandom(8).hex()), 0o700)
        with contextlib.suppress(FileNotFoundError):
            descriptor = os.open(path, _OPEN)
            with contextlib.suppress(OSError):
                fcntl.flock(descriptor, fcntl.LOCK_EX)
            if os.path.isdir(path):
                return path
            os.close(descriptor)


def new_path() -> str:
    """For one database, which creates it when needed. Empty, for no spilling, if there is nowhere to write."""
    with _turn:
        if not os.path.isdir(_folders.get(os.getpid(), "")):
            with contextlib.suppress(OSError):
                _sweep()
            try:
                _folders[os.getpid()] = _make()
            except OSError:
                return ""
        return os.path.join(_folders[os.getpid()], os.urandom(8).hex())


@atexit.register
def remove() -> None:
    """For a process that is about to exit. The rename keeps a running query from adding files."""
    if path := _folders.pop(os.getpid(), None):
        with contextlib.suppress(OSError):
            os.rename(path, f"{path}-ended")
            shutil.rmtree(f"{path}-ended")
