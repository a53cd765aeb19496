-- The tests that the nodes must pass, each within the last. Would enough nodes hold the job: if they were empty,
-- under the limits on each node, leaving out those that are down, in the room that is free, beside the usage of
-- those limits, for its whole time, and leaving out those that are in doubt?
create macro _node_test_names() as ['hardware', 'node limits', 'up', 'free', 'node usage', 'time', 'certain'];

-- One row per test and class of nodes that takes any tasks in it. Only the last two tests depend on the placement.
create view _test_slots as
with slots as (
    select
        fit_id, class_id,
        unnest(['hardware', 'node limits', 'up', 'free', 'node usage']) as test,
        unnest([tasks_empty, tasks_allowed, tasks_up, tasks_free, tasks_beside]) as tasks,
        unnest([cards_ever, cards_ever, cards_ever, cards_now, cards_now]) as cards
    from _fits
    where tasks_empty >= least_tasks
    union all by name
    select fit_id, class_id, placement_id, unnest(['time', 'certain']) as test, tasks_in_time as tasks, accelerators as cards
    from _timed_fits
    where tasks_in_time > 0
)

select
    s.fit_id, s.placement_id, s.test, s.tasks, f.is_required,
    if(s.placement_id is null, s.cards, greatest(least(s.cards, f.cards_now), 0)) as cards,
    sum(f.node_count) as node_count,
    -- Which node the scheduler picks is its own affair, so a limit must allow for the largest.
    max(f.cpus_total) as node_size_cpus, max(f.accelerators_total) as node_size_accelerators, max(f.need.cpu_step) as cpu_step,
    max(f.need.node_cpus) as node_cpus, max(f.need.card_cpus) as card_cpus, max(f.need.node_memory) as node_memory,
    max(f.need.task_cpus) as task_cpus, max(f.need.cpu_memory) as cpu_memory,
    min(if(f.takes_node, f.cpus_total, f.need.cpu_step)) as least_cpus, min(f.need.node_memory) as least_memory,
    sum(f.node_count * f.accelerators_total) as all_accelerators,
    sum(f.node_count * f.cpus_now) as cpus_free, sum(f.node_count * f.memory_now) as memory_free,
    sum(f.node_count * f.accelerators_now) as accelerators_free
from slots as s
inner join _fits as f on s.fit_id = f.fit_id and s.class_id = f.class_id
where s.tasks >= f.least_tasks and (s.test != 'certain' or f.doubt is null)
group by all;

-- One row per fit or placement and test: whether the roomiest nodes are enough, and how many the job would take.
-- @stage
create view _node_tests as
with ordered as (
    select
        t.fit_id, t.placement_id, t.test, t.tasks, t.cards, t.is_required, t.node_count, t.node_size_cpus, t.cpu_step, t.least_cpus,
        t.least_memory, t.all_accelerators,
        t.node_size_accelerators, t.node_cpus, t.card_cpus, t.node_memory, t.task_cpus,
        t.cpu_memory, t.cpus_free, t.memory_free, t.accelerators_free,
        coalesce(sum(t.node_count) over earlier, 0) as nodes_before,
        coalesce(sum(t.node_count * t.tasks) over earlier, 0) as tasks_before,
        coalesce(sum(t.node_count * t.cards) over earlier, 0) as cards_before
    from _test_slots as t
    window earlier as (
        partition by t.fit_id, t.placement_id, t.test
        order by t.is_required desc, t.tasks desc, t.cards desc
        rows between unbounded preceding and 1 preceding
    )
),

taken as (
    select
        o.*, s.min_nodes, s.task_count, s.accelerators_per_job, r.required_count,
        -- A range takes every node that is free. A limit on the count of nodes trims it; other limits only hold it.
        case
            when o.test in ('hardware', 'node limits', 'up') then 0
            when s.is_range then least(s.max_nodes, nullif(s.accelerators_per_job, 0), f.node_limit)
            else least(r.spread_nodes, f.node_limit)
        end as range_nodes,
        greatest(least(o.node_count, s.max_nodes - o.nodes_before), 0) as at_most,
        least(o.node_count, greatest(
            greatest(s.min_nodes, range_nodes) - o.nodes_before,
            ceil((s.task_count - o.tasks_before) / o.tasks),
            if(s.accelerators_per_job > 0, ceil((s.accelerators_per_job - o.cards_before) / o.cards), 0),
            0
        )) as at_least
    from ordered as o
    inner join _distinct_fits as f on o.fit_id = f.fit_id
    inner join _shapes as s on f.row_id = s.row_id
    inner join _requests as r on f.row_id = r.row_id
)

select
    fit_id, placement_id, test, sum(node_count)::bigint as nodes,
    sum(node_count) >= min_nodes and sum(at_most * tasks) >= task_count and sum(at_most * cards) >= accelerators_per_job
    and sum(if(is_required, node_count, 0)) = required_count as passes,
    {
        nodes: sum(at_least), cpu_step: max(cpu_step), node_cpus: max(node_cpus), card_cpus: max(card_cpus), node_memory: max(node_memory),
        task_cpus: max(task_cpus), cpu_memory: max(cpu_memory), least_cpus: min(least_cpus), least_memory: min(least_memory),
        node_size_cpus: max(node_size_cpus), node_size_accelerators: max(node_size_accelerators),
        all_accelerators: sum(all_accelerators),
        cpus_free: sum(cpus_free), memory_free: sum(memory_free), accelerators_free: sum(accelerators_free)
    } as taken
from taken
group by fit_id, placement_id, test, min_nodes, task_count, accelerators_per_job, required_count;

-- One row per placement: the first test that it fails, if any, and the nodes that it takes in the last that it passes.
create view _placements as
with tests as (
    select p.placement_id, t.test, t.nodes, t.passes, t.taken, list_position(_node_test_names(), t.test) as position
    from _distinct_placements as p
    inner join _node_tests as t on p.fit_id = t.fit_id and t.placement_id is null
    union all
    select placement_id, test, nodes, passes, taken, list_position(_node_test_names(), test) as position from _node_tests
    where placement_id is not null
)

select
    p.placement_id, p.snapshot_id, p.row_id, p.walltime_seconds, p.jobs_before,
    coalesce(max(t.position) filter (where t.passes), 0) as tests_passed,
    _node_test_names()[tests_passed + 1] as failed_test,
    arg_max(t.taken, t.position) filter (where t.passes) as taken,
    max(t.taken.nodes) filter (where t.passes and t.test = 'hardware') as nodes_when_empty,
    coalesce(max(t.nodes) filter (where t.test = 'hardware'), 0) as nodes_capable,
    coalesce(max(t.nodes) filter (where t.test = 'up'), 0) as nodes_up,
    coalesce(max(t.nodes) filter (where t.test = 'free'), 0) as nodes_with_room,
    coalesce(max(t.nodes) filter (where t.test = 'certain'), 0) as nodes_free
from _distinct_placements as p
left join tests as t on p.placement_id = t.placement_id
group by p.placement_id, p.snapshot_id, p.row_id, p.walltime_seconds, p.jobs_before;
