"""Debian's Slurm, installed system-wide."""

from tests.labs.common import packages
from tests.labs.slurm.cluster import Slurm

PACKAGES = ["slurm-wlm", "slurmdbd", "mariadb-server", "munge"]


def install(_: Slurm) -> None:
    packages.install(PACKAGES)
