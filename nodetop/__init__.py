"""What is really free on a batch cluster, and where a job will start.

    from nodetop import Cluster, JobShape, rank

    for place in rank(Cluster.load(), JobShape(gpus_per_node=4), use_probe=True):
        print(place.queue, place.verdict)

The names in `__all__` are the library. Every submodule is private.
"""

from nodetop._version import __version__

# `typing` itself is left unimported: this file runs before `nodetop --version` too.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from nodetop._library.changes import Alert, Change, Diff
    from nodetop._library.cluster import Cluster, rank
    from nodetop._library.history import History
    from nodetop._library.records import Job, Limit, LimitUsage, Node, Queue
    from nodetop._library.shape import JobShape
    from nodetop._library.verdicts import Blocker, Explanation, Fix, Forecast, Gate, Placement, Step
    from nodetop.errors import (
        NoBackendError,
        NodetopError,
        SchedulerUnavailableError,
        SourceError,
        UsageError,
    )
else:
    _HOMES = {
        "_library.changes": ("Alert", "Change", "Diff"),
        "_library.cluster": ("Cluster", "rank"),
        "_library.history": ("History",),
        "_library.records": ("Job", "Limit", "LimitUsage", "Node", "Queue"),
        "_library.shape": ("JobShape",),
        "_library.verdicts": ("Blocker", "Explanation", "Fix", "Forecast", "Gate", "Placement", "Step"),
        "errors": (
            "NoBackendError",
            "NodetopError",
            "SchedulerUnavailableError",
            "SourceError",
            "UsageError",
        ),
    }

    def __getattr__(name: str) -> object:
        from importlib import import_module

        for module, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"nodetop.{module}"), name)
        raise AttributeError(f"module 'nodetop' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return list(__all__)


__all__ = [
    "Alert",
    "Blocker",
    "Change",
    "Cluster",
    "Diff",
    "Explanation",
    "Fix",
    "Forecast",
    "Gate",
    "History",
    "Job",
    "JobShape",
    "Limit",
    "LimitUsage",
    "NoBackendError",
    "Node",
    "NodetopError",
    "Placement",
    "Queue",
    "SchedulerUnavailableError",
    "SourceError",
    "Step",
    "UsageError",
    "__version__",
    "rank",
]
