"""What crosses between a caller and the analysis: arguments in, records and exceptions out."""

import dataclasses
import os
import re
import sys
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any, TypeVar

from nodetop.errors import NodetopError, UsageError

if TYPE_CHECKING:
    import polars
    from _typeshed import DataclassInstance

    from nodetop.analyze.analysis import Analysis
    from nodetop.analyze.sources.history import History

R = TypeVar("R", bound="DataclassInstance")
Path = str | os.PathLike[str]
Moment = str | datetime | timedelta
Parameters = Sequence[object] | Mapping[str, object] | None

# The analysis speaks of the command line's flags, and a caller knows them by these names.
_ARGUMENTS = {
    "--declared skips the dry runs": "use_probe is off",
    "; give one with --param": "; give one in parameters:",
    "--nodes": "nodes",
    "--gpus": "gpus_per_node",
    "--cpus": "cpus_per_task",
    "--tasks-per-node": "tasks_per_node",
    "--mem": "memory_gb",
    "--gpu-mem": "gpu_memory_gb",
    "--time": "walltime",
    "--needs": "requires",
    "--exclude": "exclude",
}
_SET_BY_POLARS = "_RJEM_MALLOC_CONF"
_CALL_ARGUMENTS = {
    "--as USER": "user=",
    "--backend": "backend",
    "--captured-at": "captured_at",
    "--cluster": "cluster",
    "--store": "store",
    "--since": "since",
    "--until": "until",
    "--step": "step",
    "--rules": "rules",
    "--via": "via",
    "--replay": "source",
}


def reworded(text: str, *, is_shape: bool = False) -> str:
    """A shape's flags are renamed only where they cannot be the scheduler's own, which share their names."""
    words = _CALL_ARGUMENTS | {old: new for old, new in _ARGUMENTS.items() if is_shape or " " in old}
    return re.sub(f"(?:{'|'.join(words)})(?![\\w=-])", lambda match: words[match[0]], text)


@contextmanager
def own_errors(*, is_shape: bool = False) -> Iterator[None]:
    """It also undoes what importing polars does to the environment, which the caller did not ask for."""
    is_fresh, before = "polars" not in sys.modules, os.environ.get(_SET_BY_POLARS)
    try:
        yield
    except NodetopError as error:
        error.args = (reworded(str(error), is_shape=is_shape),)
        raise
    except Exception as error:
        raise NodetopError(f"unexpected {type(error).__name__}: {str(error)[:300]}") from error
    finally:
        if is_fresh and before is None:
            os.environ.pop(_SET_BY_POLARS, None)
        elif is_fresh and before is not None:
            os.environ[_SET_BY_POLARS] = before


def record(kind: type[R], row: Mapping[str, Any], **given: object) -> R:
    """A record with those of a row's values that it has fields for."""
    values = {f.name: given[f.name] if f.name in given else row[f.name] for f in dataclasses.fields(kind)}
    return kind(**{name: tuple(value) if type(value) is list else value for name, value in values.items()})


def text(name: str, value: object) -> str | None:
    if value is None or (isinstance(value, str) and value):
        return value
    raise UsageError(f"{name} must be a string that is not empty, not {value!r}")


def path(name: str, value: object) -> str | None:
    return text(name, os.fspath(value) if isinstance(value, os.PathLike) else value)


def names(name: str, value: object) -> tuple[str, ...]:
    """A lone string is one name, and never its letters."""
    found = (value,) if isinstance(value, str) else tuple(value) if isinstance(value, Iterable) else None
    if value is not None and (found is None or not all(isinstance(item, str) for item in found)):
        raise UsageError(f"{name} must be a string or several, not {value!r}")
    return found or ()


def moment(name: str, value: object) -> str | None:
    """As the command line takes it. A datetime with no zone is local, and a timedelta is an age."""
    if isinstance(value, datetime):
        return value.astimezone(UTC).isoformat()
    if isinstance(value, timedelta):
        if value < timedelta(0):
            raise UsageError(f"{name} is an age, so it cannot be negative")
        return f"{round(value.total_seconds())}s"
    return text(name, value)


def frame(over: "Analysis | History", query: str, parameters: Parameters) -> "polars.DataFrame":
    from nodetop.analyze.sql import statements

    if not isinstance(query, str):
        raise UsageError(f"query must be a string of SQL, not {query!r}")
    if isinstance(parameters, str | bytes) or not isinstance(parameters, Sequence | Mapping | None):
        raise UsageError(f"parameters must be a list or a dict, not {parameters!r}")
    rows = statements.frame(over, query, parameters)
    for caution in statements.cautions(over, query):
        warnings.warn(reworded(caution), stacklevel=3)
    return rows
