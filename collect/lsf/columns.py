"""LSF's tables, read by their headers: padded with spaces, parted by a delimiter, or JSON."""

import json
import re
import textwrap

Record = dict[str, str]
Flaws = list[str]  # What a parser had to leave out.

_DELIMITER = re.compile(r"(?<=[\w ])[|^;,:#!](?=[\w %])")
_ALIASES = {
    "JL_U": "JL/U",
    "JL_P": "JL/P",
    "JL_H": "JL/H",
    "PRIORITY": "PRIO",
    "USER_GROUP_NAME": "USER/GROUP",
}
_NOTICE = re.compile(r"You have (?:new )?mail|Cannot connect to LSF|LSF is |(?i:warning\b)|\w+\(\): ")
_JSON_START = re.compile(r'\{\s*"COMMAND"')


def as_printed(text: str) -> str:
    """Without the indentation and no-break spaces that pasting from a page leaves."""
    text = text.replace("\xa0", " ")
    return textwrap.dedent(text) if text.startswith((" ", "\t")) else text


def _name(word: str) -> str:
    word = word.strip().upper()
    return _ALIASES.get(word, word)


def header(line: str) -> tuple[list[str], str | None]:
    """A header's column names, and its delimiter if it has one."""
    match = _DELIMITER.search(line)
    delimiter = match[0] if match else None
    return [_name(word) for word in line.split(delimiter)], delimiter


def under_header(text: str, key: str) -> tuple[str, list[str]]:
    """The first line that has the column `key`, and the lines below it that are no notices."""
    lines = text.split("\n")
    for number, line in enumerate(lines[:50]):
        if key in header(line)[0]:
            return line, [
                row for row in lines[number + 1 :] if row.strip() and row != line and not _NOTICE.match(row)
            ]
    raise ValueError(f"no {key} header")


def json_records(text: str) -> list[Record] | None:
    if not (start := _JSON_START.search(text, 0, 4096)):
        return None
    document = json.JSONDecoder(strict=False).raw_decode(text, start.start())[0]
    found = document.get("RECORDS", [])
    return [
        {_name(name): str(value) or "-" for name, value in row.items()} for row in found if "ERROR" not in row
    ]


def records(text: str, key: str, flaws: Flaws, *, optional: int = 0) -> list[Record]:
    """The rows of the table that has the column `key`. The last column takes the rest of its line."""
    if (found := json_records(text)) is not None:
        return [record for record in found if key in record]
    line, rows = under_header(text, key)
    names, delimiter = header(line)
    found = []
    for row in rows:
        cells = [cell.strip() for cell in row.split(delimiter, len(names) - 1)]
        if len(cells) < len(names) - optional:
            flaws.append(f"the line for {cells[0][:40]} is incomplete")
        else:
            found.append(dict(zip(names, cells, strict=False)))
    return found


def number(text: str | None) -> float | None:
    """An amount that is not negative. A star marks a load over its threshold."""
    match = re.fullmatch(r"\*?([0-9]{1,15}(?:\.[0-9]*)?(?:e\+?[0-9])?)", text or "")
    return float(match[1]) if match else None
