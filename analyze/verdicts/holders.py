"""The jobs that hold the limit or the room that a job waits for."""

from collections.abc import Mapping, Sequence

from nodetop.analyze.analysis import Query
from nodetop.collect.record import Row

_MOST_NAMED = 100  # As in holders.sql.
_CAUSED_BY_JOBS = {"NO_ROOM", "JOBS_AHEAD", "NODES_SPOKEN_FOR", "BACKFILL_DEPTH"}


def _is_caused_by_jobs(blocker: Row) -> bool:
    return blocker["outcome"] == "waits" and bool(blocker["limit"] or blocker["code"] in _CAUSED_BY_JOBS)


def add(query: Query, places: Mapping[int, Row]) -> None:
    """Name the holders in the blockers of these placements, which are by candidate."""
    blockers: Sequence[tuple[int, Row]] = [
        (candidate, blocker)
        for candidate, place in places.items()
        for blocker in place["blockers"]
        if _is_caused_by_jobs(blocker)
    ]
    if not blockers:
        return
    found = {
        (row["candidate_id"], row["gate"], row["limit_name"], row["resource"]): row
        for row in query("select * from _blocking_jobs", [])
    }
    for candidate, blocker in blockers:
        resource = blocker["resource"] if blocker["limit"] else None
        if held := found.get((candidate, blocker["gate"], blocker["limit"], resource)):
            blocker |= {
                "holders": [job["job_id"] for job in held["jobs"]],
                "holder_jobs": held["jobs"],
                "holders_total": held["total"],
                "enough_end_at": held["enough_end_at"] or blocker["enough_end_at"],
            }


def pooled(blocker: Row, later: list[Row]) -> Row:
    """A blocker that lasted, with the holders that it has among the `later` ones too."""
    same = [other for other in later if all(other[key] == blocker[key] for key in ("code", "limit"))]
    jobs = {job["job_id"]: job for one in (blocker, *same) for job in one["holder_jobs"]}
    total = max(len(jobs), *(one["holders_total"] for one in (blocker, *same)))
    named = list(jobs.values())[:_MOST_NAMED]
    return blocker | {
        "holders": [job["job_id"] for job in named],
        "holder_jobs": named,
        "holders_total": total,
    }
