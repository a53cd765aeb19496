-- The rows that analyze/queue plays forward. Times are seconds since 1970, as the scheduler rounds them.

-- One row per row of _line that the passes look at, and that can bear on a job behind it. A job whose reservation has
-- not begun is not looked at. Past the depth that backfill can reach (`is_deep`), a job matters only by its listed plan,
-- by the nodes that it names, or as the first that waits in its queue.
create view _queued as
with depths as (
    select
        g.snapshot_id, min(d.amount) filter (where d.counts = 'seen') as most_seen,
        -- Jobs with no nodes to try do not count as tried, so a pass can go further than its limit.
        coalesce(min(d.amount) filter (where d.counts = 'tried'), 0) + 500 as depth
    from scheduling as g
    left join depth_limits as d on g.snapshot_id = d.snapshot_id
    group by g.snapshot_id
),

looked_at as materialized (
    select
        l.snapshot_id, l.position, hash(l.queue, j.user_name, j.account) as counter, hash(l.queue, l.reservation) as line,
        j.turn = 'room' as wants_room, j.expected_start_at is not null or j.required_nodes is not null or j.turn = 'licenses' as holds_nodes
    from _line as l
    inner join jobs as j on l.snapshot_id = j.snapshot_id and l.job_id = j.job_id
    inner join snapshots as s on l.snapshot_id = s.snapshot_id
    inner join queues as q on l.snapshot_id = q.snapshot_id and l.queue = q.queue
    left join reservations as r on l.snapshot_id = r.snapshot_id and l.reservation = r.reservation
    where j.turn is not null and q.starts_jobs is not false and coalesce(r.starts_at <= s.captured_at or r.allows_other_times, true)
),

seen as (
    select w.snapshot_id, d.depth, list_slice(list_sort(list(w.position)), 1, coalesce(d.most_seen, d.depth + 1)) as positions
    from looked_at as w
    inner join depths as d on w.snapshot_id = d.snapshot_id
    group by w.snapshot_id, d.depth, d.most_seen, if(d.most_seen is null, null, w.counter)
),

reached as materialized (
    select snapshot_id, depth, list_sort(flatten(list(positions)))[:depth + 1] as positions from seen
    group by snapshot_id, depth
)

select k.snapshot_id, k.position, coalesce(k.position >= r.positions[r.depth + 1], false) as is_deep
from (
    select snapshot_id, unnest(positions) as position from reached
    union
    select snapshot_id, position from looked_at where holds_nodes
    union
    select snapshot_id, min(position) as position from looked_at where wants_room group by snapshot_id, line
) as k
inner join reached as r on k.snapshot_id = r.snapshot_id;

-- The same, with all that it takes to place each job. Of an array, `most_starts` tasks may start, and `job_count` get a plan.
create view _queued_jobs as
select
    w.snapshot_id, w.job_id, w.queue, w.position, k.is_deep, w.queue_count, coalesce(w.priority, 0) as priority,
    j.user_name, j.account, j.qos, w.reservation, j.turn, j.tries, j.least_priority_to_hold, o.preempts, j.resources,
    coalesce(j.account = m.account, false) as is_default_account,
    if(q.preempts_lower_tiers, q.priority_tier, null) as preempts_below,
    coalesce(epoch(coalesce(j.eligible_at, j.submitted_at)), 'infinity') as eligible,
    least(j.job_count, t.tasks) as most_starts,
    if(g.plans_past_throttle, j.job_count, most_starts) as job_count,
    epoch(j.expected_start_at) as listed_start, j.planned_nodes as listed_nodes, j.walltime_seconds, j.min_walltime_seconds,
    greatest(j.node_count, 1) as min_nodes,
    -- A job with more nodes than tasks named none, and spreads as far as its accelerators do.
    least(coalesce(j.max_node_count, if(j.node_count > j.task_count, j.accelerators, j.task_count)), q.default_max_nodes) as max_nodes,
    j.task_count, coalesce(j.cpus, 1) as cpus, coalesce(j.memory_bytes, 0) as memory, coalesce(j.accelerators, 0) as accelerators,
    j.node_cpus, j.node_memory_bytes, j.node_accelerators, j.accelerator_kind,
    'node' in (j.sharing, q.sharing) as is_exclusive, 'user' in (j.sharing, q.sharing) as is_sole_user,
    j.selector, j.required_nodes, j.excluded_nodes
from _queued as k
inner join _line as w on k.snapshot_id = w.snapshot_id and k.position = w.position
inner join jobs as j on w.snapshot_id = j.snapshot_id and w.job_id = j.job_id
inner join queues as q on w.snapshot_id = q.snapshot_id and w.queue = q.queue
inner join scheduling as g on w.snapshot_id = g.snapshot_id
left join _array_room as t on w.snapshot_id = t.snapshot_id and w.job_id = t.job_id
left join qos as o on w.snapshot_id = o.snapshot_id and j.qos = o.qos
left join _default_accounts as m on j.snapshot_id = m.snapshot_id and j.user_name = m.user_name;

-- One row per node, as the play-forward needs it. What is not known counts as none.
-- It is kept for any `user_name` or `account` until its jobs end.
create view _queue_room as
select
    n.snapshot_id,
    n.node,
    n.out_cause is null as is_up,
    coalesce(n.weight, 0) as weight,
    n.labels,
    k.kinds,
    n.is_planned,
    (n.snapshot_id, n.node) in (select (r.snapshot_id, r.node) from node_resources as r where r.free_with_accelerator > 0) as has_shares,
    coalesce(n.owner_name, t.user_name) as user_name,
    t.account,
    epoch(n.freed_at) as freed,
    coalesce(n.cpus_total, 0) as cpus,
    if(n.is_memory_enforced, coalesce(n.memory_total_bytes, 0)::double, 'infinity') as memory,
    coalesce(n.accelerators_total, 0) as accelerators,
    coalesce(n.cpus_allocated, 0) as cpus_held,
    coalesce(n.memory_allocated_bytes, 0) as memory_held,
    coalesce(n.accelerators_allocated, 0) as accelerators_held
from nodes as n
left join (
    select
        snapshot_id,
        node,
        list(kind) as kinds
    from accelerators
    group by snapshot_id, node
) as k on n.snapshot_id = k.snapshot_id and n.node = k.node
left join (
    select snapshot_id, hosts[1] as node, min(users[1]) as user_name, min(accounts[1]) as account from access_rules
    where outcome = 'waits'
    group by all
) as t on n.snapshot_id = t.snapshot_id and n.node = t.node;

-- One row per running job and node: what comes free there at the job's time limit, and who may take it sooner.
create view _queue_releases as
select
    a.snapshot_id,
    a.job_id,
    a.node,
    j.queue,
    j.user_name,
    coalesce(epoch(j.ends_at), 'infinity') as ends,
    coalesce(a.cpus, 0) as cpus,
    coalesce(a.memory_bytes, 0) as memory,
    coalesce(a.accelerators, 0) as accelerators,
    if(j.is_preemptible, q.priority_tier, null) as preemptible_tier,
    if(j.is_preemptible, j.qos, null) as preemptible_qos
from allocations as a
inner join jobs as j on a.snapshot_id = j.snapshot_id and a.job_id = j.job_id
left join queues as q on j.snapshot_id = q.snapshot_id and j.queue = q.queue;

-- One row per queue, with its nodes, and its cap on the CPUs of any of them.
create view _queue_members as
select snapshot_id, queue, list(node) as nodes, map_from_entries(list((node, cpus_limit)) filter (where cpus_limit is not null)) as caps
from queue_nodes
group by snapshot_id, queue;

-- One row per reservation.
create view _queue_reservations as
select
    snapshot_id,
    reservation,
    nodes,
    coalesce(epoch(starts_at), 0) as starts,
    coalesce(epoch(ends_at), 'infinity') as ends,
    cpus_per_node is null as is_whole,
    is_magnetic,
    allows_other_nodes
from reservations;

-- One row per licence, with what running jobs hold of it.
create view _license_pools as
select
    l.snapshot_id, l.resource, l.amount as total,
    list({ ends: coalesce(epoch(j.ends_at), 'infinity'), amount: j.resources[l.resource] }) filter (where j.job_id is not null) as running
from limits as l
left join jobs as j on l.snapshot_id = j.snapshot_id and j.state = 'running' and j.resources[l.resource] > 0
where l.limit_id = l.resource and l.amount is not null
group by l.snapshot_id, l.resource, l.amount;
