"""Lists what a program can rely on: commands, flags, JSON keys, library names, MCP tools and stable columns.

    A_RELEASE/bin/python tools/surface.py > tests/fixtures/release-VERSION/surface.txt

It describes the nodetop that its Python imports. tests/test_released.py checks that no line is ever lost.
"""

import contextlib
import inspect
import io
import json
import shlex
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import typer

import nodetop
from nodetop.cli import main

FROZEN = Path(__file__).resolve().parent.parent / "tests" / "fixtures" / "format-1"
OF_A_SNAPSHOT = (
    *(
        "status",
        "queues",
        "zoom gpu",
        "nodes --all",
        "gpus",
        "health",
        "jobs",
        "limits",
        "exclude --degraded",
    ),
    *("where -g 2", "why -q gpu -g 4 -t 8:00:00", "sql 'select 1 as one'", "sql --schema jobs"),
)
OF_A_STORE = (
    *("store", "trend --since 2026-01-01", "diff 2026-01-05T12:01Z 2026-01-05T12:06Z"),
    *("where -c 1 --since 2026-01-01", f"import {shlex.quote(str(FROZEN / 'snapshot.json.gz'))}"),
    *("compact", "rebuild --until 2026-01-01", "prune --before 2026-01-06 --dry-run"),
)
# Objects whose keys are data.
MAPS = ("errors", "outcomes", "verdicts", "blockers")


def _answer(*arguments: str) -> Any:
    with contextlib.redirect_stdout(io.StringIO()) as output:
        main.run(["--json", *arguments])
    return json.loads(output.getvalue())


def commands() -> Iterator[str]:
    top: Any = typer.main.get_command(main.app)
    yield from (f"alias {alias} {name}" for alias, name in main.ALIASES.items())
    for name, command in {"nodetop": top, **top.commands}.items():
        yield f"command {name}"
        for parameter in command.params:
            flags = [flag for flag in (*parameter.opts, *parameter.secondary_opts) if flag[0] == "-"]
            yield from (f"flag {name} {flag}{'' if parameter.is_flag else ' VALUE'}" for flag in flags)


def _parameters(name: str, function: Any) -> Iterator[str]:
    """Each with its place, unless it is keyword-only."""
    with contextlib.suppress(ValueError):
        for place, parameter in enumerate(inspect.signature(function).parameters.values()):
            yield f"library {name}({parameter.name})"
            if parameter.kind != parameter.KEYWORD_ONLY:
                yield f"library {name}({parameter.name}) at {place}"
            if parameter.default is not parameter.empty:
                yield f"library {name}({parameter.name}) optional"


def library() -> Iterator[str]:
    for name in nodetop.__all__:
        yield f"library {name}"
        if not callable(value := getattr(nodetop, name)):
            continue
        yield from _parameters(name, value)
        if inspect.isclass(value):
            members = {*dir(value), *getattr(value, "__dataclass_fields__", ())} - set(dir(Exception))
            for member in (member for member in members if member[0] != "_"):
                yield f"library {name}.{member}"
                if callable(method := getattr(value, member, None)):
                    yield from _parameters(f"{name}.{member}", method)


def tools() -> Iterator[str]:
    from nodetop._mcp.tools import TOOLS

    for name, tool in TOOLS.items():
        yield f"tool {name}"
        yield from (f"tool {name}({argument})" for argument in tool.model_json_schema().get("properties", ()))


def columns() -> Iterator[str]:
    for table in _answer("sql", "--schema")["tables"]:
        stable = (column for column in table["columns"] if column["stable"])
        yield from (f"column {table['name']}.{column['name']} {column['type']}" for column in stable)


def _paths(value: Any, path: str) -> Iterator[str]:
    if isinstance(value, list):
        for item in value:
            yield from _paths(item, f"{path}[]")
    elif isinstance(value, dict) and not path.endswith(tuple(f".{name}" for name in MAPS)):
        for key, item in value.items():
            yield f"{path}.{key}"
            yield from _paths(item, f"{path}.{key}")


def keys() -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder:
        store = shutil.copytree(FROZEN / "store", f"{folder}/store")
        snapshot = ["--replay", str(FROZEN / "snapshot.json.gz")]
        for source, lines in ((snapshot, OF_A_SNAPSHOT), (["--store", store, "--as", "ada"], OF_A_STORE)):
            for words in map(shlex.split, lines):
                name = words[0] + "".join(word for word in words if word in ("--schema", "--since"))
                yield from _paths(_answer(*source, *words), f"json {name} ")


def surface() -> set[str]:
    return {*commands(), *library(), *tools(), *columns(), *keys()}


if __name__ == "__main__":
    print("\n".join(sorted(surface())))
