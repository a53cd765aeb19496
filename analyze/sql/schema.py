"""The tables and views that users may query, with their comments."""

from nodetop.collect import duck
from nodetop.collect.database import Database
from nodetop.collect.record import Row
from nodetop.collect.store.schema import NoRows
from nodetop.errors import UsageError, near
from nodetop.queries import catalog
from nodetop.result import Result


def public() -> dict[str, catalog.Statement]:
    """Tables first. A name that begins with an underscore is private."""
    listed = [s for s in catalog.statements().values() if s.kind != "macro" and not s.name.startswith("_")]
    return {s.name: s for s in sorted(listed, key=lambda s: (s.kind, s.name))}


def listing_sql() -> str:
    """What stands for SHOW TABLES, which would list private names and miss those not yet created."""
    rows = (", ".join(map(duck.quote, (s.name, s.kind, s.comment))) for s in public().values())
    return f"from (values {', '.join(f'({row})' for row in rows)}) as listed (name, kind, comment)"


def create_with_comments(database: Database) -> None:
    """Create all that is public, with its comments in DuckDB's own catalog."""
    database.need(public())
    connection = database.connection
    views = {name for (name,) in connection.execute("select view_name from duckdb_views").fetchall()}
    commands = []
    for name, statement in public().items():
        commands.append(
            f"comment on {'view' if name in views else 'table'} {name} is {duck.quote(statement.comment)}"
        )
        commands += [
            f'comment on column {name}."{column}" is {duck.quote(comment)}'
            for column, comment in statement.column_comments.items()
        ]
    connection.execute("; ".join(commands))


def _describe(database: Database, statement: catalog.Statement) -> Row:
    database.need([statement.name])
    comments, stable = statement.column_comments, statement.stable_columns
    columns = [
        {
            "name": name,
            "type": kind.lower().replace("timestamp with time zone", "timestamptz"),
            "stable": name in stable,
            "comment": comments.get(name),
        }
        for name, kind, *_ in database.connection.execute(f"describe {statement.name}").fetchall()
    ]
    own = {
        "name": statement.name,
        "kind": statement.kind,
        "stable": bool(stable),
        "comment": statement.comment,
    }
    return own | {"columns": columns}


def schema(name: str | None = None) -> Result:
    """Every public table and view, or one, under `tables`. It needs no cluster."""
    listed = public()
    if name is not None and name.lower() not in listed:
        raise UsageError(f"no table or view {name!r}; {near(name, list(listed))}")
    database = Database(NoRows(), staging=False)
    try:
        tables = [_describe(database, s) for s in ([listed[name.lower()]] if name else listed.values())]
    finally:
        database.close()
    return Result("schema", {}, {}, [], {"tables": tables})
