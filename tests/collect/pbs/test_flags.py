from dataclasses import replace

import pytest

from nodetop.collect.pbs import BACKEND
from nodetop.collect.request import Clause, Demand, Request
from nodetop.errors import UsageError
from tests.collect.pbs.scenes import GIB, LAB, TORQUE, node, queue, saved, scene, server, settings_of

PBS, OLD = settings_of(scene(LAB)), settings_of(scene(TORQUE))


def read(flags, settings=PBS):
    return BACKEND.read_flags(flags.split(), settings)


def fields(request, expected):
    return {name: getattr(request, name) for name in expected}


READINGS = [
    (
        PBS,
        "-l select=2:ncpus=4:mem=8gb:ngpus=1 -l place=scatter",
        {"nodes": 2, "cpus_per_task": 4, "memory_per_node_bytes": 8 * GIB, "accelerators_per_node": 1},
    ),
    (PBS, "-l select=2:ncpus=4:mem=1gw", {"nodes": None, "tasks": 2, "memory_per_task_bytes": 8 * GIB}),
    (PBS, "-l select=3:ncpus=2,place=pack:excl", {"nodes": 1, "tasks": 3, "sharing": "node"}),
    (PBS, "-l select=1:ncpus=8:mpiprocs=4", {"tasks_per_node": 4, "cpus_per_task": 2}),
    (
        PBS,
        "-lwalltime=90 -qgpu@head -Pclimate",
        {"walltime_seconds": 90, "queues": ("gpu",), "account": "climate"},
    ),
    (PBS, "-l walltime=1:00:00 -A billing -l walltime=2:00", {"walltime_seconds": 120, "account": None}),
    (PBS, "-l ncpus=4,mem=512", {"nodes": 1, "cpus_per_task": 4, "memory_per_node_bytes": 512}),
    (PBS, "-l nodes=2:ppn=4,mem=8gb", {"nodes": 2, "tasks_per_node": 4, "memory_per_node_bytes": 4 * GIB}),
    (
        PBS,
        "-l select=1:gpu_model=v100:scratch=2gb",
        {
            "selector": ((Clause(("gpu_model=v100",)),),),
            "demands": (Demand("scratch_bytes", per_node=2 * GIB),),
        },
    ),
    (PBS, "-l select=1:host=cn05+1:host=cn06", {"nodes": 2, "required_nodes": ("cn05", "cn06")}),
    (PBS, "-l select=2:host=cn05", {"tasks": 2, "only_nodes": ("cn05",)}),
    (
        PBS,
        "-l select=1:ncpus=1+4:ncpus=8",
        {"tasks": 4, "cpus_per_task": 8},
    ),
    (
        PBS,
        "-J 0-99:10%2 -h -l cput=1:00:00",
        {"job_count": 10, "demands": (Demand("cput_seconds", per_job=3600),)},
    ),
    (
        OLD,
        "-l nodes=2:ppn=8:gpus=1:shared:ib -l mem=10gb -A x",
        {
            "nodes": 2,
            "tasks_per_node": 8,
            "accelerators_per_node": 1,
            "memory_per_node_bytes": 5 * GIB,
            "selector": ((Clause(("ib",)),),),
            "account": "x",
        },
    ),
    (OLD, "-l nodes=t02:ppn=2+t03:ppn=2 -n", {"required_nodes": ("t02", "t03"), "sharing": "node"}),
    (
        OLD,
        "-l procs=20,walltime=1:00:00:00 -t 1-3,7",
        {"tasks": 20, "nodes": None, "walltime_seconds": 86400, "job_count": 4},
    ),
    (OLD, "-l nodes=3,mem=10gb,pmem=1gb", {"nodes": 3, "demands": (Demand("pmem_bytes", per_job=GIB),)}),
    (OLD, "-l ncpus=4,feature=ib", {"cpus_per_task": 4, "selector": ((Clause(("ib",)),),)}),
]


@pytest.mark.parametrize(("settings", "flags", "expected"), READINGS, ids=[case[1] for case in READINGS])
def test_reads_and_writes_again(settings, flags, expected):
    request = read(flags, settings)
    assert fields(request, expected) == expected
    again = BACKEND.read_flags(BACKEND.write_flags(request, settings), settings)
    assert replace(again, native={}) == replace(request, native={})


@pytest.mark.parametrize(
    ("settings", "line"),
    [
        (
            PBS,
            "-q gpu -l select=2:ncpus=8:mpiprocs=2:ngpus=1:mem=1536mb -l place=scatter"
            " -l walltime=36:00:00 -P x -A x",
        ),
        (OLD, "-q gpu -l nodes=2:ppn=8:gpus=1 -l mem=3gb -l walltime=36:00:00 -A x"),
    ],
    ids=["pbs", "torque"],
)
def test_neutral_flags_are_per_node(settings, line):
    shape = {"nodes": 2, "tasks_per_node": 2, "cpus_per_task": 4, "accelerators_per_node": 1}
    request = Request(("gpu",), "x", memory_per_node_bytes=3 * GIB // 2, walltime_seconds=129600, **shape)
    assert " ".join(BACKEND.write_flags(request, settings)) == line


@pytest.mark.parametrize(
    "flags",
    [
        "-l select=0",
        "-l select=1:ncpus=two",
        "-l select=1:ncpus=1.5",
        "-l mem=8GiB",
        "-l walltime=2h",
        "-l place=spread",
        "-l select",
        "-q",
        "--mem=4G",
        "-J 9-1",
        "-l select=1:mem=",
    ],
)
def test_bad_flags_are_usage_errors(flags):
    with pytest.raises(UsageError, match="qsub"):
        read(flags)


def test_a_script_is_read_down_to_its_first_command():
    script = (
        "#!/bin/bash\n#PBS -N 'my job' -q workq\n\n  #PBS -l select=1:ncpus=4 # four\n##PBS -q off\n"
        "#PBS -l walltime=02:00:00\ncd $PBS_O_WORKDIR\n#PBS -q late\n"
    )
    request = BACKEND.read_script(script, ["-l", "walltime=03:00:00"], PBS)
    assert (request.queues, request.cpus_per_task, request.walltime_seconds) == (("workq",), 4, 10800)
    assert any("line 8" in note for note in request.ignored)


@pytest.mark.parametrize(("script", "message"), [("#SBATCH -N 2\n", "#SBATCH"), ("\n#PBS -N 'x\n", "line 2")])
def test_bad_scripts(script, message):
    with pytest.raises(UsageError, match=message):
        BACKEND.read_script(script, [], PBS)


@pytest.mark.parametrize(
    ("flags", "code"),
    [
        ("-l select=1:ncpus=1:ngpus=0", "BELOW_MINIMUM"),
        ("-l select=1:colour=red", "UNKNOWN_RESOURCE"),
        ("-l select=1 -l mem=1gb", "INVALID_REQUEST"),
        ("-l select=1:cput=10", "INVALID_REQUEST"),
        ("-J 1-10001", "ARRAY_TOO_LARGE"),
        ("-W depend=afterok:3", "DEPENDENCY"),
    ],
)
def test_what_the_server_refuses_outright(flags, code):
    assert [refusal.code for refusal in BACKEND.prepare(read(flags), "gpu", PBS).refusals] == [code]


def test_defaults_of_the_queue_and_server():
    listing = queue("main", "default_chunk.mem = 2gb", "resources_default.place = scatter:excl")
    settings = settings_of(
        saved(node("a"), listing, server("default_chunk.ncpus = 8", "resources_default.ncpus = 2"))
    )
    expected = {"nodes": 3, "cpus_per_task": 8, "memory_per_node_bytes": 2 * GIB, "sharing": "node"}
    assert fields(BACKEND.prepare(read("-l select=3", settings), "main", settings), expected) == expected
    assert BACKEND.prepare(read("", settings), "main", settings).cpus_per_task == 2


def test_torque_memory_per_process():
    assert (
        BACKEND.prepare(read("-l nodes=1:ppn=4,pmem=2gb", OLD), "batch", OLD).memory_per_node_bytes == 8 * GIB
    )


def test_a_whole_command_line():
    command = BACKEND.read_command("qsub -IX -N a -l ncpus=2 -W umask=22,depend=afterok:3 -q gpu".split())
    assert (command.kept, command.script, command.is_interactive) == (
        ("-X", "-N", "a", "-W", "umask=22"),
        None,
        True,
    )
    assert BACKEND.read_flags(command.flags, PBS).cpus_per_task == 2
    assert BACKEND.read_command(["qsub", "-q", "gpu", "job.sh"]).script == "job.sh"
    command = BACKEND.read_command(["qsub", "--", "/bin/ls", "-l"])
    assert (command.flags, command.operands, command.script) == ((), ("--", "/bin/ls", "-l"), None)


@pytest.mark.parametrize(
    ("wanted", "expected"),
    [
        ("-q workq -l select=1:ncpus=4,place=excl,walltime=600", ["qalter -l select=1:ncpus=4 9.head"]),
        ("-q workq -l select=1:ncpus=8,walltime=600", ["qalter -l place=free 9.head"]),
        (
            "-q small -l select=1:ncpus=8,place=excl,walltime=60",
            ["qalter -l walltime=00:01:00 9.head", "qmove small 9.head"],
        ),
        ("-q small -l select=1:ncpus=9,place=excl,walltime=600", []),
        ("-q workq -l select=1:ncpus=8,place=excl,walltime=600 -J 1-2", []),
    ],
)
def test_changing_a_waiting_job(wanted, expected):
    job = {"job_id": "9.head", "queue": "workq", "scheduler_state": "Q"}
    was = read("-q workq -l select=1:ncpus=8,place=excl,walltime=600")
    assert [" ".join(words) for words in BACKEND.alter(job, was, read(wanted), PBS)] == expected
