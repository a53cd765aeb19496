-- Each step below names only columns of the step before: DuckDB copies an alias's whole expression to
-- wherever the same select uses it, and that multiplies the time to plan.

-- One row per candidate and class of machines: what the job would find there, before counting tasks.
create view _meetings as
with barred as (
    select distinct
        way_id,
        unnest(hosts) as node
    from _failed_rules
),

paired as (
    select
        c.way_id,
        k.* exclude (snapshot_id, queue, node, nodes, labels, taints, windows, preemptible, cards),
        c.demands,
        c.keeps,
        c.needs,
        case when c.takes_whole_cores then ceil(c.task_cpus / k.cpu_step) * k.cpu_step else c.task_cpus end as task_cpus,
        c.node_cpus,
        nullif(c.accelerator_cpus, 0) as card_cpus,
        nullif(c.accelerator_memory + c.accelerator_cpus * c.cpu_memory, 0) as card_memory,
        c.cpu_memory,
        c.max_memory_per_cpu_bytes,
        c.node_accelerators,
        c.accelerators_per_task,
        c.accelerator_memory_bytes,
        c.wants_accelerators,
        c.least_tasks,
        c.most_tasks,
        c.task_memory + c.cpu_memory * c.task_cpus as task_memory,
        c.accelerator_kind is null or len(k.cards) = 1 as takes_any_card,
        len(k.cards) as card_kinds,
        coalesce(list_contains(c.required_nodes, k.node), false) as is_required,
        if(c.takes_all_memory, k.memory_total, c.node_memory) as memory_needed,
        least(k.cpus_total, k.cpus_limit) as cpus_ever,
        list_filter(
            k.cards, lambda card: coalesce(card.kind = c.accelerator_kind, c.accelerator_kind is null and card.is_generic)
        )
            as offered,
        case
            when list_contains(c.excluded_nodes, k.node) then 'excluded'
            when len(c.only_nodes) > 0 and not coalesce(list_contains(c.only_nodes, k.node), false) then 'not asked for'
            when c.reservation is not null and len(list_filter(k.windows, lambda w: w.reservation = c.reservation)) = 0
                then 'outside the reservation'
            when b.node is not null then 'closed to you by an access list'
            when len(c.selector) > 0 and len(list_filter(c.selector, lambda term: len(list_filter(
                term, lambda clause: list_has_any(k.labels, clause.any_of) = clause.negated
            )) = 0)) = 0 then 'wrong features'
            else 'taint ' || list_filter(k.taints, lambda taint: len(list_filter(c.tolerates, lambda t: taint glob t)) = 0)[1]
        end as turned_away,
        -- A minute's margin: the job is submitted a little later, and planners round to the minute.
        list_filter(k.windows, lambda w: case
            when w.reservation = c.reservation then false
            when w.job_id is not null and not _is_ahead(w, c.standing) then false
            else coalesce(epoch(w.starts_at) < epoch(c.captured_at) + t.seconds + 60, true)
        end) as crossed,
        list_filter(
            k.preemptible,
            lambda held: (c.preempts_lower_tiers and held.tier < c.priority_tier) or list_contains(c.preempts, held.qos)
        ) as displaced,
        case
            when k.is_held_whole then 'takes no more jobs'
            when k.owner_name != c.user_name then 'held by another user'
            when c.keeps = 'user' and k.has_other_users then 'other users are on it'
            when k.is_reserved and len(list_filter(k.windows, lambda w: w.reservation is not null)) = 0 then 'reserved'
        end as taken,
        k.is_planned and len(list_filter(k.windows, lambda w: w.job_id is not null)) = 0 as is_planned_unseen,
        coalesce(c.walltime_seconds > k.max_walltime_seconds, false) as is_too_long,
        h.* exclude (way_id, node)
    from _candidates as c
    inner join _walltimes as t on c.way_id = t.way_id
    inner join _classes as k on c.snapshot_id = k.snapshot_id and c.pool = k.queue
    left join barred as b on c.way_id = b.way_id and k.node = b.node
    left join _host_caps as h on c.way_id = h.way_id and k.node = h.node
),

summed as (
    select
        *,
        greatest(node_cpus, ceil(memory_needed / max_memory_per_cpu_bytes)) as cpus_needed,
        -- The scheduler may hand over any card of those offered, so every one must do.
        list_filter(offered, lambda card: wants_accelerators and not (
            list_has_all(card.capabilities, needs)
            and coalesce(card.memory_bytes, 0) >= coalesce(accelerator_memory_bytes, 0)
        ))[1] as weak_card,
        list_filter(crossed, lambda w: w.cpus is null or (keeps = 'node' and w.cpus > 0))[1] as window_ahead,
        coalesce(list_sum(list_transform(crossed, lambda w: w.cpus)), 0) as cpus_booked,
        cpus_free + coalesce(list_sum(list_transform(displaced, lambda held: held.cpus)), 0) as cpus_unheld,
        memory_free + coalesce(list_sum(list_transform(displaced, lambda held: held.memory)), 0) as memory_unheld,
        case
            when accelerators_total is not null
                then coalesce(list_sum(list_transform(offered, lambda card: card.total)), 0)
        end as accelerators_ever,
        case
            when len(offered) = card_kinds and takes_any_card
                then accelerators_free + coalesce(list_sum(list_transform(displaced, lambda held: held.accelerators)), 0)
            when len(offered) = 0 then 0
            else list_sum(list_transform(offered, lambda card: card.free))
        end as accelerators_now,
        list_transform(list_filter(demands, lambda d: d.per_node + d.per_task > 0), lambda d: {
            resource: d.resource, per_node: d.per_node, per_task: d.per_task,
            has: coalesce(list_filter(resources, lambda r: r.resource = d.resource)[1], { resource: '', total: 0, free: 0 })
        }) as wanted
    from paired
)

select
    *,
    case
        when turned_away is not null or weak_card is null then turned_away
        when weak_card.model is null then 'GPU not identified'
        when list_has_all(weak_card.capabilities, needs) then weak_card.model || ' has too little memory'
        else weak_card.model || ' lacks ' || list_filter(needs, lambda need: not list_contains(weak_card.capabilities, need))[1]
    end as mismatch,
    coalesce(taken, case when keeps = 'node' and cpus_unheld < cpus_total then 'not empty' end) as occupied,
    case when cpus_unheld is not null then greatest(least(cpus_unheld - cpus_booked, cpus_limit - cpus_used), 0) end
        as cpus_now,
    case when memory_unheld > memory_total then memory_total else memory_unheld end as memory_now
from summed;

-- How many tasks some CPUs take, where CPUs come in steps and each brings memory; null if not known.
create macro _tasks_on(cpus, memory, task_cpus, cpus_needed, cpu_memory, step) as
case
    when cpu_memory > 0 and step > 1 and floor(memory / cpu_memory / step) * step < cpus
        then case
            when floor(memory / cpu_memory / step) * step < cpus_needed then 0
            else floor(floor(memory / cpu_memory / step) * step / task_cpus)
        end
    when cpus < cpus_needed or memory < cpus_needed * cpu_memory then 0
    when task_cpus = 0 then 1e9
    else floor(cpus / task_cpus + 1e-9)
end;

-- One row per candidate and class: how many tasks one machine takes, as each thing in the way is added.
-- @stage
create view _fits as
with counted as (
    select
        *,
        -- A job that takes a whole machine needs the memory for every CPU in it.
        case
            when keeps = 'node' and cpu_memory * cpus_ever > memory_total then 0
            else _tasks_on(cpus_ever, memory_total, task_cpus, cpus_needed, cpu_memory, cpu_step)
        end as by_cpus_ever,
        _tasks_on(cpus_now, memory_now, task_cpus, cpus_needed, cpu_memory, cpu_step) as by_cpus_now,
        _tasks_in(memory_total, memory_needed, task_memory) as by_memory_ever,
        _tasks_in(memory_now, memory_needed, task_memory) as by_memory_now,
        _tasks_in(accelerators_ever, node_accelerators, accelerators_per_task) as by_cards_ever,
        _tasks_in(accelerators_now, node_accelerators, accelerators_per_task) as by_cards_now,
        list_transform(wanted, lambda w: _tasks_in(w.has.total, w.per_node, w.per_task)) as by_others_ever,
        list_transform(wanted, lambda w: _tasks_in(w.has.free, w.per_node, w.per_task)) as by_others_now
    from _meetings
),

-- An unknown total does not rule a machine out; an unknown free amount never lets a job in.
held as (
    select
        *,
        case
            when mismatch is null
                then least(by_cpus_ever, by_memory_ever, by_cards_ever, list_min(by_others_ever), most_tasks)
            else 0
        end as tasks_ever,
        least(by_cpus_now, by_memory_now, by_cards_now, list_min(by_others_now)) as tasks_unheld,
        by_cpus_now + by_memory_now + by_cards_now is null or list_count(by_others_now) < len(by_others_now)
        or doubt is not null or is_planned_unseen or coalesce(is_doubtful, false) as is_in_doubt,
        wanted[list_position(by_others_ever, list_min(by_others_ever))].resource as scarcest_ever,
        wanted[list_position(by_others_now, list_min(by_others_now))].resource as scarcest_now
    from counted
),

allowed as (
    select
        *,
        case when is_too_long then 0 else least(tasks_ever, tasks_alone) end as tasks_allowed,
        case
            when out_cause is null and occupied is null and not is_too_long
                then least(tasks_ever, tasks_alone, tasks_unheld)
            else 0
        end as tasks_free,
        case
            when mismatch is not null then mismatch
            when by_cards_ever < least_tasks and accelerators_total = 0 then 'no GPUs'
            when by_cards_ever < least_tasks then 'too few GPUs of that kind'
            when cpus_ever < greatest(task_cpus * least_tasks, cpus_needed) then 'too few CPUs'
            when least(by_memory_ever, by_cpus_ever) < least_tasks then 'too little memory'
            when tasks_ever < least_tasks then 'too little ' || scarcest_ever
        end as unfit_reason
    from held
),

unlimited as (
    select
        *,
        case when is_doubtful then tasks_free else least(tasks_free, tasks_beside) end as tasks_unlimited,
        window_ahead is null and not is_asleep as is_on_offer
    from allowed
)

select
    way_id,
    class_id,
    node_count,
    is_required,
    cpus_total,
    cpu_step,
    cpus_needed,
    memory_needed,
    accelerators_total,
    cpus_now,
    memory_now,
    accelerators_now,
    -- A card is of use only with the CPUs and memory that go with it.
    least(coalesce(accelerators_ever, 0), floor(cpus_ever / card_cpus), floor(memory_total / card_memory)) as cards_ever,
    least(coalesce(accelerators_now, 0), floor(cpus_now / card_cpus), floor(memory_now / card_memory)) as cards_now,
    window_ahead,
    out_cause,
    len(displaced) > 0 as can_preempt,
    weak_card is not null as has_weak_card,
    coalesce(mismatch = 'GPU not identified', false) as is_unverified,
    tasks_ever,
    tasks_allowed,
    -- Overload and maintenance pass by themselves; any other outage needs an administrator.
    case when out_cause not in ('overloaded', 'maintenance') then 0 else tasks_allowed end as tasks_up,
    tasks_free,
    tasks_unlimited,
    case when is_on_offer then tasks_unlimited else 0 end as tasks_maybe,
    case when is_on_offer and not is_in_doubt then tasks_unlimited else 0 end as tasks_now,
    unfit_reason,
    case
        when unfit_reason is not null then null
        when is_too_long then 'over its time limit'
        when tasks_allowed < least_tasks then 'over the limit ' || name
        when coalesce(out_cause, occupied) is not null then coalesce(out_cause, occupied)
        when by_cards_now < least_tasks then 'GPUs in use'
        when cpus_now < greatest(task_cpus * least_tasks, cpus_needed) then 'CPUs in use'
        when least(by_memory_now, by_cpus_now) < least_tasks then 'memory in use'
        when tasks_free < least_tasks then scarcest_now || ' in use'
        when tasks_unlimited < least_tasks then 'at the limit ' || name
        when window_ahead.job_id is not null then 'kept for job ' || window_ahead.job_id
        when window_ahead is not null then 'reserved for ' || window_ahead.reservation
        when is_asleep then 'powered down'
        when is_planned_unseen then 'kept for a job that is not visible'
        when is_in_doubt then coalesce(doubt, 'usage not known')
    end as busy_reason
from unlimited;
