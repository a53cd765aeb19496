"""What a reader makes of a store: ranges, damage, other versions and odd paths."""

import json
import shutil
from dataclasses import replace
from itertools import pairwise

import pyarrow.parquet as pq
import pytest

from nodetop.analyze.sources.history import open_history
from nodetop.analyze.sources.opening import open_analysis
from nodetop.collect import snapshot_file
from nodetop.collect.source import DEMO, Source
from nodetop.collect.store import arrivals, database, index, reading, schema
from nodetop.collect.store.layout import Store
from nodetop.errors import SourceError
from nodetop.queries import catalog
from tests.collect.store.history import (
    CPUS,
    NODES,
    START,
    capture,
    compacted,
    counts,
    file_of,
    flip_a_bit,
    history,
    recent,
    tree,
)
from tests.support import run, run_json, table

DAY = 24 * 60
FIRST, SECOND, THIRD, FOURTH = (
    capture(0),
    capture(DAY, drained=1),
    capture(DAY + 5, drained=2),
    capture(DAY + 10),
)


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    return recent(compacted(tmp_path_factory.mktemp("template"), FIRST, SECOND), THIRD, FOURTH)


@pytest.fixture
def root(template, tmp_path):
    return shutil.copytree(template, tmp_path / "store")


def ids(*captures):
    return [one.snapshot_id for one in captures]


def usable(opened):
    sql = "select effective_free_cpus as cpus from cluster_capacity join snapshots using (snapshot_id)"
    return [row["cpus"] for row in opened.database.rows(f"{sql} order by captured_at")]


def test_compacted_and_recent_snapshots_are_one_history(root):
    before, opened = tree(root), history(root)
    assert [entry.snapshot_id for entry in opened.entries] == ids(FIRST, SECOND, THIRD, FOURTH)
    assert usable(opened) == [3 * CPUS, 2 * CPUS, CPUS, 3 * CPUS]
    assert usable(opened.subset(ids(FIRST, THIRD))) == [3 * CPUS, CPUS]
    assert counts(opened, "reservations") == {}
    assert tree(root) == before


def test_a_range_includes_both_of_its_ends(root):
    opened = open_history(Source(store=str(root)), "2026-01-06T12:00Z", "2026-01-06T13:05+01:00")
    assert counts(opened, "nodes") == dict.fromkeys(ids(SECOND, THIRD), NODES)
    assert usable(open_history(Source(store=str(root)), "2026-02-01")) == []


@pytest.mark.parametrize("add", [recent, compacted])
def test_every_table_and_the_raw_output_come_back_as_they_went_in(add, tmp_path):
    original = replace(snapshot_file.read(DEMO).capture, captured_at=START)
    analysis = history(add(tmp_path, original)).analysis(original.snapshot_id)
    for name in catalog.tables():
        assert sorted(map(repr, analysis.rows(f"from {name}"))) == sorted(map(repr, table(original, name)))
    assert analysis.snapshot.capture == original


def test_any_other_replay_is_a_history_of_one(tmp_path):
    snapshot_file.write(SECOND, tmp_path / "one.json")
    assert usable(open_history(Source(replay=str(tmp_path / "one.json")))) == [2 * CPUS]


def test_odd_paths_and_cluster_names_stay_what_they_are(tmp_path):
    name, odd = "../a b/[x]*='%41", tmp_path / "cluster=z" / 'it\'s "[ab]" *?%41'
    compacted(odd.with_name('it\'s "a" xy%41'), FIRST)
    recent(compacted(odd, replace(SECOND, cluster=name)), replace(THIRD, cluster=name))
    opened = history(odd, cluster=name)
    assert opened.database.rows("select distinct cluster from snapshots") == [{"cluster": name}]
    assert usable(opened) == [2 * CPUS, CPUS]
    assert len(list((odd / "nodes").iterdir())) == 1


@pytest.mark.parametrize("harm", [flip_a_bit, lambda path: path.write_bytes(b""), lambda path: path.unlink()])
def test_a_damaged_table_takes_its_day_out_of_every_table(harm, root):
    opened = history(root)
    assert len(counts(opened, "snapshots")) == 4
    harm(file_of(root, "nodes"))
    assert set(counts(opened, "nodes")) == set(counts(opened, "snapshots")) == set(ids(SECOND, THIRD, FOURTH))
    assert opened.notes == [f"{file_of(root, 'nodes')} is damaged, so its snapshots are left out"]


def test_damage_in_a_table_too_large_to_check_is_found_by_the_query(root, monkeypatch):
    monkeypatch.setattr(reading, "_CHECKED_BYTES", 0)
    path = file_of(root, "nodes")
    path.write_bytes(bytes(path.stat().st_size))
    assert run_json("--store", root, "sql", "--history", "select count(*) as n from nodes")["rows"] == [
        {"n": 9}
    ]


def test_a_replay_falls_back_on_the_raw_output_and_then_on_an_earlier_snapshot(root):
    flip_a_bit(file_of(root, "nodes", "2026-01-06"))
    source = Source(store=str(root), replay="2026-01-06T12:01Z")
    analysis = open_analysis(source)
    assert analysis.rows("select node from nodes where out_cause = 'drained'") == [{"node": "n0"}]
    assert "raw output was parsed" in analysis.notes[0]
    flip_a_bit(file_of(root, "commands", "2026-01-06"))
    assert open_analysis(source).header["snapshot_id"] == FIRST.snapshot_id


def test_a_damaged_recent_file_costs_one_snapshot_until_it_is_pruned(root):
    [path] = root.rglob(f"*{FOURTH.snapshot_id}*")
    flip_a_bit(path)
    assert set(counts(history(root), "nodes")) == set(ids(FIRST, SECOND, THIRD))
    analysis = open_analysis(Source(store=str(root), replay="latest"))
    assert analysis.header["snapshot_id"] == THIRD.snapshot_id
    assert str(path) in analysis.notes[0]
    assert run("--store", root, "compact").status == 2
    assert path.exists()
    assert run_json("--store", root, "prune", "--damaged")["pruned"] == 1
    assert run_json("--store", root, "store", "--verify")["snapshots"] == 3


@pytest.mark.parametrize("name", ["nodes", "index"])
def test_verify_names_damage_and_rebuild_mends_it(name, root):
    path = root / "_index/cluster=tiny/2026-01-05.json" if name == "index" else file_of(root, name)
    flip_a_bit(path)
    ran = run("--store", root, "--json", "store", "--verify")
    assert (ran.status, json.loads(ran.stdout)["clusters"][0]["damaged"]) == (2, [str(path)])
    assert run_json("--store", root, "prune", "--damaged")["pruned"] == 0
    assert run_json("--store", root, "rebuild", "--until", "2026-01-05T12:00Z")["reparsed"] == 1
    assert run_json("--store", root, "store", "--verify")["snapshots"] == 4


def test_a_damaged_day_is_never_merged_into(root):
    flip_a_bit(file_of(root, "commands"))
    before = file_of(root, "commands").read_bytes()
    compacted(root, capture(5))
    assert [run("--store", root, word).status for word in ("compact", "rebuild")] == [2, 2]
    assert file_of(root, "commands").read_bytes() == before
    assert run_json("--store", root, "prune", "--damaged")["pruned"] == 1
    assert history(root).entries[0].snapshot_id == capture(5).snapshot_id


def test_a_newer_format_is_refused_and_left_alone(root):
    (root / "nodetop-store.json").write_text('{"format": "nodetop-store", "format_version": 2}')
    before = tree(root)
    for words in (["--replay", "latest"], ["import", "demo"], ["collect"], ["prune", "--before", "1d"]):
        ran = run("--store", root, *words)
        assert ran.status == 2
        assert "store format 2" in ran.stderr
    assert tree(root) == before


def as_another_release_wrote(root, name, change):
    store, path = Store(root), file_of(root, name)
    pq.write_table(change(pq.ParquetFile(path).read()), path)
    day = index.read_day(store, "tiny", "2026-01-05")
    day.files[name], day.written_with = [index.checksum(path)], "0" * 8
    day.compacted = [entry._replace(rules_version="0" * 8) for entry in day.compacted]
    index.write_index(store, day)


def test_old_files_are_read_by_column_name_with_defaults(root):
    as_another_release_wrote(
        root, "nodes", lambda rows: rows.select([c for c in reversed(rows.column_names) if c != "cpu_step"])
    )
    sql = "select cpu_step, cpus_total, count(*) as n from nodes group by all"
    assert history(root).database.rows(sql) == [{"cpu_step": 1, "cpus_total": CPUS, "n": 4 * NODES}]


def test_figures_of_other_rules_are_not_served_and_can_be_refreshed_without_raw_output(root):
    run_json("--store", root, "prune", "--raw", "--before", "2026-01-06T00:00Z")
    as_another_release_wrote(root, "cluster_capacity", lambda rows: rows.slice(0, 0))
    assert usable(history(root))[0] == 3 * CPUS
    rebuilt = run_json("--store", root, "rebuild", "--outdated")
    assert (rebuilt["reparsed"], rebuilt["without_raw_output"]) == (0, 1)
    assert pq.ParquetFile(file_of(root, "cluster_capacity")).read()["effective_free_cpus"].to_pylist() == [24]
    assert {entry.rules_version for entry in history(root).entries} == {schema.rules_version()}
    with pytest.raises(SourceError, match="pruned"):
        history(root).analysis(FIRST.snapshot_id).snapshot.capture  # noqa: B018


def test_many_figures_of_other_rules_are_used_as_stored_with_a_note(root, monkeypatch):
    monkeypatch.setattr(database, "ROWS_WORKED_OUT", NODES - 1)

    def otherwise(rows):
        at = rows.column_names.index("effective_free_cpus")
        return rows.set_column(at, "effective_free_cpus", [[5.0]]).drop_columns("cpus_total")

    as_another_release_wrote(root, "cluster_capacity", otherwise)
    opened = history(root)
    assert usable(opened) == [5, *((NODES - drained) * CPUS for drained in (1, 2, 0))]
    assert "the figures of 1 of these 4 snapshots follow another release's rules" in opened.notes[0]
    alone = opened.subset(ids(FIRST)).database
    assert alone.rows("select cpus_total from cluster_capacity") == [{"cpus_total": None}]


def test_another_parsers_snapshots_are_noted_until_rebuilt(root, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(arrivals, "PARSER_VERSION", 0)
        compacted(root, capture(5))
    assert "1 of these 5 snapshots were parsed by another release" in history(root).notes[0]
    assert run_json("--store", root, "rebuild", "--outdated")["reparsed"] == 2
    assert history(root).notes == []


def test_a_full_day_keeps_a_few_snapshots_apart_and_loses_none(tmp_path):
    captures = [capture(minute, drained=minute % 4) for minute in range(0, 73 * 5, 5)]
    compacted(tmp_path, *captures[:-1])
    opened = history(compacted(tmp_path, captures[-1]))
    places = [ids(*captures).index(one) for one in opened.samples]
    assert len(places) >= 6
    assert {later - earlier for earlier, later in pairwise(places)} == {12}
    file = pq.ParquetFile(file_of(tmp_path, "nodes"))
    assert set(file.read_row_group(1)["snapshot_id"].to_pylist()) == set(opened.samples)

    sql = "select snapshot_id, count(*) as nodes, count(out_cause) as out from nodes group by 1"
    expected = {one.snapshot_id: (NODES, 5 * number % 4) for number, one in enumerate(captures)}
    for wanted in (expected, opened.samples, [opened.samples[0], *ids(captures[places[0] + 1])]):
        found = opened.subset(wanted).database.rows(sql)
        assert {row["snapshot_id"]: (row["nodes"], row["out"]) for row in found} == {
            one: expected[one] for one in wanted
        }
