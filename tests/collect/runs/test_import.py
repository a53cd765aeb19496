"""`import` of saved sacct output and SWF logs, and the other schedulers' records."""

import gzip
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from nodetop.collect.lsf import finished as lsf
from nodetop.collect.pbs import finished as pbs
from nodetop.collect.sge import finished as sge
from nodetop.collect.slurm import sacct
from tests.support import FIXTURES, PUBLIC, run, run_json

FOLDER = FIXTURES / "job-runs"
HEADER, *ROWS = (FOLDER / "sacct-22.05.txt").read_text().splitlines()
# From the fixture's README: the job, how it ended, and for how many seconds it ran.
SUBMITTED = [
    *(("24", "completed", 0), ("25_1", "failed", 0), ("25_2", "failed", 0), ("25_3", "failed", 0)),
    *(("26", "cancelled", None), ("27", "requeued", 6), ("27", "cancelled", None)),
]


def summary(runs):
    return [
        (r["job_id"], r["state"], (r["ended_at"] - r["started_at"]).seconds if r.get("started_at") else None)
        for r in runs
    ]


def rows(store, sql):
    return [tuple(row.values()) for row in run_json("--store", store, "sql", "--history", sql)["rows"]]


def test_sacct_output_goes_in_once_and_sql_sees_it_without_a_snapshot(tmp_path):
    imports = [run_json("--store", tmp_path, "import", FOLDER / "sacct-22.05.txt") for _ in range(2)]
    assert [(done["runs_stored"], done["runs_already_stored"]) for done in imports] == [(7, 0), (0, 7)]
    sql = "select job_id, state, epoch(ended_at - started_at) from job_runs order by job_id, submitted_at"
    assert rows(tmp_path, sql) == SUBMITTED
    assert rows(tmp_path, "select distinct cluster, user_name, queue from job_runs") == [
        ("lab", "ada", "debug")
    ]


@pytest.mark.parametrize(
    "lines",
    [
        ["|".join(reversed(line.split("|"))) for line in (HEADER, *ROWS)],
        ["Jobs of Tuesday", "", *(line.replace("|", ";") for line in (HEADER.lower(), *ROWS))],
        [f"{line}|".replace("wrap", "a|b") for line in (HEADER, *ROWS)],
        [line.replace("wrap", "two\nlines") for line in (HEADER, *ROWS)],
    ],
    ids=["reversed", "title-and-semicolons", "delimiter-in-a-name", "line-break-in-a-name"],
)
def test_any_layout_gives_the_same_runs(lines):
    flaws = []
    found = summary(sacct.read("\n".join(lines), UTC, flaws))
    assert (sorted(found, key=lambda one: one[0]), flaws) == (SUBMITTED, [])


def test_without_a_header_the_columns_must_be_named(tmp_path):
    (path := tmp_path / "jobs.txt").write_text("\n".join(ROWS))
    refused = run("--store", tmp_path / "s", "import", path)
    assert (refused.status, "--columns" in refused.stderr) == (2, True)
    named = ["--columns", HEADER.replace("|", ",")]
    assert run_json("--store", tmp_path / "s", "import", path, *named)["runs_stored"] == 7


def test_a_job_that_waits_while_the_clocks_go_back_waits_forwards():
    text = "JobID|Submit|Start|End\n1|2025-10-26T02:50:00|2025-10-26T02:10:00|2025-10-26T02:20:00\n"
    [job] = sacct.read(text, ZoneInfo("Europe/Berlin"), [])
    assert [(job[key] - job["submitted_at"]).seconds for key in ("started_at", "ended_at")] == [1200, 1800]


def test_an_swf_log_keeps_its_numbers_and_names_a_bad_line(tmp_path):
    (path := tmp_path / "site.swf").write_text(
        "; UnixStartTime: 1000000000\n; Queue: 2 long\n"
        "1 10 50 100 8 -1 -1 8 3600 -1 1 3 4 -1 2 -1 -1 -1\n"
        "2 20 30 -1 -1 -1 -1 4 60 -1 5 3 4 -1 1 -1 -1 -1\n3 30\n"
    )
    ran = run("--store", tmp_path / "s", "import", path)
    assert (ran.status, "line 5" in ran.stdout + ran.stderr) == (2, True)
    sql = "select cluster, job_id, queue, cpus, epoch(submitted_at), epoch(started_at - eligible_at) from job_runs"
    assert rows(tmp_path / "s", sql) == [
        ("site", "1", "long", 8, 1e9 + 10, 50),
        ("site", "2", "1", 4, 1e9 + 20, None),
    ]


def test_bhist_follows_what_bmod_changed():
    runs = lsf.read(
        (FOLDER / "bhist-changed-volclava-2.2.0.txt").read_text(), datetime(2027, 1, 1, tzinfo=UTC)
    )
    assert {run["job_id"]: (run["queue"], run["cpus"], run["state"]) for run in runs} == {
        "34[2]": ("normal", 6, "cancelled"),
        "101": ("normal", 8, "cancelled"),
        "108": ("bigmem", 1, "cancelled"),
    }


def test_bhist_qstat_and_qacct_give_the_jobs_that_ended():
    bhist = (FOLDER / "bhist-volclava-2.2.0.txt").read_text()
    now = datetime(2027, 1, 1, tzinfo=UTC)
    killed = [("23", "cancelled", 0), *((str(job), "cancelled", None) for job in (24, 25, 26))]
    assert summary(lsf.read(bhist, now)) == [("1", "completed", 1), ("2", "failed", 14), *killed]
    with pytest.raises(ValueError, match="cut short"):
        list(lsf.read(bhist[: bhist.rindex("Summary")], now))
    qacct = sorted(one[:2] for one in summary(sge.read((FOLDER / "qacct-8.1.9.txt").read_text(), UTC)))
    assert qacct == [("10", "completed"), ("11.1", "failed"), ("11.2", "failed"), ("12", "timeout")]
    qstat = (FOLDER / "qstat-openpbs-23.06.06.txt").read_text()
    assert [one[:2] for one in summary(pbs.read(qstat, UTC))] == [
        ("0.head", "completed"),
        ("1.head", "failed"),
    ]


@pytest.mark.skipif(not PUBLIC.is_dir(), reason="needs the published output")
def test_a_real_sites_output_is_read_whole():
    columns = (
        "JobID JobIDRaw Cluster Partition QOS Account Group GID User UID Submit Eligible Start End Elapsed ExitCode"
        " State NNodes NCPUS ReqCPUS ReqMem ReqTRES AllocTRES Timelimit NodeList JobName"
    )
    text, flaws = gzip.decompress((PUBLIC / "slurm/sacct/xdmod-phillips.psv.gz").read_bytes()).decode(), []
    assert (len(list(sacct.read(text, UTC, flaws, columns.split()))), flaws) == (4285, [])
