"""The schedulers that nodetop reads, each imported only when it is needed."""

from collections.abc import Iterator
from functools import cache
from importlib import import_module

from nodetop.collect.backend import Backend, Host
from nodetop.errors import UsageError

# In order of detection: Slurm can ship wrappers named qstat and bjobs, and the pool is always there.
NAMES = ("slurm", "pbs", "lsf", "sge", "kubernetes", "sshpool")
_ALIASES = {"torque": "pbs", "openpbs": "pbs", "gridengine": "sge", "k8s": "kubernetes", "ssh": "sshpool"}


@cache
def named(name: str) -> Backend:
    name = _ALIASES.get(name, name)
    if name not in NAMES:
        raise UsageError(f"unknown backend {name!r}; choose from {', '.join(NAMES)}")
    backend: Backend = import_module(f"nodetop.collect.{name}").BACKEND
    return backend


def every() -> Iterator[Backend]:
    return map(named, NAMES)


def detect(host: Host) -> Backend:
    """The first scheduler whose clients are here. One that is down is still the choice: the pool never stands in."""
    found = (backend for backend in every() if backend.detect(host))
    first = next(found)
    if first.is_configured(host):
        return first
    return next((backend for backend in found if backend.submit_command), first)
