"""A request on a pool. With no scheduler to have a syntax, its flags are nodetop's own."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from nodetop.collect import hostlist, units
from nodetop.collect.backend import Settings
from nodetop.collect.request import Request
from nodetop.errors import UsageError

GPUS_ONLY = "_gpus_only"


def _whole(text: str, flag: str) -> int:
    number = units.count(text)
    if number is None or (number == 0 and flag not in ("--gpus", "-g")):
        raise UsageError(f"{flag} {text!r} is not a count")
    return number


def _names(text: str, flag: str) -> tuple[str, ...]:
    try:
        return tuple(hostlist.expand(text))
    except ValueError as error:
        raise UsageError(f"{flag}: {error}") from None


def _size(amount: int) -> str:
    unit, name = next(pair for pair in _UNITS if amount % pair[0] == 0)
    return f"{amount // unit}{name}"


_UNITS = ((units.GIB, "G"), (units.MIB, "M"), (units.KIB, "K"), (1, "B"))
_FLAGS: dict[str, tuple[str, Callable[[str, str], Any], Callable[[Any], str]]] = {
    "--queue": ("queues", _names, ",".join),
    "--nodes": ("nodes", _whole, str),
    "--tasks-per-node": ("tasks_per_node", _whole, str),
    "--cpus": ("cpus_per_task", _whole, "{:.0f}".format),
    "--mem": ("memory_per_node_bytes", units.typed_size, _size),
    "--gpus": ("accelerators_per_node", _whole, str),
    "--gpu-mem": ("accelerator_memory_bytes", units.typed_size, _size),
    "--needs": ("needs", _names, ",".join),
    "--time": ("walltime_seconds", units.typed_time, units.write_clock),
    "--exclude": ("excluded_nodes", _names, hostlist.collapse),
    "--hosts": ("only_nodes", _names, hostlist.collapse),
}
_SHORT = {"-q": "--queue", "-N": "--nodes", "-c": "--cpus", "-g": "--gpus", "-t": "--time"}


def read(flags: Sequence[str]) -> Request:
    values = {}
    words = iter(flags)
    for word in words:
        flag, equals, text = word.partition("=")
        if _SHORT.get(flag, flag) not in _FLAGS:
            raise UsageError(f"a pool has no scheduler to take {word!r}; it reads {', '.join(_FLAGS)}")
        column, parse, _ = _FLAGS[_SHORT.get(flag, flag)]
        if not (text := text if equals else next(words, "")):
            raise UsageError(f"{flag} needs a value")
        values[column] = parse(text, flag)
    return Request(**values)


def write(request: Request) -> list[str]:
    values = ((flag, show, getattr(request, column)) for flag, (column, _, show) in _FLAGS.items())
    return [f"{flag}={show(value)}" for flag, show, value in values if value]


def no_scripts() -> UsageError:
    return UsageError("a pool has no scheduler to read a job script; give the shape with -c, -g and --mem")


def prepare(request: Request, settings: Settings) -> Request:
    """A GPU listing says nothing of CPUs, but every node has one to drive its GPUs."""
    cpus = (request.cpus_per_task or 1) * (request.tasks_per_node or 1)
    if GPUS_ONLY in settings and request.accelerators_per_node and cpus <= 1:
        return replace(request, cpus_per_task=0)
    return request
