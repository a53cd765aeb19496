-- One row per snapshot whose job listing is whole, with the next that shows the same users' jobs.
create view _job_listings as
with flaws as (
    select
        snapshot_id,
        bool_or(cause = 'hidden') as hides_jobs,
        bool_or(cause != 'hidden') as lacks_jobs
    from gaps
    where fact = 'jobs'
    group by snapshot_id
)

select
    s.snapshot_id,
    s.captured_at,
    if(f.hides_jobs, coalesce(s.captured_by, ''), '') as viewer,
    lead(s.captured_at) over (partition by viewer order by s.captured_at) as next_at
from snapshots as s
left join flaws as f on s.snapshot_id = f.snapshot_id
where f.lacks_jobs is not true;

-- One row per job that left the listing, as it was last seen. How it ended is not known.
-- A job that came and went between two snapshots is missed, and one last seen waiting has no start.
create view _runs_from_snapshots as
select
    j.job_id,
    j.other_id,
    j.user_name,
    j.account,
    j.qos,
    j.queue,
    j.node_count,
    j.cpus,
    j.memory_bytes,
    j.accelerators,
    j.walltime_seconds,
    j.submitted_at,
    j.started_at,
    -- After a long gap in collection, its time limit is the closer bound.
    if(j.ends_at between l.captured_at and l.next_at, j.ends_at, l.next_at) as ended_at,
    'unknown' as state,
    'snapshots' as source
from jobs as j
inner join _job_listings as l on j.snapshot_id = l.snapshot_id
-- The waiting remainder of an array is no run, even when one task is left: 7_[9] or 7[].
where j.submitted_at is not null and j.job_count = 1 and not regexp_matches(j.job_id, '_\[|\[\]')
qualify
    l.captured_at = max(l.captured_at) over (partition by l.viewer, j.job_id, j.submitted_at)
    and l.next_at is not null;
