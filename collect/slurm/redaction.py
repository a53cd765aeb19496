"""Removes from Slurm's listings what people wrote and no rule needs, and what could be a password."""

import re

from nodetop.collect.slurm import coverage, last_pass, records

REMOVED = "(removed)"

_KEPT_AFTER_COMMAND = re.compile(
    r"(?<=\s)(?:(?:TresPer(?:Job|Node|Socket|Task)|CpusPerTres|MemPerTres)=[\w:/=,.-]+"
    r"|(?:GresEnforceBind|GresOneTaskPerSharing|SpreadJob|(?:Spread|Consolidate)Segments)=(?:Yes|No)\b"
    r"|(?:NtasksPerTRES|SegmentSize|Switches)=[0-9][0-9@:-]*)"
)
_MAY_HAVE_COUNTS = re.compile("Tres|Gres|TRES=|Spread|Segment|Switches=")  # Much quicker than the above.
_SETTING = re.compile(r"^([\w\[\]]+)( +=[ ]?)(.*)$", re.MULTILINE)
_SECRET_NAME = re.compile(r"(?i)(?:pass(?:word)?|token|secret|JobCompLoc|JobCompParams)$")
_PLAIN_VALUE = re.compile(r"\(null(?: type)?\)|[\w /.,:()-]{0,60}")
_URL_LOGIN = re.compile(r"(?<=://)\S*@")


def _ending(text: str) -> str:
    return "\n" * min(2, text[len(text.rstrip()) :].count("\n"))


def _without_command(record: str) -> str:
    """A job up to its command line. All that follows is the user's own text, but for a few counts."""
    start = records.command_start(record)
    if start is None:
        return record
    tail = record[start:]
    has_counts = _MAY_HAVE_COUNTS.search(tail)
    counts = _KEPT_AFTER_COMMAND.findall(tail, max(0, tail.rfind("StdOut="))) if has_counts else []
    gap = "\n   " if tail[0] == "\n" else " "
    return record[:start] + gap.join(["", "Command=", *counts]) + _ending(tail)


def _jobs(text: str) -> str:
    first = re.search(f"^ ?{records.JOB_HEAD}", text, re.MULTILINE)
    preamble = text[: first.start()] if first else text
    if re.search(r"^\s+\S+=|\b(?:Command|WorkDir|StdOut)=", preamble, re.MULTILINE):
        raise ValueError("the listing starts in mid-record")
    if "=" in preamble:  # A warning, perhaps. It is dropped, in case it is the end of a job.
        text, preamble = text[len(preamble) :] or "No jobs in the system\n" * ("No jobs" in text), ""
    if all(_without_command(job) == job for job in records.split_jobs(text)):
        return text
    return preamble + "".join(map(_without_command, records.split_jobs(text)))


def _without_comment(record: str) -> str:
    """Slurm prints a record's free text after all that the rules need."""
    found = re.search(r"\n +(?:Comment|Extra)=(?!\(null\))", record)
    if not found and "\n  " not in record:
        found = re.search(r" (?:Comment|Extra)=(?!\(null\))", record)
    return record[: found.start()] + _ending(record) if found else record


def _setting(found: re.Match[str]) -> str:
    name, equals, value = found.groups()
    if _SECRET_NAME.search(name):
        return name + equals
    if coverage.SETTINGS.treatment(name) == "modelled":
        return name + equals + _URL_LOGIN.sub("", value)
    return found[0] if _PLAIN_VALUE.fullmatch(value.rstrip()) else name + equals + REMOVED


def redact(question: str, text: str) -> str:
    if question == "config":
        return _SETTING.sub(_setting, text)
    if question == "jobs":
        return _jobs(text)
    if question == last_pass.QUERY.question:
        return last_pass.redact(text)
    heads = {
        "nodes": records.NODE_HEAD,
        "reservations": "ReservationName=",
        "usage": "ClusterName=|QOS Records",
    }
    if question not in heads or not re.search(r"\s(?:Comment|Extra)=(?!\(null\))", text):
        return text
    found = records.split(text, f"(?:{heads[question]})")
    return text[: len(text) - sum(map(len, found))] + "".join(map(_without_comment, found))
