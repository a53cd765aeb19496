-- One row per candidate and class of machines: what the job would find there, before counting tasks.
create view _meetings as
with barred as (
    select distinct
        c.way_id,
        unnest(r.hosts) as node
    from _candidates as c
    inner join access_rules as r on c.snapshot_id = r.snapshot_id
    where r.hosts is not null and _guards(r, c) and _passes(r, c) is not true
)

select
    c.way_id,
    k.class_id,
    k.node_count,
    k.out_cause,
    k.cpus_total,
    k.cpu_step,
    k.memory_total,
    k.accelerators_total,
    k.resources,
    c.demands,
    c.keeps,
    c.task_cpus,
    c.task_memory,
    c.cpu_memory,
    c.node_accelerators,
    c.accelerators_per_task,
    c.least_tasks,
    c.most_tasks,
    coalesce(list_contains(c.required_nodes, k.node), false) as is_required,
    if(c.takes_all_memory, k.memory_total, c.node_memory) as memory_needed,
    greatest(c.node_cpus, ceil(memory_needed / c.max_memory_per_cpu_bytes)) as cpus_needed,
    list_filter(
        k.cards, lambda card: if(c.accelerator_kind is null, card.is_generic, card.kind = c.accelerator_kind)
    ) as offered,
    -- The scheduler may hand over any card of those offered, so every one must do.
    list_filter(offered, lambda card: c.wants_accelerators and not (
        list_has_all(card.capabilities, c.needs)
        and coalesce(card.memory_bytes, 0) >= coalesce(c.accelerator_memory_bytes, 0)
    ))[1] as weak_card,
    list_filter(
        k.taints, lambda taint: not coalesce(list_bool_or(list_transform(c.tolerates, lambda t: taint glob t)), false)
    )[1] as taint,
    case
        when list_contains(c.excluded_nodes, k.node) then 'excluded'
        when len(c.only_nodes) > 0 and not coalesce(list_contains(c.only_nodes, k.node), false) then 'not asked for'
        when c.reservation is not null and not list_contains(list_transform(k.windows, lambda w: w.reservation), c.reservation)
            then 'outside the reservation'
        when b.node is not null then 'closed to you by an access list'
        when not list_bool_or(list_transform(c.selector, lambda term: coalesce(list_bool_and(
            list_transform(term, lambda clause: list_has_any(k.labels, clause.any_of) != clause.negated)
        ), true))) then 'wrong features'
        when taint is not null then 'taint ' || taint
        when weak_card is not null and weak_card['model'] is null then 'GPU not identified'
        when not list_has_all(weak_card['capabilities'], c.needs)
            then weak_card['model'] || ' lacks '
                || array_to_string(list_filter(c.needs, lambda need: not list_contains(weak_card['capabilities'], need)), ', ')
        when weak_card is not null then weak_card['model'] || ' has too little memory'
    end as mismatch,
    -- A minute's margin: the job is submitted a little later, and planners round to the minute.
    list_filter(k.windows, lambda w: case
        when w.reservation = c.reservation then false
        when w.job_id is not null and not _is_ahead(w, c) then false
        else coalesce(epoch(w.starts_at) < epoch(c.captured_at) + t.seconds + 60, true)
    end) as crossed,
    list_filter(crossed, lambda w: w.cpus is null)[1] as window_ahead,
    list_filter(
        k.preemptible,
        lambda held: (c.preempts_lower_tiers and held.tier < c.priority_tier) or list_contains(c.preempts, held.qos)
    ) as displaced,
    k.cpus_free + coalesce(list_sum(list_transform(displaced, lambda held: held.cpus)), 0) as cpus_unheld,
    least(k.cpus_total, k.cpus_limit) as cpus_ever,
    if(cpus_unheld is null, null, least(
        _free(cpus_unheld, coalesce(list_sum(list_transform(crossed, lambda w: w.cpus)), 0)),
        _free(k.cpus_limit, k.cpus_used)
    )) as cpus_now,
    least(k.memory_free + coalesce(list_sum(list_transform(displaced, lambda held: held.memory)), 0), k.memory_total)
    + 0 * k.memory_free as memory_now,
    coalesce(list_sum(list_transform(offered, lambda card: card.total)), 0) + 0 * k.accelerators_total
        as accelerators_ever,
    case
        when len(offered) = len(k.cards) and (c.accelerator_kind is null or len(offered) = 1)
            then k.accelerators_free + coalesce(list_sum(list_transform(displaced, lambda held: held.accelerators)), 0)
        when len(offered) = 0 then 0
        else list_sum(list_transform(offered, lambda card: card.free))
    end as accelerators_now,
    case
        when k.is_held_whole or k.owner_name != c.user_name then 'held by another job'
        when c.keeps = 'node' and cpus_unheld < k.cpus_total then 'not empty'
        when c.keeps = 'user' and k.has_other_users then 'other users are on it'
        when k.is_reserved and not list_bool_or(list_append(list_transform(k.windows, lambda w: w.reservation is not null), false))
            then 'reserved'
    end as occupied,
    k.doubt,
    k.is_asleep,
    k.is_planned and not list_bool_or(list_append(list_transform(k.windows, lambda w: w.job_id is not null), false))
        as is_planned_unseen,
    coalesce(c.walltime_seconds > k.max_walltime_seconds, false) as is_too_long,
    h.* exclude (way_id, node)
from _candidates as c
inner join _walltimes as t on c.way_id = t.way_id
inner join _classes as k on c.snapshot_id = k.snapshot_id and c.pool = k.queue
left join barred as b on c.way_id = b.way_id and k.node = b.node
left join _host_caps as h on c.way_id = h.way_id and k.node = h.node;

-- How many tasks some CPUs can take, as far as the memory that comes with each CPU goes; null if not known.
create macro _tasks_on(m, cpus, memory) as
case
    when m.keeps = 'node' and m.cpu_memory * m.cpus_ever > memory then 0
    when cpus < m.cpus_needed or floor(memory / m.cpu_memory / m.cpu_step) * m.cpu_step < m.cpus_needed then 0
    else _tasks_in(
        if(
            m.cpu_memory > 0 and m.cpu_step > 1,
            least(cpus, floor(memory / m.cpu_memory / m.cpu_step) * m.cpu_step) + 0 * cpus,
            cpus
        ),
        0, m.task_cpus
    )
end;

-- One row per candidate and class: how many tasks one machine takes, as each thing in the way is added.
-- @stage
create view _fits as
with counted as (
    select
        m.*,
        list_transform(
            list_filter(m.demands, lambda d: d.per_node + d.per_task > 0),
            lambda d: {
                d: d,
                has: coalesce(
                    list_filter(m.resources, lambda r: r.resource = d.resource)[1],
                    { resource: d.resource, total: 0, free: 0 }
                )
            }
        ) as wanted,
        _tasks_on(m, m.cpus_ever, m.memory_total) as cpu_ever,
        _tasks_on(m, m.cpus_now, m.memory_now) as cpu_now,
        _tasks_in(m.memory_total, m.memory_needed, m.task_memory + m.cpu_memory * m.task_cpus) as memory_ever_tasks,
        _tasks_in(m.memory_now, m.memory_needed, m.task_memory + m.cpu_memory * m.task_cpus) as memory_now_tasks,
        _tasks_in(m.accelerators_ever, m.node_accelerators, m.accelerators_per_task) as accelerator_ever,
        _tasks_in(m.accelerators_now, m.node_accelerators, m.accelerators_per_task) as accelerator_now
    from _meetings as m
),

listed as (
    select
        *,
        list_transform(wanted, lambda w: _tasks_in(w.has.total, w.d.per_node, w.d.per_task)) as other_ever,
        list_transform(wanted, lambda w: _tasks_in(w.has.free, w.d.per_node, w.d.per_task)) as other_now
    from counted
),

least_of as (
    select
        *,
        -- An unknown total does not rule a machine out; an unknown free amount never lets a job in.
        if(mismatch is null, least(cpu_ever, memory_ever_tasks, accelerator_ever, list_min(other_ever), most_tasks), 0)
            as ever,
        cpu_now + memory_now_tasks + accelerator_now is null or list_count(other_now) < len(other_now) as is_unread,
        least(ever, cpu_now, memory_now_tasks, accelerator_now, list_min(other_now)) as unheld
    from listed
)

select
    way_id,
    class_id,
    node_count,
    is_required,
    cpus_total,
    cpu_step,
    cpus_needed,
    memory_total,
    memory_needed,
    accelerators_total,
    cpus_now,
    memory_now,
    accelerators_ever,
    accelerators_now,
    window_ahead,
    is_asleep,
    out_cause,
    len(displaced) > 0 as can_preempt,
    weak_card is not null as has_weak_card,
    mismatch is not distinct from 'GPU not identified' as is_unverified,
    name as limit_name,
    ever as tasks_ever,
    if(is_too_long, 0, least(ever, tasks_alone)) as tasks_allowed,
    -- Overload and maintenance pass by themselves; any other outage needs an administrator.
    if(coalesce(out_cause in ('overloaded', 'maintenance'), true), tasks_allowed, 0) as tasks_up,
    if(out_cause is null and occupied is null, least(tasks_up, unheld), 0) as tasks_free,
    if(is_doubtful, tasks_free, least(tasks_free, tasks_beside)) as tasks_unlimited,
    if(window_ahead is null and not is_asleep, tasks_unlimited, 0) as tasks_maybe,
    if(is_unread or doubt is not null or is_planned_unseen or coalesce(is_doubtful, false), 0, tasks_maybe) as tasks_now,
    case
        when mismatch is not null then mismatch
        when accelerator_ever < least_tasks then if(accelerators_total = 0, 'no GPUs', 'too few GPUs of that kind')
        when memory_ever_tasks < least_tasks then 'too little memory'
        when cpu_ever < least_tasks then if(cpus_ever < task_cpus * least_tasks or cpu_memory = 0, 'too few CPUs', 'too little memory')
        when list_min(other_ever) < least_tasks
            then 'too little ' || wanted[list_position(other_ever, list_min(other_ever))].d.resource
    end as unfit_reason,
    case
        when unfit_reason is not null or tasks_now >= least_tasks then null
        when is_too_long then 'over its time limit'
        when tasks_allowed < least_tasks then 'over the limit ' || name
        when out_cause is not null then out_cause
        when occupied is not null then occupied
        when accelerator_now < least_tasks then 'GPUs in use'
        when cpus_now < greatest(task_cpus * least_tasks, cpus_needed) then 'CPUs in use'
        when least(memory_now_tasks, cpu_now) < least_tasks then 'memory in use'
        when list_min(other_now) < least_tasks
            then wanted[list_position(other_now, list_min(other_now))].d.resource || ' in use'
        when tasks_unlimited < least_tasks then 'at the limit ' || name
        when window_ahead.job_id is not null then 'kept for job ' || window_ahead.job_id
        when window_ahead is not null then 'reserved for ' || window_ahead.reservation
        when is_asleep then 'powered down'
        when is_planned_unseen then 'kept for a job that is not visible'
        else coalesce(doubt, 'usage not known')
    end as busy_reason
from least_of;

-- One row per candidate and stage: whether enough machines take enough tasks. The stages, each within the last:
-- 1 the hardware, 2 under limits on machines, 3 on machines that are up, 4 in what is free, 5 beside the usage
-- of those limits, 6 clear of reservations and plans, 7 where nothing is in doubt.
-- @stage
create view _stages as
with staged as (
    select
        f.*,
        unnest([1, 2, 3, 4, 5, 6, 7]) as stage,
        unnest([
            f.tasks_ever, f.tasks_allowed, f.tasks_up, f.tasks_free, f.tasks_unlimited, f.tasks_maybe, f.tasks_now
        ]) as slots
    from _fits as f
),

ordered as (
    select
        s.*,
        if(s.stage < 4, s.accelerators_ever, s.accelerators_now) as cards,
        sum(s.node_count) over best_first - s.node_count as nodes_before,
        sum(s.node_count * s.slots) over best_first - s.node_count * s.slots as tasks_before,
        sum(s.node_count * cards) over best_first - s.node_count * cards as cards_before
    from staged as s
    inner join _candidates as c on s.way_id = c.way_id
    where s.slots >= c.least_tasks
    window best_first as (
        partition by s.way_id, s.stage
        order by s.is_required desc, s.slots desc, if(s.stage < 4, s.accelerators_ever, s.accelerators_now) desc, s.class_id asc
        rows unbounded preceding
    )
),

taken as (
    select
        o.*,
        c.min_nodes,
        c.task_count,
        c.accelerators_per_job,
        len(c.required_nodes) as required,
        greatest(least(o.node_count, c.most_nodes - o.nodes_before), 0) as at_most,
        least(o.node_count, greatest(
            c.min_nodes - o.nodes_before,
            ceil((c.task_count - o.tasks_before) / o.slots),
            if(c.accelerators_per_job > 0, ceil((c.accelerators_per_job - o.cards_before) / o.cards), 0),
            0
        )) as at_least
    from ordered as o
    inner join _candidates as c on o.way_id = c.way_id
)

select
    way_id,
    stage,
    sum(node_count) >= any_value(min_nodes)
    and sum(at_most * slots) >= any_value(task_count)
    and coalesce(sum(at_most * cards), 0) >= any_value(accelerators_per_job)
    and count(*) filter (where is_required) = any_value(required) as is_enough,
    sum(node_count) as nodes,
    sum(at_least) as nodes_used,
    max(slots) as most_slots,
    -- Which of these the scheduler picks is its own affair, so a limit must allow for the largest.
    max(cpus_total) as machine_cpus,
    max(cpu_step) as cpu_step,
    max(cpus_needed) as cpus_needed,
    max(memory_needed) as memory_needed,
    max(accelerators_total) as machine_accelerators,
    sum(node_count * cpus_now) as cpus_free,
    sum(node_count * memory_now) as memory_free,
    sum(node_count * accelerators_now) as accelerators_free
from taken
group by way_id, stage;

-- One row per candidate: the last stage that it passes, and what it would be given there.
-- @stage
create view _grants as
with reached as (
    select
        way_id,
        coalesce(max(stage) filter (where is_enough), 0) as stage,
        arg_max(_stages, stage) filter (where is_enough) as at_best,
        coalesce(max(nodes) filter (where _stages.stage = 1), 0) as nodes_capable,
        coalesce(max(nodes) filter (where _stages.stage = 4), 0) as nodes_with_room,
        coalesce(max(nodes) filter (where _stages.stage = 7), 0) as nodes_free
    from _stages
    group by way_id
),

sized as (
    select
        c.way_id,
        c.keeps,
        t.seconds as walltime_seconds,
        coalesce(r.stage, 0) as stage,
        coalesce(r.nodes_capable, 0) as nodes_capable,
        coalesce(r.nodes_with_room, 0) as nodes_with_room,
        coalesce(r.nodes_free, 0) as nodes_free,
        r.at_best,
        coalesce(r.at_best.nodes_used, c.min_nodes) as node_count,
        coalesce(r.at_best.cpu_step, 1) as step,
        greatest(c.task_count, c.least_tasks * node_count) as task_count,
        greatest(c.task_count * c.task_cpus, c.node_cpus * c.min_nodes) as cpus_asked,
        greatest(
            greatest(c.task_count, c.least_tasks * node_count) * c.task_cpus / node_count,
            coalesce(r.at_best.cpus_needed, c.node_cpus)
        ) as cpus_each,
        node_count * case
            when c.keeps = 'node' and r.at_best is not null then r.at_best.machine_cpus
            when step > 1 then ceil(cpus_each / step) * step
            else cpus_each
        end as cpus_given,
        c.node_memory * c.min_nodes + c.task_memory * c.task_count + c.cpu_memory * cpus_asked as memory_asked,
        coalesce(r.at_best.memory_needed, c.node_memory) * node_count + c.task_memory * c.task_count
        + c.cpu_memory * cpus_given as memory_given,
        greatest(c.accelerators_per_node * node_count + c.accelerators_per_task * c.task_count, c.accelerators_per_job)
            as accelerators_asked,
        greatest(accelerators_asked, if(c.keeps = 'node', r.at_best.machine_accelerators * node_count, 0))
            as accelerators_given
    from _candidates as c
    inner join _walltimes as t on c.way_id = t.way_id
    left join reached as r on c.way_id = r.way_id
)

select * from sized;
