-- How long jobs took from submission to start, in each queue. Jobs that no snapshot saw running are missed.
-- @history
with started as (
    select
        s.cluster,
        j.queue,
        (epoch(min(j.started_at)) - epoch(j.submitted_at)) / 60 as minutes
    from jobs as j
    inner join snapshots as s on j.snapshot_id = s.snapshot_id
    where j.state = 'running' and j.started_at >= j.submitted_at
    group by s.cluster, j.queue, j.job_id, j.submitted_at
)

select
    cluster,
    queue,
    count(*) as jobs,
    round(median(minutes)) as median_minutes,
    round(quantile_cont(minutes, 0.9)) as p90_minutes,
    round(max(minutes)) as longest_minutes
from started
group by cluster, queue
order by p90_minutes desc, queue asc;
