"""The live path, against stand-in programs, and what damaged output does."""

import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nodetop.collect import capture, registry
from nodetop.collect.lsf import BACKEND
from nodetop.collect.parse import parse
from nodetop.collect.runner import Runner
from tests.collect.lsf import stand_ins
from tests.collect.lsf.scene import HARBOR, changed, saved, text_of

QUESTIONS = list(HARBOR.by_question)


@pytest.fixture
def take(tmp_path, monkeypatch):
    def take(**first):
        stand_ins.install(tmp_path, **first)
        monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
        monkeypatch.setenv("LSF_ENVDIR", str(tmp_path))
        return stand_ins.as_the_scene(capture.take(BACKEND, Runner()))

    return take


def test_a_live_capture_is_the_recorded_one_and_runs_nothing_twice(take, tmp_path, monkeypatch):
    monkeypatch.setenv("LSB_BHOSTS_FORMAT", "host_name")
    assert take(bhosts='[ -z "$LSB_BHOSTS_FORMAT" ] || exit 1').outputs == HARBOR.outputs
    calls = stand_ins.calls(tmp_path)
    assert len(calls) == len(set(map(tuple, calls))) == 17


def test_detection_needs_both_clients(tmp_path, monkeypatch):
    stand_ins.install(tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert registry.detect(Runner().host).name == "lsf"
    (tmp_path / "bqueues").unlink()
    assert registry.detect(Runner().host).name == "sshpool"


def test_a_version_without_custom_output_gives_its_wide_listing(take):
    wide = "JOBID USER STAT QUEUE FROM_HOST EXEC_HOST JOB_NAME SUBMIT_TIME\n"
    wide += "7 ada RUN normal l1 84*cn01 a Mar 4 09:00"
    tables = parse(
        take(bjobs=f"""[ "$3" = -w ] && echo '{wide}' && exit; echo 'illegal option' >&2; exit 255""")
    )
    assert ([job["job_id"] for job in tables["jobs"]], tables["gaps"]) == (["7"], [])


def test_empty_lists_are_no_failures(take, tmp_path):
    said = {
        "bjobs": "No unfinished job found",
        "blimits": "No resource usage found.",
        "bresources": "No resource limits configured.",
        "brsvs": "No reservation found",
        "bugroup": "No user group defined in the system",
    }
    tables = parse(take(**{program: f"echo '{text}' >&2; exit 255" for program, text in said.items()}))
    assert [gap["detail"] for gap in tables["gaps"]] == ["bjobs shows jobs on 0 slots, and bqueues counts 80"]
    assert [call[0] for call in stand_ins.calls(tmp_path)].count("bjobs") == 1


def test_the_groups_to_look_up_are_those_that_lsf_does_not_define():
    assert BACKEND.unix_groups(HARBOR) == {"chem"}


@pytest.mark.parametrize("question", QUESTIONS)
def test_each_listing_is_recognised_and_reads_alone(question):
    assert BACKEND.recognise(text_of(question)) == question
    assert {gap["cause"] for gap in saved(question)["gaps"]} <= {"absent"}


@pytest.mark.parametrize("question", QUESTIONS)
def test_a_warning_above_a_listing_costs_nothing(question):
    text = BACKEND.redact(question, "Cannot connect to LSF. Please wait ...\n" + text_of(question))
    whole, warned = parse(HARBOR), parse(changed(**{question: text}))
    assert [name for name in whole if whole[name] != warned[name]] in (
        ["commands"],
        ["snapshots", "commands"],
        [],
    )


@pytest.mark.parametrize("question", QUESTIONS)
def test_damage_is_named(question):
    text = text_of(question)
    for damage in ("", text[: len(text) * 2 // 3].rstrip("\n"), {"exit_code": 124, "stdout": ""}):
        if isinstance(damage, str):
            damage = BACKEND.redact(question, damage)
        gaps = parse(changed(**{question: damage}))["gaps"]
        assert any(HARBOR.by_question[question].argv[0] in gap["detail"] for gap in gaps), damage


@settings(max_examples=120, derandomize=True, database=None, deadline=None)
@given(
    st.sampled_from(QUESTIONS),
    st.floats(0, 1),
    st.integers(0, 40),
    st.text("-~/*9 \n^(a%:[=\x00é", max_size=6),
)
def test_no_garbage_breaks_a_parser(question, where, length, junk):
    text = text_of(question)
    at = int(where * len(text))
    tables = parse(changed(**{question: text[:at] + junk + text[at + length :]}))
    assert all((node["cpus_allocated"] or 0) >= 0 for node in tables["nodes"])
    assert tables["nodes"]
