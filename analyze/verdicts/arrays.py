"""How many of an array's tasks can run at once."""

import re

from nodetop.analyze.verdicts.judge import Question
from nodetop.analyze.verdicts.judgement import NEVER, Judgement
from nodetop.collect.record import Row


def describe(question: Question, best: Judgement, job: Row | None) -> Row | None:
    """None for a job that is no array, or that never starts. `cap` is throttle, limit or nodes."""
    request = best.request
    tasks = job["job_count"] if job else request.job_count
    # Slurm's id for the waiting tasks of an array holds its throttle, as in 7_[3-99%2].
    written = re.search(r"%([0-9]{1,9})\]$", job["job_id"]) if job else None
    throttle = int(written[1]) if written else request.most_at_once
    if tasks < 2 or best.outcome in NEVER:
        return None
    caps: list[Row] = [{"cap": "throttle", "limit": None, "at_once": throttle}] * bool(throttle)
    for row in question.rows("select * from _array_caps order by limit_name"):
        name = row["limit_name"]
        caps.append({"cap": "limit" if name else "nodes", "limit": name, "at_once": row["at_once"]})
    if not caps:
        return None
    least = min(caps, key=lambda cap: cap["at_once"])
    uncapped = {"cap": None, "limit": None, "at_once": tasks}
    return {"tasks": tasks} | (least if least["at_once"] < tasks else uncapped)
