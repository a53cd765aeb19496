"""Seeded choices, and the small pieces that every busy site is written with."""

import random
from collections.abc import Mapping, Sequence
from typing import TypeVar

from tests.labs.slurm.site import USERS, Version

T = TypeVar("T")

HOUR, DAY = 60, 1440  # in minutes


class Dice(random.Random):
    """`version` is that of the Slurm which must accept what is drawn."""

    def __init__(self, seed: str, version: Version) -> None:
        super().__init__(seed)
        self.version = version

    def chance(self, share: float) -> bool:
        return self.random() < share

    def one(self, *choices: T) -> T:
        return self.choice(choices)

    def weighted(self, weights: Mapping[T, float]) -> T:
        return self.choices(list(weights), list(weights.values()))[0]

    def maybe(self, share: float, *choices: T) -> list[T]:
        """One of the choices or nothing, to be added to a list."""
        return [self.choice(choices)] if self.chance(share) else []

    def some(self, share: float, choices: Sequence[str]) -> list[str]:
        """Each choice with that chance, spelled out."""
        return [self.spell(choice) for choice in choices if self.knows(choice) and self.chance(share)]

    def knows(self, choice: str) -> bool:
        """`Name=a @23.11` needs Slurm 23.11 or later."""
        since = choice.partition(" @")[2]
        return not since or self.version >= tuple(map(int, since.split(".")))

    def spell(self, choice: str) -> str:
        """`Name=a|b` becomes `Name=a` or `Name=b`."""
        name, equals, values = choice.partition(" @")[0].partition("=")
        return name + equals + self.choice(values.split("|"))

    def usage(self) -> dict[str, float]:
        return {user: round(10 ** self.uniform(7, 9.5)) for user in USERS}


def hardware(cores: int, threads: int, memory: int, rest: str = "") -> str:
    return (
        f"Sockets=2 CoresPerSocket={cores // 2} ThreadsPerCore={threads} RealMemory={memory} {rest}".strip()
    )


def members(accounts: Mapping[str, str], qos: str) -> list[str]:
    """sacctmgr commands for `account: users`. The first QOS is the default."""
    rest = f"QOS={qos} DefaultQOS={qos.partition(',')[0]}"
    return [
        f"add user {users} Account={name} DefaultAccount={name} {rest}" for name, users in accounts.items()
    ]


def clock(minutes: int) -> str:
    days, rest = divmod(minutes, DAY)
    return (f"{days}-" if days else "") + f"{rest // HOUR:02d}:{rest % HOUR:02d}:00"


def minutes_in(text: str) -> int:
    """Of a time limit written as `clock` does, or as days-hours."""
    days, _, rest = text.rpartition("-")
    hours, minutes, *_ = [*rest.split(":"), 0]
    return int(days or 0) * DAY + int(hours) * HOUR + int(minutes)
