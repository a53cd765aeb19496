"""The Slurm lab's parts, and the options of its `up`."""

import argparse

from tests.labs.common.definition import Definition
from tests.labs.slurm.boot import boot
from tests.labs.slurm.cluster import Slurm
from tests.labs.slurm.install import install
from tests.labs.slurm.scene import NODE_NAMES
from tests.labs.slurm.truth import submit


def _node_count(text: str) -> int:
    if text.isdecimal() and (int(text) <= len(NODE_NAMES) or 200 <= int(text) <= 10000):
        return int(text)
    raise argparse.ArgumentTypeError(f"must be {len(NODE_NAMES)} (the default) or between 200 and 10000")


def _add_up_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--nodes", type=_node_count, default=len(NODE_NAMES), help="pad the cluster to this size"
    )
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="an extra slurm.conf line, such as EnforcePartLimits=ALL or PrivateData=jobs,usage",
    )


LAB = Definition(Slurm, install, boot, submit, _add_up_options)
