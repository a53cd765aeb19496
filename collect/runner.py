"""Runs commands: each with a time limit, a fixed locale and a process group that is ended whole."""

import contextlib
import os
import shlex
import shutil
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from functools import cached_property
from typing import TypeVar

from nodetop.collect.backend import Backend, Host
from nodetop.collect.record import NOT_STARTED, TIMED_OUT, Output, Query
from nodetop.errors import SchedulerUnavailableError, UsageError

T = TypeVar("T")
R = TypeVar("R")

_LOCALE = {"LC_ALL": "C", "LANG": "C"}
# Lists every program on the PATH in one round trip, so that detection costs one connection.
_LIST_PROGRAMS = 'IFS=:; for d in $PATH; do [ -d "$d" ] && ls -1 "$d" 2>/dev/null; done; true'
_MARK = "--nodetop-output--"

_running: set[subprocess.Popen[bytes]] = set()
_lock = threading.RLock()
_exiting = threading.Event()


def end_children() -> None:
    """For a process that is about to exit: end every command, and let no worker go on to its next one."""
    with _lock:
        _exiting.set()
        for child in _running:
            _end(child)


def _end(child: subprocess.Popen[bytes]) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(child.pid, signal.SIGKILL)


def _timeout(query: Query) -> float:
    text = os.environ.get("NODETOP_TIMEOUT")
    try:
        return float(text) if text else query.timeout_seconds
    except ValueError:
        raise UsageError(f"NODETOP_TIMEOUT={text!r} is not a number of seconds") from None


class Runner:
    """Runs commands here or, with `via`, on another machine over ssh."""

    def __init__(self, via: str | None = None) -> None:
        if via is not None and (via[:1] in ("", "-") or not via.isprintable() or " " in via):
            raise UsageError(f"--via {via!r} is not a host; try login1 or ada@login1")
        self.via = via
        self._children: set[subprocess.Popen[bytes]] = set()
        self._stopped = False

    @property
    def host(self) -> Host:
        return Host(self.has, self.run, is_here=not self.via)

    def has(self, program: str) -> bool:
        return program in self._remote_programs if self.via else shutil.which(program) is not None

    @cached_property
    def _remote_programs(self) -> frozenset[str]:
        listing = self.run(Query("programs", ("sh", "-c", _LIST_PROGRAMS)))
        if not listing.ok:
            raise SchedulerUnavailableError(f"cannot reach {self.via}: {listing.stderr.strip()[-200:]}")
        return frozenset(listing.stdout.split())

    def run(self, query: Query, backend: Backend | None = None) -> Output:
        cleared = backend.cleared_variables if backend else ()
        fixed = {**_LOCALE, **(backend.fixed_variables if backend else {})}
        environment = {k: v for k, v in os.environ.items() if not any(fnmatchcase(k, p) for p in cleared)}
        argv = self._over_ssh(query.argv, cleared, fixed) if self.via else query.argv
        started_at, began = datetime.now(UTC), time.monotonic()
        code, stdout, stderr = self._spawn(argv, environment | fixed, query)
        text, errors = (data.decode(errors="backslashreplace") for data in (stdout, stderr))
        if self.via:
            text, errors = (part.split(f"{_MARK}\n", 1)[-1] for part in (text, errors))
        return Output(query.question, query.argv, code, text, errors, started_at, time.monotonic() - began)

    def _over_ssh(self, argv: Sequence[str], cleared: Sequence[str], fixed: Mapping[str, str]) -> list[str]:
        """A login shell finds the site's programs; the mark parts its greetings from the output."""
        unset = f"for v in $(env | cut -d= -f1); do case $v in {'|'.join(cleared)}) unset $v;; esac; done; "
        script = (unset if cleared else "") + f'echo {_MARK}; echo {_MARK} >&2; exec env "$@"'
        words = [*(f"{name}={value}" for name, value in fixed.items()), *argv]
        # Debian's /etc/profile resets PATH, so the one that ssh gave is put back behind it.
        login = f'exec sh -lc {shlex.quote("PATH=$PATH:$0; " + script)} "$PATH" "$@"'
        remote = shlex.join(["sh", "-c", login, "sh", *words])
        # With a RemoteCommand configured ssh refuses ours, and a terminal would merge the two streams.
        options = ["-T", "-oBatchMode=yes", "-oConnectTimeout=10", "-oRemoteCommand=none"]
        return ["ssh", *options, "--", str(self.via), remote]

    def _spawn(self, argv: Sequence[str], env: dict[str, str], query: Query) -> tuple[int, bytes, bytes]:
        timeout, pipe = _timeout(query), subprocess.PIPE
        stdin = subprocess.DEVNULL if query.stdin is None else pipe
        with _lock:
            if self._stopped or _exiting.is_set():
                return NOT_STARTED, b"", b"interrupted"
            try:
                child = subprocess.Popen(
                    argv, stdin=stdin, stdout=pipe, stderr=pipe, env=env, start_new_session=True
                )
            except (OSError, ValueError) as error:
                return NOT_STARTED, b"", f"cannot run {argv[0]}: {getattr(error, 'strerror', error)}".encode()
            _running.add(child)
            self._children.add(child)
        with child:
            try:
                stdout, stderr = child.communicate(query.stdin.encode() if query.stdin else None, timeout)
                return child.returncode, stdout, stderr
            except subprocess.TimeoutExpired:
                return TIMED_OUT, b"", f"no answer within {timeout:g} s".encode()
            finally:
                with _lock:
                    if child.returncode is None:
                        _end(child)
                    _running.discard(child)
                    self._children.discard(child)

    def map(self, work: Callable[[T], R], items: Sequence[T], at_once: int) -> list[R]:
        """Do work that runs commands, a few at a time. An interruption ends them all."""
        with ThreadPoolExecutor(max(1, min(at_once, len(items)))) as pool:
            try:
                futures = [pool.submit(work, item) for item in items]
                # A signal that reaches another thread is handled only once this one wakes.
                while wait(futures, timeout=0.2).not_done:
                    pass
                return [future.result() for future in futures]
            except KeyboardInterrupt:
                with _lock:
                    self._stopped = True
                    for child in self._children:
                        _end(child)
                raise
