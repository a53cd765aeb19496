-- What is left of an amount; null if either is unknown.
create macro _free(total, allocated) as
if(total - allocated < 0, 0, total - allocated);

-- One row per waiting array with a throttle (%N): how many more of its tasks may run.
create view _array_room as
with running as (
    select snapshot_id, split_part(job_id, '_', 1) as array_id, count(*) as tasks from jobs
    where state = 'running' and contains(job_id, '_')
    group by all
)

select j.snapshot_id, j.job_id, _free(j.max_running, coalesce(r.tasks, 0)) as tasks from jobs as j
left join running as r on j.snapshot_id = r.snapshot_id and split_part(j.job_id, '_', 1) = r.array_id
where j.state != 'running' and j.max_running is not null;

-- One row per node: what no job holds.
create view _node_room as
select
    snapshot_id, node,
    round(_free(cpus_total, cpus_allocated), 3) as cpus_free,
    _free(memory_total_bytes, memory_allocated_bytes) as memory_free,
    _free(accelerators_total, accelerators_allocated) as accelerators_free
from nodes;

-- The sum of the amounts that are known; null if that is 0 and some are not.
create macro _known_sum(amount) as
if(sum(amount) = 0 and count(amount) < count(*), null, sum(amount));

-- One row per node: whether a queue that starts jobs leads to it (null if not known), and what closes it to new jobs.
create view _node_openness as
with reach as (
    select
        p.snapshot_id,
        p.node,
        case
            when bool_or(p.out_cause is null and q.usable) then true
            when not bool_or(p.out_cause is null and q.usable is null) then false
        end as is_reachable,
        if(bool_and(p.out_cause is not null), min(p.out_cause), null) as out_cause
    from queue_nodes as p
    inner join _queue_state as q on p.snapshot_id = q.snapshot_id and p.queue = q.queue
    group by p.snapshot_id, p.node
),

booked as (
    select
        r.snapshot_id, r.node,
        sum(coalesce(b.cpus, r.cpus_per_node, 'infinity')) as cpus, sum(b.accelerators) as accelerators
    from _reserved_nodes as r
    left join booked_shares as b on r.snapshot_id = b.snapshot_id and r.reservation = b.reservation and r.node = b.node
    where r.is_active
    group by r.snapshot_id, r.node
)

select
    n.snapshot_id, n.node, n.cpus_total, n.cpus_allocated, n.memory_total_bytes, n.accelerators_total, n.accelerators_allocated,
    coalesce(n.out_cause, r.out_cause) is null as is_schedulable,
    f.cpus_free, f.memory_free, f.accelerators_free,
    coalesce(b.cpus, 0) as cpus_booked, coalesce(b.accelerators, 0) as accelerators_booked,
    coalesce(n.cpus_kept_free, 0) as cpus_kept,
    -- With no queue listing, nothing says whether a job can get here.
    if(r.node is null, if(g.snapshot_id is null, false, null), r.is_reachable) as is_reachable,
    case
        when not is_schedulable then coalesce(n.out_cause, r.out_cause)
        when r.node is null and g.snapshot_id is null then 'no queue'
        when not r.is_reachable then 'closed queue'
        when b.cpus >= n.cpus_total or (n.is_reserved and b.cpus is null) then 'reserved'
        when len(n.taints) > 0 then 'tainted'
        when n.is_held_whole then 'held whole'
        when n.is_changing_power then 'powering'
        -- As sinfo's idle~ and mixed-, where no listing says for how long.
        when n.doubt is not null and n.is_asleep then 'asleep'
        when n.doubt is not null and n.is_planned then 'planned'
        when n.is_memory_enforced and n.memory_total_bytes > 0 and memory_free < 1048576 then 'no memory'
        when cpus_free = 0 then 'no cores'
    end as closed_by
from nodes as n
inner join _node_room as f on n.snapshot_id = f.snapshot_id and n.node = f.node
left join reach as r on n.snapshot_id = r.snapshot_id and n.node = r.node
left join booked as b on n.snapshot_id = b.snapshot_id and n.node = b.node
left join (
    select distinct snapshot_id from gaps
    where fact = 'queues'
) as g on n.snapshot_id = g.snapshot_id;

-- One row per node: what it advertises as free, what a new job could be given, and why they differ.
-- The causes are those of nodes.out_cause, and: no queue, closed queue, reserved, tainted, held whole,
-- powering, asleep, planned, no memory, no cores, kept for GPUs.
-- @stable snapshot_id node is_schedulable cpus_total cpus_free_advertised effective_free_cpus
-- @stable memory_total_bytes memory_free_bytes accelerators_total accelerators_free_advertised
-- @stable effective_free_accelerators stranded_cause
-- @column snapshot_id The capture.
-- @column node The node.
-- @column is_schedulable Whether the node itself takes jobs.
-- @column is_idle Whether nothing is allocated on it.
-- @column cpus_total CPUs that jobs can be given.
-- @column cpus_allocated CPUs that jobs hold.
-- @column cpus_free_advertised CPUs that no job holds.
-- @column effective_free_cpus Those that a new job could be given; null if unknown.
-- @column memory_total_bytes Memory that jobs can be given.
-- @column memory_free_bytes Memory that no job holds.
-- @column accelerators_total Accelerators installed.
-- @column accelerators_allocated Accelerators that jobs hold.
-- @column accelerators_free_advertised Accelerators that no job holds.
-- @column effective_free_accelerators Those that a new job could be given; null if unknown.
-- @column stranded_cause Why less is usable than is advertised; null if nothing is stranded.
-- @column slices_total How many of the accelerators are slices of cards: MIG instances, virtual GPUs, time slices.
-- @column slices_allocated Slices that jobs hold.
-- @column slices_free_advertised Slices that no job holds.
-- @column effective_free_slices Those that a new job could be given.
-- @stage
create view node_capacity as
select
    snapshot_id,
    node,
    is_schedulable,
    cpus_allocated = 0 and coalesce(accelerators_allocated, 0) = 0 as is_idle,
    cpus_total,
    cpus_allocated,
    cpus_free as cpus_free_advertised,
    case when closed_by is not null then 0 when is_reachable then _free(cpus_free, cpus_booked + cpus_kept) end
        as effective_free_cpus,
    memory_total_bytes,
    memory_free as memory_free_bytes,
    accelerators_total,
    accelerators_allocated,
    accelerators_free as accelerators_free_advertised,
    case
        when closed_by is not null or accelerators_total = 0 then 0
        when is_reachable and (cpus_free is not null or cpus_total is null) then _free(accelerators_free, accelerators_booked)::integer
    end as effective_free_accelerators,
    case
        when cpus_free > effective_free_cpus or accelerators_free > effective_free_accelerators
            then coalesce(closed_by, if(cpus_booked + accelerators_booked > 0, 'reserved', 'kept for GPUs'))
    end as stranded_cause,
    coalesce(s.total, 0) as slices_total, if(s.node is null, 0, s.allocated) as slices_allocated,
    _free(slices_total, slices_allocated) as slices_free_advertised,
    if(effective_free_accelerators is null and slices_total > 0, null, least(slices_free_advertised, effective_free_accelerators))
        as effective_free_slices
from _node_openness
left join _node_slices as s using (snapshot_id, node);

-- One row per queue and node: the same figures, as that queue can use them.
create view _pair_capacity as
select
    p.queue,
    p.out_cause is null and n.is_schedulable as is_open,
    not q.usable or not is_open or q.needs_reservation or len(p.taints) > 0 or (q.sharing = 'node' and not n.is_idle) as is_closed,
    case
        when is_closed or n.effective_free_cpus = 0 then 0
        when q.usable and n.effective_free_cpus is not null
            then least(n.effective_free_cpus, _free(p.cpus_limit, p.cpus_used))
    end as cpus_usable,
    case
        when is_closed or (cpus_usable = 0 and n.stranded_cause is distinct from 'kept for GPUs') then 0
        when q.usable then n.effective_free_accelerators
    end as accelerators_usable,
    -- An idle node has room, even where its size is not listed.
    coalesce(cpus_usable > 0, nullif(q.usable and n.is_idle, false)) as has_room,
    n.snapshot_id, n.node, n.is_idle, n.cpus_total, n.cpus_allocated, n.cpus_free_advertised, n.effective_free_cpus,
    n.memory_free_bytes, n.accelerators_total, n.accelerators_allocated, n.accelerators_free_advertised,
    n.effective_free_accelerators, n.stranded_cause, n.slices_total, n.slices_allocated, n.slices_free_advertised,
    n.effective_free_slices
from queue_nodes as p
inner join _queue_state as q on p.snapshot_id = q.snapshot_id and p.queue = q.queue
inner join node_capacity as n on p.snapshot_id = n.snapshot_id and p.node = n.node;

-- One row per queue: its nodes' figures summed. A node counts in every queue that it is in.
-- @stable snapshot_id queue usable nodes nodes_schedulable idle_nodes_advertised effective_free_nodes
-- @stable nodes_with_room cpus_total cpus_free_advertised effective_free_cpus accelerators_total
-- @stable accelerators_free_advertised effective_free_accelerators
-- @column snapshot_id The capture.
-- @column queue The queue.
-- @column usable Whether it can start anything; null if its state is not known.
-- @column nodes Its nodes. Where none is listed, the count that it declares, and the other figures are null.
-- @column nodes_schedulable Those that take jobs.
-- @column idle_nodes_advertised Those that take jobs and hold none.
-- @column effective_free_nodes Idle nodes that a job could be given through this queue.
-- @column nodes_with_room Nodes with any usable CPU.
-- @column cpus_total CPUs in its nodes.
-- @column cpus_allocated CPUs that jobs of any queue hold there.
-- @column cpus_free_advertised CPUs that no job holds.
-- @column effective_free_cpus Those that a job could be given through this queue; null if unknown.
-- @column accelerators_total Accelerators in its nodes.
-- @column accelerators_allocated Accelerators that jobs hold.
-- @column accelerators_free_advertised Accelerators that no job holds.
-- @column effective_free_accelerators Those that a job could be given through this queue; null if unknown.
-- @column slices_total How many of the accelerators are slices of cards: MIG instances, virtual GPUs, time slices.
-- @column slices_allocated Slices that jobs hold.
-- @column slices_free_advertised Slices that no job holds.
-- @column effective_free_slices Those that a new job could be given.
-- @stage
create view queue_capacity as
select
    q.snapshot_id,
    q.queue,
    q.usable,
    coalesce(nullif(count(p.node), 0), if(q.is_node_list_partial, q.nodes_declared, 0)) as nodes,
    sum(coalesce(p.is_open::int, e.amount))::bigint as nodes_schedulable,
    _known_sum(if(p.node is null, e.amount, (p.is_open and p.is_idle)::int))::bigint as idle_nodes_advertised,
    _known_sum(if(p.node is null, e.amount, (p.is_idle and p.has_room)::int))::bigint as effective_free_nodes,
    _known_sum(if(p.node is null, e.amount, p.has_room::int))::bigint as nodes_with_room,
    coalesce(round(sum(coalesce(p.cpus_total, e.amount)), 3), q.cpus_declared) as cpus_total,
    round(_known_sum(coalesce(p.cpus_allocated, e.amount)), 3) as cpus_allocated,
    round(_known_sum(coalesce(p.cpus_free_advertised, e.amount)), 3) as cpus_free_advertised,
    round(_known_sum(coalesce(p.cpus_usable, e.amount)), 3) as effective_free_cpus,
    sum(coalesce(p.accelerators_total, e.amount))::bigint as accelerators_total,
    sum(coalesce(p.accelerators_allocated, e.amount))::bigint as accelerators_allocated,
    sum(coalesce(p.accelerators_free_advertised, e.amount))::bigint as accelerators_free_advertised,
    _known_sum(coalesce(p.accelerators_usable, e.amount))::bigint as effective_free_accelerators,
    sum(p.slices_total)::bigint as slices_total, sum(p.slices_allocated)::bigint as slices_allocated,
    sum(p.slices_free_advertised)::bigint as slices_free_advertised,
    sum(least(p.effective_free_slices, p.accelerators_usable))::bigint as effective_free_slices
from _queue_state as q
left join _pair_capacity as p on q.snapshot_id = p.snapshot_id and q.queue = p.queue
-- A queue without nodes has nothing, unless they are only not listed.
left join (select 0 as amount) as e on p.node is null and not q.is_node_list_partial
group by q.snapshot_id, q.queue, q.usable, q.is_node_list_partial, q.nodes_declared, q.cpus_declared;

-- One row per queue: the most that it could give, where its state is not known.
create view _queue_at_most as
select
    snapshot_id,
    queue,
    count(*) filter (where is_idle and has_room is not false) as free_nodes_at_most,
    round(_known_sum(coalesce(cpus_usable, cpus_free_advertised)), 3) as free_cpus_at_most,
    _known_sum(coalesce(accelerators_usable, accelerators_free_advertised))::bigint as free_accelerators_at_most
from _pair_capacity
group by snapshot_id, queue;

-- One row per cause: capacity that is advertised as free and that no job can be given.
-- @stable snapshot_id cause nodes cpus accelerators
-- @column snapshot_id The capture.
-- @column cause As in node_capacity.stranded_cause.
-- @column nodes Nodes with something stranded.
-- @column cpus Stranded CPUs.
-- @column accelerators Stranded accelerators.
-- @column slices How many of those are slices of cards.
create view stranded_capacity as
select
    snapshot_id,
    stranded_cause as cause,
    count(*) as nodes,
    round(coalesce(sum(cpus_free_advertised - effective_free_cpus), 0), 3) as cpus,
    coalesce(sum(accelerators_free_advertised - effective_free_accelerators), 0)::bigint as accelerators,
    coalesce(sum(slices_free_advertised - effective_free_slices), 0)::bigint as slices
from node_capacity
where stranded_cause is not null
group by snapshot_id, stranded_cause;
