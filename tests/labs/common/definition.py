"""What a lab gives to the command line and to the pytest handle."""

import argparse
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, Literal, NoReturn, NotRequired, TypedDict, TypeVar

from tests.labs.common.cluster import Cluster
from tests.labs.common.errors import LabError
from tests.labs.common.waiting import locked

C = TypeVar("C", bound=Cluster)


class Truth(TypedDict):
    """What happened to a real submission. Slurm gives a host list or None; the others a list of names."""

    outcome: Literal["started", "pending", "rejected"]
    reason: str | None
    stderr: str
    nodes: str | list[str] | None
    planned_start: NotRequired[str]


class OptionParser(argparse.ArgumentParser):
    """A parser that raises on bad options, so that they do not end a test run."""

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}\n{self.format_usage().rstrip()}")


class UsageError(LabError):
    """The verb or its options are wrong."""


@dataclass(frozen=True)
class Definition(Generic[C]):
    cluster: type[C]
    install: Callable[[C], None]
    boot: Callable[[C, argparse.Namespace], None]
    """Start the daemons and build the scene, given an empty state folder and the options of `up`."""
    submit: Callable[[C, str, Sequence[str]], Truth]
    add_up_options: Callable[[argparse.ArgumentParser], None] | None = None

    def truth(self, cluster: C, user: str, options: Sequence[str]) -> Truth:
        """Submit for real. Callers take turns, since one trial job would change the answer for another."""
        cluster.check_user(user)
        cluster.holder()
        with locked(cluster.record.path):
            return self.submit(cluster, user, options[1:] if options and options[0] == "--" else options)
