"""Kubernetes from conda-forge, in a folder of the lab's own. Debian has no package of its servers."""

import shutil
from pathlib import Path

from tests.labs.common import packages
from tests.labs.common.errors import LabError
from tests.labs.kubernetes.cluster import Kubernetes

PACKAGES = ["kubernetes-server=1.34", "kubernetes-client=1.34", "etcd"]


def install(cluster: Kubernetes) -> None:
    packages.install(["openssl", "ca-certificates"])
    packages.provide(cluster.tools, _create_environment)


def _create_environment(target: Path) -> None:
    if not shutil.which("micromamba"):
        raise LabError("put micromamba on PATH: it installs Kubernetes from conda-forge")
    channel = ["--override-channels", "--channel", "conda-forge"]
    packages.run_installer(
        "micromamba", "create", "--quiet", "--yes", "--prefix", target, *channel, *PACKAGES
    )
