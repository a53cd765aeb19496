-- One row per snapshot that lists the job $id: its row there. An array is known by its waiting remainder.
select
    j.snapshot_id,
    s.captured_at,
    j.job_id,
    j.state,
    j.user_name,
    j.group_name,
    j.account,
    j.queue,
    j.reason,
    j.is_contending,
    j.node_count,
    j.cpus,
    j.accelerators,
    j.walltime_seconds,
    j.submitted_at,
    j.started_at,
    j.flags
from jobs as j
inner join snapshots as s on j.snapshot_id = s.snapshot_id
where (is_the_job)
qualify row_number() over (partition by j.snapshot_id order by j.job_id != $id, j.state = 'running', j.job_id) = 1
order by s.captured_at
