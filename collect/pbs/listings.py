"""Picks the best listing that a capture has for each fact, and records what is missing or damaged."""

from collections.abc import Callable
from dataclasses import dataclass

from nodetop.collect.pbs import commands, records, tables
from nodetop.collect.pbs.records import Attributes, Listing
from nodetop.collect.pbs.redaction import redact
from nodetop.collect.rows import Rows

# Summary tables that stand in for a full listing, with what they leave out.
_STAND_INS: dict[str, tuple[tuple[str, Callable[[str], Listing], str], ...]] = {
    "nodes": (("node_table", tables.node_table, "`pbsnodes -aSj` gives no exact memory, labels or queues"),),
    "queues": (
        ("queue_limits", tables.queue_limits, "`qstat -q` shows no access lists, routes or per-user limits"),
        ("queue_counts", tables.queue_counts, "`qstat -Q` shows no access lists, routes or limits"),
    ),
    "jobs": (("job_table", tables.job_table, "plain `qstat` does not show what each job holds"),),
}
_COMMANDS = {"nodes": "pbsnodes -av", "queues": "qstat -Qf", "server": "qstat -Bf", "jobs": "qstat -ft"}


@dataclass
class Listings:
    """A listing that could not be read is None."""

    nodes: Listing | None
    queues: Listing | None
    server: Listing | None
    jobs: Listing | None
    reservations: Listing | None
    resources: Listing | None
    schedulers: Listing | None
    is_torque: bool = False
    are_jobs_summarised: bool = False

    @property
    def server_attributes(self) -> Attributes:
        return next(iter(records_of(self.server).values()), {})

    @property
    def server_name(self) -> str | None:
        named = (listing.server for listing in (self.nodes, self.queues, self.jobs) if listing)
        of_jobs = (job.get("server") for job in records_of(self.jobs).values())
        return next(
            (name for names in (records_of(self.server), named, of_jobs) for name in names if name), None
        )


def records_of(listing: Listing | None) -> dict[str, Attributes]:
    return listing.records if listing else {}


def _read(rows: Rows, question: str, fact: str, *, decides: bool) -> Listing | None:
    capture = rows.capture

    def read(text: str) -> Listing:
        if question == "jobs" and "Variable_List" in text:
            text = redact(question, text)
        listing = records.read(text, question, is_verbatim=capture.origin == "live")
        if not listing.records and (listing.is_cut or question not in ("jobs", "reservations")):
            raise ValueError("it printed nothing that could be read")
        return listing

    listing = rows.read(question, fact, read, absent=_COMMANDS.get(question), decides=decides)
    if listing and listing.is_cut:
        title = capture.by_question[question].title
        rows.gap(fact, "damaged", f"{title}: the output is cut off", prevents_start=decides)
    return listing


def _best(
    rows: Rows, question: str, fact: str, configured: dict[str, Listing], *, decides: bool
) -> Listing | None:
    if question not in rows.capture.by_question:
        if question in configured and configured[question].records:
            return configured[question]
        for stand_in, reader, lacks in _STAND_INS.get(question, ()):
            if listing := rows.read(stand_in, fact, reader, absent=None, decides=decides):
                rows.gap(fact, "absent", f"{lacks}; save `{_COMMANDS[question]}`", prevents_start=decides)
                return listing
    return _read(rows, question, fact, decides=decides)


def _optional(rows: Rows, question: str) -> Listing | None:
    """A qmgr listing. Some sites keep qmgr from users, and the answers stand without it."""
    scratch = Rows(rows.capture)
    listing = _read(scratch, question, "config", decides=False)
    for gap in scratch.tables["gaps"]:
        if gap["cause"] != "absent":
            rows.gap("config", "absent", f"{gap['detail']}; what it would have said is inferred")
    return None if scratch.tables["gaps"] else listing


def _shows_torque(record: Attributes) -> bool:
    # PBS Professional turns a job's `nodes` into a `select`.
    asks_for_nodes = "Resource_List.nodes" in record and "Resource_List.select" not in record
    has_own_names = bool(record.keys() & {"np", "fault_tolerant", "node_check_rate"})
    return asks_for_nodes or has_own_names or "Complete:" in record.get("state_count", "")


def _is_torque(rows: Rows, found: Listings) -> bool:
    version = rows.capture.by_question.get("version")
    if version and commands.is_torque(version):
        return True
    samples = (
        next(iter(records_of(listing).values()), {})
        for listing in (found.nodes, found.queues, found.server, found.jobs)
    )
    return any(map(_shows_torque, samples))


def read_all(rows: Rows) -> Listings:
    configured = rows.read("configuration", "config", records.read_configuration, absent=None) or {}
    defined = configured.get("resources")
    found = Listings(
        nodes=_best(rows, "nodes", "nodes", configured, decides=True),
        queues=_best(rows, "queues", "queues", configured, decides=True),
        server=_best(rows, "server", "limits", configured, decides=True),
        # Without jobs, each limit says for itself how much of its usage is unseen.
        jobs=_best(rows, "jobs", "jobs", configured, decides=False),
        # Nodes name their reservations, so only those nodes are in doubt.
        reservations=_read(rows, "reservations", "reservations", decides=False),
        resources=_optional(rows, "resources") or (defined if defined and defined.records else None),
        schedulers=_optional(rows, "schedulers"),
        are_jobs_summarised="jobs" not in rows.capture.by_question,
    )
    found.is_torque = _is_torque(rows, found)
    return found
