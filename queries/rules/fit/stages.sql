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
        ]) as slots,
        unnest([f.cards_ever, f.cards_ever, f.cards_ever, f.cards_now, f.cards_now, f.cards_now, f.cards_now]) as cards
    from _fits as f
),

ordered as (
    select
        s.*,
        sum(s.node_count) over best_first - s.node_count as nodes_before,
        sum(s.node_count * s.slots) over best_first - s.node_count * s.slots as tasks_before,
        sum(s.node_count * s.cards) over best_first - s.node_count * s.cards as cards_before
    from staged as s
    inner join _candidates as c on s.way_id = c.way_id
    where s.slots >= c.least_tasks
    window best_first as (
        partition by s.way_id, s.stage
        order by s.is_required desc, s.slots desc, s.cards desc, s.class_id asc
        rows unbounded preceding
    )
),

-- A range takes every machine that is free. Limits on the count of machines trim it; other limits only hold it.
ranges as (
    select
        c.way_id,
        least(c.most_nodes, nullif(c.accelerators_per_job, 0), min(l.amount)::bigint) as nodes
    from _candidates as c
    left join _bound_limits as l
        on c.way_id = l.way_id and l.resource = 'nodes' and l.measure in ('job', 'running') and not l.is_by_host
    where c.is_range
    group by c.way_id, c.most_nodes, c.accelerators_per_job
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
            greatest(c.min_nodes, r.nodes) - o.nodes_before,
            ceil((c.task_count - o.tasks_before) / o.slots),
            if(c.accelerators_per_job > 0, ceil((c.accelerators_per_job - o.cards_before) / o.cards), 0),
            0
        )) as at_least
    from ordered as o
    inner join _candidates as c on o.way_id = c.way_id
    left join ranges as r on o.way_id = r.way_id and o.stage >= 4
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
        [c.billing_per_cpu, c.billing_per_gib / 1073741824, c.billing_per_accelerator, c.billing_per_node] as rates,
        c.bills_largest,
        t.seconds as walltime_seconds,
        coalesce(r.stage, 0) as stage,
        coalesce(r.nodes_capable, 0) as nodes_capable,
        coalesce(r.nodes_with_room, 0) as nodes_with_room,
        coalesce(r.nodes_free, 0) as nodes_free,
        r.at_best,
        coalesce(r.at_best.nodes_used, c.min_nodes) as node_count,
        coalesce(r.at_best.cpu_step, 1) as step,
        greatest(c.task_count, c.least_tasks * node_count) as task_count,
        greatest(c.task_count * c.task_cpus, c.node_cpus * c.min_nodes, c.accelerator_cpus * c.accelerators_per_job)
            as cpus_asked,
        greatest(
            greatest(c.task_count, c.least_tasks * node_count) * c.task_cpus / node_count,
            c.accelerator_cpus * c.accelerators_per_job / node_count,
            coalesce(r.at_best.cpus_needed, c.node_cpus)
        ) as cpus_each,
        node_count * case
            when c.keeps = 'node' and r.at_best is not null then r.at_best.machine_cpus
            when step > 1 and c.takes_whole_cores then ceil(cpus_each / c.task_cpus) * ceil(c.task_cpus / step) * step
            when step > 1 then ceil(cpus_each / step) * step
            else cpus_each
        end as cpus_given,
        c.node_memory * c.min_nodes + c.task_memory * c.task_count + c.cpu_memory * cpus_asked
        + c.accelerator_memory * greatest(c.accelerators_per_job - c.node_accelerators * c.min_nodes, 0) as memory_asked,
        coalesce(r.at_best.memory_needed, c.node_memory) * node_count + c.task_memory * c.task_count
        + c.accelerator_memory * greatest(c.accelerators_per_job - c.node_accelerators * node_count, 0)
        + c.cpu_memory * cpus_given as memory_given,
        greatest(c.accelerators_per_node * c.min_nodes + c.accelerators_per_task * c.task_count, c.accelerators_per_job)
            as accelerators_asked,
        greatest(
            c.accelerators_per_node * node_count + c.accelerators_per_task * greatest(c.task_count, c.least_tasks * node_count),
            c.accelerators_per_job,
            if(c.keeps = 'node', r.at_best.machine_accelerators * node_count, 0)
        ) as accelerators_given
    from _candidates as c
    inner join _walltimes as t on c.way_id = t.way_id
    left join reached as r on c.way_id = r.way_id
)

select
    * exclude (rates, bills_largest),
    floor(case
        when bills_largest
            then greatest(rates[1] * cpus_given, rates[2] * memory_given, rates[3] * accelerators_given, rates[4] * node_count)
        else rates[1] * cpus_given + rates[2] * memory_given + rates[3] * accelerators_given + rates[4] * node_count
    end) as billing
from sized;
