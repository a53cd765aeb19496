"""What a live forecast is asked, and when it declines."""

from dataclasses import dataclass

LEAST_STARTS = 20
MOST_QUEUES = 5


@dataclass(frozen=True)
class Asked:
    """A job that must wait. `joined` is when a queued job was submitted, in seconds since 1970."""

    queue: str
    user_name: str | None
    node_count: float
    cpus: float
    accelerators: float
    walltime_seconds: int | None
    joined: int | None = None
