"""Scripts that few users write: rare options together, with sizes at the edge of what some node has."""

from nodetop.collect.slurm import coverage
from tests.labs.slurm.site import Site
from tests.labs.slurm.sites import scripts
from tests.labs.slurm.sites.dice import Dice
from tests.labs.slurm.sites.routes import Node, nodes_of
from tests.labs.slurm.sites.scripts import Script

_NEVER_NOW = ("--begin", "--dependency", "--hold")
_BEARING = [
    choice
    for choice in scripts.RARE
    if coverage.OPTIONS.treatment(choice[2:].partition("=")[0].split()[0]) != "no bearing"
    and not choice.startswith(_NEVER_NOW)
]


def _about(dice: Dice, node: Node) -> list[str]:
    """Options that this node just meets, or just fails."""
    feature, cpus = dice.choice(node.features or ("none",)), node.cores * node.threads
    return [
        f"--prefer={feature}",
        f"--constraint={feature}",
        f"--nodelist={node.name}",
        f"--exclude={node.name}",
        f"--mincpus={dice.one(node.cores // 2, node.cores, cpus)}",
        f"--ntasks-per-node={dice.one(1, 3, node.cores // 2, node.cores)}",
        f"--cpus-per-task={dice.one(1, 3, node.cores // 2 + 1)}",
        f"--nodes={dice.one(1, 2, '1-3')}",
        dice.one("--exclusive", "--exclusive=user", "--exclusive=mcs"),
    ]


def draw(dice: Dice, site: Site, count: int) -> list[Script]:
    nodes = nodes_of(site)
    drawn = [script for script in scripts.draw(dice, site, 2 * count) if not script.defect][:count]
    for script in drawn:
        near = _about(dice, nodes[dice.choice(sorted(nodes))])
        script.flags = [flag for flag in script.flags if not flag.startswith(_NEVER_NOW)]
        script.flags += dice.sample(near, dice.one(0, 1, 1, 2))
        script.flags += dice.some(1, dice.sample(_BEARING, dice.one(1, 1, 2)))
    return drawn
