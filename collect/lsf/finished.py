"""Finished jobs, from `bhist -l`, which reads the event log and asks mbatchd nothing."""

import re
from collections.abc import Iterator
from datetime import datetime, timedelta

from nodetop.collect import units
from nodetop.collect.accounting import DAY, Accounting, AccountingError
from nodetop.collect.lsf import times
from nodetop.collect.record import Row

_JOB = re.compile(r"^Job <([0-9]+(?:\[[0-9]+\])?)>, ", re.MULTILINE)
# What bmod changed follows on lines that start with tabs.
_EVENT = re.compile(
    r"^[A-Z][a-z]{2} ([A-Z][a-z]{2} +[0-9]{1,2} [0-9:]{8}(?: [0-9]{4})?): (.*(?:\n\t.*)*)", re.MULTILINE
)
_SUMMARY = "\nSummary of time in seconds"
_FIELDS = {
    "user": r"User <([^<>]*)>, Project",
    "project": r", Project <([^<>]*)>",
    "queue": r"Submitted from .*?to Queue <([^<>]*)>",
    "slots": r", ([0-9]+)(?:-[0-9]+)? (?:Task\(s\)|Processors Requested)",
    "gpus": r"Requested GPU <[^<>]*?num=([0-9]+)|ngpus\w*=([0-9]+)",
    "limit": r"\n ?RUNLIMIT *\n *([0-9.:]+)",
}


def _ending(event: str, body: str) -> str | None:
    if event.startswith("Done successfully"):
        return "completed"
    if event.startswith("Pending: ") and "requeued" in event:
        return "requeued"
    if not event.startswith("Exited"):
        return None
    if "TERM_RUNLIMIT" in body:
        return "timeout"
    return "cancelled" if re.search("Signal <KILL> requested|TERM_(?:OWNER|ADMIN)", body) else "failed"


def _runs(job_id: str, body: str, now: datetime) -> Iterator[Row]:
    found = {
        name: match[match.lastindex or 0]
        for name, form in _FIELDS.items()
        if (match := re.search(form, body))
    }
    job: Row = {
        "job_id": job_id,
        "other_id": job_id.partition("[")[0] if "[" in job_id else None,
        "user_name": found.get("user"),
        "account": found.get("project"),
        "queue": found.get("queue"),
        "walltime_seconds": times.run_limit(found.get("limit")),
        "source": "bhist",
    }
    hosts: list[str] = []
    for stamp, event in _EVENT.findall(body):
        if given := re.search(r"(?:minimal num of processors is : |Dispatched (?:to )?)([0-9]+)", event):
            found["slots"] = given[1]
        if event.startswith("Submitted from"):
            job["submitted_at"] = times.instant(stamp, now)
        elif moved := re.search(
            r"(?:^Switched from <[^<>]*> to <|Job queue changes to : )([^<>;\s]+)", event
        ):
            job["queue"] = moved[1]
        elif placed := re.match(r"(?:\[[0-9]+\] )?Dispatched[^<]*((?:<[^<>]*> ?)+)", event):
            job["started_at"], hosts = (
                times.instant(stamp, now),
                re.findall(r"(?<=[<*])[^<>*]+(?=>)", placed[1]),
            )
        elif state := _ending(event, body):
            # The signal that ends a whole array is not in its elements' histories.
            state = "cancelled" if state == "failed" and not hosts else state
            nodes, ended = len(set(hosts)) or None, times.instant(stamp, now)
            gpus = (units.count(found.get("gpus")) or 0) * (nodes or 1)
            size = {"node_count": nodes, "cpus": units.count(found.get("slots", "1"))}
            yield (
                job
                | size
                | {"accelerators": min(gpus, units.LARGEST_COUNT), "ended_at": ended, "state": state}
            )
            if state != "requeued":
                return
            job, hosts = job | {"eligible_at": ended, "started_at": None}, []


def read(text: str, now: datetime) -> Iterator[Row]:
    """Times have no year, so they are taken as the last before `now`, which is in the cluster's zone."""
    pieces = _JOB.split(text.replace("\n" + " " * 21, ""))
    if pieces[1:] and _SUMMARY not in pieces[-1]:
        raise ValueError("the listing was cut short")
    for job_id, body in zip(pieces[1::2], pieces[2::2], strict=True):
        # The command could look like any field, and ends only where the job's history begins.
        yield from _runs(
            job_id, re.sub(r"(?s), Command <.*?(?=\n.{19,24}?: Submitted from)", "", body, count=1), now
        )


class Bhist(Accounting):
    program = "bhist"
    chunk_seconds = 30 * DAY
    rest_seconds = 3600

    def ended(self, first: datetime, last: datetime) -> Iterator[Row]:
        since, until = (at.astimezone(self.zone) for at in (first, last + timedelta(minutes=1)))
        # Finished jobs' events move to lsb.events.1 when the log is switched; 0 means every file.
        files = "2" if (self.snapshot.capture.captured_at - first).days < 2 else "0"
        window = f"{since:%Y/%m/%d/%H:%M},{until:%Y/%m/%d/%H:%M}"
        output = self.run("bhist", "-a", "-l", "-u", "all", "-n", files, "-C", window)
        if "No matching job found" in output.stderr + output.stdout[:100]:
            return
        try:
            yield from read(self.text(output), until)
        except ValueError as error:
            raise AccountingError(f"bhist: {error}") from None


ACCOUNTING = Bhist
