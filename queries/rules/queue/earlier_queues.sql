-- A new job that names several queues waits in each, and so can be in its own way where they share nodes.

-- One row per arrival and other queue of the same job that the passes come to first. Where its priority is the same,
-- they go in the order given. A queue that bars the job, or whose own limits it breaks, is not looked at.
-- `wants_room` is whether nothing but room holds it there. The other columns are those of _queued_jobs.
create view _earlier_queues as
with limited as (
    select candidate_id, bool_or(is_queues_own and measure in ('job', 'job_min')) as is_barred from _candidate_limits
    where outcome != 'unknown'
    group by candidate_id
),

entries as (
    select
        c.candidate_id, c.snapshot_id, c.request_id, c.account, c.asked_qos, c.qos, c.row_id, c.queue, c.is_listed, r.spelling_id,
        p.turn, p.priority, p.jobs_before
    from _candidates as c
    inner join _requests as r on c.row_id = r.row_id
    inner join _places_in_line as p on c.candidate_id = p.candidate_id
    where len(r.queues) > 1 and r.job_id is null
)

select
    a.candidate_id, e.queue, e.jobs_before, e.qos, e.priority, 'infinity'::double as eligible, r.reservation, k.preempts,
    if(q.preempts_lower_tiers, q.priority_tier, null) as preempts_below, k.walltime_seconds, r.min_walltime_seconds,
    s.min_nodes, s.max_nodes, s.task_count, g.cpus_asked as cpus, g.memory_asked as memory, g.accelerators_asked as accelerators,
    greatest(s.node_cpus, s.task_cpus * s.least_tasks) as node_cpus, s.node_accelerators, s.accelerator_kind,
    if(s.takes_all_memory, 0, nullif(s.node_memory, 0)) as node_memory_bytes, s.sharing = 'node' as is_exclusive, r.selector,
    n.required_nodes, n.excluded_nodes, v.user_name, e.account, s.is_sole_user,
    least(r.job_count, if(p.plans_past_throttle, null, nullif(r.most_at_once, 0))) as job_count,
    l.candidate_id is null and coalesce(g.failed_test, '') not in ('hardware', 'node limits') as wants_room
from entries as a
inner join entries as e
    on
        a.snapshot_id = e.snapshot_id and a.request_id = e.request_id and a.spelling_id = e.spelling_id
        and (a.account, a.asked_qos) is not distinct from (e.account, e.asked_qos) and (e.turn, e.row_id) < (a.turn, a.row_id)
inner join _requests as r on e.row_id = r.row_id
inner join _shapes as s on e.row_id = s.row_id
inner join _placement_keys as k on e.candidate_id = k.candidate_id
inner join _grants as g on k.placement_id = g.placement_id
inner join queues as q on e.snapshot_id = q.snapshot_id and e.queue = q.queue
inner join scheduling as p on e.snapshot_id = p.snapshot_id
cross join _viewer as v
left join limited as l on e.candidate_id = l.candidate_id
left join (
    select
        node_list_id, list(node) filter (where is_required) as required_nodes,
        list(node) filter (where barred_by is not null) as excluded_nodes
    from _request_nodes
    group by node_list_id
) as n on r.node_list_id = n.node_list_id
where e.is_listed is not false and q.starts_jobs is not false and l.is_barred is not true;
