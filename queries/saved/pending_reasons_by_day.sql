-- Why jobs waited, for each day (UTC): how many jobs, and the hours that they waited for that reason.
-- @history
-- @param queue=% The queue; % stands for anything.
select
    s.cluster,
    s.captured_at::date as date,
    j.reason,
    count(distinct j.job_id) as jobs,
    round(sum(j.job_count * s.weight_seconds) / 3600, 1) as job_hours
from jobs as j
inner join snapshot_spans as s on j.snapshot_id = s.snapshot_id
where j.state = 'pending' and coalesce(j.queue, '') ilike $queue
group by all
order by s.cluster asc, date asc, job_hours desc, j.reason asc;
