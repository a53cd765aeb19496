"""The Kubernetes lab's parts."""

import argparse

from tests.labs.common.definition import Definition
from tests.labs.kubernetes.boot import boot
from tests.labs.kubernetes.cluster import Kubernetes
from tests.labs.kubernetes.install import install
from tests.labs.kubernetes.truth import submit


def _add_up_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--annex", action="store_true", help="add four nodes and four namespaces with rarer rules"
    )


LAB = Definition(Kubernetes, install, boot, submit, _add_up_options)
