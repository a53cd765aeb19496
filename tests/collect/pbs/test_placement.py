"""Placement sets, vnodes and a node's own settings: real submissions, and the scheduler's source."""

import pytest

from nodetop.analyze.sources.opening import open_analysis
from nodetop.analyze.verdicts import why
from nodetop.collect.source import Source
from tests.collect.pbs.scenes import job, node, queue, server
from tests.collect.pbs.test_outcomes import check, cluster
from tests.collect.submissions import score
from tests.support import FIXTURES

ROUTING = FIXTURES / "openpbs-23.06.06-routing"


def test_real_submissions_on_routes_sets_and_plans():
    found = score(ROUTING)
    assert (found.total, found.wrong) == (57, [])
    # No listing shows a dynamic resource, or what hidden jobs hold and plan.
    assert [miss for miss in found.unknown if "private-jobs" not in miss and "fluent" not in miss] == []


def test_a_job_that_is_held_in_a_route_queue_waits():
    analysis = open_analysis(Source(replay=str(ROUTING / "ada.json.gz")))
    assert [why.why_job(analysis, job_id, with_fixes=False).body["outcome"] for job_id in ("19", "20")] == [
        "waits"
    ] * 2


def test_a_nodes_own_settings(tmp_path):
    nodes = node("a", "max_user_run = 1", "resources_assigned.ncpus = 1", "jobs = 1.head/0")
    nodes += node("b", "no_multinode_jobs = True") + node("c", "setting_from_the_future = 3")
    running = job(
        "1.head",
        "Job_Owner = ada@head",
        "job_state = R",
        "exec_vnode = (a:ncpus=1)",
        "Resource_List.ncpus = 1",
    )
    expected = {
        "-q main -l select=1:host=a": "waits",
        "-q main -l select=1:ncpus=8": "starts",
        "-q main -l select=2:ncpus=4:host=b": "stuck",
        "-q main -l select=3:ncpus=4,place=scatter": "stuck",
        "-q main -l select=1:host=c": "unknown",
        "-q main -l select=1:host=b,walltime=": "starts",
        "-q odd -l select=1:host=b": "unknown",
    }
    queues = queue("main") + queue("odd", "alt_router = True")
    check(cluster(tmp_path, nodes, queues, server(), running), expected)


def test_chunks_of_different_sizes_and_named_hosts(tmp_path):
    nodes = node("a", "resources_assigned.ncpus = 5") + node("b")
    expected = {
        "-q main -l select=1:host=a+1:host=b": "starts",
        "-q main -l select=1:ncpus=3+1:ncpus=8": "starts",
        "-q main -l select=1:ncpus=4+1:ncpus=8,place=scatter": "waits",
        "-q main -l select=1:ncpus=2+1:ncpus=6,place=pack": "starts",
        "-q main -l select=1:ncpus=3+1:ncpus=6,place=pack": "stuck",
        "-q main -l select=2:ncpus=1:mem=2gb+1:ncpus=2,place=scatter": "stuck",
    }
    check(cluster(tmp_path, nodes, queue("main"), server()), expected)


@pytest.mark.parametrize(("scene", "total", "most_misses"), [("draws", 100, 1), ("edges", 27, 4)])
def test_real_submissions_of_every_shape(scene, total, most_misses):
    found = score(FIXTURES / f"openpbs-23.06.06-{scene}")
    assert (found.total, found.false_starts) == (total, [])
    assert len(found.wrong + found.unknown) <= most_misses, found
