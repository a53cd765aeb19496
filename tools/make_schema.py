"""Writes docs/schema.md from the comments in queries/: `python tools/make_schema.py`."""

from pathlib import Path

from nodetop.analyze.sql import schema
from nodetop.collect.record import Row

_OPENING = """\
# Tables and views

`nodetop sql` can query everything on this page, over one snapshot or [the store](history.md#sql).
`nodetop sql --schema NAME` prints the same text.

- A **stable** column keeps its name, type and meaning throughout 1.x. An **internal** one may change.
- A table holds what the scheduler said. A view is a rule in `queries/rules`, worked out from the tables.
- Over several snapshots, join on `snapshot_id` as well as on the name.
- Instants are UTC, units are in the names, and null means not known unless the column says otherwise.
- Names that begin with `_` are private, and are not listed.

`python tools/make_schema.py` writes this page from the comments in `queries/`; a test checks it.
"""


def _cell(text: str) -> str:
    return text.replace("|", "\\|")


def _standing(thing: Row) -> str:
    return "**stable**" if thing["stable"] else "internal"


def page() -> str:
    tables = sorted(schema.schema().body["tables"], key=lambda table: not table["stable"])
    lines = [_OPENING, "| | tables | views |", "|---|---|---|"]
    for is_stable, title in ((True, "With stable columns"), (False, "Internal")):
        links = (
            ", ".join(
                f"[{t['name']}](#{t['name']})"
                for t in tables
                if (t["stable"], t["kind"]) == (is_stable, kind)
            )
            for kind in ("table", "view")
        )
        lines.append(f"| {title} | {' | '.join(links)} |")
    for table in tables:
        lines += [
            "",
            f"## {table['name']}",
            "",
            f"{table['kind'].capitalize()}, {_standing(table)}. {table['comment']}",
        ]
        lines += ["", "| column | type | standing | meaning |", "|---|---|---|---|"]
        lines += [
            f"| `{c['name']}` | `{_cell(c['type'])}` | {_standing(c)} | {_cell(c['comment'] or '')} |"
            for c in table["columns"]
        ]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    (Path(__file__).parent.parent / "docs" / "schema.md").write_text(page(), encoding="utf-8")
