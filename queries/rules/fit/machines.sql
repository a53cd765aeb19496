-- One row per class of machines in a queue that no rule can tell apart, so that fitting does not grow with nodes.
-- @stage
create view _classes as
with windows as (
    select
        snapshot_id,
        node,
        reservation,
        null as job_id,
        starts_at,
        ends_at,
        cpus_per_node as cpus,
        is_maintenance,
        null as tier,
        null as priority,
        null as submitted_at
    from _reserved_nodes
    union all
    select
        snapshot_id,
        unnest(planned_nodes) as node,
        null as reservation,
        job_id,
        expected_start_at as starts_at,
        expected_start_at + to_seconds(walltime_seconds) as ends_at,
        null as cpus,
        false as is_maintenance,
        tier,
        priority,
        submitted_at
    from _waiting
    where expected_start_at is not null
),

kept as (
    select
        snapshot_id,
        node,
        list_sort(list({
            starts_at: starts_at, ends_at: ends_at, reservation: reservation, job_id: job_id, cpus: cpus,
            is_maintenance: is_maintenance, tier: tier, priority: priority, submitted_at: submitted_at
        })) as windows
    from windows
    group by snapshot_id, node
),

yielding as (
    select
        a.snapshot_id,
        a.node,
        list_sort(list({
            tier: q.priority_tier, qos: j.qos, cpus: a.cpus, memory: a.memory_bytes, accelerators: a.accelerators
        })) as preemptible
    from allocations as a
    inner join jobs as j on a.snapshot_id = j.snapshot_id and a.job_id = j.job_id
    inner join queues as q on j.snapshot_id = q.snapshot_id and j.queue = q.queue
    where j.is_preemptible
    group by a.snapshot_id, a.node
),

-- Only a job that wants a machine to its user cares who else is on it.
own_use as (
    select
        a.snapshot_id,
        a.node,
        sum(a.cpus) as cpus
    from allocations as a
    inner join jobs as j on a.snapshot_id = j.snapshot_id and a.job_id = j.job_id
    inner join _viewer as v on j.user_name = v.user_name
    group by a.snapshot_id, a.node
),

cards as (
    select
        snapshot_id,
        node,
        list_sort(list({
            kind: kind, model: model, capabilities: capabilities, memory_bytes: memory_bytes,
            is_generic: is_generic, total: total, free: _free(total, allocated)
        })) as cards
    from node_accelerators
    group by snapshot_id, node
),

others as (
    select
        snapshot_id,
        node,
        list_sort(list({ resource: resource, total: total, free: _free(total, allocated) })) as resources
    from (
        select * from node_resources
        union all by name
        select
            snapshot_id,
            node,
            'accelerators:' || kind as resource,
            total,
            allocated
        from accelerators
    ) as counted
    where resource in (select unnest(_requests.demands).resource from _requests)
    group by snapshot_id, node
),

named as (
    select
        list_distinct(flatten(list(list_concat(required_nodes, only_nodes, excluded_nodes)))) as nodes,
        list_distinct(flatten(flatten(list(list_transform(flatten(selector), lambda clause: clause.any_of)))))
            as labels
    from _requests
),

-- The empty name stands for every machine.
pools as (
    select * from queue_nodes
    where queue in (select _requests.queue from _requests)
    union all by name
    select
        snapshot_id,
        '' as queue,
        node
    from nodes
    where (select bool_or(_requests.any_machine) from _requests)
),

singled_out as (
    select snapshot_id from _bound_limits
    where is_by_host
    union
    select snapshot_id from access_rules
    where hosts is not null
)

select
    row_number() over () as class_id,
    *
from (
    select
        p.snapshot_id,
        p.queue,
        if(s.snapshot_id is not null or n.node in (select unnest(wanted.nodes) from named as wanted), n.node, null) as node,
        coalesce(n.out_cause, p.out_cause) as out_cause,
        n.cpus_total,
        round(_free(n.cpus_total, n.cpus_allocated), 3) as cpus_free,
        n.cpu_step,
        p.cpus_limit,
        p.cpus_used,
        p.max_walltime_seconds,
        n.memory_total_bytes as memory_total,
        if(n.is_memory_enforced, _free(n.memory_total_bytes, n.memory_allocated_bytes), n.memory_total_bytes)
            as memory_free,
        n.accelerators_total,
        _free(n.accelerators_total, n.accelerators_allocated) as accelerators_free,
        list_filter(list_concat(n.labels, p.labels), lambda label: list_contains(named.labels, label)) as labels,
        list_concat(n.taints, p.taints) as taints,
        n.is_held_whole,
        n.owner_name,
        n.cpus_allocated > coalesce(u.cpus, 0) as has_other_users,
        n.doubt,
        n.is_asleep,
        n.is_planned,
        n.is_reserved,
        coalesce(k.windows, []) as windows,
        coalesce(y.preemptible, []) as preemptible,
        coalesce(c.cards, []) as cards,
        coalesce(o.resources, []) as resources,
        count(*) as node_count,
        list(n.node) as nodes
    from pools as p
    inner join nodes as n on p.snapshot_id = n.snapshot_id and p.node = n.node
    cross join named
    left join singled_out as s on n.snapshot_id = s.snapshot_id
    left join kept as k on n.snapshot_id = k.snapshot_id and n.node = k.node
    left join yielding as y on n.snapshot_id = y.snapshot_id and n.node = y.node
    left join own_use as u on n.snapshot_id = u.snapshot_id and n.node = u.node
    left join cards as c on n.snapshot_id = c.snapshot_id and n.node = c.node
    left join others as o on n.snapshot_id = o.snapshot_id and n.node = o.node
    group by all
) as grouped;

-- How many tasks fit in an amount, after a share per machine. Asking for none fits without end.
create macro _tasks_in(amount, per_node, per_task) as
case
    when per_node = 0 and per_task = 0 then 1e9
    when amount < per_node then 0
    when per_task = 0 and amount is not null then 1e9
    else floor((amount - per_node) / per_task + 1e-9)
end;

-- One row per candidate and machine under a limit on machines: how many tasks the limit leaves room for.
create view _host_caps as
with rivals as (
    select
        l.*,
        k.node
    from _bound_limits as l
    inner join _candidates as c on l.way_id = c.way_id
    inner join _classes as k on c.snapshot_id = k.snapshot_id and c.pool = k.queue
    where l.is_by_host and _within(l.hosts, l.hosts_excluded, k.node)
    qualify l.rank = min(l.rank) over (partition by l.way_id, k.node, coalesce(l.precedence_group, l.limit_id))
),

sized as (
    select
        l.way_id,
        l.node,
        l.name,
        coalesce(l.amount, p.amount) as capacity,
        case when not _is_counted(l.measure) then 0 when l.usage_source != 'hidden' then coalesce(u.used, 0) end
            as used,
        l.unseen_usage,
        list_filter(c.demands, lambda d: d.resource = l.resource)[1] as demand,
        -- A limit pooled over several machines must have room for the whole job.
        if(l.per_host, 1, c.min_nodes) * coalesce(case l.resource
            when 'cpus' then 0
            when 'memory_bytes' then c.node_memory
            when 'accelerators' then c.node_accelerators
            when 'walltime_seconds' then c.walltime_seconds / if(l.per_host, 1, c.min_nodes)
            when 'jobs' then 1 / if(l.per_host, 1, c.min_nodes)
            when 'nodes' then 1
            else demand['per_node'] + demand['per_job']
        end, 0) as per_node,
        coalesce(case l.resource
            when 'cpus' then c.task_cpus
            when 'memory_bytes' then c.task_memory + c.cpu_memory * c.task_cpus
            when 'accelerators' then c.accelerators_per_task
            else demand['per_task']
        end, 0) as per_task,
        if(l.per_host, 0, c.task_count) as tasks_together
    from rivals as l
    inner join _candidates as c on l.way_id = c.way_id
    left join _percent_amounts as p
        on l.snapshot_id = p.snapshot_id and l.limit_id = p.limit_id and if(l.per_host, l.node, null) is not distinct from p.host
    left join limit_usage as u
        on
            l.snapshot_id = u.snapshot_id
            and l.limit_id = u.limit_id
            and l.counted_user is not distinct from u.user_name
            and l.counted_group is not distinct from u.group_name
            and l.counted_account is not distinct from u.account
            and l.counted_queue is not distinct from u.queue
            and if(l.per_host, l.node, null) is not distinct from u.host
),

counted as (
    select
        *,
        _tasks_in(capacity, per_node, per_task) as alone,
        coalesce(
            _tasks_in(capacity - used, per_node, per_task), nullif(_tasks_in(capacity - unseen_usage, per_node, per_task), 0)
        ) as beside
    from sized
)

select
    way_id,
    node,
    min(if(alone < tasks_together, 0, alone)) as tasks_alone,
    min(if(beside < tasks_together, 0, coalesce(beside, 0))) as tasks_beside,
    bool_or(beside is null) as is_doubtful,
    arg_min(name, coalesce(beside, 0)) as name
from counted
group by way_id, node;
