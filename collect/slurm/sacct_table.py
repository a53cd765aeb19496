"""The rows of `sacct`, with any columns: parted by a delimiter, or in its fixed-width layout."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from nodetop.collect.slurm.records import Fields

_JOB_ID = re.compile(r"(?i)(?:^|[|,;\s\"])jobid(?:raw)?(?:$|[|,;\s\"])")
_RULER = re.compile(r"-+(?: -+)+ *")
_TIME = r"[0-9]{4}-[0-9]{2}-[0-9]{2}[T ][0-9:]{5,8}\S*|[0-9]{9,10}|Unknown|None|"
_FORMS = {
    name: re.compile(form)
    for names, form in {
        "jobid jobidraw": r"[0-9]+(?:_[0-9]+|_\[[-0-9,%:.]+\]?|\+[0-9]+)?(?:\.\S+)?",
        "submit eligible start end": _TIME,
        "state": r"[A-Z_]+\+?(?: by [0-9]+)?",
        "timelimit": r"[-0-9:]*|UNLIMITED|Partition_Limit|INVALID",
        "uid gid": r"[0-9]*",
    }.items()
    for name in names.split()
}
# Users write these, and sacct escapes neither a delimiter nor a line break in them.
_FREE_TEXT = frozenset(
    "jobname comment admincomment systemcomment constraints extra submitline workdir stdin stdout stderr".split()
)
_HEAD_LINES = 12


@dataclass(frozen=True)
class Header:
    names: list[str]  # In lower case.
    line: int  # How many lines precede the rows.
    delimiter: str = "|"
    widths: tuple[slice, ...] = ()


def find_header(text: str) -> Header | None:
    lines = text[: 2**16].split("\n")
    for number, line in enumerate(lines[:_HEAD_LINES], 1):
        if not _JOB_ID.search(line) or "=" in line or re.search(r"\bsacct ", line):
            continue
        if number < len(lines) and _RULER.fullmatch(lines[number].strip()):
            widths = tuple(slice(*dashes.span()) for dashes in re.finditer("-+", lines[number]))
            return Header([line[width].strip().lower() for width in widths], number + 1, widths=widths)
        delimiter = max("|\t;,", key=line.count)
        return Header([name.lower() for name in _cells(line, delimiter)], number, delimiter)
    return None


def _cells(line: str, delimiter: str) -> list[str]:
    """Quotes come from a spreadsheet, never from sacct."""
    is_quoted = '"' in line and (delimiter != "|" or line[0] == '"') and len(line) < csv.field_size_limit()
    cells = next(csv.reader([line], delimiter=delimiter)) if is_quoted else line.split(delimiter)
    return [cell.strip() for cell in cells] if " " in line else cells


def _flaw(row: Fields) -> str | None:
    wrong = (name for name, form in _FORMS.items() if name in row and not form.fullmatch(row[name]))
    if (name := next(wrong, None)) is None:
        return None
    advice = " (times must be written as 2026-01-31T09:30:00)" * (_FORMS[name].pattern == _TIME)
    return f"has {row[name][:40]!r} in the column {name}{advice}"


def _fitted(cells: list[str], names: Sequence[str]) -> Fields:
    """Surplus cells belong to free text. Raises ValueError unless every placing of them gives one row."""
    if not (surplus := len(cells) - len(names)):
        row = dict(zip(names, cells, strict=True))
        if flaw := _flaw(row):
            raise ValueError(flaw)
        return row
    readings = [
        {
            name: cell
            for name, cell in zip(names, cells[:at] + cells[at + surplus :], strict=True)
            if name not in _FREE_TEXT
        }
        for at, name in enumerate(names)
        if name in _FREE_TEXT and surplus > 0
    ]
    sound = [row for row in readings if not _flaw(row)]
    if not sound or any(row != sound[0] for row in sound):
        raise ValueError(f"has {len(cells)} columns, not {len(names)}")
    return sound[0]


def rows(text: str, header: Header, flaws: list[str]) -> Iterator[Fields]:
    """A line that cannot be read is named in `flaws`."""
    names, lines = header.names, text.rstrip("\n").split("\n")
    at = header.line
    while at < len(lines):
        line, at = lines[at], at + 1
        if not line.strip(f" {header.delimiter}") or line.startswith("sacct: ") or _RULER.fullmatch(line):
            continue
        number = at
        cells = [line[width].strip() for width in header.widths] or _cells(line, header.delimiter)
        # Free text may go on in the next lines.
        while len(cells) < len(names) and names[len(cells) - 1] in _FREE_TEXT and at < len(lines):
            if len(more := _cells(lines[at], header.delimiter)) >= len(names):
                break
            cells, at = cells + more[1:], at + 1
        if cells[0].lower() == names[0] and [cell.lower() for cell in cells] == names:
            continue  # Several outputs, joined.
        if not header.line and len(cells) == len(names) + 1 and not cells[-1]:
            cells.pop()  # --parsable ends a row with the delimiter, which a header would show.
        try:
            yield _fitted(cells, names)
        except ValueError as error:
            if len(cells) > 1 or _FREE_TEXT.isdisjoint((names[0], names[-1])):
                flaws.append(f"line {number:,} {error}")
