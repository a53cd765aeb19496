-- More tasks than any job has.
create macro _any_number() as 1e9;

-- How many tasks fit in an amount, after a share for the node; null if the amount is not known.
create macro _tasks_in(amount, per_node, per_task) as
case
    when per_node = 0 and per_task = 0 then _any_number()
    when amount < per_node then 0
    when per_task = 0 and amount is not null then _any_number()
    else floor((amount - per_node) / per_task + 1e-9)
end;

-- How many tasks some CPUs take. CPUs come in steps, and each may bring memory with it.
create macro _by_cpus(need, cpus, memory) as
case
    when need.cpu_memory > 0 and need.cpu_step > 1 and memory / need.cpu_memory < cpus
        then _tasks_on(need, floor(memory / need.cpu_memory / need.cpu_step) * need.cpu_step)
    when memory < need.node_cpus * need.cpu_memory then 0
    else _tasks_on(need, cpus)
end;

create macro _tasks_on(need, cpus) as
case when cpus < need.node_cpus then 0 when need.task_cpus = 0 then _any_number() else floor(cpus / need.task_cpus + 1e-9) end;

create macro _by_memory(need, memory) as
least(_tasks_in(memory, need.node_memory, need.task_memory), _tasks_in(memory, need.node_spare_memory, need.task_spare_memory));

create macro _by_accelerators(need, accelerators) as _tasks_in(accelerators, need.node_accelerators, need.task_accelerators);

create macro _by_all(need, cpus, memory, accelerators) as
least(_by_cpus(need, cpus, memory), _by_memory(need, memory), _by_accelerators(need, accelerators));

-- An accelerator is of use only with the CPUs and memory that go with it.
create macro _usable_cards(need, accelerators, cpus, memory) as
least(coalesce(accelerators, 0), floor(cpus / need.card_cpus), floor(memory / need.card_memory));

-- One row per fit and class of nodes: how many tasks each resource of one node takes, when it is empty and now.
create view _task_counts as
select
    fit_id, class_id,
    -- A job that takes a whole node needs the memory for every CPU in it.
    if(takes_node and need.cpu_memory * cpus_ever > memory_total, 0, _by_cpus(need, cpus_ever, memory_total)) as cpus_ever,
    _by_memory(need, memory_total) as memory_ever,
    _by_accelerators(need, accelerators_ever) as accelerators_ever,
    _by_cpus(need, cpus_now, memory_now) as cpus_now,
    _by_memory(need, memory_now) as memory_now,
    _by_accelerators(need, accelerators_now) as accelerators_now
from _supply;

-- One row per fit and class of nodes: how many tasks one node takes, as each obstacle is added, and why too few.
-- An unknown total does not rule a node out; an unknown free amount puts it in doubt.
-- @stage
create view _fits as
select
    s.fit_id, s.class_id, s.node, s.node_count, s.is_required, s.least_tasks, s.takes_node, s.need, s.is_asleep, s.out_cause,
    s.cpus_total, s.accelerators_total, s.cpus_now, s.memory_now, s.accelerators_now, s.can_preempt, s.has_weak_card,
    s.is_unverified, s.has_slices,
    _usable_cards(s.need, s.accelerators_ever, s.cpus_ever, s.memory_total) as cards_ever,
    _usable_cards(s.need, s.accelerators_now, s.cpus_now, s.memory_now) as cards_now,
    if(s.mismatch is null, least(t.cpus_ever, t.memory_ever, t.accelerators_ever, d.tasks_ever, s.most_tasks), 0) as tasks_empty,
    if(s.is_too_long, 0, least(tasks_empty, l.tasks_alone)) as tasks_allowed,
    -- Overload and maintenance pass by themselves; any other outage needs an administrator.
    if(s.out_cause not in ('overloaded', 'maintenance'), 0, tasks_allowed) as tasks_up,
    if(coalesce(s.out_cause, s.held_by) is not null, 0, least(
        tasks_allowed, t.cpus_now, t.memory_now, t.accelerators_now, d.tasks_now, s.most_tasks_now
    )) as tasks_free,
    least(tasks_free, if(l.is_unknown, null, l.tasks_beside)) as tasks_beside,
    coalesce(
        s.doubt, if(t.cpus_now + t.memory_now + t.accelerators_now is null or d.is_unknown or l.is_unknown, 'usage not known', null)
    ) as doubt,
    case
        when s.mismatch is not null then s.mismatch
        when t.accelerators_ever < s.least_tasks then if(s.accelerators_total = 0, 'no GPUs', 'too few GPUs of that kind')
        when s.cpus_ever < greatest(s.need.task_cpus * s.least_tasks, s.need.node_cpus) then 'too few CPUs'
        when _lacks_spare_memory(s, s.memory_total) then 'less memory than DefMemPerGPU for its GPUs'
        when least(t.memory_ever, t.cpus_ever) < s.least_tasks then 'too little memory'
        when d.tasks_ever < s.least_tasks then 'too little ' || d.scarcest_ever
    end as unfit_reason,
    case
        when s.is_too_long then 'over its time limit'
        when l.tasks_alone < s.least_tasks then 'over the limit ' || l.name
        when coalesce(s.out_cause, s.held_by) is not null then coalesce(s.out_cause, s.held_by)
        when t.accelerators_now < s.least_tasks
            then if(s.accelerators_now < s.accelerators_found, 'too few free CPUs beside its free GPUs', 'GPUs in use')
        when s.cpus_now < greatest(s.need.task_cpus * s.least_tasks, s.need.node_cpus) then 'CPUs in use'
        when _lacks_spare_memory(s, s.memory_now) then 'less than DefMemPerGPU free; --mem-per-gpu lifts that'
        when least(t.memory_now, t.cpus_now) < s.least_tasks then 'memory in use'
        when d.tasks_now < s.least_tasks then d.scarcest_now || ' in use'
        when l.tasks_beside < s.least_tasks and not l.is_unknown then 'at the limit ' || l.name
    end as busy_reason
from _supply as s
inner join _task_counts as t on s.fit_id = t.fit_id and s.class_id = t.class_id
left join _demanded_room as d on s.fit_id = d.fit_id and s.class_id = d.class_id
left join _node_limit_room as l on s.fit_id = l.fit_id and s.class_id = l.class_id;
