import shlex
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nodetop.collect.lsf import BACKEND, resreq
from nodetop.collect.parse import parse
from nodetop.collect.request import Demand, Request
from nodetop.collect.units import GIB, KIB, MIB
from nodetop.errors import UsageError
from tests.collect.lsf.scene import HARBOR, changed, settings_of, text_of

SETTINGS = settings_of()
PER_TASK = settings_of(changed(parameters=text_of("parameters").replace("PER_TASK = N", "PER_TASK = Y")))
NODES = parse(HARBOR)["nodes"]


def read(line, site=SETTINGS):
    return BACKEND.read_flags(shlex.split(line), site)


def prepared(line, queue="normal", site=SETTINGS):
    return BACKEND.prepare(read(line, site), queue, site)


def written(request, site=SETTINGS):
    return shlex.join(BACKEND.write_flags(request, site))


@pytest.mark.parametrize(
    ("line", "values"),
    [
        ("-n 8", {"tasks": 8, "nodes": None}),
        ("-n4,16 -R span[hosts=1]", {"nodes": 1, "tasks_per_node": 4}),
        ("-n 10 -R 'span[ptile=4]'", {"nodes": 3, "tasks_per_node": 4, "tasks": 10}),
        ("-W 3:30 -W 90/cn01", {"walltime_seconds": 5400}),
        ("-W 3:30", {"walltime_seconds": 210 * 60}),
        ("-R rusage[mem=4000]", {"memory_per_node_bytes": 4000 * MIB}),
        ("-R 'rusage[mem=2GB/task:duration=5]'", {"memory_per_cpu_bytes": 2 * GIB}),
        ("-M 8G", {"memory_per_node_bytes": 8 * GIB}),
        ("-R rusage[abaqus=2,tmp=1G]", {"demands": (Demand("abaqus", per_job=2), Demand("tmp_bytes", GIB))}),
        ("-gpu -", {"accelerators_per_node": 1}),
        ("-gpu num=2/task:gmem=20G", {"accelerators_per_task": 2, "accelerator_memory_bytes": 20 * GIB}),
        ("-R rusage[ngpus_physical=2]", {"accelerators_per_node": 2}),
        ("-J 'a[1-10:3,20]%2' -o log", {"job_count": 5, "ignored": ("-J", "-o")}),
        ("-x -P fold -U course#1", {"sharing": "node", "account": "fold", "reservation": "course#1"}),
        ("bsub -q short ./run -n 99", {"queues": ("short",), "tasks": None, "tasks_per_node": 1}),
        ("-app cfd -sla gold", {"unmodelled": ("-app", "-sla")}),
    ],
)
def test_flags_are_read_and_written_back(line, values):
    request = read(line)
    assert {name: getattr(request, name) for name in values} == values
    again = read(written(request))
    assert replace(again, native={}) == replace(request, native={})
    assert written(again) == written(request)


@pytest.mark.parametrize(
    "line",
    [
        "-n 0",
        "-n 8,4",
        "-W soon",
        "-M lots",
        "-q",
        "--mem=4G",
        "-R select[a",
        "-R (a",
        "-R rusage[mem]",
        "-gpu num=x",
        "-J a[5-1]",
    ],
)
def test_bad_flags(line):
    with pytest.raises(UsageError):
        read(line)


def test_a_bare_size_is_in_the_sites_unit():
    in_gb, unset = (
        settings_of(changed(lsf_conf=f"{line}# end\n")) for line in ("LSF_UNIT_FOR_LIMITS=GB\n", "")
    )
    assert read("-R rusage[mem=8]", in_gb).memory_per_node_bytes == 8 * GIB
    assert read("-R rusage[mem=8]", unset).memory_per_node_bytes == 8 * MIB
    assert read("-M 8", unset).memory_per_node_bytes == 8 * KIB
    lost = settings_of(changed(lsf_conf={"stdout": "", "exit_code": 2}))
    assert (bool(read("-M 8", lost).unmodelled), bool(read("-M 8GB", lost).unmodelled)) == (True, False)


def test_a_script_yields_to_the_command_line():
    script = "#!/bin/sh\n#BSUB -q short -n 4  # four\n"
    script += "#BSUB -U course#1\n##BSUB -x\n#BSUB -R 'rusage[mem=1G]'\nrun\n"
    request = BACKEND.read_script(script, ["-n", "2"], SETTINGS)
    assert (request.queues, request.tasks, request.reservation) == (("short",), 2, "course#1")
    assert (request.sharing, request.memory_per_node_bytes) == ("shared", GIB)
    with pytest.raises(UsageError, match="#SBATCH"):
        BACKEND.read_script("#SBATCH -c 64\n", [], SETTINGS)


def test_the_submit_line_for_neutral_flags():
    shape = Request(("gpu",), nodes=2, cpus_per_task=4, memory_per_node_bytes=8 * GIB, walltime_seconds=5401)
    shape = replace(shape, accelerators_per_node=1, excluded_nodes=("gpu01",))
    assert BACKEND.write_flags(shape, SETTINGS) == [
        *("-q", "gpu", "-n", "8", "-W", "1:31", "-M", "8GB"),
        *("-R", "select[hname!='gpu01'] rusage[mem=8GB] span[ptile=4]", "-gpu", "num=1:j_exclusive=yes"),
    ]
    assert "-M 8GB -R 'select[hname!='\"'\"'gpu01'\"'\"'] rusage[mem=2GB]" in written(shape, PER_TASK)
    old = settings_of(changed(cluster="IBM Platform LSF 9.1.3.0, Jul 04 2014\nMy cluster name is a\n"))
    assert "rusage[mem=8192]" in written(shape, old)


@pytest.mark.parametrize(
    ("select", "hosts"),
    [
        ("avx512 && !ib", "gpu02"),
        ("!(ib || avx512) && ncpus >= 16", "cn09 big01"),
        ("model==EPYC7543 && (maxmem>500G || ncpus<20)", "cn09 big01 gpu01"),
        ("defined(mg) || bigmem", "mgmt01 big01"),
        ("avx512:-ib", "gpu02"),
        ("type==any && ncpus>64", ""),
    ],
)
def test_select(select, hosts):
    request = prepared(f"-R 'select[{select}]'")
    assert [n["node"] for n in NODES if resreq.selects(request.selector, n["labels"])] == hosts.split()
    assert request.unmodelled == ()


@pytest.mark.parametrize(
    "flags",
    [
        "-R select[ut<0.1]",
        "-R 'select[ib||mem>9]'",
        "-R rusage[novel=1]",
        "-R affinity[core(4)]",
        "-R '2*{ib}+{mg}'",
        "-n 4 -R span[block=2]",
        "-G physics",
        "-newer 3",
        "-nnodes 2 -n 4",
        "-q 'short normal'",
    ],
)
def test_what_the_listings_cannot_settle_is_marked(flags):
    assert prepared(flags).unmodelled


def test_a_condition_on_free_memory_is_a_need():
    assert prepared("-R 'select[mem>9000] rusage[mem=100]'").memory_per_node_bytes == 9000 * MIB


def test_a_queues_defaults():
    request = prepared("-n 4", "bigmem")
    assert (request.nodes, request.memory_per_node_bytes, request.tolerates) == (1, 64 * GIB, ("bigmem",))
    assert (prepared("", "short").tasks, prepared("-n 1", "short").tasks_per_node) == (4, 1)
    assert prepared("").account == "default"


def test_hosts_and_gpu_models_by_name():
    assert prepared("-m 'rack1+1 cn09 ~cn02'").only_nodes == ("cn01", "cn03", "cn04", "cn09")
    assert prepared("-m 'cn01+1 others'").only_nodes == ()
    assert prepared("-gpu gmodel=TeslaV100-32G", "gpu").accelerator_kind == "TeslaV100_SXM2_32GB"


@pytest.mark.parametrize(
    ("flags", "queue", "outcome"),
    [
        ("-x", "normal", "rejected"),
        ("-x", "physics", None),
        ("-Is", "normal", "rejected"),
        ("-m gpu01", "normal", "rejected"),
        ("-m nowhere", "normal", "rejected"),
        ("-J a[1-1001]", "normal", "rejected"),
        ("-R rusage[mem=1G]", "bigmem", "rejected"),
        ("-R rusage[mem=900G]", "bigmem", None),
        ("-H", "normal", "stuck"),
        ("-w done(1)", "normal", "waits"),
    ],
)
def test_refusals(flags, queue, outcome):
    assert [refusal.outcome for refusal in prepared(flags, queue).refusals] == ([outcome] if outcome else [])


def test_a_queues_own_reservation_is_the_most():
    site = settings_of(
        changed(queue_details=text_of("queue_details").replace("RESRSV_LIMIT: [mem=65536,1048576]", ""))
    )
    assert [len(prepared(flags, "bigmem", site).refusals) for flags in ("-M 64G", "-M 65G")] == [0, 1]


def test_variables_yield_to_the_script_and_the_flags():
    inherited = BACKEND.flags_from(
        {"LSB_DEFAULTQUEUE": "long", "LSB_DEFAULTPROJECT": "fold", "HOME": "/"}, {}
    )
    request = BACKEND.read_flags([*inherited, "-n", "1"], SETTINGS)
    assert (request.queues, request.account) == (("long",), "fold")
    request = BACKEND.read_script("#BSUB -q short\n", [*inherited, "-P", "own"], SETTINGS)
    assert (request.queues, request.account) == (("short",), "own")


def test_nnodes_asks_for_whole_nodes_in_any_queue():
    request = prepared("-nnodes 2 -W 10")
    assert (request.nodes, request.sharing, request.refusals, request.unmodelled) == (2, "node", (), ())
    assert written(replace(read("-nnodes 2 -W 10"), nodes=3)) == "-nnodes 3 -W 0:10"


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("bsub -Is -q short bash -l", (("-Is", "-q", "short"), ("bash", "-l"), None, True)),
        ("bsub -n 4 < job.sh", (("-n", "4"), (), "job.sh", False)),
        ("bsub ./job.sh", ((), ("./job.sh",), None, False)),
    ],
)
def test_a_whole_command_line(line, expected):
    command = BACKEND.read_command(line.split())
    assert (command.flags, command.operands, command.script, command.is_interactive) == expected


@pytest.mark.parametrize(
    ("job_id", "wanted", "expected"),
    [
        ("7", "-q normal -n 4 -W 60 -x", "bmod -n 4 7"),
        ("7", "-q short -n 8 -W 60", "bmod -q short -W 1:00 -xn 7"),
        ("7", "-q normal -n 8 -W 60 -x -app cfd", ""),
        ("7[2]", "-q normal -n 4 -W 60 -x", ""),
    ],
)
def test_changing_a_waiting_job(job_id, wanted, expected):
    commands = BACKEND.alter({"job_id": job_id}, read("-q normal -n 8 -W 60 -x"), read(wanted), SETTINGS)
    assert " && ".join(map(shlex.join, commands)) == expected


PIECES = ["select[", "rusage[", "span[", "&&", "||", "mem", "ib", "ptile", "hname", "ncpus", *"]()!=>4G: "]


@settings(max_examples=300, derandomize=True, database=None, deadline=None)
@given(
    st.sampled_from(["-R", "-R", "-gpu", "-n", "-W", "-M", "-m", "-J"]),
    st.lists(st.sampled_from(PIECES), max_size=9),
)
def test_any_flag_is_read_or_refused(flag, pieces):
    try:
        request = BACKEND.read_flags([flag, "".join(pieces)], SETTINGS)
    except UsageError as error:
        assert "\n" not in str(error)
        return
    assert BACKEND.prepare(request, "bigmem", SETTINGS).account == "default"
    assert BACKEND.read_flags(BACKEND.write_flags(request, SETTINGS), SETTINGS).tasks == request.tasks
