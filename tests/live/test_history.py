"""Collection as cron would run it, from a real Slurm in which nodes are drained partway."""

import json
import re
import shutil
import tempfile
import time
from collections import Counter
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from tests.labs.handle import Lab
from tests.live.differential import ask, program, run

pytestmark = pytest.mark.live

REASON = "fan failure"
DRAINED = f"select node from nodes where reason = '{REASON}'"


@pytest.fixture(scope="module")
def scene():
    """The lab, the store, the nodes that were drained after its second snapshot, and their CPUs."""
    folder = Path(tempfile.mkdtemp(prefix="nodetop-history-"))
    folder.chmod(0o777)
    store = folder / "a store's [1]=x"
    try:
        with Lab("slurm") as lab:
            line = run(lab, "--store", store, "collect", "--crontab").stdout.split(" ", 5)[5]
            idle = lab.run(["sinfo", "-hN", "-p", "debug", "-t", "idle", "-o", "%N %c"]).stdout
            cpus = {node: int(count) for node, count in map(str.split, idle.splitlines())}
            for tick in range(4):
                if tick == 2:
                    drain = [f"nodename={','.join(cpus)}", "state=drain", f"reason={REASON}"]
                    lab.run(["scontrol", "update", *drain], user="root").check_returncode()
                done = lab.run(["env", "-i", "/bin/sh", "-c", f"ulimit -v 2000000; {line}"])
                assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
                if tick == 2:
                    ask(lab, "--store", store, "compact")
            sql = "select captured_at from snapshots order by 1"
            times = [
                row["captured_at"] for row in ask(lab, "--store", store, "sql", "--history", sql)["rows"]
            ]
            assert len(times) == 4
            assert cpus
            yield lab, ["--store", store], times, cpus
    finally:
        shutil.rmtree(folder)


def test_a_replay_finds_the_drain_after_it_and_not_before(scene):
    lab, store, times, cpus = scene
    found = [
        {row["node"] for row in ask(lab, *store, "--replay", at, "sql", DRAINED)["rows"]} for at in times[1:3]
    ]
    assert found == [set(), set(cpus)]
    assert REASON in run(lab, *store, "--replay", "latest", "health").stdout


def test_diff_names_the_nodes_and_their_cpus(scene):
    lab, store, times, cpus = scene
    diff = ask(lab, *store, "diff", times[1], times[2])
    assert REASON in json.dumps(diff["nodes"])
    schedulable = diff["capacity"]["nodes_schedulable"]
    assert schedulable["before"] - schedulable["after"] == len(cpus)


def test_trend_shows_the_queue_losing_its_room(scene):
    lab, store, _, cpus = scene
    totals = ask(lab, *store, "trend", "-q", "debug")["totals"]
    assert 0 < totals["mean"]["effective_free_cpus"] < sum(cpus.values())
    assert 0 < totals["mean"]["nodes_out"] < len(cpus)


def test_the_shell_runs_to_the_first_snapshot_with_the_drain(scene):
    lab, store, times, _ = scene
    lines = [f"goto {times[0]}", f"break exists ({DRAINED})", "continue"]
    lines.append(f"select if(captured_at = '{times[2]}', 'fou' || 'nd', 'missed') from snapshots;")
    done = lab.run([program(), *map(str, store), "shell"], stdin="\n".join(lines) + "\n")
    assert "found" in done.stdout, done.stdout + done.stderr


def test_one_shared_collector_serves_a_group_and_a_private_store_serves_no_one_else(scene):
    lab, store, _, _ = scene
    refused = run(lab, *store, "--replay", "latest", user="bob")
    assert (refused.returncode, "--shared" in refused.stderr) == (2, True)
    shutil.chown(store[1], group=int(lab.run(["id", "-g"], user="bob").stdout))
    assert run(lab, *store, "collect", "--shared", user="root").returncode == 0
    assert ask(lab, *store, "--replay", "latest", user="bob")["snapshot"]["user"] == "bob"
    assert ask(lab, *store, "store", "--verify", user="bob")["snapshots"] == 5
    assert run(lab, *store, "store", user="cyd").returncode == 2


def test_backfill_stores_what_ended_and_a_job_that_never_started(scene):
    lab, store, _, _ = scene
    own = ["--store", store[1].with_name("runs")]
    submit = ["sbatch", "--parsable", "-p", "open", "-t", "1", "-o", "/dev/null", "--wrap", "exit 1"]
    held = lab.run([*submit, "--hold"]).stdout.strip()
    lab.run(["scancel", held]).check_returncode()
    array = lab.run([*submit, "--array", "1-2"]).stdout.strip()
    listing = ["sacct", "-XnP", "-j", f"{held},{array}", "-o", "state"]
    for _ in range(120):
        if lab.run(listing).stdout.count("FAILED") == 2:
            break
        time.sleep(0.5)
    assert ask(lab, *own, "backfill", "--since", "2d")["source"] == "sacct"
    rows = ask(lab, *own, "sql", "--history", "select job_id, state, started_at from job_runs")["rows"]
    found = {row["job_id"]: (row["state"], row["started_at"] is not None) for row in rows}
    expected = {held: ("cancelled", False), f"{array}_1": ("failed", True), f"{array}_2": ("failed", True)}
    assert {job: found.get(job) for job in expected} == expected


def test_trends_hours_are_those_of_sacct(scene):
    """Jobs that have ended and jobs that still run, in a period that cuts through both."""
    lab, store = scene[0], ["--store", scene[1][1].with_name("hours")]
    for flags in (
        ["-p", "gpu", "--gres=gpu:1", "--wrap=sleep 4"],
        ["-p", "gpu", "-c2", "--gres=gpu:1", "--wrap=sleep 1"],
    ):
        lab.run(["sbatch", "--wait", "-t1", "-o/dev/null", *flags]).check_returncode()
    since, until = (datetime.now(UTC).replace(microsecond=0) - timedelta(seconds=back) for back in (7, 0))
    time.sleep(2)
    ask(lab, *store, "collect")
    ask(lab, *store, "backfill", "--since", "1h")
    period = [f"--{flag}={at:%Y-%m-%dT%H:%M:%S}" for flag, at in (("starttime", since), ("endtime", until))]
    fields = "--format=User,ElapsedRaw,AllocTRES"
    listed = lab.run(["env", "TZ=UTC", "sacct", "-aXnP", "--truncate", *period, fields], user="root").stdout
    expected = Counter()
    for user, seconds, held in (line.split("|") for line in listed.splitlines()):
        for name, key in (("cpu", "cpu_hours"), ("gres/gpu", "accelerator_hours")):
            expected[user, key] += int(seconds) * sum(map(int, re.findall(rf"\b{name}=(\d+)", held))) / 3600
    usage = ask(lab, *store, "trend", "--since", since.isoformat(), "--until", until.isoformat())["usage"]
    found = {
        (row["user"], key): row[key] for row in usage["users"] for key in ("cpu_hours", "accelerator_hours")
    }
    assert len(expected) > 2
    assert found == pytest.approx(dict(expected), abs=1e-3)
