"""Every command on every backend, and what must hold on all of them."""

import json
import re
from functools import cache

import pytest
from rich.cells import cell_len

from nodetop.analyze.sources.opening import open_analysis
from nodetop.cli.context import Context
from nodetop.collect import registry, snapshot_file
from nodetop.collect.source import Source
from nodetop.reports import render
from nodetop.reports.page import Look
from tests.standins import StandIns
from tests.support import FIXTURES, replay_of, run, run_json

SCENES = sorted(
    path.parent.name for path in FIXTURES.glob("*/snapshot.json.gz") if path.parent.name != "format-1"
)
SAVED = sorted(path.parent.name for path in FIXTURES.glob("*/saved"))
# Words that make a scheduler's client change something.
CHANGES = re.compile(
    r"\b(scancel|qdel|qalter|qmod|bsub|bkill|update|delete|apply|patch|modify|drain|cordon)\b"
)


class Recorder(Context):
    """Keeps each result with its drawing, so that one analysis serves every width."""

    def show(self, result, draw):
        self.shown = (result, draw)


@cache
def reports(scene):
    from nodetop.cli.main import run as run_command

    analysis = open_analysis(Source(replay=str(FIXTURES / scene / "snapshot.json.gz")))
    [busiest] = analysis.rows(
        "select queue from queue_capacity order by usable desc, nodes desc, queue limit 1"
    )
    [node] = analysis.rows("select node from nodes order by cpus_allocated desc nulls last, node limit 1")
    waiting = analysis.rows("select job_id from jobs where state = 'pending' order by job_id limit 1")
    lines = [
        "status --all",
        "queues --all",
        "queues --detail",
        f"zoom {busiest['queue']}",
        "nodes --all",
        "health",
        "gpus",
    ]
    lines += [
        "jobs --all",
        f"jobs --node {node['node']}",
        "limits all",
        "where -c 2 --mem 1 --all",
        "where -g 1 --needs bf16",
    ]
    lines += [f"why -q {busiest['queue']} -c 3000", *(f"why {job['job_id']}" for job in waiting)]
    found = {}
    for line in lines:
        cli = Recorder(opened=analysis)
        assert run_command(line.split(), cli) == 0, line
        found[line] = cli.shown
    return analysis, found


def test_every_backend_has_a_scene():
    backends = {snapshot_file.read(FIXTURES / scene / "snapshot.json.gz").capture.backend for scene in SCENES}
    assert backends == set(registry.NAMES)


@pytest.mark.parametrize("scene", SCENES)
def test_every_report(scene):
    analysis, found = reports(scene)
    for line, (result, draw) in found.items():
        document = json.loads(render.as_json(result))
        assert list(document)[:4] == ["schema_version", "snapshot", "errors", "caveats"]
        assert not re.search(r'(?<!"remaining_seconds)(?<!"priority)": -\d', json.dumps(document)), line
        places = [
            document,
            *document.get("placements", []),
            *document.get("fixes", []),
            document.get("best_fix") or {},
        ]
        to_copy = {place.get(key) for place in places for key in ("submit_line", "alter_line")}
        for width in (60, 80, 120):
            text = render.as_page(result, draw, Look(width)).text()
            assert [row for row in text.splitlines() if cell_len(row) > width and row not in to_copy] == [], (
                line
            )
            assert render.as_page(result, draw, Look(width, ascii=True)).text().isascii(), line
        flat = "".join(text.split())
        assert all("".join(caveat.split()) in flat for caveat in result.caveats), line

    funnel = found["status --all"][0].body["funnel"]
    assert sum(funnel.values()) - funnel["total"] == funnel["total"] == len(analysis.queues)
    for view in ("node_capacity", "queue_capacity"):
        excess = "effective_free_cpus > cpus_free_advertised or effective_free_accelerators > accelerators_free_advertised"
        assert analysis.rows(f"select * from {view} where {excess}") == []

    # A submit line means the job that was judged.
    for place in found["where -c 2 --mem 1 --all"][0].body["placements"][:1]:
        assert (
            run_json("--replay", analysis.source, "why", "--", *place["submit_flags"])["outcome"]
            == place["outcome"]
        )


@pytest.mark.parametrize("scene", SAVED)
def test_saved_output_replays(scene):
    status = run_json(*replay_of(scene), "status")
    assert status["nodes"] > 0
    assert status["errors"] == {}


@pytest.mark.parametrize("scene", [scene for scene in SCENES if not scene.startswith("sshpool")])
def test_only_listings_and_dry_runs_are_run_and_none_twice(scene, tmp_path, monkeypatch):
    programs = StandIns(tmp_path, monkeypatch, scene)
    for command in (["status"], ["collect", "--store", tmp_path / "store"]):
        assert run("--backend", programs.capture.backend, *command).status == 0
        calls = [" ".join(argv) for _, argv in programs.take_calls()]
        listings = {" ".join(output.argv) for output in programs.capture.outputs}
        # Slurm's licences, fair shares, LimitFactor and sdiag bear only on the verdict on a job.
        spared = {call for call in listings if re.search("^sshare|^sdiag|show licenses$|LimitFactor$", call)}
        due = listings - spared if command == ["status"] else listings
        assert sorted(call for call in calls if call in listings) == sorted(due)
        # A recording may be older than a listing that is asked for today.
        newer = [
            call
            for call in calls
            if call not in listings and re.match("kubectl get |sacctmgr -P show ", call)
        ]
        assert len(newer) == len(set(newer))
        others = [call for call in calls if call not in {*listings, *newer}]
        assert all(
            re.search(r"--test-only|-w [pv]\b|--dry-run=server|auth can-i", call) for call in others
        ), others
        assert not any(CHANGES.search(call) for call in calls)
        assert command == ["status"] or others == []
