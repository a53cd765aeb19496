"""Options that several commands share."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

from typer import Option

from nodetop.errors import UsageError

Queues = Annotated[
    list[str] | None,
    Option("--queue", "-q", "--partition", "-p", metavar="NAMES", help="Only these queues, with commas."),
]
All = Annotated[bool, Option("--all", help="Also show the rows that would be hidden.")]
Top = Annotated[int | None, Option("--top", "-n", metavar="N", min=0, max=2**31, help="Show this many rows.")]
Gpu = Annotated[bool, Option("--gpu", help="Only nodes with GPUs.")]
Cpu = Annotated[bool, Option("--cpu", help="Only nodes without GPUs.")]
Free = Annotated[bool, Option("--free", help="Only nodes with usable room.")]


def _option(kind: Any, metavar: str, text: str, *flags: str) -> Any:
    return Annotated[kind | None, Option(*flags, metavar=metavar, help=text)]


_SHAPE = {
    "nodes": _option(int, "N", "Nodes (default 1).", "--nodes", "-N"),
    "gpus": _option(int, "N", "GPUs on each node.", "--gpus", "-g"),
    "cpus": _option(float, "N", "CPUs for each task (default 1).", "--cpus", "-c"),
    "tasks_per_node": _option(int, "N", "Tasks on each node (default 1).", "--tasks-per-node"),
    "mem": _option(str, "SIZE", "Memory on each node: 64 (GiB), 64G, 65536M, 0.5T.", "--mem"),
    "time": _option(
        str, "TIME", "Time limit: 90 (minutes), 1:30:00, 2-12, 36h (default 1h).", "--time", "-t"
    ),
    "gpu_mem": _option(str, "SIZE", "The least memory on each GPU.", "--gpu-mem"),
    "gpu_model": _option(list[str], "MODELS", "The GPU's model, or a choice: A100,H100.", "--gpu-model"),
    "needs": _option(
        list[str], "LIST", "What the GPUs must do: bf16, fp8, tf32, flash, cuda, rocm.", "--needs"
    ),
    "exclude": _option(list[str], "HOSTS", "Nodes to keep off, such as cn-[01-04].", "--exclude"),
    "tolerates": _option(list[str], "TAINTS", "Taints that the job tolerates.", "--tolerates"),
    "queue": Queues,
    "account": _option(str, "NAME", "The account or project to charge.", "--account", "-A"),
    "accounts": _option(list[str], "NAMES", "The accounts to try, with commas.", "--accounts"),
    "qos": _option(str, "NAME", "The quality of service.", "--qos"),
}


def with_shape(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the shape flags, which reach it as one `shape` argument."""

    @functools.wraps(command)
    def wrapper(**arguments: Any) -> None:
        from nodetop.analyze.verdicts import shape

        given = shape.Shape(**{name: value for name in _SHAPE if (value := arguments.pop(name)) is not None})
        shape.check(given)
        command(shape=given, **arguments)

    keyword = inspect.Parameter.KEYWORD_ONLY
    own = [
        p.replace(kind=keyword) for p in inspect.signature(command).parameters.values() if p.name != "shape"
    ]
    flags = [inspect.Parameter(name, keyword, default=None, annotation=kind) for name, kind in _SHAPE.items()]
    wrapper.__signature__ = inspect.Signature([*own[:2], *flags, *own[2:]])  # type: ignore[attr-defined]
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in [*own, *flags]}
    return wrapper


def parameters_of(pairs: list[str] | None) -> dict[str, str]:
    split = [pair.partition("=") for pair in pairs or ()]
    for name, equals, _ in split:
        if not equals or not name:
            raise UsageError(f"--param {name!r} is not NAME=VALUE")
    return {name.removeprefix("$"): value for name, _, value in split}
