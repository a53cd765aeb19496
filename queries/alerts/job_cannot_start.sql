-- A job waits that can never start as it was submitted.
-- @param tasks=1 The fewest tasks; more leaves out all but arrays.
-- @for 30m
-- @needs nodes jobs limits
select
    w.snapshot_id,
    w.job_id as subject,
    concat(
        j.user_name || '''s job' || coalesce(' in ' || w.queue, '') || ': ',
        coalesce(
            'it can never pass ' || w.limit_name,
            concat('it can never run as it is written', ' (' || left(j.reason, 100) || ')')
        )
    ) as detail
from waiting_jobs as w
inner join jobs as j on w.snapshot_id = j.snapshot_id and w.job_id = j.job_id
where w.cause = 'impossible' and j.job_count >= $tasks::int;
