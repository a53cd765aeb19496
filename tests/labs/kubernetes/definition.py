"""The Kubernetes lab's parts."""

import argparse
from pathlib import Path

from tests.labs.common.definition import Definition
from tests.labs.kubernetes.boot import boot
from tests.labs.kubernetes.cluster import Kubernetes
from tests.labs.kubernetes.install import install
from tests.labs.kubernetes.truth import submit


def _add_up_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--annex", action="store_true", help="add four nodes and four namespaces with rarer rules"
    )
    parser.add_argument(
        "--kueue", type=Path, metavar="PROGRAM", help="run this Kueue, on a GPU cluster in place of the scene"
    )
    parser.add_argument("--kueue-crds", type=Path, metavar="FOLDER", help="its CustomResourceDefinitions")
    parser.add_argument("--seed", type=int, default=1, help="draws Kueue's quotas and standing jobs")


LAB = Definition(Kubernetes, install, boot, submit, _add_up_options)
