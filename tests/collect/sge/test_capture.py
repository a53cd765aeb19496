"""The commands, detection, secrets, and damaged output."""

import contextlib
import shlex

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nodetop.collect.backend import Host
from nodetop.collect.parse import parse
from nodetop.collect.sge import BACKEND
from nodetop.errors import UsageError
from tests.support import capture_of, table

seeded = settings(max_examples=30, derandomize=True, deadline=None, database=None)
SECRET = "hunter2-made-up"


@pytest.mark.parametrize(
    ("programs", "is_ours"),
    [
        ("qstat qsub qconf qhost", True),
        ("qstat qsub pbsnodes qmgr", False),
        ("qstat qsub scontrol sinfo", False),
    ],
)
def test_detection(programs, is_ours):
    assert BACKEND.detect(Host(programs.split().__contains__, run=None)) is is_ours


def test_the_number_of_commands_does_not_grow_with_hosts(live, edited):
    large = edited(live, "host_names", stdout="".join(f"node{i}\n" for i in range(10_000)))
    small, many = (BACKEND.queries(capture.by_question) for capture in (live, large))
    assert [query.question for query in small] == [query.question for query in many]
    assert max(len(shlex.join(query.argv)) for query in many) < 2**17


def test_a_name_from_the_scheduler_cannot_become_an_option(live, edited):
    queries = BACKEND.queries(edited(live, "pe_names", stdout="smp\n-dp\n").by_question)
    assert next(query.argv for query in queries if query.question == "pe") == ("qconf", "-sp", "smp")


@pytest.mark.parametrize(
    ("name", "places"),
    [
        ("qstat-j-all.txt", ["TERM=NONE", "infinity", "/bin/sleep", "/run/sge/path"]),
        ("qstat-j-all.xml", ["/run/sge/home/ada", "infinity", "/bin/sleep", "TERM"]),
    ],
)
@seeded
@given(before=st.text("ab =,:\n", max_size=12), length=st.integers(0, 60_000))
def test_no_secret_survives(lab, name, places, before, length):
    text = (lab / "other" / name).read_text()
    for place in places:
        assert place in text
        text = text.replace(place, before + SECRET)
    clean = BACKEND.redact("job_details:1", text)
    assert SECRET not in clean
    assert BACKEND.redact("job_details:1", clean) == clean
    with contextlib.suppress(ValueError):
        assert SECRET not in BACKEND.redact("job_details:1", text[:length])


@seeded
@given(data=st.data(), junk=st.text("09-.:=,@[]{}!*<>/ \nGe$", max_size=8))
def test_damage_never_raises(annex, edited, data, junk):
    output = data.draw(st.sampled_from(annex.outputs))
    at = data.draw(st.integers(0, len(output.stdout)))
    text = output.stdout[:at] + junk + output.stdout[at + data.draw(st.integers(0, 30)) :]
    tables = parse(edited(annex, output.question, stdout=text))
    assert all((row["cpus_allocated"] or 0) >= 0 for row in tables["nodes"])


@seeded
@given(data=st.data(), junk=st.text(max_size=20))
def test_any_part_of_a_saved_file_is_read_or_left(lab, data, junk):
    text = data.draw(st.sampled_from(sorted([*lab.glob("saved/*"), *lab.glob("other/*")]))).read_text()
    at = data.draw(st.integers(0, len(text)))
    text = text[:at] + junk + text[at + data.draw(st.integers(0, 200)) :]
    if question := BACKEND.recognise(text):
        assert len(parse(capture_of("sge", **{question: text}))["snapshots"]) == 1


def test_entities_are_not_expanded():
    text = '<!DOCTYPE qhost [<!ENTITY a "aaaa">]>\n<qhost><host name="&a;"/></qhost>\n'
    assert "damaged" in [row["cause"] for row in table(capture_of("sge", hosts=text), "gaps")]


WORDS = [
    "-q",
    "-l",
    "-pe",
    "-t",
    "-P",
    "-soft",
    "-w",
    "-binding",
    "smp",
    "mpi4",
    "all.q@",
    "@",
    "0",
    "3-",
    "e",
]
WORDS += [
    "h_rt=infinity",
    "gpu=infinity",
    "h_vmem=9999999T",
    "h=(",
    "gpu=-1",
    "=",
    "9999999999",
    "excl",
    "mf=1",
]


@settings(seeded, max_examples=400)
@given(words=st.lists(st.sampled_from(WORDS), max_size=5))
def test_options_give_a_request_or_a_usage_error(cell, words):
    with contextlib.suppress(UsageError):
        request = BACKEND.read_flags(words, cell)
        again = BACKEND.read_flags(BACKEND.write_flags(request, cell), cell)
        first, second = (BACKEND.prepare(one, "all.q", cell) for one in (request, again))
        assert (first.demands, first.selector, first.tasks) == (second.demands, second.selector, second.tasks)
