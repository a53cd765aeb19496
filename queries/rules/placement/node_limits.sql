-- One row per fit and node under a limit on nodes: how many tasks the limit allows there alone, and beside its usage.
-- @only_if from _distinct_fits where host_policy_id is not null
-- @else fit_id bigint, class_id bigint, tasks_alone double, tasks_beside double, is_unknown boolean, name varchar
create view _node_limit_room as
with applying as (
    select
        e.fit_id, e.class_id, e.row_id, l.name, l.per_host, l.capacity, l.used, l.used_at_most, l.resource
    from _distinct_fits as f
    inner join _binding_limits as b on f.host_policy_id = b.policy_id
    inner join _eligibility as e on f.fit_id = e.fit_id
    inner join _limit_room as l
        on
            f.snapshot_id = l.snapshot_id and b.instance_id = l.instance_id
            and coalesce(e.node = l.host, true)
    where b.is_by_host and _within(l.hosts, l.hosts_excluded, e.node)
    -- Which of these overrides which differs from node to node.
    qualify b.rank = min(b.rank) over (partition by e.fit_id, e.class_id, b.precedence_key)
),

sized as (
    select
        l.*,
        list_filter(r.demands, lambda d: d.resource = l.resource)[1] as demand,
        -- A limit pooled over several nodes must have room for the whole job.
        if(l.per_host, 1, s.min_nodes) as nodes_together,
        if(l.per_host, 0, s.task_count) as tasks_together,
        coalesce(case _counts_as(l.resource, s.accelerator_kind)
            when 'cpus' then 0
            when 'memory_bytes' then s.node_memory * nodes_together
            when 'accelerators' then s.node_accelerators * nodes_together
            when 'walltime_seconds' then r.walltime_seconds
            when 'jobs' then 1
            when 'nodes' then nodes_together
            else (demand['per_node'] + demand['per_job']) * nodes_together
        end, 0) as per_node,
        coalesce(case _counts_as(l.resource, s.accelerator_kind)
            when 'cpus' then s.task_cpus
            when 'memory_bytes' then s.task_memory + s.cpu_memory * s.task_cpus
            when 'accelerators' then s.accelerators_per_task
            else demand['per_task']
        end, 0) as per_task
    from applying as l
    inner join _requests as r on l.row_id = r.row_id
    inner join _shapes as s on l.row_id = s.row_id
),

counted as (
    select
        fit_id, class_id, name, tasks_together, used is null as is_bounded,
        _tasks_in(capacity, per_node, per_task) as alone,
        _tasks_in(capacity - coalesce(used, used_at_most), per_node, per_task) as beside
    from sized
)

select
    fit_id, class_id,
    min(if(alone < tasks_together, 0, alone)) as tasks_alone,
    min(if(beside < tasks_together, 0, beside)) as tasks_beside,
    bool_or(beside is null or (is_bounded and beside = 0)) as is_unknown,
    arg_min(name, coalesce(beside, 0)) as name
from counted
group by fit_id, class_id;
