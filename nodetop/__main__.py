"""The `nodetop` command: sets the process up for a shared login node, then runs the command line."""

import contextlib
import io
import os
import signal
import sys

from nodetop._version import __version__
from nodetop.errors import SourceError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

# Left alone, these libraries start hundreds of threads on a large login node, and fail under `ulimit -u`.
_QUIET_LIBRARIES = {
    "POLARS_ASYNC_THREAD_COUNT": "1",
    "_RJEM_MALLOC_CONF": "background_thread:false",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "ARROW_IO_THREADS": "1",
    "ARROW_DEFAULT_MEMORY_POOL": "system",
    "JE_ARROW_MALLOC_CONF": "background_thread:false",
}
_M_ARENA_MAX = -8


def _be_a_guest(arguments: list[str]) -> None:
    # A forecast's frames are too small for a second thread to pay for itself.
    usual = "1" if {"where", "why", "watch"}.intersection(arguments) else "2"
    threads = os.environ.get("NODETOP_THREADS", "")
    for name, value in (
        _QUIET_LIBRARIES | {"POLARS_MAX_THREADS": threads if threads.isdecimal() else usual}
    ).items():
        os.environ.setdefault(name, value)
    import resource

    # Each malloc arena reserves 64 MB of address space, which matters only under `ulimit -v`.
    if resource.getrlimit(resource.RLIMIT_AS)[0] != resource.RLIM_INFINITY:
        import ctypes

        with contextlib.suppress(OSError, AttributeError):
            ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


class _Output(io.FileIO):
    """Standard output, whose failures are told apart from those of any other file."""

    def write(self, data: "ReadableBuffer") -> int:
        try:
            return super().write(data)
        except BrokenPipeError:
            raise
        except OSError as error:
            # What is still buffered would fail again, and be reported twice.
            os.dup2(os.open(os.devnull, os.O_WRONLY), self.fileno())
            raise SourceError(f"cannot write the output: {error.strerror}") from None


def _name_failed_output() -> None:
    if isinstance(old := sys.stdout, io.TextIOWrapper) and not old.isatty():
        raw = _Output(old.fileno(), "w", closefd=False)
        sys.stdout = io.TextIOWrapper(
            io.BufferedWriter(raw), old.encoding, old.errors, None, old.write_through
        )


def _run(arguments: list[str]) -> int:
    if arguments == ["--version"]:
        print(f"nodetop {__version__}")
        return 0
    _be_a_guest(arguments)
    for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGXCPU):
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, _on_termination)
    import gc

    # A report makes many small objects and no cycles; collecting them costs a tenth of its time.
    gc.set_threshold(200_000)
    from nodetop.cli.main import run

    return run(arguments)


def _tidy_up() -> None:
    if runner := sys.modules.get("nodetop.collect.runner"):
        runner.end_children()
    if spill := sys.modules.get("nodetop.collect.spill"):
        spill.remove()


def _on_termination(number: int, _frame: object) -> None:
    _tidy_up()
    signal.signal(number, signal.SIG_DFL)
    os.kill(os.getpid(), number)


def main() -> None:
    _name_failed_output()
    try:
        status = _run(sys.argv[1:])
        sys.stdout.flush()
    except KeyboardInterrupt:
        status = 130
    except BrokenPipeError:
        status = 0
    except (OSError, SourceError) as error:
        print(f"nodetop: {error}", file=sys.stderr)
        status = 2
    _tidy_up()
    with contextlib.suppress(OSError, ValueError):
        sys.stderr.flush()
    # Tearing DuckDB down takes longer than some reports, and an interrupted query may still hold a thread.
    os._exit(status)


if __name__ == "__main__":
    main()
