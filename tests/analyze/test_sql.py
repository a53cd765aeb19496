import csv
import io
import json
import re

import pytest
from pyarrow import parquet

from nodetop.analyze.analysis import Analysis
from nodetop.analyze.sources.history import open_history
from nodetop.analyze.sql import saved as sql_saved
from nodetop.analyze.sql import schema, statements
from nodetop.collect.snapshot import ParsedSnapshot
from nodetop.collect.source import Source
from nodetop.errors import UsageError
from tests.shell.stores import at, capture, saved, tiny
from tests.support import FIXTURES, ROOT, run, run_json


@pytest.fixture(scope="module")
def four():
    return Analysis(ParsedSnapshot(capture("10:00", "BD..")), "test")


@pytest.fixture
def replay(tmp_path):
    return ("--replay", saved(tmp_path, capture("10:00", "BD..", reason="=1+1")))


def values(over, text, *parameters, **options):
    return [list(row.values()) for row in statements.query(over, text, *parameters, **options).body["rows"]]


@pytest.mark.parametrize(
    "source",
    [
        "NODE_CAPACITY",
        '"Node_Capacity"',
        "main.node_capacity",
        "qos right join node_capacity on true",
        "query_table('node_capacity')",
    ],
)
def test_a_view_is_found_however_it_is_written(source):
    fresh = Analysis(ParsedSnapshot(capture("10:00", "BD..")), "test")
    assert values(fresh, f"select sum(effective_free_cpus) from {source}") == [[16]]


def test_parameters_are_values_and_never_sql(four):
    assert values(four, "select count(*) from nodes where node = $name", {"name": "n1' or '1'='1"}) == [[0]]
    assert values(four, "select node from nodes where cpus_allocated > ?", [4]) == [["n1"]]


def test_columns_of_one_name_are_all_kept(four):
    assert statements.query(four, "select 1 as a, 2 as a").body["rows"] == [{"a": 1, "a_1": 2}]
    assert statements.frame(four, "select 1 as a, 2 as a").row(0, named=True) == {"a": 1, "a_1": 2}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("select 'é',\n  nope from nodes", "line 2, column 3"),
        ("create macro f(x) as x;\nselect f(nope) from nodes", "line 2, column 10"),
        ("select * frm nodes x", "SQL error at line 1"),
        ("from nodez", "did you mean nodes"),
        ("select $a", "no value for $a"),
        ("drop table nodes", "only reads"),
        ("-- nothing", "no SQL statement"),
    ],
)
def test_an_error_is_one_line_with_its_place(four, text, message):
    with pytest.raises(UsageError, match=re.escape(message)) as raised:
        statements.query(four, text)
    assert "\n" not in str(raised.value)


def test_asking_changes_nothing(four):
    assert values(four, "create or replace table nodes as select 1 as one; from nodes") == [[1]]
    assert values(four, "select count(*) from nodes") == [[4]]


def test_comments_are_in_duckdbs_catalog_and_private_names_are_not_listed(four):
    text = "select comment from duckdb_columns() where table_name = 'node_health' and column_name = 'node'"
    assert values(four, text) == [["The node."]]
    names = [row[0] for row in values(four, "SHOW TABLES")]
    assert "limit_usage" in names
    assert not [name for name in names if name.startswith("_")]


@pytest.mark.parametrize(
    "text",
    [
        "from read_text('{path}')",
        "from '{path}'",
        'select (select 1 from "{path}")',
        'from (with "{path}" as (select 1) select 1), "{path}"',
        "from (with duckdb_views as (select 1) select 1), duckdb_views",
        "from query('from read_csv(''{path}'')')",
        "describe '{path}'",
        "select json_serialize_plan('from ''{path}''')",
        "select current_setting('temp_directory')",
        "copy nodes to '{path}'",
        "select 1; select 2",
        "explain select 1",
        "from information_schema.tables",
        "from _viewer",
    ],
)
def test_the_guard_refuses_what_reaches_past_our_tables(four, tmp_path, text):
    path = tmp_path / "own.csv"
    path.write_text("word\nunseen\n")
    with pytest.raises(UsageError, match=r"allowed here|no table or view|cannot be the name"):
        statements.query(four, text.format(path=path), guard=statements.Guard())
    assert path.read_text() == "word\nunseen\n"


def test_the_guard_bounds_rows_size_and_time(four):
    text = "with up as (from node_capacity where is_schedulable) select node from up, range(9) order by 1"
    body = statements.query(four, text, guard=statements.Guard(rows=2)).body
    assert (body["rows"], body["truncated"]) == ([{"node": "n1"}] * 2, True)
    assert statements.query(four, "select repeat('x', 999)", guard=statements.Guard(characters=100)).body[
        "truncated"
    ]
    with pytest.raises(UsageError, match="over 2 rows"):
        statements.arrow(four, text, guard=statements.Guard(rows=2))
    with pytest.raises(UsageError, match="was stopped"):
        statements.query(
            four, "select sum(hash(range)) from range(1000000000000000)", guard=statements.Guard(seconds=0.2)
        )
    assert values(four, "select count(*) from nodes") == [[4]]


def test_csv_text_never_becomes_a_formula(replay):
    text = "select reason, -1 as \"@n\", ' +x' as b, chr(27) || '[2J' as c from nodes where node = 'n2'"
    rows = list(csv.reader(io.StringIO(run(*replay, "sql", text, "--format", "csv").stdout)))
    assert rows == [["reason", "'@n", "b", "c"], ["'=1+1", "-1", "' +x", " [2J"]]


def test_files_take_their_format_from_their_name(replay, tmp_path):
    for name in ("a.parquet", "a.json"):
        assert (
            run(*replay, "sql", "select node from nodes order by 1", "-n", "3", "-o", tmp_path / name).status
            == 0
        )
    rows = [{"node": f"n{number}"} for number in (1, 2, 3)]
    assert parquet.read_table(tmp_path / "a.parquet").to_pylist() == rows
    assert json.loads((tmp_path / "a.json").read_text())["rows"] == rows


def test_a_failed_query_leaves_the_old_file(replay, tmp_path):
    (tmp_path / "a.csv").write_text("old")
    assert run(*replay, "sql", "select nope", "-o", tmp_path / "a.csv").status == 2
    assert [path.read_text() for path in tmp_path.glob("a.csv*")] == ["old"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_sql_from_a_file_or_stdin_as_people_save_it(replay, tmp_path, monkeypatch, encoding):
    data = "-- how many\r\nselect count(*) as n\r\nfrom nodes;\r\n\r\n".encode(encoding)
    (tmp_path / "q.sql").write_bytes(data)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(data)))
    assert (
        run_json(*replay, "sql", "-f", tmp_path / "q.sql")["rows"]
        == run_json(*replay, "sql")["rows"]
        == [{"n": 4}]
    )


def test_one_snapshot_unless_history_is_asked_for():
    def count(*flags):
        return run_json(*tiny(), "sql", "select count(*) as n from node_capacity", *flags)["rows"][0]["n"]

    assert (count("--replay", "latest"), count("--history"), count("--since", at("14:00"))) == (4, 32, 8)


def test_saved_queries_find_the_drain_and_the_gap():
    spells = run_json(*tiny(), "sql", "--saved", "drain-durations")["rows"]
    assert [(row["node"], row["first_seen_at"], row["hours"]) for row in spells] == [
        (node, at("10:50"), 0.2) for node in ("n3", "n4")
    ]
    assert run_json(*tiny(), "sql", "--saved", "node_flapping")["rows"] == []
    assert len(run_json(*tiny(), "sql", "--saved", "node_flapping", "-P", "least=1")["rows"]) == 2
    gaps = run_json(*tiny(), "sql", "--saved", "collection_gaps")["rows"]
    assert [(row["began_at"], row["minutes"]) for row in gaps] == [(at("11:00"), 10), (at("11:20"), 160)]


def test_every_saved_query_answers_on_the_demo_under_the_guard():
    history = open_history(Source(replay="demo"), "7d")
    last = history.analysis(history.entries[-1].snapshot_id)
    for name, query in sql_saved.every().items():
        over = history if query.needs_history else last
        assert values(over, query.sql, query.values({}), guard=statements.Guard(seconds=300)), name


def test_the_schema_page_is_that_of_the_catalogue():
    from tools.make_schema import page

    assert (ROOT / "docs" / "schema.md").read_text() == page(), "run: python tools/make_schema.py"


def test_every_public_column_is_described():
    for table in schema.schema().body["tables"]:
        statement, names = schema.public()[table["name"]], {column["name"] for column in table["columns"]}
        assert set(statement.column_comments) == names, table["name"]
        assert set(statement.stable_columns) <= names, table["name"]


LAB = ("--replay", FIXTURES / "slurm-22.05" / "snapshot.json.gz", "sql")


@pytest.mark.parametrize(
    ("query", "is_warned"),
    [
        ("select user from jobs", True),
        ("select job_id from jobs where USER = 'ada'", True),
        ("select user_name as user from jobs group by user", False),
        ("select 'user' from jobs -- user", False),
    ],
)
def test_duckdbs_own_user_is_warned_of(query, is_warned):
    assert ("user_name" in run(*LAB, query, "--format", "csv").stderr) == is_warned
    assert any("user_name" in caveat for caveat in run_json(*LAB, query)["caveats"]) == is_warned


@pytest.mark.parametrize(
    ("query", "word"),
    [("select partition from jobs", "queue"), ("select sum(j.gpus) from jobs j", "accelerators")],
)
def test_a_schedulers_word_gets_ours(query, word):
    assert f"try `{word}`" in run(*LAB, query).stderr
