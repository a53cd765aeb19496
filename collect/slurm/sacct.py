"""`sacct`'s records, as runs."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta, tzinfo

from nodetop.collect import units
from nodetop.collect.record import Row
from nodetop.collect.slurm import records, sacct_table
from nodetop.collect.slurm.records import Fields, value

_STATES = {
    "COMPLETED": "completed",
    "CANCELLED": "cancelled",
    "PREEMPTED": "preempted",
    **dict.fromkeys(("FAILED", "NODE_FAIL", "BOOT_FAIL", "OUT_OF_MEMORY", "OUT_OF_ME+"), "failed"),
    **dict.fromkeys(("TIMEOUT", "DEADLINE"), "timeout"),
    **dict.fromkeys(("REQUEUED", "RESIZING"), "requeued"),
    **dict.fromkeys(("RUNNING", "SUSPENDED"), "running"),
}
_NAMES = {"user_name": "user", "account": "account", "qos": "qos", "queue": "partition", "cluster": "cluster"}
_NEEDED = ("JobID", "Submit", "Start")
ADVICE = "save `sacct -a -X -D -P -S 2026-01-01 -o ALL`"


def _first(row: Fields, *names: str) -> int | None:
    """A count that is not 0. Large ones are printed as 1K."""
    amounts = (units.size(row[name], bare=1) for name in names if name in row)
    return next((amount for amount in amounts if amount and amount <= units.LARGEST_COUNT), None)


def _size(row: Fields) -> Row:
    listed = row.get("alloctres") or row.get("reqtres")
    amounts = records.tres(listed)
    nodes = _first(row, "nnodes", "allocnodes", "reqnodes") or amounts.get("nodes")
    cpus = amounts.get("cpus") or _first(row, "alloccpus", "ncpus", "reqcpus")
    memory = amounts.get("memory_bytes")
    if memory is None and (asked := row.get("reqmem")):
        # Before 21.08, it ends in n for each node or c for each CPU.
        each = records.mebibytes(asked.rstrip("nc"))
        memory = each and each * ({"n": nodes, "c": cpus}.get(asked[-1]) or 1)
    typed = {
        name.partition(":")[2]: n or 0 for name, n in amounts.items() if name.startswith("accelerators:")
    }
    gpus = amounts.get("accelerators", sum(typed.values())) if listed else None
    return {
        "node_count": nodes and min(nodes, units.LARGEST_COUNT),
        "cpus": cpus and float(cpus),
        "memory_bytes": memory and min(memory, units.LARGEST_SIZE),
        "accelerators": gpus and min(gpus, units.LARGEST_COUNT),
        "accelerator_model": next(iter(typed)) if len(typed) == 1 else None,
    }


def _after(earlier: datetime | None, text: str | None, zone: tzinfo) -> datetime | None:
    """In the hour that daylight saving repeats, the first reading that keeps a job's times in order."""
    first = records.local_time(text, zone, None)
    return (
        records.local_time(text, zone, earlier + timedelta(days=1))
        if first and earlier and first < earlier
        else first
    )


def _run(row: Fields, zone: tzinfo) -> Row | None:
    job_id, word = row.get("jobid") or row["jobidraw"], row.get("state", "").partition(" ")[0]
    if "." in job_id.partition("[")[0]:  # A step.
        return None
    submitted = records.local_time(row["submit"], zone, None)
    started = _after(submitted, row["start"], zone)
    ended = _after(started or submitted, row.get("end"), zone)
    state = _STATES.get(word) or _STATES.get(word.rstrip("+"), "unknown")
    if "end" not in row and started and state != "running":
        seconds = units.count(row.get("elapsedraw")) or units.clock(row.get("elapsed"))
        ended = None if seconds is None else started.astimezone(UTC) + timedelta(seconds=seconds)
    # Some versions give a job that was cancelled in the queue its end as its start.
    if started == ended and word.startswith(("CANCELLED", "DEADLINE")) and not row.get("alloctres"):
        started = None
    if not submitted or not (started or ended) or word in ("PENDING", "REVOKED"):
        return None
    minutes = units.count(row.get("timelimitraw"))
    return {
        "job_id": job_id,
        "other_id": raw if (raw := row.get("jobidraw")) != job_id else None,
        **{column: value(row, name) for column, name in _NAMES.items()},
        **_size(row),
        "walltime_seconds": units.clock(row.get("timelimit")) or (minutes and minutes * 60),
        "submitted_at": submitted,
        "eligible_at": _after(submitted, row.get("eligible"), zone),
        "started_at": started,
        "ended_at": ended,
        "state": state,
        "scheduler_state": word or None,
        "source": "sacct",
    }


def read(text: str, zone: tzinfo, flaws: list[str], columns: Sequence[str] = ()) -> Iterator[Row]:
    """Steps and jobs that still wait are left out. Raises ValueError if the columns will not do."""
    header = sacct_table.find_header(text)
    if header is None and columns:
        header = sacct_table.Header([name.partition("%")[0].strip().lower() for name in columns], 0)
    if header is None:
        raise ValueError("it has no header line")
    names = {name.removesuffix("raw") for name in header.names}
    if missing := [name for name in _NEEDED if name.lower() not in names]:
        raise ValueError(f"it lacks the column{'s' * bool(missing[1:])} {' and '.join(missing)}; {ADVICE}")
    for row in sacct_table.rows(text, header, flaws):
        whole = (*_NAMES.values(), "alloctres", "reqtres")
        if header.widths and (cut := [row[name] for name in whole if row.get(name, "").endswith("+")]):
            raise ValueError(f"sacct cut {cut[0]!r} short to fit its column; {ADVICE}")
        if run := _run(row, zone):
            yield run
