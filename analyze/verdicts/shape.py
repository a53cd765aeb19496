"""A request, from what the user typed: neutral flags, a job script, or the scheduler's own flags."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any

from nodetop.analyze.analysis import Analysis
from nodetop.analyze.verdicts import typed
from nodetop.analyze.verdicts.typed import ScriptText
from nodetop.collect import gpu_models, hostlist, units
from nodetop.collect.request import Request
from nodetop.errors import UsageError

DEFAULT_WALLTIME_SECONDS = 3600
_LARGEST = 10**7
_KINDS = """
select kind, bool_and(list_contains($1::varchar[], _model_name(model, is_slice))) as is_exact from node_accelerators
group by kind having bool_or(list_contains($1::varchar[], _model_name(model, is_slice)))
"""


@dataclass(frozen=True)
class Shape:
    """The neutral flags, as typed. All are per node; None means not given."""

    nodes: int | None = None
    gpus: int | None = None
    cpus: float | None = None
    tasks_per_node: int | None = None
    mem: str | None = None
    time: str | None = None
    gpu_mem: str | None = None
    gpu_model: Sequence[str] = ()
    needs: Sequence[str] = ()
    exclude: Sequence[str] = ()
    tolerates: Sequence[str] = ()
    queue: Sequence[str] = ()
    account: str | None = None
    accounts: Sequence[str] = ()
    qos: str | None = None

    @property
    def is_empty(self) -> bool:
        return all(getattr(self, field.name) in (None, (), []) for field in fields(self))


def listed(values: Sequence[str] | None) -> list[str]:
    """The names in flags that may be repeated, each with a comma list."""
    return list(
        dict.fromkeys(name.strip() for value in values or () for name in value.split(",") if name.strip())
    )


def _given(shape: Shape) -> dict[str, Any]:
    counts = {"--nodes": shape.nodes, "--cpus": shape.cpus, "--tasks-per-node": shape.tasks_per_node}
    for flag, amount in (counts | {"--gpus": shape.gpus or None}).items():
        if amount is not None and not 0 < amount <= _LARGEST:
            raise UsageError(f"{flag} {amount:g} cannot be asked for; try a number from 1 to {_LARGEST:,}")
    try:
        excluded = tuple(host for hosts in shape.exclude for host in hostlist.expand(hosts))
    except ValueError as error:
        raise UsageError(f"--exclude: {error}") from None
    given: dict[str, Any] = {
        "queues": tuple(listed(shape.queue)),
        "account": shape.account,
        "qos": shape.qos,
        "nodes": shape.nodes,
        "tasks_per_node": shape.tasks_per_node,
        "cpus_per_task": shape.cpus,
        "accelerators_per_node": shape.gpus,
        "walltime_seconds": None if shape.time is None else units.typed_time(shape.time, "--time"),
        "accelerator_memory_bytes": None
        if shape.gpu_mem is None
        else units.typed_size(shape.gpu_mem, "--gpu-mem"),
        "accelerator_models": gpu_models.named(listed(shape.gpu_model)),
        "needs": gpu_models.capabilities(listed(shape.needs)),
        "excluded_nodes": excluded,
        "tolerates": tuple(listed(shape.tolerates)),
    }
    given = {key: value for key, value in given.items() if value not in (None, ())}
    if shape.nodes:
        given["max_nodes"] = None
    # As in nodetop 0.7, no memory is the same as not naming any.
    if shape.mem is not None and (memory := units.typed_size(shape.mem, "--mem")):
        given |= dict.fromkeys(
            ("memory_per_cpu_bytes", "memory_per_task_bytes", "memory_per_accelerator_bytes")
        )
        given["memory_per_node_bytes"] = memory
    return given


def check(shape: Shape) -> None:
    """Refuse a bad flag before the cluster is asked anything."""
    _given(shape)


def _with_kind(analysis: Analysis, request: Request) -> Request:
    """Name the model as the scheduler does, where one of its types means just that."""
    kinds = analysis.rows(_KINDS, [list(request.accelerator_models)])
    if request.accelerator_kind or len(kinds) != 1 or not kinds[0]["is_exact"]:
        return request
    named = replace(request, accelerator_kind=kinds[0]["kind"])
    write = partial(analysis.backend.write_flags, settings=analysis.settings)
    return named if write(named) != write(request) else request


def to_request(
    analysis: Analysis, shape: Shape, script: str | ScriptText | None = None, flags: Sequence[str] = ()
) -> Request:
    """Neutral flags win over the scheduler's own, and those over the script."""
    given = _given(shape)
    hour = DEFAULT_WALLTIME_SECONDS if analysis.backend.has_walltime else None
    request = typed.read(analysis, script, flags) or Request(nodes=1, cpus_per_task=1, walltime_seconds=hour)
    request = replace(request, **given)
    names_card = request.needs or request.accelerator_memory_bytes or request.accelerator_models
    if names_card and not request.wants_accelerators:
        if shape.gpus == 0:
            raise UsageError("--needs, --gpu-mem and --gpu-model are about GPUs; ask for one with --gpus 1")
        request = replace(request, accelerators_per_node=1)
    analysis.check_queues(given.get("queues", ()))
    return _with_kind(analysis, request) if request.accelerator_models else request


def summary(request: Request) -> dict[str, Any]:
    """What was asked, for a report's first line."""
    shown = {key: value for key, value in vars(request).items() if value not in (None, (), 0, False, {})}
    unsaid = (
        "native",
        "command",
        "refusals",
        "selector",
        "demands",
        "traits",
        "parts",
        "part_count",
        "tries",
    )
    return {key: value for key, value in shown.items() if key not in unsaid}
