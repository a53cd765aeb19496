"""bjobs in each of its layouts, as records under the column names of `bjobs -o`."""

import re

from nodetop.collect.lsf import columns
from nodetop.collect.lsf.columns import Flaws, Record

# All that is read, and so all that a listing keeps once it had to be redacted. Free text is last.
_HEADER = (
    "JOBID^JOBINDEX^STAT^USER^QUEUE^PROJ_NAME^EXEC_HOST^SLOTS^MIN_REQ_PROC^NREQ_SLOT^SUBMIT_TIME^START_TIME^"
    "RUNTIMELIMIT^ESTIMATED_START_TIME^EXCLUSIVE^ASK_HOSTS^RSVID^APPLICATION^GPU_NUM^EFFECTIVE_RESREQ^"
    "RESERVED_HOSTS^DEPENDENCY^COMBINED_RESREQ^PEND_REASON^JOB_NAME"
)
_FIELDS = _HEADER.split("^")
_HARMLESS = {*_FIELDS, "FROM_HOST", "CPU_USED", "MEM", "SWAP", "PIDS", "FINISH_TIME", "RUN_TIME", "TIME_LEFT"}
# A job with no name of its own is named by its command line.
_PLAIN_NAME = re.compile(r"[\w.+/-]{1,200}(?:\[[0-9]+\])?")
_WITHHELD = "(command)"
_INDEX = re.compile(r"\[([0-9]{1,9})\]$")
_JOB_ID = re.compile(r"[0-9]{1,18}(?:\[[0-9]{1,9}\])?")
_STATE = re.compile(r"[A-Z]{3,5}")
_TIME = r"[A-Z][a-z]{2} +[0-9]{1,2} [0-9:]{4,8}(?: [0-9]{4})?"
_SUBMITTED = re.compile(rf"\s({_TIME}|(?:[0-9]{{4}}/)?[0-9]{{2}}/[0-9]{{2}}-[0-9:]{{8}})(?=\s|$)")
_STANDARD = ["JOBID", "USER", "STAT", "QUEUE", "FROM_HOST"]
_HOSTS = re.compile(r"(?:[0-9]+\*)?[\w.@-]+(?::(?:[0-9]+\*)?[\w.@-]+)*")
_REASON = re.compile(r" {1,4}[A-Z][^=]*[;:]\s*")
_SPACED = re.compile(rf"{_TIME}(?: [LEX]\b)?|[0-9.]+ (?:second\(s\)|[KMGT]bytes)|[0-9:.%]+ [LEX]\b|\S+")

_LONG_JOB = re.compile(r"^Job <([0-9]+(?:\[[0-9]+\])?)>, ", re.MULTILINE)
_LONG_FIELDS = {
    "JOB_NAME": r"\AJob Name <(.*?)>, User <",
    "USER": r"(?:\A|, )User <([^<>]*)>, Project",
    "PROJ_NAME": r", Project <([^<>]*)>",
    "APPLICATION": r", Application <([^<>]*)>",
    "STAT": r", Status <([A-Z]+)>",
    "QUEUE": r", Queue <([^<>]*)>",
    "SUBMIT_TIME": rf"({_TIME}): Submitted from",
    "START_TIME": rf"({_TIME}): (?:\[[0-9]+\] )?(?:[Ss]tarted|[Dd]ispatched) ",
    "NREQ_SLOT": r"Submitted from.*?, ([0-9]+)(?:-[0-9]+)? (?:Task\(s\)|Processors Requested)",
    "EXEC_HOST": r"(?:[Ss]tarted|[Dd]ispatched)[^<\n]* ((?:<[^<>]*> ?)+)",
    "ASK_HOSTS": r"Specified Hosts ((?:<[^<>]*>,? ?)+)",
    "RESERVED_HOSTS": r": Reserved <[0-9]+> job slots? on host\S* ((?:<[^<>]*> ?)+)",
    "ESTIMATED_START_TIME": rf"({_TIME}): (?:Will be started|Job will start no sooner)",
    "EXCLUSIVE": r"Submitted from.*?, (Exclusive) Execution",
    "DEPENDENCY": r"Dependency Condition <([^<>]*)>",
    "RUNTIMELIMIT": r"\n ?RUNLIMIT *\n *([0-9.:]+)",
    "PEND_REASON": r"\n ?PENDING REASONS:\n((?: ?\S.*\n?)+)",
    "COMBINED_RESREQ": r"\n ?Combined: (.*)",
}


def _read_long(text: str, flaws: Flaws) -> list[Record]:
    """`bjobs -l` breaks its lines anywhere and indents the rest by 21 spaces; -UF does not."""
    pieces = _LONG_JOB.split(text.replace("\n" + " " * 21, ""))
    found = []
    for job_id, body in zip(pieces[1::2], pieces[2::2], strict=True):
        # The command could look like any field, and ends only where the job's history begins.
        body = re.sub(rf"(?s), Command <.*?(?=\n\w{{3}} {_TIME}: Submitted|\Z)", "", body, count=1)
        record = {name: match[1] for name, mark in _LONG_FIELDS.items() if (match := re.search(mark, body))}
        for name, joint in (("EXEC_HOST", ":"), ("RESERVED_HOSTS", ":"), ("ASK_HOSTS", " ")):
            record[name] = joint.join(re.findall("<([^<>]*)>", record.get(name, ""))) or "-"
        if "EXCLUSIVE" in record:
            record["EXCLUSIVE"] = "Y"
        if "STAT" not in record:
            flaws.append(f"the entry for job {job_id} is incomplete")
        elif "SUBMIT_TIME" in record:
            record.setdefault("NREQ_SLOT", "1")
        found.append({"JOBID": job_id, **record})
    return [record for record in found if "STAT" in record]


def _standard_row(line: str, names: list[str]) -> Record | None:
    """A job's name may hold spaces and its hosts may be blank, so the row is read from both ends."""
    stamps = list(_SUBMITTED.finditer(line))
    after = names[names.index("SUBMIT_TIME") + 1 :]
    stamp = next(
        (s for s in stamps if len(line[s.end() :].split()) == len(after)), stamps[0] if stamps else None
    )
    cells = line[: stamp.start()].split(None, 5) if stamp else []
    if not stamp or len(cells) < 5:
        return None
    record = dict(zip(_STANDARD, cells, strict=False))
    rest = "".join(cells[5:]).strip()
    if "EXEC_HOST" in names and (record["STAT"] not in ("PEND", "PSUSP") or rest.startswith("- ")):
        record["EXEC_HOST"], _, rest = rest.partition(" ")
    tail = line[stamp.end() :].split()
    record |= {"JOB_NAME": rest.strip(), "SUBMIT_TIME": stamp[1]}
    return record | (dict(zip(after, tail, strict=True)) if len(tail) == len(after) else {})


def _row(line: str, names: list[str], delimiter: str | None) -> Record | None:
    if delimiter is None and names[:5] == _STANDARD and "SUBMIT_TIME" in names and "JOB_NAME" in names:
        return _standard_row(line, names)
    cells = line.split(delimiter) if delimiter else _SPACED.findall(line)
    # Surplus cells belong to the one column of free text, if there is only one.
    free = [at for at, name in enumerate(names) if name == "JOB_NAME" or name not in _HARMLESS]
    if (extra := len(cells) - len(names)) > 0 and len(free) == 1:
        at = free[0]
        cells[at : at + extra + 1] = [(delimiter or " ").join(cells[at : at + extra + 1])]
    return dict(zip(names, map(str.strip, cells), strict=True)) if len(cells) == len(names) else None


def _read_table(text: str, flaws: Flaws) -> tuple[list[Record], bool]:
    """The records, and whether every line was understood."""
    header, lines = columns.under_header(text, "JOBID")
    names, delimiter = columns.header(header)
    found: list[Record] = []
    is_plain = True
    for line in lines:
        record = _row(line, names, delimiter) if not line[0].isspace() or delimiter else None
        last = found[-1] if found else {}
        if record and _JOB_ID.fullmatch(record["JOBID"]) and _STATE.fullmatch(record.get("STAT", "")):
            found.append(record)
        elif line.startswith(" " * 20) and "EXEC_HOST" in last and _HOSTS.fullmatch(line.strip()):
            last["EXEC_HOST"] += ":" + line.strip()
        elif (
            line[0] == " "
            and not delimiter
            and last.get("STAT") in ("PEND", "PSUSP")
            and _REASON.fullmatch(line)
        ):
            last["PEND_REASON"] = f"{last.get('PEND_REASON', '')} {line.strip()}".strip()
        else:
            is_plain = False
            if _JOB_ID.match(line):
                flaws.append("a job's line could not be read")
    return found, is_plain


def _read(text: str, flaws: Flaws) -> tuple[list[Record], bool]:
    if (found := columns.json_records(text)) is not None:
        return [record for record in found if _JOB_ID.fullmatch(record.get("JOBID", ""))], True
    if _LONG_JOB.search(text, 0, 4096):
        return _read_long(text, flaws), False
    return _read_table(text, flaws)


def parse(text: str, flaws: Flaws) -> list[Record]:
    found = _read(text, flaws)[0]
    if not found and columns.json_records(text) is None:
        raise ValueError(flaws[0] if flaws else "it has a header and no job")
    return found


def _is_harmless(record: Record) -> bool:
    name = record.get("JOB_NAME", "-")
    return record.keys() <= _HARMLESS and bool(_PLAIN_NAME.fullmatch(name.replace(_WITHHELD, "-")))


def _without_command(record: Record) -> str:
    name = record.get("JOB_NAME", "-")
    if not _PLAIN_NAME.fullmatch(name):
        index = _INDEX.search(name)
        name = _WITHHELD + (index[0] if index else "")
    cells = (" ".join(record.get(field, "").replace("^", " ").split()) or "-" for field in _FIELDS[:-1])
    return "^".join([*cells, name])


def redact(text: str) -> str:
    """The listing as it is, or if it may hold a command line, a table of only the fields that are read."""
    if not text.strip() or re.fullmatch(r"No \w+ job found\s*", text):
        return text
    flaws: Flaws = []
    is_cut = not text.endswith("\n") and not text.rstrip().endswith("}")
    found, is_plain = _read(columns.as_printed(text), flaws)
    if is_plain and all(map(_is_harmless, found)):
        return text
    # The mark that stands for lost lines reads as a flaw again.
    lost = ["0^lost"] if flaws or is_cut else []
    return "\n".join([_HEADER, *map(_without_command, found[:-1] if is_cut else found), *lost, ""])
