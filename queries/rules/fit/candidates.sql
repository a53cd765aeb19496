-- One row per way that is worth fitting, with the job as its queue would hold it.
-- A search keeps the sixty likeliest ways that the lists admit, or else the one likeliest.
-- @stage
create view _candidates as
with kept as (
    select * from _way_access
    qualify
        row_number() over (partition by snapshot_id, row_id order by is_listed is false, departures, way_id)
        <= if(is_listed is false, 1, 60)
),

asked as (
    select
        w.*,
        r.* exclude (row_id, queue, account, qos, reservation, traits, is_search),
        q.* exclude (snapshot_id, queue, sharing, rejects_over_limit),
        q.queue is not null as is_known_queue,
        if(r.any_machine, '', w.queue) as pool,
        case when 'node' in (r.sharing, q.sharing) then 'node' when 'user' in (r.sharing, q.sharing) then 'user' end
            as keeps,
        coalesce(q.rejects_over_limit, false) or coalesce(o.rejects_over_limit, false) as rejects_over_limit,
        {
            job_id: r.job_id, tier: q.priority_tier, priority: coalesce(j.priority, o.least_priority, 0),
            submitted_at: j.submitted_at
        } as standing,
        coalesce(o.preempts, []) as preempts,
        coalesce(o.usage_factor, 1) as usage_factor,
        r.accelerators_per_node + r.accelerators_per_task + r.accelerators_per_job > 0 as wants_accelerators,
        coalesce(
            r.memory_per_node_bytes, r.memory_per_cpu_bytes, r.memory_per_task_bytes, r.memory_per_accelerator_bytes
        ) is not null as names_memory
    from kept as w
    inner join _requests as r on w.row_id = r.row_id
    left join queues as q on w.snapshot_id = q.snapshot_id and w.queue = q.queue
    left join qos as o on w.snapshot_id = o.snapshot_id and w.qos = o.qos
    left join jobs as j on w.snapshot_id = j.snapshot_id and r.job_id = j.job_id
),

defaulted as (
    select
        *,
        if(names_memory, memory_per_accelerator_bytes, if(wants_accelerators, default_memory_per_accelerator_bytes, null))
            as accelerator_memory,
        if(names_memory or accelerator_memory > 0, memory_per_node_bytes, default_memory_per_node_bytes)
            as node_memory,
        if(names_memory or accelerator_memory > 0, memory_per_cpu_bytes, default_memory_per_cpu_bytes)
            as cpu_memory,
        -- Asking more memory per CPU than the queue allows multiplies the CPUs instead.
        greatest(ceil(cpu_memory / max_memory_per_cpu_bytes), 1) as cpu_factor,
        coalesce(cpus_per_accelerator, if(cpus_per_task is null, default_cpus_per_accelerator, null), 0)
            as accelerator_cpus,
        coalesce(max_nodes > nodes, false) as is_range,
        -- A queue that does not refuse a range for its low end raises that end to its own least.
        len(queues) < 2 and (
            nodes is null or (is_range and when_outgrown = 'stuck' and least(max_nodes, tasks) >= default_min_nodes)
        ) as takes_queues_least,
        greatest(
            nodes, if(takes_queues_least, default_min_nodes, null), len(required_nodes), 1,
            if(nodes is null, ceil(tasks / tasks_per_node), null)
        ) as min_nodes,
        greatest(min_nodes, case
            when coalesce(max_nodes, nodes) is not null then least(coalesce(max_nodes, nodes), tasks)
            when tasks_per_node is null
                then least(coalesce(tasks, greatest(accelerators_per_job, 1)), default_max_nodes)
        end) as most_nodes,
        -- A job's accelerators are at least one on each machine, and all on it if there is only one.
        greatest(accelerators_per_node, if(most_nodes = 1, accelerators_per_job, sign(accelerators_per_job)))
            as node_accelerators
    from asked
)

select
    * exclude (accelerator_memory, node_memory, cpu_memory),
    greatest(coalesce(tasks, tasks_per_node * min_nodes), min_nodes) as task_count,
    coalesce(tasks_per_node, 1) as least_tasks,
    coalesce(tasks_per_node, tasks, 1) as most_tasks,
    greatest(coalesce(cpus_per_task, 1) * cpu_factor, accelerator_cpus * accelerators_per_task) as task_cpus,
    accelerator_cpus * node_accelerators as node_cpus,
    coalesce(node_memory = 0, false) as takes_all_memory,
    coalesce(node_memory, 0) + coalesce(accelerator_memory, 0) * node_accelerators as node_memory,
    coalesce(cpu_memory / cpu_factor, 0) as cpu_memory,
    coalesce(accelerator_memory, 0) as accelerator_memory,
    coalesce(memory_per_task_bytes, 0) + coalesce(accelerator_memory, 0) * accelerators_per_task as task_memory,
    coalesce('accelerators:' || accelerator_kind, 'accelerators') as accelerator_resource
from defaulted;

-- One row per candidate and limit whose scope takes it in. Of rivals, only those of the lowest rank count.
-- Limits on machines are settled machine by machine, in _host_caps.
-- @stage
create view _bound_limits as
with mine as (
    select
        l.*,
        (me.user_name is null and (l.users is not null or l.per_user))
        or (me.all_groups is null and me.limit_groups is null and (l.groups is not null or l.per_group)) as is_scope_unknown
    from _scoped_limits as l
    inner join _me as me on l.snapshot_id = me.snapshot_id
    where l.is_enforced and (is_scope_unknown or _binds_user(l.scope, me.user_name, me.limit_groups))
),

matched as (
    select
        c.way_id,
        l.* exclude (
            rank, scope, users, users_excluded, groups, groups_excluded, accounts, accounts_excluded, queues,
            queues_excluded, qos, qos_excluded, traits, traits_excluded, attached_queues, attached_rank
        ),
        l.users is not null or l.groups is not null as names_users,
        l.queues is not null and l.users is null and l.accounts is null as is_queues_own,
        _rank(l.scope, c.queue, c.qos) as rank,
        if(l.per_user, c.user_name, null) as counted_user,
        if(l.per_account, c.account, null) as counted_account,
        if(l.per_queue, c.queue, null) as counted_queue,
        unnest(_counted_groups(l.scope, c.limit_groups)) as counted_group
    from _candidates as c
    inner join mine as l on c.snapshot_id = l.snapshot_id
    where
        _binds_work(l.scope, c.account, c.queue, c.qos)
        and list_has_all(c.traits, l.traits) and not list_has_any(c.traits, l.traits_excluded)
)

select * from matched
qualify rank <= coalesce(
    min(rank) filter (where not is_by_host and not is_scope_unknown) over (partition by way_id, coalesce(precedence_group, limit_id)), rank
);

-- One row per candidate: the time that it would be given; null for no limit.
create view _walltimes as
select
    c.way_id,
    coalesce(c.walltime_seconds, least(c.default_walltime_seconds, min(l.amount)))::bigint as seconds
from _candidates as c
left join _bound_limits as l
    on c.way_id = l.way_id and l.resource = 'walltime_seconds' and l.measure = 'job' and not l.is_by_host
group by c.way_id, c.walltime_seconds, c.default_walltime_seconds;

-- Whether a waiting job goes before a candidate. A new job is taken to have the least priority that it can.
create macro _is_ahead(other, own) as
coalesce(other.job_id != own.job_id, true)
and case
    when other.tier != own.tier then other.tier > own.tier
    when other.priority != own.priority then other.priority > own.priority
    else coalesce(other.submitted_at <= own.submitted_at, true)
end;

-- One row per waiting job and queue that it names, with the queue's tier.
create view _waiting as
select
    j.*,
    q.priority_tier as tier,
    { job_id: j.job_id, tier: q.priority_tier, priority: j.priority, submitted_at: j.submitted_at } as standing
from (
    select * replace (unnest(string_split(queue, ',')) as queue) from jobs
    where state = 'pending'
) as j
inner join queues as q on j.snapshot_id = q.snapshot_id and j.queue = q.queue;
