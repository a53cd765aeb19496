"""Settings that decide a job's fate. The expected outcomes are from Slurm's source and manuals."""

import pytest

from nodetop.analyze.verdicts import judge, shape, why
from tests.analyze.slurm.listings import opened, outcomes

GPU = "--gres=gpu:1 -t 60"
CASES = {
    "private-users": {GPU: "waits"},
    "private-all": {GPU: "unknown"},
    "private-dbd-only": {GPU: "starts"},
    "private-parent": {GPU: "starts"},
    "qos-capitals": {GPU: "waits"},
    "allowqos-capitals": {GPU: "starts"},
    "gpu-type-capitals": {"--gres=gpu:A100:1 -t 60": "waits"},
    "relative-qos": {GPU: "waits"},
    "two-qos": {"--qos=high,normal -t 60": "starts", "--qos=high,nosuch -t 60": "rejected"},
    "requires-reservation": {"-q class -t 60": "rejected", "-t 60": "starts"},
    "restricted-cores": {"-c 16": "rejected", "-c 8": "starts", "-c 14 --gres=gpu:1": "starts"},
    "gres-reservation": {GPU: "waits", "-t 60": "starts"},
    "resv-partitions": {"-p main --reservation=r1 -t 120": "rejected"},
    "licence-only": {"--reservation=r1 -L matlab:1 -t 60": "starts"},
    "exclusive-topo": {"-c 4 -t 60": "waits"},
    "block-topology": {
        "-N 4 --exclusive": "waits",
        "-N 2 --exclusive": "starts",
        "-N 4 --segment=2": "starts",
    },
    "changeable-feature": {"-C nps4 -t 60": "waits"},
    "alternate": {"-p main -t 60": "starts"},
    "wckey-enforced": {"--wckey=launcher -c 2": "unknown"},
    "idle": {
        "--nodes=1,2 -t 60": "starts",
        "--mem=16GiB -t 60": "rejected",
        "-M other": "unknown",
        "-M tiny": "starts",
    },
    "idle-gpu-node": {
        "--gpus=1 --ntasks-per-gpu=1 -c 2": "starts",
        "--gpus-per-node=2 --gres=gpu:2": "starts",
        "--wckey=submitit --nice=10 -m block:cyclic --container-image=x --hint=nomultithread": "starts",
        "-n 4 --tres-per-task=gres/gpu=1": "starts",
        "-N 1 -n 5 --tres-per-task=gres/gpu=1": "rejected",
        "--resources=power:1": "rejected",
        "--begin=now+1hour": "waits",
        "--begin=2026-01-01": "starts",
        "--site-plugin=1": "unknown",
    },
}


@pytest.mark.parametrize("case", CASES)
def test_outcomes(case):
    assert outcomes(opened(case), list(CASES[case])) == CASES[case]


@pytest.mark.parametrize(
    ("case", "column", "free"),
    [
        ("gres-reservation", "accelerators", 0),
        ("reboot-requested", "cpus", 28),
        ("restricted-cores", "cpus", 8),
    ],
)
def test_free_figures(case, column, free):
    assert opened(case).rows(f"select sum(effective_free_{column}) as free from node_capacity") == [
        {"free": free}
    ]


def test_a_node_that_is_powering_down_is_not_free():
    analysis = opened("idle", ("nodes", "State=IDLE", "State=IDLE+POWERING_DOWN"))
    assert analysis.rows("select distinct effective_free_cpus, stranded_cause from node_capacity") == [
        {"effective_free_cpus": 0, "stranded_cause": "powering"}
    ]


def test_select_linear_accepts_memory_per_cpu_that_no_node_has():
    """As Slurm 22.05 did in the lab."""
    analysis = opened("idle", ("config", "select/cons_tres", "select/linear"))
    expected = {"--mem-per-cpu=1G": "starts", "--mem-per-cpu=40G": "stuck", "--mem=4000G": "rejected"}
    assert outcomes(analysis, list(expected)) == expected


def test_a_node_with_cpubind_is_kept():
    assert len(opened("cpubind").rows("select node from nodes")) == 2


def test_a_dependency_that_failed_is_stuck_and_so_is_one_on_it():
    analysis = opened("dependency-failed")
    result = why.why_job(analysis, "350", with_fixes=False)
    assert (result.body["outcome"], result.exit_status) == ("stuck", 1)
    assert outcomes(analysis, ["-d afterany:350"]) == {"-d afterany:350": "stuck"}


HIGH = ("qos", "\nnormal|", "\nhigh|9|00:00:00|normal||cluster|||1.000000" + "|" * 19 + "\nnormal|")
PREEMPTION = [
    HIGH,
    ("associations", "normal|", "high,normal|"),
    ("config", "PreemptType             = (null)", "PreemptType = preempt/qos"),
]
SUSPENSION = [*PREEMPTION, ("qos", "normal|0|00:00:00|||cluster", "normal|0|00:00:00|||suspend")]
BILLED = [
    ("qos", "1.000000|||||||", "1.000000|||||||billing=20"),
    ("partitions", "   TRES=", "   TRESBillingWeights=CPU=1,GRES/gpu:a100=10,GRES/gpu:h100=50\n   TRES="),
]
CHANGED = {
    "a partition that allocates sockets": (
        [
            "half-full",
            ("partitions", "SelectTypeParameters=NONE", "SelectTypeParameters=CR_SOCKET_MEMORY"),
            ("jobs", "CPU_IDs=0-15", "CPU_IDs=8-23"),
        ],
        {"-c 1": "waits"},
    ),
    "MaxCPUsPerSocket": (
        [
            "half-full",
            ("partitions", "MaxCPUsPerSocket=UNLIMITED", "MaxCPUsPerSocket=4"),
            ("jobs", "=main", "=other"),
        ],
        {"-c 4": "starts", "-c 5": "waits", "-c 9": "rejected"},
    ),
    "no_consume": (
        [
            "half-full",
            ("nodes", "(S:0-1)", "(S:0-1),disk:no_consume:1"),
            ("nodes", "(IDX:0-7)", "(IDX:0-7),disk:1"),
        ],
        {"--gres=disk:1": "starts", "--gres=disk:2": "rejected"},
    ),
    "binding by default": (
        ["idle", ("config", "CR_CORE_MEMORY", "CR_CORE_MEMORY,ENFORCE_BINDING_GRES")],
        {"-G1 -c 16": "starts", "-G1 -c 17": "rejected", "-G1 -c 17 --gres-flags=disable-binding": "starts"},
    ),
    "requeue": (
        ["half-full", *PREEMPTION, ("qos", "normal|0|00:00:00|||cluster", "normal|0|00:00:00|||requeue")],
        {"-q high -G1": "starts"},
    ),
    "GraceTime": (
        ["half-full", *PREEMPTION, ("qos", "normal|0|00:00:00|||cluster", "normal|0|00:10:00|||requeue")],
        {"-q high -G1": "waits", "-q high -c 16": "starts"},
    ),
    "suspend": (
        ["half-full", *SUSPENSION, ("partitions", "OverSubscribe=NO", "OverSubscribe=FORCE:1")],
        {"-q high -G1": "waits", "-q high -c 32 --mem=1G": "starts"},
    ),
    # As in the recording preempt-2.
    "suspend without FORCE": (["half-full", *SUSPENSION], {"-q high -c 32 --mem=1G": "waits"}),
    "weights by GPU type": (["idle", *BILLED], {"-G a100:1 -c 10": "starts", "-G a100:1 -c 11": "stuck"}),
    "MAX_TRES": (
        ["idle", *BILLED, ("config", "PriorityType", "PriorityFlags = MAX_TRES\nPriorityType")],
        {"-G a100:2 -c 20": "starts", "-G a100:3": "stuck"},
    ),
    "MAX_TRES_GRES": (
        ["idle", *BILLED, ("config", "PriorityType", "PriorityFlags = MAX_TRES_GRES\nPriorityType")],
        {"-G a100:1 -c 10": "starts", "-G a100:1 -c 11": "stuck"},
    ),
}


@pytest.mark.parametrize("name", CHANGED)
def test_outcomes_after_a_change(name):
    scene, expected = CHANGED[name]
    assert outcomes(opened(*scene), list(expected)) == expected


@pytest.mark.parametrize(
    ("selects", "kept", "expected"),
    [
        # As Slurm 22.05 did, with a specialized core on each socket.
        ("CR_SOCKET_MEMORY", "CoreSpecCount=2 CPUSpecList=15,31", {"-c 8": "rejected"}),
        ("CR_SOCKET_MEMORY", "CoreSpecCount=2", {"-c 8": "rejected"}),
        ("CR_SOCKET_MEMORY", "CPUSpecList=0-1", {"-c 16": "starts", "-c 17": "rejected"}),
        ("CR_CORE_MEMORY", "CoreSpecCount=2 CPUSpecList=15,31", {"-c 30": "starts"}),
    ],
)
def test_a_socket_with_a_specialized_core_is_never_given_whole(selects, kept, expected):
    analysis = opened(
        "idle",
        ("config", "CR_CORE_MEMORY", selects),
        ("nodes", "CPUEfctv=32", "CPUEfctv=30"),
        ("nodes", "State=IDLE", f"{kept}\n   State=IDLE"),
    )
    assert outcomes(analysis, list(expected)) == expected


@pytest.mark.parametrize(("name", "outcome"), [("job.sh", "starts"), ("work", "waits")])
def test_a_singleton_is_named_after_its_script(tmp_path, name, outcome):
    analysis = opened("half-full", ("jobs", "UserId=bob(7002)", "UserId=ada(7001)"))
    (tmp_path / name).write_text("#!/bin/sh\n#SBATCH --dependency=singleton --mem=1G -t 30\n")
    request = shape.to_request(analysis, shape.Shape(), str(tmp_path / name))
    [best] = judge.judge(analysis, [judge.Ask(request)])
    assert best.outcome == outcome


@pytest.mark.parametrize(("case", "status"), [("private-all", "unknown"), ("private-users", "passed")])
def test_limits_are_not_ticked_while_some_are_hidden(case, status):
    analysis = opened(case)
    request = shape.to_request(analysis, shape.Shape(), flags=["-t", "60"])
    [gate] = [gate for gate in why.why(analysis, request).body["gates"] if gate["gate"] == "limits"]
    assert (gate["status"], "MaxTime allows" in gate["details"][0]) == (status, True)
