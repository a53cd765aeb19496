"""Finished jobs, from `qacct -j`, which reads the accounting file and asks qmaster nothing."""

import contextlib
import re
from collections.abc import Iterator
from datetime import datetime, tzinfo

from nodetop.collect import units
from nodetop.collect.accounting import DAY, Accounting, AccountingError
from nodetop.collect.record import Row
from nodetop.collect.sge import complexes, values

_TIME_FORMS = ("%a %b %d %H:%M:%S %Y", "%m/%d/%Y %H:%M:%S", "%Y-%m-%d %H:%M:%S")
# The codes of `failed` in sge_status(5).
_FAILURES = {"24": "requeued", "25": "requeued", "37": "timeout"}


def _instant(text: str | None, zone: tzinfo) -> datetime | None:
    for form in _TIME_FORMS:
        with contextlib.suppress(ValueError):
            moment = datetime.strptime((text or "").partition(".")[0], form)
            return moment.replace(tzinfo=zone) if moment.year > 1970 else None
    return None


def _run(job: dict[str, str], zone: tzinfo) -> Row:
    task, slots = units.count(job.get("taskid")), units.count(job.get("slots")) or 1
    hard = job.get("category", "").partition("-soft")[0]
    asked = values.assignments(",".join(re.findall(r"-l (\S+)", hard)))
    gpus = sum(values.finite(amount) or 0 for name, amount in asked.items() if complexes.names_gpus(name))
    failed, status = (job.get(key, "").partition(" ")[0] for key in ("failed", "exit_status"))
    return {
        "job_id": f"{job['jobnumber']}.{task}" if task else job["jobnumber"],
        "user_name": job.get("owner"),
        "account": None if job.get("project") == "NONE" else job.get("project"),
        "queue": job.get("qname"),
        "node_count": 1 if slots == 1 else None,
        "cpus": slots,
        # Whether a request counts for each slot is the complex's setting, which the record lacks.
        "accelerators": values.whole(gpus) if "category" in job and (slots == 1 or not gpus) else None,
        "walltime_seconds": values.whole(values.finite(asked.get("h_rt"))),
        "submitted_at": _instant(job.get("qsub_time"), zone),
        "started_at": _instant(job.get("start_time"), zone),
        "ended_at": _instant(job.get("end_time"), zone),
        "state": _FAILURES.get(failed) or ("completed" if failed == status == "0" else "failed"),
        "scheduler_state": failed or None,
        "source": "qacct",
    }


def read(text: str, zone: tzinfo) -> Iterator[Row]:
    """The tasks of a tightly integrated parallel job have no submission time, and so make no run."""
    for record in re.split(r"(?m)^={20,}\n(?=qname)", text)[1:]:
        job = dict(reversed(re.findall(r"(?m)^(\w+) +(.*?) *$", record)))
        if not {"jobnumber", "exit_status"} <= job.keys():
            raise ValueError("the listing was cut short")
        yield _run(job, zone)


class Qacct(Accounting):
    program = "qacct"
    chunk_seconds = 7 * DAY
    rest_seconds = 3600

    def ended(self, first: datetime, last: datetime) -> Iterator[Row]:
        since, until = (f"{at.astimezone(self.zone):%Y%m%d%H%M.%S}" for at in (first, last))
        output = self.run("qacct", "-E", "-b", since, "-e", until, "-j")
        if "usage:" in (output.stderr + output.stdout[:200]).lower():
            # Without -E it picks jobs by their start. Those that run on are in the snapshots.
            output = self.run("qacct", "-b", since, "-e", until, "-j")
        if "no jobs running since startup" in output.stderr + output.stdout[:200]:
            return
        try:
            yield from read(self.text(output), self.zone)
        except ValueError as error:
            raise AccountingError(f"qacct: {error}") from None


ACCOUNTING = Qacct
