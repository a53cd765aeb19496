-- The jobs that have waited longest, with the reason.
-- @param top=20 How many rows to show.
select
    j.job_id,
    j.user_name,
    j.queue,
    round((epoch(s.captured_at) - epoch(j.submitted_at)) / 3600, 1) as hours,
    coalesce(j.reason_plain, j.reason) as reason
from jobs as j
inner join snapshots as s on j.snapshot_id = s.snapshot_id
where j.state = 'pending'
order by j.submitted_at, j.job_id
limit $top::int;
