"""The Slurm lab's parts, and the options of its `up`."""

import argparse
from pathlib import Path

from tests.labs.common.definition import Definition, UsageError
from tests.labs.slurm import bulk, sites
from tests.labs.slurm.boot import boot
from tests.labs.slurm.cluster import Slurm, version_in
from tests.labs.slurm.install import install
from tests.labs.slurm.scene import NODE_NAMES, quiet
from tests.labs.slurm.site import Site
from tests.labs.slurm.truth import submit


def _node_count(text: str) -> int:
    if text.isdecimal() and (int(text) <= len(NODE_NAMES) or 200 <= int(text) <= 10000):
        return int(text)
    raise argparse.ArgumentTypeError(f"must be {len(NODE_NAMES)} (the default) or between 200 and 10000")


def _add_up_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--site", default="quiet", help=f"quiet, {', '.join(sites.BUSY)}, or a recipe's file")
    parser.add_argument("--seed", type=int, default=1, help="which busy site of that kind")
    parser.add_argument("--slurm", type=Path, metavar="FOLDER", help="a Slurm to use in place of Debian's")
    parser.add_argument(
        "--nodes", type=_node_count, default=len(NODE_NAMES), help="pad the quiet site to this size"
    )
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="an extra slurm.conf line, such as EnforcePartLimits=ALL or PrivateData=jobs,usage",
    )


def _boot(cluster: Slurm, options: argparse.Namespace) -> None:
    version = version_in(options.slurm)
    if options.site == "quiet":
        site = quiet()
        bulk.pad(site, options.nodes)
    elif options.nodes > len(NODE_NAMES):
        raise UsageError("--nodes pads only the quiet site")
    elif options.site in sites.BUSY:
        site = sites.busy(options.site, options.seed, version)
    else:
        site = Site.read(Path(options.site))
    site.settings += options.set
    boot(cluster, site, options.slurm)


LAB = Definition(Slurm, install, _boot, submit, _add_up_options)
