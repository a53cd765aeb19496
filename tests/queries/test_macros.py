import duckdb
import pytest

from nodetop.queries import macros

DEFINED = [
    "create macro _spare(n, kept) as n.cpus - kept * 2",
    "create macro _fits(n, j) as if(_spare(n, j.cpus + 1) > 0, 'n, j)', { n: j.cpus }::varchar)",
]


@pytest.mark.parametrize(
    "call", ["_spare(a, 1 + b.cpus) * 3", "_fits(a, b)", "_fits(b, a)", "_spare(a, _spare(a, [1, 2][2]))"]
)
def test_a_macro_that_is_written_out_gives_what_duckdb_makes_of_it(call):
    sql = f"select {call} from (select 16 as cpus) as a, (select 4 as cpus) as b"
    written = macros.written_out(
        sql, {"_spare": macros.over_rows(DEFINED[0]), "_fits": macros.over_rows(DEFINED[1])}
    )
    with duckdb.connect() as plain, duckdb.connect() as with_macros:
        with_macros.execute(";".join(DEFINED))
        assert plain.execute(written).fetchall() == with_macros.execute(sql).fetchall()


def test_only_scalar_macros_that_take_rows_are_written_out():
    assert macros.over_rows("create macro _free(total, used) as total - used") is None
    assert macros.over_rows("create macro _rows(n) as table select max(1) as x") is None
