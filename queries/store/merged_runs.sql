-- The runs of a month's file and those that are being added, each once.
-- A scheduler's own record replaces what snapshots suggested, and a run that has ended replaces itself running.
-- Some listings give a submission only to the minute.
with offered as (
    select * from stored
    union all by name
    select
        *,
        true as is_new
    from arriving
)

select * exclude (is_new)
from offered
window same_job as (partition by job_id, date_trunc('minute', submitted_at::timestamp))
qualify
    (source != 'snapshots' or bool_and(source = 'snapshots') over same_job)
    and row_number() over (
        partition by job_id, submitted_at, started_at
        order by source = 'snapshots' asc, ended_at is null asc, is_new asc nulls first, ended_at desc
    ) = 1
order by submitted_at, length(job_id), job_id, started_at;
