-- One row per request: how many nodes it is spread over.
create view _node_counts as
select
    r.row_id,
    coalesce(r.max_nodes > r.nodes, false) as is_range,
    greatest(
        r.nodes, r.required_count, 1,
        if(r.nodes is null, ceil(r.tasks / r.tasks_per_node), null),
        case
            -- Of a list of partitions, the least MinNodes counts.
            when r.nodes is null and len(r.queues) > 1
                then min(q.default_min_nodes) filter (where q.accepts_jobs) over (partition by r.snapshot_id, r.request_id, r.spelling_id)
            when len(r.queues) > 1 then null
            when r.nodes is null then q.default_min_nodes
            -- With MinNodes=2, -N 1-4 becomes 2-4.
            when is_range and q.starts_jobs and least(r.max_nodes, r.tasks) >= q.default_min_nodes then q.default_min_nodes
        end
    ) as min_nodes,
    case
        when coalesce(r.max_nodes, r.nodes) is not null then least(coalesce(r.max_nodes, r.nodes), r.tasks)
        -- Accelerators for the whole job can take it to more nodes than its tasks fill.
        when r.tasks_per_node is null or r.tasks is null or r.accelerators_per_job > 0
            then least(coalesce(r.tasks, greatest(r.accelerators_per_job, 1)), q.default_max_nodes)
    end as max_nodes
from _requests as r
left join queues as q on r.snapshot_id = q.snapshot_id and r.queue = q.queue;

-- One row per request: the job as its queue would hold it, defaults included. Memory is in bytes.
-- `pool` names the nodes that it may get: its queue's, or all for the empty name.
-- @stage
create view _shapes as
with defaulted as (
    select
        r.row_id, r.snapshot_id, r.queue, r.tasks, r.tasks_per_node, r.cpus_per_task, r.memory_per_task_bytes,
        r.accelerators_per_node, r.accelerators_per_task, r.accelerators_per_job, r.accelerator_kind, r.takes_whole_cores,
        r.min_cpus_per_node, r.gets_whole_tasks, r.all_memory_bytes, n.is_range, n.min_nodes, q.max_memory_per_cpu_bytes,
        least(n.min_nodes, r.counted_nodes) as counted_nodes, if(r.any_machine, '', r.queue) as pool,
        case when 'node' in (r.sharing, q.sharing) then 'node' when 'user' in (r.sharing, q.sharing) then 'user' else 'shared' end
            as sharing,
        -- Such a job keeps off others' nodes even where it could preempt them, and even if it takes whole nodes.
        'user' in (r.sharing, q.sharing) as is_sole_user,
        greatest(n.min_nodes, n.max_nodes) as max_nodes,
        r.accelerators_per_node + r.accelerators_per_task + r.accelerators_per_job > 0 as wants_accelerators,
        coalesce(r.memory_per_node_bytes, r.memory_per_cpu_bytes, r.memory_per_task_bytes, r.memory_per_accelerator_bytes)
        is not null as names_memory,
        case when names_memory then r.memory_per_accelerator_bytes when wants_accelerators then q.default_memory_per_accelerator_bytes end
            as per_accelerator,
        if(wants_accelerators and r.holds_memory, _memory_beside_card(r, q), null) as memory_beside_card,
        names_memory or per_accelerator > 0 as has_memory,
        if(has_memory, r.memory_per_node_bytes, q.default_memory_per_node_bytes) as per_node,
        if(has_memory, r.memory_per_cpu_bytes, q.default_memory_per_cpu_bytes) as per_cpu,
        coalesce(r.cpus_per_accelerator, if(r.cpus_per_task is null, q.default_cpus_per_accelerator, null), 0) as accelerator_cpus
    from _requests as r
    inner join _node_counts as n on r.row_id = n.row_id
    left join queues as q on r.snapshot_id = q.snapshot_id and r.queue = q.queue
)

select
    row_id, snapshot_id, queue, pool, sharing, is_sole_user, is_range, min_nodes, max_nodes, counted_nodes, takes_whole_cores,
    max_memory_per_cpu_bytes,
    wants_accelerators, accelerator_kind, accelerators_per_node, accelerators_per_task, accelerators_per_job, accelerator_cpus,
    greatest(coalesce(tasks, tasks_per_node * min_nodes), min_nodes) as task_count,
    coalesce(tasks_per_node, 1) as least_tasks,
    coalesce(tasks_per_node, tasks, 1) as most_tasks,
    -- A job's accelerators are at least one on each node, and all on it if there is only one.
    greatest(accelerators_per_node, if(max_nodes = 1, accelerators_per_job, sign(accelerators_per_job))) as node_accelerators,
    -- Asking more memory per CPU than the queue allows multiplies the CPUs instead.
    greatest(ceil(per_cpu / max_memory_per_cpu_bytes), 1) as cpu_factor,
    -- The CPUs that a node's memory then needs are shared out among its tasks, rounded up.
    ceil(coalesce(all_memory_bytes, per_node) / max_memory_per_cpu_bytes) as memory_cpus, gets_whole_tasks,
    greatest(coalesce(cpus_per_task, 1) * cpu_factor, accelerator_cpus * accelerators_per_task, ceil(memory_cpus / tasks_per_node))
        as task_cpus,
    greatest(accelerator_cpus * node_accelerators, min_cpus_per_node) as node_cpus,
    coalesce(per_node = 0, false) as takes_all_memory, all_memory_bytes, memory_beside_card,
    -- A job that takes a whole node gets the memory for every accelerator in it.
    coalesce(if(sharing = 'node', 0, per_accelerator), 0) as accelerator_memory,
    coalesce(if(sharing = 'node', per_accelerator, 0), 0) as installed_accelerator_memory,
    coalesce(per_node, 0) + accelerator_memory * node_accelerators as node_memory,
    coalesce(per_cpu / cpu_factor, 0) as cpu_memory,
    coalesce(memory_per_task_bytes, 0) + accelerator_memory * accelerators_per_task as task_memory
from defaulted;

-- One row per candidate: all that its account and QOS mean to placement. Candidates that differ in nothing else are
-- placed once: `fit_id` is the first of those that the same nodes suit, and `placement_id` the first of those that
-- also have the same time limit and the same jobs before them.
-- @stage
create view _placement_keys as
with terms as (
    select
        c.candidate_id, c.snapshot_id, c.row_id, c.policy_id,
        -- Where the passes are played, the jobs ahead are reckoned with after placement.
        if(g.snapshot_id is null, l.jobs_before, 0) as jobs_before,
        _shortest_seconds(r, g, c.qos) as shortest_seconds,
        coalesce(o.preempts, []) as preempts,
        if(b.has_host_rules, c.policy_id, null) as host_policy_id,
        if(r.max_nodes > r.nodes or r.spread_nodes > 0, b.max_nodes, null) as node_limit,
        _submitted_walltime(r, q, b, _cpus_at_submission(r, s, t.cpus_asked)::bigint, w) as submitted_seconds,
        _counts_as_endless(r, q, submitted_seconds) as is_endless,
        coalesce(
            r.walltime_seconds, submitted_seconds, least(if(is_endless, null, q.default_walltime_seconds), b.max_walltime_seconds)
        ) as walltime_seconds
    from _candidates as c
    inner join _requests as r on c.row_id = r.row_id
    inner join _shapes as s on c.row_id = s.row_id
    inner join _totals_asked as t on c.row_id = t.row_id
    inner join _places_in_line as l on c.candidate_id = l.candidate_id
    left join _policy_bounds as b on c.policy_id = b.policy_id
    left join _times_of_lists as w on c.candidate_id = w.candidate_id
    left join queues as q on c.snapshot_id = q.snapshot_id and c.queue = q.queue
    left join qos as o on c.snapshot_id = o.snapshot_id and c.qos = o.qos
    left join scheduling as g on c.snapshot_id = g.snapshot_id
)

select
    candidate_id, snapshot_id, row_id, policy_id, preempts, host_policy_id, node_limit, walltime_seconds, jobs_before, is_endless,
    shortest_seconds,
    min(candidate_id) over (partition by hash(row_id, preempts, host_policy_id, node_limit)) as fit_id,
    min(candidate_id) over (
        partition by hash(row_id, preempts, host_policy_id, node_limit, walltime_seconds, shortest_seconds, jobs_before, is_endless)
    ) as placement_id
from terms;

-- One row per fit_id.
create view _distinct_fits as
select fit_id, snapshot_id, row_id, preempts, host_policy_id, node_limit from _placement_keys
where candidate_id = fit_id;

-- One row per placement_id.
create view _distinct_placements as
select placement_id, fit_id, snapshot_id, row_id, walltime_seconds, jobs_before from _placement_keys
where candidate_id = placement_id;

-- The checks at submission see the CPUs of a job's tasks, and none that come with memory, DefCpuPerGPU or --mincpus.
create macro _cpus_at_submission(r, s, cpus_asked) as
if(
    greatest(s.max_memory_per_cpu_bytes, s.accelerator_cpus, s.node_cpus) > 0,
    s.task_count * coalesce(r.written_task_cpus, r.cpus_per_task, 1), cpus_asked
);

-- One row per request: what it asks for in all, before it is placed.
create view _totals_asked as
select
    row_id, min_nodes, accelerator_kind,
    greatest(task_count * task_cpus, node_cpus * counted_nodes, accelerator_cpus * accelerators_per_job) as cpus_asked,
    node_memory * counted_nodes + task_memory * task_count + cpu_memory * cpus_asked
    + accelerator_memory * greatest(accelerators_per_job - node_accelerators * counted_nodes, 0) as memory_asked,
    greatest(accelerators_per_node * counted_nodes + accelerators_per_task * task_count, accelerators_per_job) as accelerators_asked
from _shapes;
