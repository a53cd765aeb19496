"""Fixes, run in a shell exactly as they are printed."""

import re

import pytest

from tests.labs.common.waiting import wait_for
from tests.labs.handle import Lab
from tests.live.differential import ask

pytestmark = pytest.mark.live


def shell(lab, line, **options):
    done = lab.run(["sh", "-c", line], **options)
    assert done.returncode == 0, f"{line}: {done.stderr}"
    return done.stdout


def write_script(lab, prefix, directives):
    text = "".join(f"{prefix} {directive}\n" for directive in directives.split("; "))
    shell(lab, "cat > job.sh", stdin=f"#!/bin/sh\n{text}exec sleep 600\n")


def fix_of(lab, kind, *question, **env):
    said = ask(lab, "why", *question, **env)
    assert not said["starts_now"]
    found = [fix for fix in said["fixes"] if kind in fix["kinds"]]
    assert found, said["fixes"]
    print(question, "->", found[0]["alter_line"] or found[0]["submit_line"])
    return found[0]


class TestSlurm:
    @pytest.fixture(scope="class")
    @classmethod
    def lab(cls):
        with Lab("slurm") as started:
            yield started

    def starts(self, lab, job):
        try:
            wait_for(f"job {job} to start", lambda: "RUNNING" in shell(lab, f"squeue -ho %T -j {job}"), 60)
        finally:
            shell(lab, f"scancel {job}")
            wait_for("the job to go", lambda: not lab.run(["squeue", "-h", "-j", job]).stdout, 60)

    @pytest.mark.parametrize(
        ("directives", "kind", "env"),
        [
            ("-p wide -t 10; --exclusive --mem=1G", "sharing", {}),
            ("-p wide -t 10; --mem-per-cpu=175G -o /dev/null", "memory", {}),
            ("-p open -t 10; -w op-01", "nodelist", {}),
            ("-p wide -t 10 --mem=1G", "sharing", {"SBATCH_EXCLUSIVE": "exclusive"}),
        ],
    )
    def test_a_script(self, lab, directives, kind, env):
        write_script(lab, "#SBATCH", directives)
        line = fix_of(lab, kind, "job.sh", **env)["submit_line"]
        self.starts(lab, shell(lab, line, env=env).split()[-1])

    @pytest.mark.parametrize(
        ("flags", "kind"),
        [
            ("-p build -t 240", "time"),
            ("-p gpu --gres=gpu:4 -t 10", "gpus"),
            ("-p open -w op-02 -c 48 -t 10", "cpus"),
            ("-p wide -N 6 --ntasks-per-node=2 --mem=1G -t 10", "nodes"),
            ("-p wide --mem-per-cpu=175G -t 10", "memory"),
            ("-p paused -t 10 --mem=1G", "queue"),
            ("-p open -A class -t 10", "account"),
            ("-p open -t 10 --hold", "hold"),
        ],
    )
    def test_a_waiting_job(self, lab, flags, kind):
        job = shell(lab, f"sbatch --parsable -o /dev/null {flags} --wrap 'exec sleep 600'").strip()
        try:
            shell(lab, fix_of(lab, kind, job)["alter_line"])
            self.starts(lab, job)
        finally:
            lab.run(["scancel", job])

    def test_an_interactive_job(self, lab):
        line = fix_of(lab, "time", "--", *"salloc -p build -t 240 -J look echo granted".split())[
            "submit_line"
        ]
        assert shell(lab, f"timeout 60 {line}") == "granted\n"

    def test_the_line_for_the_help_desk_gives_a_full_answer(self, lab):
        shell(lab, "sinfo > pasted.txt")
        line = ask(lab, "--replay", "pasted.txt", "status")["caveats"][-1].partition("writes: ")[2]
        assert lab.run(["bash", "-c", line]).returncode == 0
        answers = [
            ask(lab, *source, "where", "-g", "2", "--all", "--declared")["placements"]
            for source in ([], ["--replay", "slurm.txt"])
        ]
        live, replayed = ({place["queue"]: place["outcome"] for place in places} for places in answers)
        assert replayed == live
        assert "starts" in live.values()


class TestGridEngine:
    @pytest.fixture(scope="class")
    @classmethod
    def lab(cls):
        with Lab("sge") as started:
            yield started

    def starts(self, lab, job):
        def is_running():
            shell(lab, "qconf -tsm", user="root")
            return re.search(rf"^ *{job} ", shell(lab, "qstat -s r"), re.MULTILINE)

        try:
            wait_for(f"job {job} to start", is_running, 60)
            wait_for("it to arrive", lambda: re.search(rf"(?m)^ *{job} .* r ", shell(lab, "qstat")), 60)
        finally:
            shell(lab, f"qdel {job}")
            wait_for("the job to go", lambda: lab.run(["qstat", "-j", job]).returncode, 60)

    @pytest.mark.parametrize(
        ("directives", "kind"),
        [
            ("-q short.q@cpu-busy -S /bin/sh; -l h_rt=600,exclusive=true", "sharing"),
            ("-q short.q -S /bin/sh; -l h_rt=2:00:00", "queue"),
        ],
    )
    def test_a_script(self, lab, directives, kind):
        write_script(lab, "#$", directives)
        self.starts(lab, shell(lab, fix_of(lab, kind, "job.sh")["submit_line"]).split()[2])

    @pytest.mark.parametrize(
        ("flags", "kind"),
        [
            ("-q gpu.q -l gpu=2,h_vmem=2G", "gpus"),
            ("-q all.q -pe smp 12", "cpus"),
            ("-q closed.q -l h_rt=600", "queue"),
        ],
    )
    def test_a_waiting_job(self, lab, flags, kind):
        job = shell(lab, f"qsub -terse -b y -shell n -o /dev/null -j y {flags} /bin/sleep 600").strip()
        try:
            shell(lab, fix_of(lab, kind, job)["alter_line"])
            self.starts(lab, job)
        finally:
            lab.run(["qdel", job])
