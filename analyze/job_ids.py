"""Finds a job by any spelling of its id."""

from nodetop.analyze.analysis import Analysis
from nodetop.collect.record import Row

_FIND = """
select * from jobs
where $id in (job_id, other_id, split_part(job_id, '.', 1), split_part(job_id, '/', -1))
    or starts_with(job_id, $id || '_') or starts_with(job_id, $id || '[')
    or (contains($id, '_') and starts_with(job_id, split_part($id, '_', 1) || '_['))
order by job_id != $id, state = 'running', job_id limit 1
"""


def find(analysis: Analysis, job_id: str) -> Row | None:
    """A job by any of its spellings. An array is known by its waiting remainder."""
    return next(iter(analysis.rows(_FIND, {"id": job_id})), None)
