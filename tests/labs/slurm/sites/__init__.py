"""Busy sites, each made from a seed: hardware, policy, past usage and a backlog."""

from tests.labs.slurm.site import Site, Version
from tests.labs.slurm.sites.campus import campus
from tests.labs.slurm.sites.dice import Dice
from tests.labs.slurm.sites.generated import generated
from tests.labs.slurm.sites.gpu import gpu
from tests.labs.slurm.sites.national import national

BUSY = {"campus": campus, "national": national, "gpu": gpu, "generated": generated}


def busy(kind: str, seed: int, version: Version) -> Site:
    return BUSY[kind](Dice(f"{kind} {seed}", version))
