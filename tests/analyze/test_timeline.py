"""A job's story in the demo, held against what the simulated scheduler itself listed."""

from tests.support import run, run_json

DEMO = ["--replay", "demo"]


def listed(sql):
    return run_json(*DEMO, "sql", "--history", sql)["rows"]


def test_a_finished_job_is_told_which_limit_held_it_and_through_whom():
    answer = run_json(*DEMO, "why", "1741")
    [seen] = listed(
        "select min(captured_at) as first, list(distinct reason) as reasons from jobs join snapshots using"
        " (snapshot_id) where job_id = '1741' and state = 'pending'"
    )
    [ran] = listed("select started_at from job_runs where job_id = '1741'")
    own = listed("select job_id from job_runs where user_name = 'cyd' and queue = 'gpu'")
    assert seen["reasons"] == ["QOSMaxGRESPerUser"]
    [step] = answer["timeline"]
    assert (step["from"], step["until"], step["verdict"]) == (seen["first"], ran["started_at"], "LIMIT")
    [blocker] = step["blockers"]
    assert blocker["limit"] == "gpu:MaxTRESPerUser"
    assert {"1653", "1573"} <= set(blocker["holders"]) <= {row["job_id"] for row in own}


def test_no_step_spans_the_controllers_outage():
    [gap] = listed(
        "select captured_at as last_seen, lead(captured_at) over (order by captured_at) as back from snapshots"
        " where snapshot_id in (select snapshot_id from nodes) order by back - captured_at desc nulls last limit 1"
    )
    steps = run_json(*DEMO, "why", "2029")["timeline"]
    before = [step for step in steps if step["until"] < gap["back"]]
    after = [step for step in steps if step["from"] >= gap["back"]]
    assert before
    assert after
    assert steps == before + after


def test_a_job_that_the_store_never_saw_is_still_an_error():
    ran = run(*DEMO, "why", "999999")
    assert ran.status == 2
    assert "neither a file nor" in ran.stderr


def test_diff_lists_jobs_that_neither_snapshot_shows():
    answer = run_json(*DEMO, "diff", "10d", "9d", "--jobs")
    first, last = (answer[side]["captured_at"] for side in ("before", "after"))
    for change, column in (("came", "submitted_at"), ("started", "started_at"), ("ended", "ended_at")):
        runs = listed(
            f"select job_id from job_runs where {column} > '{first}' and {column} <= '{last}' order by 1"
        )
        assert len(runs) > 20
        assert [job["job_id"] for job in answer["jobs"][change]] == [row["job_id"] for row in runs]
