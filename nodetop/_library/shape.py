"""What a job asks for."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from nodetop._library import boundary
from nodetop.analyze.analysis import Analysis
from nodetop.analyze.verdicts import shape
from nodetop.collect.request import Request
from nodetop.errors import UsageError


@dataclass(frozen=True, kw_only=True)
class JobShape:
    """A job, in amounts for each node. By default it is one CPU on one node for an hour.

    With `script` or `flags`, those say what is asked, and any other field that is given overrides them.
    A value that cannot be used raises UsageError here, before any cluster is asked.
    """

    nodes: int | None = None
    gpus_per_node: int | None = None
    cpus_per_task: float | None = None
    tasks_per_node: int | None = None
    memory_gb: float | str | None = None
    """GiB, or a size such as "65536M"."""
    walltime: str | timedelta | None = None
    """Such as "2-00:00:00" or "36h"; a bare "90" is minutes."""
    gpu_memory_gb: float | str | None = None
    """The least memory on each GPU."""
    gpu_models: Sequence[str] = ()
    """Any of these models, such as "A100"."""
    requires: Sequence[str] = ()
    """What the GPUs must do: bf16, fp8, tf32, flash, cuda or rocm."""
    exclude: Sequence[str] = ()
    """Nodes to keep off; host lists are expanded."""
    tolerates: Sequence[str] = ()
    account: str | None = None
    qos: str | None = None
    script: boundary.Path | None = None
    """A job script or pod manifest. It is read when the shape is judged, and never run."""
    flags: Sequence[str] = ()
    """The scheduler's own flags or a whole command line, a word each."""

    def __post_init__(self) -> None:
        for name in ("gpu_models", "requires", "exclude", "tolerates", "flags"):
            object.__setattr__(self, name, boundary.names(name, getattr(self, name)))
        for name in ("nodes", "gpus_per_node", "tasks_per_node"):
            _check(self, name, (int,), "a whole number")
        _check(self, "cpus_per_task", (int, float), "a number")
        for name in ("memory_gb", "gpu_memory_gb"):
            _check(self, name, (int, float, str), "a number of GiB, or a size such as '64G'")
        _check(self, "walltime", (str, timedelta), "a timedelta, or a time such as '1:30:00'")
        boundary.path("script", self.script)
        with boundary.own_errors(is_shape=True):
            shape.check(_as_flags(self, ()))


def _check(job: JobShape, name: str, kinds: tuple[type, ...], wanted: str) -> None:
    value = getattr(job, name)
    if hasattr(value, "__index__") and not isinstance(value, int):  # Such as NumPy's integers.
        object.__setattr__(job, name, value := value.__index__())
    if value is not None and (isinstance(value, bool) or not isinstance(value, kinds)):
        raise UsageError(f"{name} must be {wanted}, not {value!r}")


def _size(amount: float | str | None) -> str | None:
    return f"{amount:f}" if isinstance(amount, float) else None if amount is None else str(amount)


def _as_flags(job: JobShape, queues: Sequence[str]) -> shape.Shape:
    time = job.walltime
    return shape.Shape(
        nodes=job.nodes,
        gpus=job.gpus_per_node,
        cpus=job.cpus_per_task,
        tasks_per_node=job.tasks_per_node,
        mem=_size(job.memory_gb),
        time=f"{math.ceil(time.total_seconds())}s" if isinstance(time, timedelta) else time,
        gpu_mem=_size(job.gpu_memory_gb),
        gpu_model=job.gpu_models,
        needs=job.requires,
        exclude=job.exclude,
        tolerates=job.tolerates,
        queue=queues,
        account=boundary.text("account", job.account),
        qos=boundary.text("qos", job.qos),
    )


def to_request(analysis: Analysis, job: JobShape, queues: Sequence[str]) -> Request:
    if not isinstance(job, JobShape):
        raise UsageError(f"a JobShape is needed, not {job!r}")
    return shape.to_request(analysis, _as_flags(job, queues), boundary.path("script", job.script), job.flags)
