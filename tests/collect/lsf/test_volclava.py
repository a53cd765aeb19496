"""Real submissions to volclava."""

import pytest

from nodetop.analyze.sources.opening import open_analysis
from nodetop.analyze.verdicts import judge
from nodetop.collect import snapshot_file
from nodetop.collect.lsf import BACKEND
from nodetop.collect.parse import parse
from nodetop.collect.source import Source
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


@pytest.mark.parametrize(("scene", "total", "most_misses"), [("draws", 100, 0), ("edges", 29, 4)])
def test_real_submissions_of_every_shape(scene, total, most_misses):
    found = score(FIXTURES / f"volclava-2.2.0-{scene}")
    assert (found.total, found.false_starts) == (total, [])
    assert len(found.wrong + found.unknown) <= most_misses, found


def test_a_refused_listing_is_asked_again_in_the_form_that_volclava_answered():
    recorded = snapshot_file.read(FIXTURES / "volclava-2.2.0-draws" / "ada.json.gz").capture
    done = {}
    while due := [query for query in BACKEND.queries(done) if query.question not in done]:
        assert [query.argv for query in due] == [recorded.by_question[query.question].argv for query in due]
        done |= {query.question: recorded.by_question[query.question] for query in due}
    assert {"hosts_wide", "parameters_long", "jobs_long", "resource_names"} <= done.keys()
    assert parse(recorded)["gaps"] == []


def test_a_fix_for_a_waiting_job_names_no_queue_that_denies_its_owner():
    analysis = open_analysis(Source(replay=str(FIXTURES / "volclava-2.2.0-draws" / "cyd.json.gz")))
    (job,) = analysis.rows("select job_id from jobs where queue = 'wide'")
    moved = BACKEND.read_flags(["-q", "bigmem"], analysis.settings)  # USERS leaves cyd out.
    (best,) = judge.judge(analysis, [judge.Ask(moved, job_id=job["job_id"], is_altered=True)])
    assert [blocker.code for blocker in best.blockers] == ["USER_NOT_ALLOWED"]
