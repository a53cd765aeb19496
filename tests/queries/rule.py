"""One rule, run on a few rows of the tables and rules that it reads."""

from functools import cache

import pyarrow as pa

from nodetop.analyze.verdicts.inputs import Inputs
from nodetop.queries import catalog
from tests.queries.scene import Scene


@cache
def _empty():
    analysis = Scene().open()
    assert analysis.user == "ada"
    return analysis.database


def columns_of(rule, query):
    with _empty().given(Inputs(list).tables()):
        _empty().need(rule.reads)
    return [column[:2] for column in _empty().connection.execute(f"describe {query}").fetchall()]


def run_rule(name, **given):
    """The rule's rows. A column that a given row leaves out is null, and whatever is not given is as on an empty cluster."""
    database, rule = _empty(), catalog.statements()[name]
    with database.given(Inputs(list).tables()):
        database.need([*rule.reads, *given])
    cursor = database.connection.cursor()
    for table, rows in given.items():
        cursor.register("given", pa.Table.from_struct_array(pa.array(rows)))
        cursor.execute(f"create temp table {table} as from memory.main.{table} limit 0")
        cursor.execute(f"insert into temp.{table} by name from given")
    return cursor.sql(rule.query).to_arrow_table().to_pylist()
