-- One row per form of a scheduler's reason for a waiting job. The first that matches counts.
-- @file reasons.csv
create table _waiting_reasons (
    backend varchar, -- The scheduler that words it so.
    pattern varchar, -- Looked for in the job's reason, followed by its plain words.
    cause varchar, -- As in waiting_jobs.
    is_vague boolean, -- Whether the scheduler says the same of a job that a limit holds, or that can never fit.
    limit_pattern varchar -- Matches the limit_id of the limits that it can mean; ^array for an array's own.
);

-- One row per waiting job: what it asks for, and the cause that the scheduler gives. A job that names several queues
-- is judged in its first.
-- @stage
create view _waiting_asks as
with waiting as (
    select
        j.snapshot_id, j.job_id, j.state, j.user_name, j.group_name, j.account, j.qos, j.traits, j.priority, j.submitted_at,
        j.job_count, j.cpus, j.memory_bytes, j.accelerators, j.node_count, j.resources, j.reservation,
        coalesce(j.min_walltime_seconds, j.walltime_seconds) as walltime_seconds, j.selector, j.sharing, j.reason, s.backend,
        j.eligible_at > s.captured_at as is_early,
        split_part(j.queue, ',', 1) as first_queue, contains(j.queue, ',') as has_other_queues,
        concat_ws(' / ', j.reason, j.reason_plain) as said,
        lower(coalesce(
            j.accelerator_kind, list_filter(map_keys(j.resources), lambda name: starts_with(name, 'accelerators:'))[1][14:]
        )) as kind
    from jobs as j
    inner join snapshots as s on j.snapshot_id = s.snapshot_id
    where j.state in ('pending', 'held')
),

understood as (
    select distinct on (w.backend, w.said) w.backend, w.said, r.cause, r.is_vague, r.limit_pattern
    from (select distinct backend, said from waiting) as w
    inner join _waiting_reasons as r on w.backend = r.backend and regexp_matches(w.said, r.pattern)
    order by r.rowid
)

select
    w.snapshot_id, w.job_id, w.user_name, w.group_name, w.account, w.first_queue as queue, w.has_other_queues, w.qos, w.traits,
    w.priority, w.submitted_at, w.job_count, w.cpus, w.memory_bytes, w.accelerators, w.node_count,
    w.walltime_seconds, w.reservation, w.resources, w.kind, w.selector, w.sharing = 'node' as is_exclusive, w.reason, u.limit_pattern,
    case
        when w.state = 'held' and coalesce(u.cause, '') not in ('dependency', 'impossible') then 'held'
        when w.is_early and coalesce(u.is_vague, true) then 'not_before'
        when u.cause is null and w.said != '' then 'unknown'
        else u.cause
    end as stated_cause,
    stated_cause is null or (stated_cause in ('room', 'priority') and u.is_vague) as is_vague,
    hash(w.user_name, w.group_name, w.account, w.first_queue, w.qos, w.traits) as work_id,
    hash(w.first_queue, w.cpus, w.memory_bytes, w.accelerators, w.node_count, w.kind, w.selector, w.sharing) as shape_id
from waiting as w
left join understood as u on w.backend = u.backend and w.said = u.said;
