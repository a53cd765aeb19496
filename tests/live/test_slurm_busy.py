"""The installed product against busy Slurm sites. `make accuracy` has the long runs."""

from dataclasses import replace

import pytest

from tests.labs.slurm import sites
from tests.labs.slurm.cluster import version_in
from tests.labs.slurm.sites import scripts
from tests.labs.slurm.sites.dice import Dice
from tests.live import differential
from tests.live.busy import duel
from tests.live.busy.by_id import ById
from tests.live.busy.recipe import FOLDER, Recipe

pytestmark = pytest.mark.live


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.json")), ids=lambda path: path.stem)
def test_recipe(path):
    recipe = Recipe.read(path)
    with duel.started(recipe.site) as lab:
        cases = [lab.play(request.script, ask=not request.still_missed) for request in recipe.requests]
        lab.empty_for(cases)
    assert [case.outcome for case in cases] == [request.outcome for request in recipe.requests]
    assert not [str(case) for case in cases if case.miss or not case.is_steady]


def test_a_fixed_sample_of_a_generated_site():
    version = version_in(None)
    site = sites.busy("generated", 1, version)
    with duel.started(site) as lab:
        cases = [lab.play(script) for script in scripts.draw(Dice("scripts generated 1", version), site, 8)]
    steady = [case for case in cases if case.is_steady]
    assert not [str(case) for case in steady if case.miss]
    assert {"started", "pending"} <= {case.truth["outcome"] for case in steady}


def test_jobs_of_a_generated_site_by_their_ids():
    version = version_in(None)
    site = sites.busy("generated", 1, version)
    with duel.started(site) as lab:
        drawn = scripts.draw(Dice("scripts generated 1", version), site, 3)
        cases = ById(lab.lab, site).run("sample", drawn).cases
    assert not [str(case) for case in cases if case.miss]
    assert {"started", "pending"} <= {case.truth["outcome"] for case in cases}


def test_a_list_with_an_empty_partition_leaves_the_controller_up():
    site = Recipe.read(FOLDER / "limits.json").site
    usual = next(iter(site.partitions))
    with duel.started(replace(site, partitions=site.partitions | {"none": 'Nodes=""'})) as started:
        flags = [f"--partition=none,{usual}", "--time=5"]
        asked = differential.run(started.lab, "why", "--", *flags, user="ada")
        assert "can crash" in asked.stdout + asked.stderr
        assert "is UP" in started.lab.run(["scontrol", "ping"]).stdout
        # The hazard is real in this release.
        started.lab.run(["sbatch", "--test-only", "--wrap=true", *flags], "ada")
        assert "is DOWN" in started.lab.run(["scontrol", "ping"]).stdout
