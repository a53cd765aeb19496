-- One row per best candidate, limit that makes it wait, and job that counts against that limit.
-- `is_enough` is whether the limit lets it through once this job and those that end before it have ended.
-- @only_if from _blockers semi join _best using (candidate_id) where step = 'limits' and outcome = 'waits'
-- @else candidate_id bigint, snapshot_id text, limit_name text, resource text, job_id text, ends_at timestamptz, is_enough boolean
create view _jobs_at_limits as
with reached as materialized (
    select
        c.candidate_id, b.snapshot_id, c.limit_id, c.name, c.resource, c.measure, c.used + c.given - c.capacity as excess,
        c.counted_user, c.counted_group, c.counted_account, c.counted_queue
    from _candidate_limits as c
    inner join _best as b on c.candidate_id = b.candidate_id
    where c.outcome = 'waits'
)

select
    c.candidate_id, c.snapshot_id, c.name as limit_name, c.resource, h.job_id, h.ends_at,
    if(c.measure = 'running_minutes', null, c.excess <= sum(h.held) over (
        partition by c.candidate_id, c.limit_id, c.counted_group order by h.ends_at
    )) as is_enough
from reached as c
inner join _holders(false, (select coalesce(list(distinct r.limit_id), []) from reached as r)) as h
    on
        c.snapshot_id = h.snapshot_id and c.limit_id = h.limit_id
        and coalesce(c.counted_user = h.user_name, true) and coalesce(c.counted_group = h.group_name, true)
        and coalesce(c.counted_account = h.account, true) and coalesce(c.counted_queue = h.queue, true);

-- One row per best candidate that finds no room, and job that holds what it lacks on a node that would suit it.
create view _jobs_in_room as
with busy as (
    select
        b.candidate_id, b.snapshot_id, unnest(n.nodes) as node,
        g.accelerators_given / g.node_count > n.accelerators_now as lacks_accelerators,
        g.cpus_given / g.node_count > n.cpus_now or g.memory_given / g.node_count > n.memory_now as lacks_more
    from _best as b
    inner join _grants as g on b.placement_id = g.placement_id
    inner join _best_nodes as n on b.candidate_id = n.candidate_id
    where b.outcome = 'waits' and g.failed_test = 'free' and n.is_suited and n.out_cause is null and not n.has_room
)

select distinct b.candidate_id, b.snapshot_id, a.job_id from busy as b
inner join allocations as a on b.snapshot_id = a.snapshot_id and b.node = a.node
where not coalesce(b.lacks_accelerators and not b.lacks_more and a.accelerators = 0, false);

-- One row per best candidate and blocker that jobs cause: the first of them to end, how many there are, and for a limit
-- when enough of them have ended if each uses all its time.
create view _blocking_jobs as
with held as (
    select candidate_id, snapshot_id, 'limits' as gate, limit_name, resource, job_id, ends_at, is_enough
    from _jobs_at_limits
    union by name
    select candidate_id, snapshot_id, 'room' as gate, job_id from _jobs_in_room
    union by name
    select t.candidate_id, b.snapshot_id, 'time' as gate, unnest(t.job_ids) as job_id from _turns as t
    inner join _best as b on t.candidate_id = b.candidate_id
)

select
    h.candidate_id, h.gate, h.limit_name, h.resource, count(*) as total,
    min(h.ends_at) filter (where h.is_enough) as enough_end_at,
    min_by(
        { job_id: h.job_id, "user": j.user_name, ends_at: coalesce(h.ends_at, j.ends_at) },
        (coalesce(h.ends_at, j.ends_at, 'infinity'), length(h.job_id), h.job_id), 100
    ) as jobs
from held as h
left join jobs as j on h.snapshot_id = j.snapshot_id and h.job_id = j.job_id
group by h.candidate_id, h.gate, h.limit_name, h.resource;
