-- One row per fit that wants accelerators and class of nodes that has some: those of the kind that it asks for.
-- The scheduler may hand over any of them, so `weakness` rules the node out if one fails --needs, --gpu-mem or --gpu-model.
create view _matching_accelerators as
with cards as (
    select
        e.fit_id, e.class_id, a.total, _free(a.total, a.allocated) as free, r.accelerator_kind is null as is_any_kind,
        coalesce(a.kind = r.accelerator_kind, r.accelerator_kind is null and a.is_generic) as matches,
        case
            when len(r.accelerator_models) > 0 and not list_contains(r.accelerator_models, _model_name(a.model, a.is_slice))
                then if(a.model is null, 'GPU not identified', 'has ' || _model_name(a.model, a.is_slice))
            when list_has_all(a.capabilities, r.needs) and coalesce(a.memory_bytes, 0) >= coalesce(r.accelerator_memory_bytes, 0)
                then null
            when a.model is null then 'GPU not identified'
            when list_has_all(a.capabilities, r.needs) then _model_name(a.model, a.is_slice) || ' has too little memory'
            else a.model || ' lacks ' || list_filter(r.needs, lambda need: not list_contains(a.capabilities, need))[1]
        end as weakness,
        a.model is null as is_unidentified, a.is_slice
    from _eligibility as e
    inner join _requests as r on e.row_id = r.row_id
    inner join node_accelerators as a on e.snapshot_id = a.snapshot_id and e.node = a.node
    where r.accelerators_per_node + r.accelerators_per_task + r.accelerators_per_job > 0
)

select
    fit_id, class_id, sum(if(matches, total, 0)) as total, sum(if(matches, free, 0)) as free,
    bool_and(matches) and (bool_or(is_any_kind) or count(*) = 1) as is_every_card,
    min(weakness) filter (where matches) as weakness, bool_or(is_slice and matches) as has_slices,
    bool_and(is_unidentified) filter (where matches and weakness is not null) as is_unidentified
from cards
group by fit_id, class_id;

-- One row per fit that demands other resources and class of nodes: how many tasks the scarcest leaves room for.
-- @only_if from _requests where len(demands) > 0
-- @else fit_id bigint, class_id bigint, tasks_ever double, tasks_now double, is_unknown boolean, scarcest_ever text, scarcest_now text
create view _demanded_room as
with demands as (
    select row_id, d.resource, d.per_node, d.per_task from (select row_id, unnest(demands) as d from _requests) as listed
),

counted as (
    select
        e.fit_id, e.class_id, d.resource,
        _tasks_in(if(n.node is null, 0, n.total), d.per_node, d.per_task) as tasks_ever,
        if(n.node is null, 0, greatest(n.free, if(p.accelerators > 0, n.free_with_accelerator, null))) as amount_free,
        _tasks_in(amount_free, d.per_node, d.per_task) as tasks_now
    from _eligibility as e
    inner join demands as d on e.row_id = d.row_id
    left join _named_resources as n on e.snapshot_id = n.snapshot_id and e.node = n.node and d.resource = n.resource
    left join _preempted_room as p on e.fit_id = p.fit_id and e.class_id = p.class_id
    where d.per_node + d.per_task > 0
)

select
    fit_id, class_id, min(tasks_ever) as tasks_ever, min(tasks_now) as tasks_now, bool_or(tasks_now is null) as is_unknown,
    arg_min(resource, (tasks_ever, resource)) as scarcest_ever, arg_min(resource, (tasks_now, resource)) as scarcest_now
from counted
group by fit_id, class_id;

-- What a job of shape `s` needs of node `n`: for the node, and for each task, CPU and accelerator there.
create macro _node_need(s, n, spread, task_held, step, needs_memory) as {
    task_cpus: task_held,
    node_cpus: greatest(spread * greatest(s.node_cpus, s.memory_cpus), _cpus_for_every_card(s, n)),
    node_memory: if(
        needs_memory,
        if(s.takes_all_memory, n.memory_total, s.node_memory) + s.installed_accelerator_memory * coalesce(n.accelerators_total, 0), 0
    ),
    task_memory: if(needs_memory, s.task_memory + s.cpu_memory * s.task_cpus, 0),
    cpu_memory: s.cpu_memory / spread, cpu_step: step,
    node_accelerators: s.node_accelerators, task_accelerators: s.accelerators_per_task,
    card_cpus: nullif(s.accelerator_cpus * spread, 0),
    card_memory: nullif(if(needs_memory, greatest(s.accelerator_memory + s.accelerator_cpus * s.cpu_memory, s.memory_beside_card), 0), 0),
    -- What must be free, though the job does not take it.
    node_spare_memory: s.memory_beside_card * if(s.sharing = 'node', n.accelerators_total, s.node_accelerators),
    task_spare_memory: s.memory_beside_card * if(s.sharing = 'node', 0, s.accelerators_per_task)
};

-- One row per fit and class of nodes: what the job needs of one node, and what the node has when empty and now.
-- @stage
create view _supply as
select
    e.fit_id, e.class_id, e.node, e.is_required, k.node_count, s.sharing = 'node' as takes_node,
    greatest(s.least_tasks, r.room_for_tasks) as least_tasks,
    least(greatest(s.most_tasks, r.room_for_tasks), e.tasks_ever) as most_tasks, e.tasks_now as most_tasks_now,
    n.cpus_total, n.memory_total, n.accelerators_total, n.is_asleep, n.doubt,
    coalesce(k.cpu_step, n.cpu_step) as step,
    -- With --threads-per-core=1 each CPU that it asks for takes a core of two, and the idle thread brings no memory.
    coalesce(ceil(n.threads_per_core / r.threads_per_core), 1) as spread,
    coalesce(n.threads_per_core, n.cpu_step) as core,
    if(s.takes_whole_cores, ceil(s.task_cpus * spread / core) * core, s.task_cpus * spread) as task_held,
    -- Where no memory is allocated, that for each accelerator rules out no node.
    r.holds_memory or s.accelerator_memory + s.installed_accelerator_memory = 0 as needs_memory,
    _node_need(s, n, spread, task_held, step, needs_memory) as need,
    coalesce(e.barred_by, a.weakness) as mismatch,
    a.weakness is not null as has_weak_card, a.has_slices,
    e.barred_by is null and coalesce(a.is_unidentified, false) as is_unverified,
    p.fit_id is not null as can_preempt,
    coalesce(n.out_cause, k.out_cause) as out_cause,
    coalesce(r.walltime_seconds > k.max_walltime_seconds, false) as is_too_long,
    coalesce(if(r.may_share_cpus, k.cpus_free_if_shared, null), k.cpus_free, n.cpus_free) as cpus_found,
    if(cpus_found < 0, 0, cpus_found + coalesce(p.cpus, 0)) as cpus_unheld,
    case
        when coalesce(n.held_by, e.held_by) is not null then coalesce(n.held_by, e.held_by)
        when s.is_sole_user and n.has_other_users then 'other users are on it'
        when e.tasks_now = 0 then 'no part of it has room'
        when s.sharing = 'node' and e.tasks_now is null and cpus_unheld < n.cpus_total then 'not empty'
        -- A job whose CPUs it may share, or take by suspending it, keeps its GPUs.
        when
            s.sharing = 'node' and cpus_unheld > n.cpus_free and n.accelerators_free + coalesce(p.accelerators, 0) < n.accelerators_total
            then 'not empty'
    end as held_by,
    -- A queue's cap on a node counts only the threads that a new job uses, and not the idle ones that it holds.
    if(takes_node or step > core or s.task_cpus = 0, 1, task_held / s.task_cpus + 1e-9) as cap_factor,
    least(n.cpus_total - _closed_cpus(n.cpus_kept_per_accelerator * n.accelerators_total, n, s), floor(k.cpus_limit * cap_factor))
        as cpus_ever,
    floor((k.cpus_limit - k.cpus_used) * cap_factor) as cpus_under_cap,
    case
        when cpus_unheld is not null
            then greatest(least(cpus_unheld - _closed_cpus(n.cpus_kept_free, n, s), cpus_ever, cpus_under_cap), 0)
    end as cpus_now,
    case
        when not coalesce(k.is_memory_enforced, n.is_memory_enforced) then n.memory_total
        when n.memory_free is not null then least(n.memory_free + coalesce(p.memory, 0), n.memory_total)
    end as memory_now,
    case when n.accelerators_total is not null then coalesce(a.total, 0) end as accelerators_ever,
    case
        when coalesce(a.is_every_card, s.accelerator_kind is null) then n.accelerators_free + coalesce(p.accelerators, 0)
        when a.fit_id is null then 0
        else a.free + coalesce(p.of_its_kind, 0)
    end as accelerators_found,
    if(e.accelerators_now < accelerators_found and p.fit_id is null, e.accelerators_now, accelerators_found) as accelerators_now
from _eligibility as e
inner join _requests as r on e.row_id = r.row_id
inner join _shapes as s on e.row_id = s.row_id
inner join _node_classes as k on e.class_id = k.class_id
inner join _node_facts as n on e.snapshot_id = n.snapshot_id and e.node = n.node
left join _matching_accelerators as a on e.fit_id = a.fit_id and e.class_id = a.class_id
left join _preempted_room as p on e.fit_id = p.fit_id and e.class_id = p.class_id;
