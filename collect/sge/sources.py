"""Reads every output of a capture, and records what is missing or damaged."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

from nodetop.collect.rows import Rows
from nodetop.collect.sge import commands, job_details, qconf, qhost, qstat, quota_usage, reservations
from nodetop.collect.sge.listing import JobLine, Listing

T = TypeVar("T")

# For each kind of record: the fact that it holds, and the command to name if a source has none.
_RECORDS = {
    "queue": ("queues", "qconf -sq '*'"),
    "host": ("config", None),
    "host_group": ("config", None),
    "access_list": ("access", None),
    "pe": ("config", None),
    "project": ("access", None),
    "calendar": ("config", None),
    "user": ("access", None),
    "scheduler": ("config", None),
    "cluster": ("config", None),
}
# The listings that show most come first, since the first to give a fact is believed.
_QSTAT = ("instance_values", "instances", "job_requests", "jobs")
_QHOST = ("host_values", "host_queues", "host_jobs", "hosts")


@dataclass
class Sources:
    qstat: list[Listing] = field(default_factory=list)
    qhost: list[Listing] = field(default_factory=list)
    details: list[JobLine] = field(default_factory=list)
    summary: dict[str, dict[str, int | None]] = field(default_factory=dict)
    messages: dict[str, list[str]] = field(default_factory=dict)
    records: dict[str, dict[str, qconf.Record]] = field(default_factory=dict)  # By kind, then name.
    names: dict[str, list[str]] = field(default_factory=dict)  # All that exist, where they were listed.
    complexes: dict[str, qconf.Complex] | None = None
    quota_sets: dict[str, list[qconf.QuotaRule]] = field(default_factory=dict)
    usage: list[quota_usage.Usage] | None = None
    advance: dict[str, reservations.Reservation] = field(default_factory=dict)


class _Reader:
    def __init__(self, rows: Rows) -> None:
        self.rows = rows
        self.questions: dict[str, list[str]] = {}
        for question in sorted(rows.capture.by_question):
            self.questions.setdefault(question.partition(":")[0], []).append(question)

    def each(
        self,
        kind: str,
        fact: str,
        parser: Callable[[str], T],
        absent: str | None = None,
        decides: bool = True,
    ) -> list[T]:
        """What the parser makes of each output of this kind."""
        found = []
        for question in self.questions.get(kind, [kind]):
            output = self.rows.capture.by_question.get(question)
            if output and not output.ok and commands.is_none_defined(output):
                continue
            parsed = self.rows.read(question, fact, parser, absent=absent, decides=decides)
            if parsed is not None:
                found.append(parsed)
        return found

    def names(self, kind: str) -> list[str] | None:
        output = self.rows.capture.by_question.get(f"{kind}_names")
        if output and commands.is_none_defined(output):
            return []
        fact = _RECORDS[kind][0] if kind in _RECORDS else "limits"
        return next(iter(self.each(f"{kind}_names", fact, qconf.read_names)), None)


def read(rows: Rows) -> Sources:
    reader = _Reader(rows)
    sources = Sources()
    _read_listings(reader, sources)
    _read_configuration(reader, sources)
    for kind in ("reservations", "reservation_details"):
        for found in reader.each(kind, "reservations", reservations.read):
            sources.advance |= {reservation.number: reservation for reservation in found}
    for usage in reader.each("quota_usage", "usage", quota_usage.read, decides=False):
        sources.usage = usage
    return sources


def _read_listings(reader: _Reader, sources: Sources) -> None:
    for kind in _QSTAT:
        sources.qstat += reader.each(kind, "jobs", qstat.read)
    for kind in _QHOST:
        sources.qhost += reader.each(kind, "nodes", qhost.read)
    for details in reader.each("job_details", "jobs", _some_jobs):
        sources.details += details
    for summary in reader.each("queue_summary", "queues", qstat.read_summary):
        sources.summary = summary
    for messages in reader.each("messages", "jobs", job_details.read_messages, decides=False):
        sources.messages = messages
    asked = reader.questions.keys()
    if not asked & {*_QSTAT, "host_jobs"}:
        reader.rows.gap("jobs", "absent", "this source has no output of `qstat -f -r -u '*'`")
    if not asked & {"host_values", "instance_values"}:
        reader.rows.gap("occupancy", "absent", "this source has no output of `qhost -q -F` or `qstat -F`")


def _some_jobs(text: str) -> list[JobLine]:
    if jobs := job_details.read_jobs(text):
        return jobs
    raise ValueError("it shows no job")


def _read_configuration(reader: _Reader, sources: Sources) -> None:
    for kind in (*commands.LISTED, "queue", "quota_set"):
        if (names := reader.names(kind)) is not None:
            sources.names[kind] = names
    for kind, (fact, absent) in _RECORDS.items():
        parser = partial(qconf.read_records, kind=kind)
        records = _before_failure(reader, kind) or reader.each(kind, fact, parser, absent)
        sources.records[kind] = {_key(kind, record): record for found in records for record in found}
    for complexes in reader.each("complexes", "config", qconf.read_complexes, "qconf -sc"):
        sources.complexes = complexes
    absent = None if "quota_set" in sources.names else "qconf -srqs"
    for sets in reader.each("quota_set", "limits", qconf.read_quota_sets, absent):
        sources.quota_sets |= sets
    _check_complete(reader.rows, sources)


def _key(kind: str, record: qconf.Record) -> str:
    name = record[qconf.KINDS[kind].first]
    return f"{name}@{record['hostname']}" if kind == "queue" and "hostname" in record else name


def _before_failure(reader: _Reader, kind: str) -> list[list[qconf.Record]]:
    """qconf stops at a host that it cannot resolve; those before it still count."""
    output = reader.rows.capture.by_question.get(kind)
    if kind != "host" or not output or output.ok or "resolve" not in output.stderr:
        return []
    try:
        return [qconf.read_records(output.stdout, kind)]
    except ValueError:
        return []


def _check_complete(rows: Rows, sources: Sources) -> None:
    """Output that stops between two records looks whole, but for the list of names."""
    for kind, names in sources.names.items():
        shown = sources.quota_sets if kind == "quota_set" else sources.records[kind]
        missing = [name for name in names if name not in shown]
        output = rows.capture.by_question.get(kind)
        if not missing or not output or not shown:
            continue
        was_asked = kind == "quota_set" or (output.ok and any(name in output.argv for name in missing))
        what = f"{len(missing)} of {len(names)} {kind.replace('_', ' ')}s, such as {missing[0]}"
        if was_asked:
            rows.gap("config", "damaged", f"{output.title}: it leaves out {what}", prevents_start=True)
        else:
            rows.gap("config", "absent", f"the configuration of {what}, was not read")
