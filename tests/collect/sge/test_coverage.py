"""An option or a setting that is not modelled is named, and only for the jobs that it touches."""

import pytest

from nodetop.collect.sge import BACKEND, coverage, qconf
from tests.support import table


@pytest.mark.parametrize(
    ("name", "kind", "declared"),
    [
        ("qconf-sconf.txt", "cluster", coverage.CLUSTER),
        ("qconf-ssconf.txt", "scheduler", coverage.SCHEDULER),
        ("qconf-sq-many.txt", "queue", coverage.QUEUE),
        ("qconf-se-bigmem.txt", "host", coverage.HOST),
        ("qconf-sp-mpi.txt", "pe", coverage.PARALLEL_ENVIRONMENT),
    ],
)
def test_every_setting_that_the_scheduler_prints_is_declared(lab, name, kind, declared):
    records = qconf.split_records((lab / "saved" / name).read_text(), qconf.KINDS[kind].first)
    assert len(records[0]) > 10
    assert [key for key in records[0] if key not in declared] == []


def unmodelled(capture):
    return {row["queue"]: row["unmodelled"] for row in table(capture, "queues") if row["unmodelled"]}


def test_a_setting_touches_its_own_queues(live, edited):
    assert unmodelled(live) == {}
    slotwise = edited(
        live, "queue", "subordinate_list      NONE", "subordinate_list      slots=8(gpu.q:1:sr)"
    )
    assert unmodelled(slotwise) == {"gpu.q": ["a slot-wise subordinate_list"]}
    later = edited(live, "cluster", "\nmailer ", "\nenforce_jc true\nnever_seen 3\nalso_new NONE\nmailer ")
    assert unmodelled(later)["all.q"] == ["enforce_jc", "never_seen"]


def test_an_environments_setting_touches_its_own_jobs(live, edited, settings_of):
    cell = settings_of(edited(live, "pe", "qsort_args         NONE", "qsort_args         sort.so by_rack"))
    serial, parallel = (BACKEND.read_flags(flags, cell) for flags in ([], ["-pe", "smp", "2"]))
    assert BACKEND.prepare(serial, "all.q", cell).unmodelled == ()
    assert BACKEND.prepare(parallel, "all.q", cell).unmodelled == ("qsort_args of smp",)


@pytest.mark.parametrize(
    "line", ["-dl 12312359", "-mbind cores", "-tcon y", "-adds l_hard h_rt 60", "-dept x"]
)
def test_options_that_could_hold_a_job_are_named(cell, line):
    assert BACKEND.read_flags(line.split(), cell).unmodelled == (line.split()[0],)


@pytest.mark.parametrize(
    ("line", "is_refused"),
    [("-N 1st", True), ("-N a/b", True), ("-N all", True), ("-tc 2", True), ("-N 1st -N first", False)],
)
def test_what_the_labs_qsub_refused(cell, line, is_refused):
    assert bool(BACKEND.prepare(BACKEND.read_flags(line.split(), cell), "all.q", cell).refusals) == is_refused
