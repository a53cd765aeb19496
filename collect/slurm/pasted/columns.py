"""Cuts the tables of sinfo and squeue into cells by their headers, however `-o` laid them out."""

import re
from dataclasses import dataclass, field

from nodetop.collect.slurm.records import Fields

# A width may cut a title short, as in TIME_LIMI. These are the titles that we read, or that tell the two apart.
_TITLES = """
    PARTITION AVAIL TIMELIMIT NODES STATE STATECOMPLETE NODELIST HOSTNAMES CPUS CPUS(A/I/O/T) NODES(A/I/O/T)
    NODES(A/I) S:C:T MEMORY ALLOCMEM GRES GRES_USED AVAIL_FEATURES ACTIVE_FEATURES REASON USER TIMESTAMP
    DEFAULTTIME GROUPS PRIO_TIER JOBID NAME ST TIME TIME_LIMIT TIME_LEFT NODELIST(REASON) START_TIME END_TIME
    SUBMIT_TIME SCHEDNODES ACCOUNT QOS PRIORITY MIN_MEMORY TRES_PER_NODE TRES_PER_JOB TRES_ALLOC FEATURES
    RESERVATION DEPENDENCY LICENSES REQ_NODES EXC_NODES
""".split()
_FREE_TEXT = ("NAME", "REASON", "COMMENT", "COMMAND")
_HEADER = re.compile(r"[A-Z0-9_:/()|;,\s]+")
_WORD = re.compile(r"\(.*\)(?=\s*$)|\S+")  # A reason in brackets, at the end of a line, may hold spaces.
_RULE = re.compile(r"[-=+|\s]*")


@dataclass
class Table:
    titles: list[str]
    separator: str | None = None  # None for columns padded with spaces.
    spans: list[tuple[int, int]] = field(default_factory=list)
    rows: list[Fields] = field(default_factory=list)
    strays: int = 0  # Lines below the header that are no rows.

    @property
    def command(self) -> str:
        return "squeue" if "JOBID" in self.titles else "sinfo"

    def add(self, line: str) -> None:
        cells = self._delimited(line) if self.separator else self._padded(line)
        if cells is None:
            self.strays += 1
        else:
            # `%all` has some titles twice. The later column is the fuller, but for the job's id.
            row = dict(zip(self.titles, cells, strict=False))
            self.rows.append(row | ({"JOBID": cells[self.titles.index("JOBID")]} if "JOBID" in row else {}))

    def _joined(self, cells: list[str], glue: str) -> list[str] | None:
        """The cells, with any that are too many given back to the one column that can hold them."""
        extra = len(cells) - len(self.titles)
        if not extra:
            return cells
        free = [place for place, title in enumerate(self.titles) if title in _FREE_TEXT]
        if extra < 0 or not free:
            return None
        place = free[-1] if free[-1] == len(self.titles) - 1 and self.separator else free[0]
        return [*cells[:place], glue.join(cells[place : place + extra + 1]), *cells[place + extra + 1 :]]

    def _delimited(self, line: str) -> list[str] | None:
        assert self.separator
        # A comma also stands inside host lists and GRES.
        cells = re.split(r",(?![^\[(]*[\])])", line) if self.separator == "," else line.split(self.separator)
        if len(cells) > len(self.titles) and not cells[-1].strip():
            cells.pop()
        joined = self._joined(cells, self.separator)
        return joined and [cell.strip() for cell in joined]

    def _padded(self, line: str) -> list[str] | None:
        has_reason_last = self.titles[-1] == "NODELIST(REASON)"
        words = list(re.finditer(rf"(?<!\S){_WORD.pattern}" if has_reason_last else r"\S+", line))
        return self._aligned(words) or self._joined([word[0] for word in words], " ")

    def _aligned(self, words: list[re.Match[str]]) -> list[str] | None:
        """By position, which also finds empty cells. A cell begins or ends where its title does."""
        cells, place = [""] * len(self.titles), -1
        for word in words:
            later = range(place + 1, len(cells))
            found = (
                at for at in later if word.start() == self.spans[at][0] or word.end() == self.spans[at][1]
            )
            if (at := next(found, None)) is not None:
                place, cells[at] = at, word[0]
            elif place >= 0 and self.titles[place] in _FREE_TEXT:
                cells[place] += f" {word[0]}"
            else:
                return None
        return cells if 2 * sum(map(bool, cells)) >= len(cells) else None


def _completed(title: str) -> str:
    """A title that was cut short. Features and GRES are then likely to be cut too, and are not read."""
    fits = [known for known in _TITLES if known.startswith(title)]
    if title in _TITLES or len(fits) != 1 or len(title) < 4 or re.search("FEATURES|GRES", fits[0]):
        return title
    return fits[0]


def header(line: str) -> Table | None:
    if len(line) > 20_000 or not _HEADER.fullmatch(line):
        return None
    separator = next((mark for mark in "|;,\t" if mark in line.strip()), None)
    titles = [_completed(title.strip()) for title in line.strip().rstrip("|;,").split(separator)]
    known = set(titles).intersection(_TITLES)
    # bjobs also has JOBID and USER, and sinfo -T lists reservations.
    if len(known) < 2 or {"STAT", "QUEUE", "RESV_NAME", "FAIRSHARE", "SITE"} & set(titles):
        return None
    if not known & {"JOBID", "PARTITION", "NODELIST", "HOSTNAMES"}:
        return None
    return Table(titles, separator, [word.span() for word in re.finditer(r"\S+", line)])


def tables(text: str) -> list[Table]:
    """Each table in the text. What stands above the first header, such as the date of `-l`, is passed over."""
    found: list[Table] = []
    for line in text.split("\n"):
        if table := header(line):
            found.append(table)
        elif found and not _RULE.fullmatch(line) and not re.match(r"CLUSTER: |\w{3} \w{3} +\d+ \d\d:", line):
            found[-1].add(line)
    return found


def redact(text: str) -> str:
    """The text; or, if it may hold command lines, folders or comments, only the columns that we read."""
    found = tables(text)
    unread = {(table.command, title) for table in found for title in table.titles if title not in _TITLES}
    if not any(command == "squeue" or title in ("COMMENT", "EXTRA") for command, title in unread):
        return text
    lines = []
    for table in found:
        kept = [title for title in dict.fromkeys(table.titles) if title in _TITLES]
        lines.append("\t".join(kept))
        lines += ["\t".join(row.get(title, "").replace("\t", " ") for title in kept) for row in table.rows]
        lines += ["withheld"] * table.strays
    return "\n".join(lines) + "\n"
