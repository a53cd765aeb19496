"""What the commands that change a store have in common."""

from collections.abc import Sequence

from nodetop.collect.record import Row
from nodetop.collect.source import Source
from nodetop.collect.store.layout import Store
from nodetop.errors import UsageError
from nodetop.result import Result

CATCHING_UP = "`collect` updates them a day at a time, and `nodetop rebuild --outdated` all at once"


def own_store(source: Source, command: str) -> Store:
    if source.replay is not None:
        raise UsageError(f"`{command}` changes the store and takes no --replay; name the store with --store")
    return Store(source.store)


def report(command: str, store: Store, body: Row, problems: Sequence[str] = ()) -> Result:
    """What could be done was done; anything that could not makes the exit status 2."""
    errors = {"store": "; ".join(problems)} if problems else {}
    return Result(
        command, {}, errors, list(problems), {"store": str(store.root)} | body, 2 if problems else 0
    )


def in_the_way(damaged: Sequence[str]) -> list[str]:
    return [
        f"{path} is damaged; try `nodetop rebuild`, or else `nodetop prune --damaged`" for path in damaged
    ]
