"""Finished jobs, from the server's job history."""

import re
from collections.abc import Iterator
from datetime import datetime, tzinfo

from nodetop.collect import units
from nodetop.collect.accounting import Accounting, AccountingError
from nodetop.collect.pbs import jobs, records, redaction, values
from nodetop.collect.pbs.records import Attributes
from nodetop.collect.record import Row

_IDS_AT_ONCE = 1000
_JOB_ID = re.compile(r"[0-9]+(?:\[[0-9]*\])?(?:\.[\w.-]+)?")
_WALLTIME_KILL = "-29"  # JOB_EXEC_KILL_WALLTIME
_TERMINATED = "91"  # The substate after qdel.


def _state(job: Attributes) -> str:
    status = job.get("Exit_status")
    if status == _WALLTIME_KILL:
        return "timeout"
    if status is None or job.get("substate") == _TERMINATED:
        return "cancelled"
    return "completed" if status == "0" else "failed"


def read(text: str, zone: tzinfo) -> Iterator[Row]:
    """`qstat -xftw`. A job that was run again shows only its last run."""
    listing = records.read(redaction.redact("jobs", text), "jobs", is_verbatim=True)
    if listing.is_cut:
        raise ValueError("the listing was cut short")
    for job_id, job in listing.records.items():
        if job.get("job_state") not in ("F", "X") or "[]" in job_id:
            continue
        asked = values.under(job, "Resource_List")
        yield {
            "job_id": job_id,
            "other_id": jobs.short_id(job_id) if "." in job_id else None,
            "user_name": jobs.owner(job),
            "account": job.get("project"),
            "queue": job.get("queue"),
            "node_count": units.count(asked.get("nodect")),
            "cpus": units.count(asked.get("ncpus")),
            "memory_bytes": values.size(asked.get("mem")),
            "accelerators": units.count(asked.get("ngpus", "0")),
            "walltime_seconds": values.duration(asked.get("walltime")),
            "submitted_at": values.instant(job.get("ctime") or job.get("qtime"), zone),
            "eligible_at": values.instant(job.get("etime"), zone),
            "started_at": values.instant(job.get("stime"), zone),
            "ended_at": values.instant(job.get("mtime"), zone),
            "state": _state(job),
            "scheduler_state": job["job_state"],
            "source": "qstat",
        }


class History(Accounting):
    program = "qstat"

    def why_not(self) -> str | None:
        is_kept = "job_history_enable = True" in self.listing("server")
        return super().why_not() if is_kept else "the server keeps no job history (job_history_enable)"

    def ended(self, first: datetime, last: datetime) -> Iterator[Row]:
        """`qstat -x` alone would print the whole history, so qselect picks the jobs by their last change."""
        since, until = (f"{at.astimezone(self.zone):%Y%m%d%H%M.%S}" for at in (first, last))
        chosen = self.text(self.run("qselect", "-x", "-s", "F", f"-tm.ge.{since}", f"-tm.le.{until}"))
        ids = list(filter(_JOB_ID.fullmatch, chosen.split()))
        for at in range(0, len(ids), _IDS_AT_ONCE):
            try:
                yield from read(
                    self.text(self.run("qstat", "-xftw", *ids[at : at + _IDS_AT_ONCE])), self.zone
                )
            except ValueError as error:
                raise AccountingError(f"qstat: {error}") from None


ACCOUNTING = History
