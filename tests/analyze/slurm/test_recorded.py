"""Real submissions, against what the snapshots alone foretell."""

import json
import re

import pytest

from nodetop.analyze.sources.opening import open_analysis
from nodetop.analyze.verdicts import judge, shape
from nodetop.collect.source import Source
from tests.live.busy import offline
from tests.live.busy.cases import Run
from tests.live.differential import Score
from tests.support import FIXTURES


@pytest.mark.parametrize(
    ("scene", "total", "unknown"),
    # The snapshots of 26.05 hold no topology listing and no LimitFactor, and cannot show the submit host.
    [("slurm-26.05-features", 70, 9), ("slurm-22.05-layouts", 83, 0), ("slurm-22.05-default-times", 16, 0)],
)
def test_no_answer_is_wrong(scene, total, unknown):
    folder, score = FIXTURES / scene, Score()
    cases = [json.loads(line) for line in (folder / "cases.jsonl").read_text().splitlines()]
    for user in sorted({case["user"] for case in cases}):
        snapshot = next(folder.glob(f"snapshot-{user}.json.gz"), folder / "snapshot.json.gz")
        analysis = open_analysis(Source(replay=str(snapshot), as_user=user))
        own = [case for case in cases if case["user"] == user]
        asks = [judge.Ask(shape.to_request(analysis, shape.Shape(), flags=case["flags"])) for case in own]
        for case, best in zip(own, judge.judge(analysis, asks), strict=True):
            score.add(" ".join(case["flags"]), best.outcome, case)
    assert (score.total, score.wrong) == (total, []), str(score)
    assert len(score.unknown) <= unknown, str(score)


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("slurm-*-busy/*.json.gz")), ids=lambda path: path.name)
def test_cases_from_busy_sites(path):
    run = Run.read(path)
    # What a heterogeneous script's dry run said is no answer for its components, nor is a script's for a
    # reservation that it does not name.
    offline.judge(run, with_dry_runs=not re.search("hetjob|magnetic-plans", path.name), together=True)
    assert run.cases
    assert all(case.is_steady for case in run.cases)
    assert [str(case) for case in run.cases if case.miss] == []


@pytest.mark.parametrize(
    "path", sorted(FIXTURES.glob("slurm-releases/*.json.gz")), ids=lambda path: path.name
)
def test_both_sides_of_a_change_in_slurm(path):
    run = Run.read(path)
    offline.judge(
        run, with_dry_runs=path.name.startswith(("spread-weights", "block-gpus", "own-cores")), together=True
    )
    assert run.cases
    assert [str(case) for case in run.cases if case.miss] == []


@pytest.mark.parametrize(
    "name",
    """closed-nodes default-beside-gpu held-in-reservation list-defaults one-task-cpus prefer-trees
    unallocated-memory whole-block whole-cpus whole-defaults""".split(),
)
def test_a_dry_run_that_differs_from_the_submission_is_not_followed(name):
    runs = [Run.read(path) for path in FIXTURES.glob(f"slurm-releases/{name}-2*.json.gz")]
    for run in runs:
        offline.judge(run, together=True)
    cases = [case for run in runs for case in run.cases]
    assert any(case.dry_run.answer.outcome != case.outcome for case in cases)
    assert [str(case) for case in cases if case.miss] == []


@pytest.mark.parametrize(
    "path", sorted(FIXTURES.glob("slurm-gpu-doubts/*.json.gz")), ids=lambda path: path.name
)
def test_a_gpu_job_is_at_worst_in_doubt_and_the_dry_run_settles_it(path):
    run = Run.read(path)
    offline.judge(run, with_dry_runs=False, together=True)
    assert [str(case) for case in run.cases if case.miss and case.nodetop.outcome != "unknown"] == []
    offline.judge(run, together=True)
    assert run.cases
    assert [str(case) for case in run.cases if case.miss] == []


def test_a_job_that_starts_with_a_node_for_each_task_is_not_called_rejected():
    run = Run.read(FIXTURES / "slurm-gpu-doubts" / "unsettled" / "one-task-cpus-busy-24.11.json.gz")
    offline.judge(run, together=True)
    assert [case.miss for case in run.cases if case.miss] == ["said unknown, really started"]


def test_the_seconds_of_a_start_time_hold_a_job_back_only_if_the_clocks_agree():
    run = Run.read(FIXTURES / "slurm-26.05-busy" / "seconds-26.05.json.gz")
    offline.judge(run, together=True)
    assert (run.cases[0].truth["outcome"], run.cases[0].nodetop.outcome) == ("pending", "waits")
    for key, text in run.snapshots.items():
        run.snapshots[key] = re.sub(
            r"(sdiag output at [^(]*\()([0-9]+)", lambda m: f"{m[1]}{int(m[2]) + 9}", text
        )
    offline.judge(run, together=True)
    assert run.cases[0].nodetop.outcome == "starts"


def test_a_limit_names_the_amount_that_breaks_it():
    run = Run.read(FIXTURES / "slurm-releases" / "asked-25.11.json.gz")
    offline.judge(run, with_dry_runs=False)
    [case] = run.cases
    assert "QOSMaxCpuPerNode" in case.truth["stderr"]
    assert "needs 48 CPUs a node; p_batch:MaxTRESPerNode allows 24 CPUs" in case.nodetop.detail


@pytest.mark.parametrize(
    "name",
    """assoc capped counted-cpus empty-values feat gpu-mincpus gpu-range grace gres held-for least-cpus
    least-memory limit-edges linear-gpus list-limits list-order lone-task lost-label lost-tasks near-gpus order
    per-gpu power preempt prefer shard-preempt sharing shut-list socket-cap sole-user spare-places syntax
    task-counts task-mincpus task-share typed uneven-tasks unheld-memory walls""".split(),
)
def test_cases_that_need_no_dry_run(name):
    runs = [Run.read(path) for path in FIXTURES.glob(f"slurm-*-busy/{name}-*.json.gz")]
    for run in runs:
        offline.judge(run, with_dry_runs=False, together=True)
    assert runs
    assert [str(case) for run in runs for case in run.cases if case.miss] == []


@pytest.mark.parametrize(
    ("name", "outcomes"),
    [
        ("generated-48", ["pending", "pending", "started"]),
        ("generated-102", ["pending", "started"]),
        ("gpu-101", ["pending"]),
        ("national-102", ["started", "pending", "rejected", "pending"]),
    ],
)
def test_a_recording_holds_what_slurm_did(name, outcomes):
    run = Run.read(FIXTURES / "slurm-22.05-busy" / f"{name}-22.05.json.gz")
    assert [case.truth["outcome"] for case in run.cases] == outcomes


@pytest.mark.parametrize(("high_bits", "outcome"), [("", "starts"), ("671089", "unknown")])
def test_cluster_constraint_counts_only_in_a_federation(high_bits, outcome):
    run = Run.read(FIXTURES / "slurm-26.05-busy" / "unplaced-26.05.json.gz")
    run.cases = [case for case in run.cases if "--cluster-constraint=west" in case.script.flags]
    for key, text in run.snapshots.items():
        run.snapshots[key] = re.sub(r"(NEXT_JOB_ID += )[0-9]+", rf"\g<1>{high_bits}10", text)
    offline.judge(run, with_dry_runs=False)
    assert [(case.truth["outcome"], case.nodetop.outcome) for case in run.cases] == [("started", outcome)]


def test_jobs_that_wait_at_a_hidden_limit_bound_what_it_has_left():
    run = Run.read(FIXTURES / "slurm-26.05-hidden" / "gpu-520-26.05.json.gz")
    offline.judge(run)
    assert [case.truth["reason"] for case in run.cases] == ["AssocGrpGRES"] * 2
    # The account's least waiting job asks for three GPUs. These ask for one, and for eight.
    assert [case.nodetop.outcome for case in run.cases] == ["unknown", "waits"]
    assert all("students:GrpTRES (hidden" in case.nodetop.detail for case in run.cases)


def test_a_hidden_limit_on_gpus_leaves_a_type_that_the_account_uses_in_doubt():
    run = Run.read(FIXTURES / "slurm-26.05-hidden" / "typed-limit-26.05.json.gz")
    offline.judge(run)
    [case] = run.cases
    assert (case.truth["reason"], case.nodetop.outcome) == ("AssocGrpGRES", "unknown")
    assert "students:GrpTRES for that type (hidden" in case.nodetop.detail


@pytest.mark.parametrize(("release", "has_range"), [("23.02", True), ("25.11", False)])
def test_a_waiting_job_has_the_most_nodes_that_it_was_submitted_with(release, has_range, tmp_path):
    run = Run.read(FIXTURES / "slurm-releases" / f"listed-nodes-{release}.json.gz")
    (path := tmp_path / "snapshot.json").write_text(next(iter(run.snapshots.values())))
    sql = "select walltime_seconds // 60 as minutes, max_node_count from jobs where state = 'pending'"
    listed = {row["minutes"]: row["max_node_count"] for row in open_analysis(Source(str(path))).rows(sql)}
    submitted = (job.flags.partition(" -t") for job in run.site.pending)
    most = {flags: listed[int(rest)] for flags, _, rest in submitted if rest.isdecimal()}
    assert [most[flags] for flags in ("-n12", "-n12 -a1-3", "-n4 -c2")] == [None] * 3
    assert [most[flags] for flags in ("-N1 -n4", "-N2 -n12", "-N1-2 -n4", "-N2-3 -n12")] == [1, 2, 2, 3]
    # Recent releases list this just as they do -n12.
    assert (most["-N1-2 -n12"] == 2) == has_range


def test_a_job_whose_qos_replaces_a_hidden_limit_says_nothing_of_what_that_has_left():
    run = Run.read(FIXTURES / "slurm-26.05-hidden" / "gpu-1934-26.05.json.gz")
    offline.judge(run)
    assert [(case.truth["reason"], case.nodetop.outcome) for case in run.cases] == [
        ("AssocGrpGRES", "unknown")
    ]


@pytest.mark.parametrize(
    ("name", "done", "said"),
    [
        ("own-arrays", "pending", "unknown"),
        ("unseen-victims", "started started", "unknown unknown"),
        (
            "unseen-reservations",
            "started pending started started pending",
            "starts unknown starts starts unknown",
        ),
    ],
)
def test_what_private_data_leaves_open_is_unknown(name, done, said):
    run = Run.read(FIXTURES / "slurm-26.05-hidden" / f"{name}-26.05.json.gz")
    offline.judge(run)
    assert [case.truth["outcome"] for case in run.cases] == done.split()
    assert [case.nodetop.outcome for case in run.cases] == said.split()


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("budget-22.05", "starts stuck stuck unknown unknown unknown"),
        ("budget-26.05", "starts stuck stuck unknown waits unknown"),
        ("budget-unsafe-22.05", "starts starts unknown starts unknown starts"),
    ],
)
def test_hidden_minutes_are_no_more_than_every_qos_has_counted(name, said):
    run = Run.read(FIXTURES / f"slurm-{name[-5:]}-hidden" / f"{name}.json.gz")
    offline.judge(run, together=True)
    assert [case.nodetop.outcome for case in run.cases] == said.split()
    assert [str(case) for case in run.cases if case.miss and case.nodetop.outcome != "unknown"] == []


def test_a_dry_run_on_an_owned_node_does_not_rule_out_hidden_reservations():
    run = Run.read(FIXTURES / "slurm-22.05-hidden" / "owned-nodes-22.05.json.gz")
    offline.judge(run)
    assert [case.truth["outcome"] for case in run.cases] == "pending started started pending started".split()
    assert [case.nodetop.outcome for case in run.cases] == "unknown starts starts unknown starts".split()


def test_a_dry_run_does_not_vouch_for_extra_constraints():
    run = Run.read(FIXTURES / "slurm-26.05-hidden" / "extra-26.05.json.gz")
    offline.judge(run)
    assert [case.truth["outcome"] for case in run.cases] == ["started", "pending", "pending"]
    assert {(case.dry_run.answer.outcome, case.nodetop.outcome) for case in run.cases} == {
        ("starts", "unknown")
    }


def test_a_dry_run_of_a_list_of_partitions_does_not_vouch_for_the_submit_host():
    run = Run.read(FIXTURES / "slurm-26.05-hidden" / "submit-host-26.05.json.gz")
    offline.judge(run)
    assert {case.dry_run.answer.outcome for case in run.cases} == {"starts"}
    assert [(case.script.flags[-1], case.truth["outcome"], case.nodetop.outcome) for case in run.cases] == [
        ("portal,full", "pending", "unknown"),
        ("near,full", "started", "unknown"),
        ("portal,open", "started", "starts"),
        ("near", "started", "starts"),
    ]


def test_a_label_on_demand_puts_only_the_jobs_that_ask_for_it_in_doubt():
    run = Run.read(FIXTURES / "slurm-26.05-hidden" / "label-on-demand-26.05.json.gz")
    offline.judge(run)
    assert [(case.truth["outcome"], case.nodetop.outcome) for case in run.cases] == [
        ("pending", "unknown"),
        ("started", "unknown"),
        ("started", "starts"),
    ]


@pytest.mark.parametrize(
    ("with_dry_runs", "said"),
    [
        (True, "starts stuck starts starts starts unknown"),
        (False, "starts unknown starts unknown starts unknown"),
    ],
)
def test_tasks_that_do_not_fit_beside_their_gpus_are_in_doubt_without_a_count_of_nodes(with_dry_runs, said):
    run = Run.read(FIXTURES / "slurm-26.05-hidden" / "spill-26.05.json.gz")
    offline.judge(run, with_dry_runs=with_dry_runs)
    assert [
        case.truth["outcome"] for case in run.cases
    ] == "started pending started started started pending".split()
    assert [case.nodetop.outcome for case in run.cases] == said.split()


def test_tasks_on_a_socket_leave_the_cpus_for_gpus_in_doubt_without_a_dry_run():
    run = Run.read(FIXTURES / "slurm-26.05-busy" / "socket-tasks-26.05.json.gz")
    offline.judge(run, with_dry_runs=False)
    assert [case.truth["outcome"] for case in run.cases] == ["started", "rejected", "rejected"]
    assert [case.nodetop.outcome for case in run.cases] == ["unknown", "unknown", "rejected"]


@pytest.mark.parametrize("version", ["22.05", "26.05"])
def test_more_tasks_than_the_gpus_bring_cpus_for_are_in_doubt_without_a_dry_run(version):
    run = Run.read(FIXTURES / f"slurm-{version}-busy" / f"gpu-tasks-{version}.json.gz")
    offline.judge(run, with_dry_runs=False, together=True)
    assert {case.nodetop.outcome for case in run.cases if case.miss} == {"unknown"}


def test_a_dry_run_lifts_no_doubt_from_cpus_that_memory_adds_beyond_a_gpus_socket():
    run = Run.read(FIXTURES / "slurm-26.05-hidden" / "added-cpus-26.05.json.gz")
    offline.judge(run)
    assert [(case.truth["outcome"], case.nodetop.outcome) for case in run.cases] == [
        ("pending", "unknown")
    ] * 2


def test_room_on_planned_nodes_lifts_no_doubt_from_a_job_that_needs_several_others():
    run = Run.read(FIXTURES / "slurm-22.05-hidden" / "contiguous-22.05.json.gz")
    offline.judge(run)
    assert [(case.truth["outcome"], case.nodetop.outcome) for case in run.cases] == [("pending", "unknown")]


def test_nor_does_room_on_a_node_that_another_user_has_to_themselves():
    run = Run.read(FIXTURES / "slurm-26.05-hidden" / "contiguous-owned-26.05.json.gz")
    offline.judge(run, together=True)
    assert {case.dry_run.answer.outcome for case in run.cases} == {"starts"}
    assert [case.truth["outcome"] for case in run.cases] == "pending pending started started pending".split()
    assert [case.nodetop.outcome for case in run.cases] == "unknown unknown starts starts unknown".split()


def test_nor_does_it_for_one_node_of_another_size():
    run = Run.read(FIXTURES / "slurm-gpu-doubts" / "unsettled" / "owned-unlike-23.11.json.gz")
    offline.judge(run)
    assert [(case.truth["reason"], case.nodetop.outcome) for case in run.cases] == [
        ("JobHeldAdmin", "unknown")
    ]


@pytest.mark.parametrize("name", ["spread-far-25.05", "tested-spread-23.11"])
def test_the_nodes_that_a_dry_run_spreads_a_job_over_can_hold_it(name):
    run = Run.read(FIXTURES / "slurm-gpu-doubts" / "unsettled" / f"{name}.json.gz")
    offline.judge(run)
    assert [(case.truth["outcome"], case.nodetop.outcome) for case in run.cases] == [("pending", "waits")]


def test_a_mix_of_gpu_types_is_in_doubt_with_flags_that_go_by_the_gpu():
    run = Run.read(FIXTURES / "slurm-26.05-hidden" / "mixed-types-26.05.json.gz")
    offline.judge(run, with_dry_runs=False)
    assert [
        case.truth["outcome"] for case in run.cases
    ] == "started rejected rejected started rejected".split()
    assert [case.nodetop.outcome for case in run.cases] == "starts unknown unknown starts unknown".split()
