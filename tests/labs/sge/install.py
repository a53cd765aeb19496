"""Debian's Grid Engine, unpacked rather than installed."""

from functools import partial

from tests.labs.common import packages
from tests.labs.sge.cluster import GridEngine

PACKAGES = ["gridengine-common", "gridengine-client", "gridengine-master", "gridengine-exec"]
LIBRARIES = ["libjemalloc2", "libmunge2", "libhwloc15", "libtirpc3", "libdb5.3", "libssl3"]


def install(cluster: GridEngine) -> None:
    packages.install(LIBRARIES)
    packages.provide(cluster.tools, partial(packages.unpack, PACKAGES))
