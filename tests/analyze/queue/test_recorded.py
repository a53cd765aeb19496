"""Against what real Slurm did on a busy cluster."""

import gzip
import json
from datetime import datetime, timedelta

import pytest

from nodetop.analyze.queue.playing import Played
from nodetop.analyze.sources.opening import open_analysis
from nodetop.analyze.verdicts import judge
from nodetop.collect.source import Source
from tests.support import FIXTURES, run, run_json

FOLDER = FIXTURES / "slurm-22.05-backlog"
CASES = [json.loads(line) for line in (FOLDER / "cases.jsonl").read_text().splitlines()]


def opened(user=None):
    return open_analysis(Source(replay=str(FOLDER / "snapshot.json.gz"), as_user=user))


@pytest.mark.parametrize("user", sorted({case["user"] for case in CASES}))
def test_a_new_job_gets_slurms_priority_and_outcome(user):
    analysis, cases = opened(user), [case for case in CASES if case["user"] == user]
    asks = [judge.Ask(analysis.backend.read_flags(case["flags"], analysis.settings)) for case in cases]
    question = judge.ask(analysis, asks)
    rows = question.rows(
        "select outcome, priority from _best join _places_in_line using (candidate_id) order by request_id"
    )
    assert [row["priority"] for row in rows] == pytest.approx([case["priority"] for case in cases], abs=2)
    assert [row["outcome"] == "starts" for row in rows] == [case["outcome"] == "started" for case in cases]


def test_with_the_listed_plans_hidden_we_make_the_same():
    analysis = opened()
    played, listed = Played(analysis.database), {}
    # The scavenger's jobs come last, and Slurm's batches of job ends put theirs in another order.
    jobs = [job for job in played.rows("jobs", analysis.snapshot_id) if job["queue"] != "scavenger"]
    for job in jobs:
        if job["listed_nodes"]:
            listed[job["job_id"]] = (job["listed_start"] // 600 * 600, job["listed_nodes"])
    for job in played.rows("jobs", analysis.snapshot_id):
        job |= {"listed_start": None, "listed_nodes": []}
    passes = played.of(analysis.snapshot_id).passes
    passes.walk_to(len(jobs))
    ours = {
        jobs[plan.place]["job_id"]: (plan.start, passes.nodes.names(plan.nodes))
        for plan in passes.backfill.plans
    }
    assert len(listed) == 17
    assert ours == listed


def test_history_plays_each_snapshots_own_queue(tmp_path):
    """The same listing, five hours later, leaves five hours less before each plan."""
    recorded = json.loads(gzip.decompress((FOLDER / "snapshot.json.gz").read_bytes()))
    later = datetime.fromisoformat(recorded["captured_at"]) + timedelta(hours=5)
    (tmp_path / "later.json").write_text(json.dumps(recorded | {"captured_at": later.isoformat()}))
    files, store = [FOLDER / "snapshot.json.gz", tmp_path / "later.json"], ["--store", tmp_path / "store"]
    assert run(*store, "import", *files).status == 0
    asked = ["--as", "jon", "where"]
    job = ["--", "-p", "general", "-w", "e08", "-t", "4:00:00"]
    replayed = [run_json("--replay", file, *asked, *job)["placements"][0]["outcome"] for file in files]
    assert replayed == ["starts", "waits"]
    period = ["--since", "2026-12-29T00:00Z", "--until", "2026-12-30T00:00Z", "--every-snapshot"]
    (place,) = run_json(*store, *asked, *period, *job)["placements"]
    assert set(place["outcomes"]) == {"starts", "waits"}
