"""Command lines, scripts and waiting jobs, and the lines that answer them. tests/live/test_fixes.py runs such lines."""

import re
import shlex
import subprocess

import pytest

from nodetop.analyze.sources.opening import open_analysis
from nodetop.analyze.verdicts import judge, lines, shape
from nodetop.collect import registry
from nodetop.collect.source import Source
from tests.live.busy.cases import Run
from tests.support import FIXTURES, run, run_json

SLURM = FIXTURES / "slurm-22.05" / "snapshot.json.gz"
SGE = FIXTURES / "sge-8.1.9" / "snapshot.json.gz"


@pytest.fixture(scope="module")
def slurm():
    return open_analysis(Source(replay=str(SLURM)))


@pytest.fixture
def script(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *directives: (tmp_path / "job.sh").write_text(
        "\n".join(["#!/bin/sh", *directives, "true\n"])
    )


@pytest.mark.parametrize(
    ("backend", "line", "flags", "kept", "operands"),
    [
        ("slurm", "srun --pty -p gpu bash -l", "-p gpu", "--pty", "bash -l"),
        (
            "slurm",
            "srun -u --mpi pmix -N2 -W 5 -J x ./a -n 3",
            "-N2 -J x",
            "-u --mpi pmix -W 5 -J x",
            "./a -n 3",
        ),
        ("slurm", "salloc --exclusive --x11=all --mem 4G", "--exclusive --mem 4G", "--x11=all", ""),
        ("slurm", "sbatch -W -t5 job.sh -p", "-W -t5", "-W", "job.sh -p"),
        ("sge", "qrsh -verbose -pe smp 4 -V top -b", "-now y -pe smp 4 -V", "-verbose -V", "top -b"),
        ("sge", "qsub -b y -l h_rt=60 sleep 5", "-b y -l h_rt=60", "-b y", "sleep 5"),
    ],
)
def test_a_command_line_is_split_as_its_program_would(backend, line, flags, kept, operands):
    command = registry.named(backend).read_command(line.split())
    assert [" ".join(part) for part in (command.flags, command.kept, command.operands)] == [
        flags,
        kept,
        operands,
    ]
    assert command.script == ("job.sh" if line.startswith("sbatch") else None)


def test_an_interactive_request_gets_interactive_lines():
    said = run_json("--replay", SLURM, "why", "--", *"srun --pty -p build -t 240 bash".split())
    assert said["outcome"] == "waits"
    assert said["fixes"]
    for row in (said, *said["fixes"]):
        assert shlex.split(row["submit_line"]) == ["srun", *row["submit_flags"], "--pty", "bash"]


def test_another_schedulers_command_is_named():
    ran = run("--replay", SLURM, "why", "--", "bsub", "-n", "4")
    assert (ran.status, ran.stderr) == (2, "nodetop: this cluster runs Slurm, which has no bsub\n")


def test_a_directive_that_no_flag_undoes_is_left_out(slurm, script):
    script(
        "#SBATCH -p open -t 5",
        "#SBATCH --mem-per-cpu 1G -o 'logs/a&b' # as before",
        "#SBATCH --mem-per-cpu=2G",
    )
    request = shape.to_request(slurm, shape.Shape(mem="1"), "job.sh")
    said = lines.submission(slurm, judge.judge(slurm, [judge.Ask(request)])[0])
    editing, submitting = said["submit_line"].split(" | ")
    edited = subprocess.run(shlex.split(editing), capture_output=True, text=True, check=True).stdout
    assert edited == "#!/bin/sh\n#SBATCH -p open -t 5\n#SBATCH -o 'logs/a&b' # as before\ntrue\n"
    assert submitting == "sbatch --partition=open --mem=1G --time=00:05:00 --job-name=job.sh"
    assert [edit["line"] for edit in said["edits"]] == [3, 4]


def test_where_says_that_the_script_chose_the_queue(script):
    script("#SBATCH -p build -t 240")
    said = run_json("--replay", SLURM, "where", "job.sh")
    assert [place["queue"] for place in said["placements"]] == ["build"]
    assert "only the script's partition build" in " ".join(said["caveats"])
    assert len(said["elsewhere"]) == 3
    for move in said["elsewhere"]:
        assert move["queue"] != "build"
        assert shlex.split(move["submit_line"]) == ["sbatch", *move["submit_flags"], "job.sh"]


@pytest.mark.parametrize(
    ("was", "wanted", "expected"),
    [
        ("-p a -t 60", "-p b -t 30", "Partition=b TimeLimit=00:30:00"),
        ("--mem-per-cpu=2G -w n1", "--mem=1G", "MinMemoryNode=1024 ReqNodeList="),
        ("-p a --mem=3000", "-p b --mem=3000", "Partition=b MinMemoryNode=3000"),
        ("-p open --mem-per-cpu=2000", "-p build --mem-per-cpu=2000", "Partition=build MinMemoryCPU=2000"),
        ("-p open --mem-per-cpu=2000", "-p bigmem --mem-per-cpu=2000", None),
        ("--exclusive", "", None),
        ("-N 2 --ntasks-per-node=8", "-N 2 --ntasks-per-node=2", None),
    ],
)
def test_scontrol_update_makes_the_whole_change_or_is_not_offered(slurm, was, wanted, expected):
    before, after = (slurm.backend.read_flags(flags.split(), slurm.settings) for flags in (was, wanted))
    commands = slurm.backend.alter({"job_id": "7_[1-9%2]"}, before, after, slurm.settings)
    assert commands == ([["scontrol", "update", "JobId=7_[1-9]", *expected.split()]] if expected else [])


@pytest.mark.parametrize(
    ("name", "job_id", "fault"),
    [
        ("campus-22.05", 60, r"JobId=60( Account=\w+)? NumTasks=1 "),
        ("campus-22.05", 61, "Partition=interactive"),
        ("campus-22.05", 66, "Partition=himem$"),
        ("national-26.05", 20, "JobId=20 NumTasks="),
        ("national-26.05", 48, r"QOS=low( MinMemoryNode=\d+)?$"),
        ("gpu-26.05", 44, "JobId=44 Partition=train$"),
    ],
)
def test_a_line_that_did_not_start_a_waiting_job_is_not_offered(name, job_id, fault, tmp_path):
    recorded = Run.read(FIXTURES / "slurm-alterations" / f"{name}.json.gz")
    [case] = [case for case in recorded.cases if re.search(fault, case.nodetop.detail.strip("`"))]
    assert case.truth["outcome"] != "started"
    (tmp_path / "snapshot.json").write_text(recorded.snapshots[case.snapshot])
    fixes = run_json("--replay", tmp_path / "snapshot.json", "why", job_id)["fixes"]
    assert [fix["alter_line"] for fix in fixes if re.search(fault, fix["alter_line"] or "")] == []


def test_a_waiting_grid_engine_job_gets_qalter():
    [job] = [job for job in run_json("--replay", SGE, "jobs")["jobs"] if job["name"] == "over-quota"]
    fix = run_json("--replay", SGE, "why", job["job_id"])["fixes"][0]
    assert fix["alter_line"].startswith("qalter -l ")
    assert "gpu=1" in fix["alter_line"]
    assert fix["alter_line"].endswith(f" {job['job_id']}")
