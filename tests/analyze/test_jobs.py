"""The filters of `jobs`, and whose view it is."""

import re

import pytest

from nodetop.collect import hostlist
from tests.support import FIXTURES, run, run_json

LAB = FIXTURES / "slurm-22.05" / "snapshot.json.gz"
LISTING = (FIXTURES / "slurm-22.05" / "saved" / "scontrol-show-job-details.txt").read_text()
RECORDS = [dict(reversed(re.findall(r"(\w+)=(\S*)", job))) for job in LISTING.split("\n\n") if job.strip()]
RUNNING = [job for job in RECORDS if job["JobState"] == "RUNNING"]


def listed(*flags):
    return sorted(
        job["other_id"] or job["job_id"] for job in run_json("--replay", LAB, "jobs", *flags)["jobs"]
    )


def test_by_account_and_state():
    expected = sorted(job["JobId"] for job in RUNNING if job["Account"] == "general")
    assert listed("-A", "General", "--state", "R") == expected != []


def test_by_host_list():
    hosts = {f"gn-0{number}" for number in range(1, 5)}
    expected = sorted(job["JobId"] for job in RUNNING if hosts & set(hostlist.expand(job["NodeList"])))
    assert listed("-w", "gn-[01-04]") == expected != []


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["jobs", "--state", "asleep"], "is no state"),
        (["jobs", "-w", "zz[1-3]"], "no node"),
        (["where", "--as", "bobb"], "has no user 'bobb'; did you mean bob"),
    ],
)
def test_an_unknown_name_gets_one_line(words, said):
    ran = run("--replay", LAB, *words)
    assert (ran.status, ran.stdout, ran.stderr.count("\n")) == (2, "", 1)
    assert said in ran.stderr


def test_an_unknown_user_is_a_note_where_anyone_may_submit():
    said = run_json("--replay", FIXTURES / "sge-8.1.9" / "snapshot.json.gz", "--as", "zed", "jobs")
    assert "no listing names the user 'zed'" in said["caveats"][0]
