-- One row per job of these queues that is running, or whose wait has begun. Times are in seconds since 1970.
select
    j.job_id,
    j.user_name,
    j.queue,
    j.node_count,
    j.cpus,
    j.accelerators,
    j.walltime_seconds,
    j.job_count,
    epoch(coalesce(j.submitted_at, j.started_at, s.captured_at))::bigint as submitted_at,
    epoch(j.eligible_at)::bigint as eligible_at,
    if(j.state = 'pending', null, epoch(coalesce(j.started_at, s.captured_at))::bigint) as started_at
from jobs as j
cross join snapshots as s
where
    list_contains($queues::varchar[], split_part(j.queue, ',', 1))
    and (
        j.state in ('running', 'suspended')
        or (j.state = 'pending' and not regexp_matches(coalesce(j.reason, ''), '(?i)depend|begin|array'))
    )
order by submitted_at, j.job_id
