"""The files of format 1 stay readable."""

import json
import re
import shutil

import pytest

from tests.support import FIXTURES, run_json

FOLDER = FIXTURES / "format-1"
USABLE = """
    select effective_free_cpus as cpus from snapshots left join cluster_capacity using (snapshot_id)
    order by captured_at
"""


@pytest.mark.parametrize("name", ["snapshot.json", "snapshot.json.gz", "snapshot.parquet"])
def test_a_snapshot_opens_with_its_id_and_every_node(name):
    document = json.loads((FOLDER / "snapshot.json").read_text())
    [listing] = [command["stdout"] for command in document["commands"] if command["question"] == "nodes"]
    answer = run_json("--replay", FOLDER / name, "sql", "select node from node_capacity")
    assert answer["snapshot"]["snapshot_id"] == document["snapshot_id"]
    assert sorted(row["node"] for row in answer["rows"]) == sorted(
        re.findall(r"(?m)^NodeName=(\S+)", listing)
    )
    assert run_json("--replay", FOLDER / name, "status")["funnel"]["total"] == 29


def usable(store):
    return [row["cpus"] for row in run_json("--store", store, "sql", "--history", USABLE)["rows"]]


def test_the_store_answers_as_it_is():
    store = FOLDER / "store"
    assert usable(store) == [24, 16, None, 8]
    assert run_json("--store", store, "store", "--verify")["snapshots"] == 4
    for moment, drained in (("2026-01-05T12:07Z", 1), ("latest", 2)):
        sql = "select node from nodes where out_cause = 'drained'"
        assert len(run_json("--store", store, "--replay", moment, "sql", sql)["rows"]) == drained


@pytest.mark.parametrize("command", ["compact", "rebuild"])
def test_the_store_can_still_be_written(command, tmp_path):
    store = shutil.copytree(FOLDER / "store", tmp_path / "store")
    run_json("--store", store, command)
    assert usable(store) == [24, 16, None, 8]
