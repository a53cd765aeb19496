"""The installed product against busy Slurm sites. `make accuracy` has the long runs."""

import pytest

from tests.live.busy import duel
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
