import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nodetop.collect.lsf import BACKEND
from nodetop.collect.parse import parse
from nodetop.collect.units import GIB
from tests.collect.lsf.scene import HARBOR, by, changed, saved, settings_of, text_of
from tests.support import capture_of

JOBS = by(parse(HARBOR)["jobs"], "job_id")
SECRET = "hunter2-5e3f"
PLAIN = """\
JOBID   USER    STAT  QUEUE      FROM_HOST   EXEC_HOST   JOB_NAME   SUBMIT_TIME
11      ada     RUN   normal     login01     16*cn01     NAME Dec 31 23:50
                                             8*cn02
12      bob     PEND  normal     login01                 sim[7]     Jan  5 11:00
 Job dependency condition not satisfied;
13      bob     DONE  normal     login01     cn03        old        Jan  5 09:00
"""
LONG = """\

Job <21>, Job Name <NAME>, User <ada>, Project <fold>, Status <RUN>, Que
                     ue <normal>, Command <NAME>, Share group charged </ada>
Mon Jan  5 09:00:01: Submitted from host <login01>, CWD <$HOME>, 3 Task(s), Req
                     uested Resources <rusage[mem=1024]>;

 RUNLIMIT
 90.0 min
Mon Jan  5 09:00:05: Started 3 Task(s) on Host(s) <2*cn01> <cn02>, Allocated 3
                      Slot(s) on Host(s) <2*cn01> <cn02>;

 RESOURCE REQUIREMENT DETAILS:
 Combined: select[type == local] order[r15s:pg] rusage[mem=1024.00]
------------------------------------------------------------------------------

Job <22[4]>, User <bob>, Project <default>, Status <PEND>, Queue <short>, Comma
                     nd <NAME>
Mon Jan  5 10:00:00: Submitted from host <login01>, CWD <$HOME>, Specified Host
                     s <cn01>, <cn02>;
 PENDING REASONS:
 Job slot limit reached: 2 hosts;

"""


def layouts(name):
    record = {"JOBID": "1", "STAT": "RUN", "JOB_NAME": name, "COMMAND": name}
    return [
        PLAIN.replace("NAME Dec", f"{name} Dec"),
        LONG.replace("NAME", name),
        text_of("jobs").replace("relax", name),
        f"JOBID|COMMAND|STAT\n1|{name}|RUN\n",
        json.dumps({"COMMAND": "bjobs", "JOBS": 1, "RECORDS": [record]}) + "\n",
    ]


def jobs_in(text):
    assert BACKEND.recognise(text) == "jobs"
    tables = saved(jobs=BACKEND.redact("jobs", text))
    assert not [gap for gap in tables["gaps"] if gap["cause"] == "damaged"]
    return by(tables["jobs"], "job_id"), tables["allocations"]


def test_states_arrays_and_reservations():
    assert [JOBS[job]["state"] for job in ("4101", "4105", "4108", "4110")] == [
        "running",
        "suspended",
        "pending",
        "held",
    ]
    element = JOBS["4107[2]"]
    assert (element["other_id"], element["accelerators"], element["memory_bytes"]) == ("4107", 1, 32 * GIB)
    assert JOBS["4102"]["resources"] == {"abaqus": 8}
    assert JOBS["4102"]["ends_at"].isoformat() == "2026-03-04T12:02:00+01:00"


def test_memory_reserved_for_each_task():
    parameters = text_of("parameters").replace("PER_TASK = N", "PER_TASK = Y")
    assert by(parse(changed(parameters=parameters))["jobs"], "job_id")["4103"]["memory_bytes"] == 4 * 8 * GIB


def test_a_waiting_job_keeps_its_reason_and_its_request():
    job = JOBS["4109"]
    assert "licence" in job["reason_plain"]
    request = BACKEND.read_flags(job["flags"], settings_of())
    assert (request.queues, request.tasks, request.walltime_seconds) == (("normal",), 2, 3600)
    assert [demand.resource for demand in request.demands] == ["abaqus"]


@pytest.mark.parametrize(
    ("name", "shown"), [("relax", "relax"), ("sleep 100", "(command)"), ("*ken=abc", "(command)")]
)
def test_the_plain_listing(name, shown):
    jobs, allocations = jobs_in(layouts(name)[0])
    assert list(jobs) == ["11", "12[7]"]
    assert [(row["node"], row["cpus"]) for row in allocations] == [("cn01", 16), ("cn02", 8)]
    assert (jobs["11"]["name"], jobs["11"]["submitted_at"].year, jobs["11"]["memory_bytes"]) == (
        shown,
        2025,
        None,
    )
    assert (jobs["12[7]"]["reason_plain"], jobs["12[7]"]["cpus"]) == ("It waits for another job.", None)


def test_the_long_listing():
    jobs, allocations = jobs_in(LONG)
    assert [(row["node"], row["cpus"], row["memory_bytes"]) for row in allocations] == [
        ("cn01", 2, GIB),
        ("cn02", 1, GIB),
    ]
    assert (jobs["21"]["queue"], jobs["21"]["account"], jobs["21"]["walltime_seconds"]) == (
        "normal",
        "fold",
        5400,
    )
    assert jobs["22[4]"]["reason"] == "Job slot limit reached: 2 hosts"
    assert jobs["22[4]"]["flags"] == ["-q", "short", "-P", "default", "-m", "cn01 cn02", "-n", "1"]


def test_a_listing_with_nothing_to_hide_is_kept_as_it_is():
    assert BACKEND.redact("jobs", text_of("jobs")) == text_of("jobs")


@settings(max_examples=60, derandomize=True, database=None, deadline=None)
@given(
    st.sampled_from(
        ["TOKEN={} ./run", "run -p {}", "a^b|c {}", "run;\n export T={}", "run\n{} x", "x> <{}>, y"]
    ),
    st.integers(60, 900),
)
def test_a_command_line_survives_no_redaction(shape, cut):
    for text in layouts(shape.format(SECRET)):
        for piece in (text, text[:cut]):
            try:
                clean = BACKEND.redact("jobs", piece)
            except ValueError:
                assert piece != text
                continue
            assert SECRET not in clean
            assert BACKEND.redact("jobs", clean) == clean


def test_secrets_in_the_sites_own_settings_are_dropped():
    conf = f"LSF_UNIT_FOR_LIMITS=GB\nLSF_RC_PASSWORD={SECRET}\n"
    assert BACKEND.redact(BACKEND.recognise(conf), conf) == "LSF_UNIT_FOR_LIMITS=GB\n# end\n"
    assert SECRET not in BACKEND.redact(
        "queue_details", text_of("queue_details") + f"PRE_EXEC: get -t {SECRET}\n"
    )


def test_a_redacted_listing_still_shows_that_it_was_cut():
    cut = BACKEND.redact("jobs", text_of("jobs").replace("relax", "a b")[:-40])
    assert [(gap["fact"], gap["cause"]) for gap in parse(changed(jobs=cut))["gaps"]] == [("jobs", "damaged")]


@pytest.mark.parametrize(("queue", "source"), [("interactiv", "jobs"), ("elsewhere", "hidden")])
def test_an_indented_listing_whose_names_were_cut(queue, source):
    text = f"    {PLAIN.splitlines()[0]}\n    1 adelaid RUN {queue} login01 2*cn01 a Jan  5 09:00\n"
    assert BACKEND.recognise(text) == "jobs"
    listings = {"jobs": BACKEND.redact("jobs", text), "queue_details": text_of("queue_details")}
    tables = parse(capture_of("lsf", "adelaide", **listings))
    (job,) = tables["jobs"]
    assert (job["user_name"], job["queue"] == "interactive") == ("adelaide", source == "jobs")
    assert by(tables["limits"], "name")["normal JL/U"]["usage_source"] == source


def test_a_dependency_is_part_of_the_request_only_while_it_holds_the_job():
    header = "JOBID^STAT^MIN_REQ_PROC^DEPENDENCY^PEND_REASON\n"
    text = header + "1^PEND^1^done(7)^Job dependency condition not satisfied;\n2^PEND^1^done(6)^No slots;\n"
    assert [job["flags"] for job in saved(jobs=text)["jobs"]] == [["-n", "1", "-w", "done(7)"], ["-n", "1"]]
