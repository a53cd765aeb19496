"""Waiting for a condition, or for a turn."""

import fcntl
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from tests.labs.common.errors import LabError

T = TypeVar("T")


def poll(check: Callable[[], T | None], seconds: float) -> T | None:
    """The first true value of `check()`, or None when the time is up."""
    deadline = time.monotonic() + seconds
    while not (value := check()):
        if time.monotonic() > deadline:
            return None
        time.sleep(0.2)
    return value


def wait_for(what: str, check: Callable[[], T | None], seconds: float = 90) -> T:
    """The first true value of `check()`; running out of time is an error."""
    value = poll(check, seconds)
    if value is None:
        raise LabError(f"gave up waiting for {what} after {seconds:.0f} s")
    return value


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Take turns with other processes, by a lock on an existing file or folder."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
