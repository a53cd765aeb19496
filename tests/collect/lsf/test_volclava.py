"""Real submissions to volclava."""

from tests.collect.submissions import score
from tests.support import FIXTURES


def test_snapshots_that_lack_the_fallback_listings():
    found = score(FIXTURES / "volclava-2.2.0-eda")
    assert (found.total, found.false_starts) == (46, [])
    # These three turn on lsinfo, `bjobs -UF` and `bparams -l`.
    needs_more = ("select[nosuch]", "-q fill", "-n 4 -R rusage[mem=30000]")
    assert [
        miss for miss in found.wrong + found.unknown if not any(part in miss for part in needs_more)
    ] == []
