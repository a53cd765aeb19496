import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nodetop.collect import text
from nodetop.collect.pbs import BACKEND
from tests.collect.pbs.scenes import LAB, by, job, saved

SECRET = "hunter2secret"
PIECES = [
    SECRET,
    "\n",
    "\n\n",
    "\n\t",
    ",",
    '"',
    "}",
    " = ",
    "\nJob Id: 9.head\n",
    "\n    comment = ",
    "\n    Job_Owner = ",
    "\n    token = ",
    "</Job>",
    "x",
]
VALUES = st.lists(st.sampled_from(PIECES), max_size=8).map(lambda pieces: "".join(pieces) + SECRET)


def checked(listing, question="jobs"):
    clean = BACKEND.redact(question, listing)
    assert SECRET not in clean
    assert BACKEND.redact(question, clean) == clean
    return clean


@settings(max_examples=100, derandomize=True, deadline=None)
@given(VALUES)
def test_no_value_in_an_environment_survives_in_text(value):
    lines = (
        f"Variable_List = PBS_O_HOME=/h,A={value},PBS_O_HOST=head",
        f"Submit_arguments = -v T={SECRET}",
        "project = p",
    )
    jobs = by(saved(checked(job("1.head", *lines) + job("2.head"))), "jobs", "job_id")
    assert list(jobs) == ["1.head", "2.head"]


@settings(max_examples=150, derandomize=True, deadline=None)
@given(VALUES, st.booleans())
def test_nor_in_json_valid_or_not(value, is_valid):
    record = {"Job_Name": "NAME", "job_state": "Q", "Variable_List": {"A": value}, "argument_list": value}
    listing = json.dumps({"pbs_version": "19", "Jobs": {"1.head": record}}, indent=4)
    clean = checked(listing if is_valid else listing.replace('"NAME"', "nan").replace('\\"', '"'))
    assert json.loads(clean)["Jobs"]["1.head"]["job_state"] == "Q"


def test_nor_in_a_command_of_several_lines():
    listing = job(
        "1.head", f"Submit_arguments = -- sh -c 'a\n    comment = {SECRET}\nb {SECRET}'", "project = p"
    )
    assert "project = p" in checked(listing)


def test_nor_in_xml_or_an_attribute_that_we_do_not_know():
    xml = (
        "<Data><Job><Job_Id>1.h</Job_Id><Resource_List><nodes>2</nodes></Resource_List>"
        f"<submit_args>{SECRET}</submit_args></Job></Data>"
    )
    assert by(saved(checked(xml)), "jobs", "job_id")["1.h"]["node_count"] == 2
    checked(job("1.head", f"new_in_2030 = {SECRET}"))


def test_nor_in_a_reservation_or_a_password_entry():
    listing = (LAB / "saved/pbs_rstat_f.txt").read_text().replace("PBS_O_HOST=head", f"A=1\n{SECRET}")
    assert checked(listing, "reservations").count("reserve_count = 1") == 2
    assert checked(f"bo:{SECRET}:7:70:{SECRET}:/home/bo:/bin/sh\n", "owners") == "bo:x::70\n"


@pytest.mark.parametrize("form", ["qstat_f.txt", "qstat_f.json", "release_qstat_f.json"])
def test_nor_wherever_the_output_is_cut(form):
    listing = (
        text.read_text(LAB / "odd-environment" / form).replace("/home/ada", SECRET).replace("echo a", SECRET)
    )
    for length in range(200, len(listing), 37):
        checked(listing[:length])


def test_attributes_without_a_job_are_withheld():
    with pytest.raises(ValueError, match="no job"):
        BACKEND.redact("jobs", f"\tTOKEN={SECRET}\n")
