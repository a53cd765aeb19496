"""Against what real Slurm did on a busy cluster."""

import gzip
import json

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
    """Job 127 is planned on e08 at 20:03. The recording is moved a year back, as history ends at today."""
    text = gzip.decompress((FOLDER / "snapshot.json.gz").read_bytes()).decode()
    recorded = json.loads(text.replace("2026-12-", "2025-12-").replace("2027-01-", "2026-01-"))
    files, store = [tmp_path / "14.json", tmp_path / "19.json"], ["--store", tmp_path / "store"]
    for file in files:
        own = {"captured_at": f"2025-12-29T{file.stem}:00:00+00:00", "snapshot_id": file.stem * 10}
        file.write_text(json.dumps(recorded | own))
    assert run(*store, "import", *files).status == 0
    asked, job = ["--as", "jon", "where"], ["--", "-p", "general", "-w", "e08", "-t", "4:00:00"]
    for file, outcome in zip(files, ["starts", "waits"], strict=True):
        assert run_json("--replay", file, *asked, *job)["placements"][0]["outcome"] == outcome
    period = ["--since", "2025-12-29T00:00Z", "--until", "2025-12-30T00:00Z", "--every-snapshot"]
    (place,) = run_json(*store, *asked, *period, *job)["placements"]
    assert (set(place["outcomes"]), place["snapshots_starting"]) == ({"starts", "waits"}, 1)
