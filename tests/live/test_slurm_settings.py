"""Random requests against Slurm with the settings that change its answers."""

import pytest

from tests.labs.handle import Lab
from tests.live import slurm_policies
from tests.live.differential import draws
from tests.live.slurm_draws import differential

pytestmark = pytest.mark.live


@pytest.mark.parametrize(
    "setting", ["EnforcePartLimits=ALL", "PrivateData=accounts,jobs,reservations,usage,users"]
)
def test_random_requests(setting):
    with Lab("slurm", "--set", setting) as lab:
        differential(lab, draws(10)).check(allow_unknown=setting.startswith("PrivateData"))


def test_random_requests_under_other_limits():
    with Lab("slurm") as lab:
        slurm_policies.apply(lab)
        differential(lab, draws(10)).check()
