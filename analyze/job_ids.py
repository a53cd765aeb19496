"""Finds a job by any spelling of its id."""

from nodetop.analyze.analysis import Analysis
from nodetop.collect.record import Row

# Whether a row with `job_id` and `other_id` is the job $id, a task of that array, or a remainder that holds that task.
MATCHES = r"""
$id in (job_id, other_id, split_part(job_id, '.', 1), split_part(job_id, '/', -1))
or starts_with(job_id, $id || '_') or starts_with(job_id, $id || '[')
or (starts_with(job_id, split_part($id, '_', 1) || '_[') and list_bool_or(list_transform(
    regexp_extract_all(job_id, '[\[,]([0-9-]+)', 1),
    lambda part: try_cast(split_part($id, '_', 2) as bigint)
        between try_cast(split_part(part, '-', 1) as bigint) and try_cast(split_part(part, '-', -1) as bigint)
)))
"""
_FIND = f"select * from jobs where {MATCHES} order by job_id != $id, state = 'running', job_id limit 1"


def find(analysis: Analysis, job_id: str) -> Row | None:
    """A job by any of its spellings. An array is known by its waiting remainder."""
    return next(iter(analysis.rows(_FIND, {"id": job_id})), None)
