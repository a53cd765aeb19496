"""The generator of busy Slurm sites, its scoring and its shrinking, with no lab."""

import json
import re

import pytest

from nodetop.collect.slurm import coverage
from tests.labs.slurm import config, sites
from tests.labs.slurm.sites import choices, scripts
from tests.labs.slurm.sites.dice import Dice
from tests.live.busy.cases import Answer, Case, DryRun, score
from tests.live.busy.recipe import FOLDER, Recipe
from tests.live.busy.shrink import fewest

NEWEST = (26, 5)
TABLES = {
    "options": coverage.OPTIONS,
    "settings": coverage.SETTINGS,
    "partitions": coverage.PARTITION_FIELDS,
    "QOS flags": coverage.QOS_FLAGS,
    "reservations": coverage.RESERVATION_FIELDS,
    "reservation flags": coverage.RESERVATION_FLAGS,
    **coverage.PARAMETERS,
}
NOT_DRAWN = {
    "only root may use it": "uid gid",
    "it needs a plugin, a file or hardware that the lab lacks": "bb bbf external nodefile resources "
    "NodeFeaturesPlugins PowerParameters PowerPlugin",
    "it is gone from Slurm 22.05": "FastSchedule",
    "Slurm prints it, and it is not set by that name": "SLURM_VERSION JobDefaults TotalCPUs TotalNodes CoreIDs "
    "EndTime",
    "the lab writes it for every site": "SchedulerParameters PartitionName",
}


@pytest.fixture(scope="module")
def drawn():
    """Every word that a site or a script can be given."""
    texts = [config.SLURM_CONF, *scripts.RARE, *scripts.WITH_GPUS]
    texts += [repr(value) for name, value in vars(choices).items() if name.isupper()]
    for kind, seed in [*((kind, 1) for kind in sites.BUSY), *(("generated", seed) for seed in range(2, 99))]:
        site = sites.busy(kind, seed, NEWEST)
        texts += [json.dumps(site.as_dict()), *map(str, scripts.draw(Dice(str(seed), NEWEST), site, 40))]
    # Only an older Slurm takes select/linear beside a tree of switches.
    texts += [json.dumps(sites.busy(kind, 1, (22, 5)).as_dict()) for kind in sites.BUSY]
    return {word.lstrip("-") for word in re.findall(r"[\w-]+", " ".join(texts).lower())}


@pytest.mark.parametrize("title", TABLES)
def test_what_bears_on_a_job_is_drawn(title, drawn):
    table, excused = TABLES[title], set(" ".join(NOT_DRAWN.values()).lower().split())
    bearing = {name.lower() for name in table.names if table.treatment(name) != "no bearing"}
    missing = bearing - drawn - excused
    assert not missing, "add these to tests/labs/slurm/sites, or to NOT_DRAWN"


@pytest.mark.parametrize("kind", sites.BUSY)
def test_a_seed_names_one_site(kind):
    assert sites.busy(kind, 7, NEWEST) == sites.busy(kind, 7, NEWEST) != sites.busy(kind, 8, NEWEST)


def test_a_recipe_is_written_as_it_was_read(tmp_path):
    recipe = Recipe.read(FOLDER / "queue.json")
    recipe.write(tmp_path / "copy.json")
    assert Recipe.read(tmp_path / "copy.json") == recipe


@pytest.mark.parametrize("needed", [[], [0], [12], [3, 4], [0, 6, 12], list(range(13))])
def test_shrinking_keeps_just_what_is_needed(needed):
    assert fewest(range(13), lambda left: set(needed) <= set(left)) == needed


def test_the_score_counts_unknown_as_wrong_and_tells_waits_from_stuck():
    def case(said, really, **rest):
        truth = {"outcome": really, "reason": None, "nodes": None}
        return Case(scripts.Script("ada", []), DryRun(1, "refused", 0), truth, Answer(said), **rest)

    cases = [
        case("starts", "started"),
        case("starts", "pending"),
        case("unknown", "rejected"),
        case("waits", "pending", once_empty="waits"),
        case("waits", "pending", once_empty="stuck"),
        case("starts", "pending", is_steady=False),
    ]
    assert score("site", cases).split("\n  ") == [
        "site: 1 started, 3 pending, 1 rejected, 1 unsteady",
        "nodetop      right 3 of 5, false RUN NOW 1 of 2, unknown 1; waits or stuck right 1 of 2",
        "--test-only  right 1 of 5, false RUN NOW 0 of 0, unknown 0",
    ]
    assert [number for number, each in enumerate(cases) if each.miss] == [1, 2, 4]
