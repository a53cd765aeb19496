-- A job's CPUs, once each node has rounded its own up to a step. However the tasks lie, a node adds less than one step.
create macro _in_steps(cpus_each, nodes, step) as
step * least(ceil(cpus_each / step) * nodes, floor((round(cpus_each * nodes, 3) + (step - 1) * nodes) / step));

-- One row per placement: what it asks for, and what it would be given, which can be more: whole cores, whole nodes.
-- `has_room` is whether enough nodes could take it now, for its whole time, if all that is in doubt were free.
-- @stage
create view _grants as
with spread as (
    select
        p.placement_id, p.snapshot_id, p.row_id, p.walltime_seconds, p.jobs_before, p.tests_passed, p.failed_test, p.taken,
        p.nodes_capable, p.nodes_up, p.nodes_with_room, p.nodes_free, p.nodes_when_empty,
        coalesce(p.taken.nodes, s.min_nodes) as node_count,
        coalesce(p.taken.cpu_step, 1) as step,
        greatest(s.task_count, s.least_tasks * node_count) as tasks,
        greatest(
            greatest(tasks, if(s.gets_whole_tasks, floor(s.memory_cpus * node_count / s.task_cpus), 0))
            * coalesce(p.taken.task_cpus, s.task_cpus) / node_count,
            coalesce(p.taken.card_cpus, s.accelerator_cpus) * s.accelerators_per_job / node_count,
            s.node_cpus, if(s.gets_whole_tasks, 0, p.taken.node_cpus)
        )
            as cpus_each,
        a.cpus_asked, a.accelerators_asked,
        if(s.takes_all_memory, coalesce(s.all_memory_bytes, p.taken.node_memory, 0) * s.counted_nodes, a.memory_asked) as memory_asked
    from _placements as p
    inner join _shapes as s on p.row_id = s.row_id
    inner join _totals_asked as a on p.row_id = a.row_id
),

sized as (
    select
        p.*, s.queue,
        case
            when s.sharing = 'node' and p.taken is not null then p.taken.node_size_cpus * p.node_count
            when p.step > 1 then _in_steps(p.cpus_each, p.node_count, p.step)
            else p.cpus_each * p.node_count
        end as cpus_given,
        coalesce(p.taken.node_memory, s.node_memory) * p.node_count + s.task_memory * s.task_count
        + coalesce(p.taken.cpu_memory, s.cpu_memory) * cpus_given
        + s.accelerator_memory * greatest(s.accelerators_per_job - s.node_accelerators * p.node_count, 0) as memory_given,
        greatest(
            s.accelerators_per_node * p.node_count + s.accelerators_per_task * p.tasks, s.accelerators_per_job,
            if(s.sharing = 'node', least(p.taken.node_size_accelerators * p.node_count, p.taken.all_accelerators), 0)
        ) as accelerators_given,
        not s.wants_accelerators and coalesce(p.taken.node_size_accelerators, 0) > 0 as wastes_accelerators
    from spread as p
    inner join _shapes as s on p.row_id = s.row_id
)

select
    g.placement_id, g.snapshot_id, g.row_id, g.queue, g.walltime_seconds, g.jobs_before, g.tests_passed, g.failed_test,
    g.nodes_capable, g.nodes_up, g.nodes_with_room, g.nodes_free, g.node_count, g.cpus_asked, g.cpus_given, g.memory_asked, g.memory_given,
    g.accelerators_asked, g.accelerators_given, g.wastes_accelerators, g.taken.cpus_free, g.taken.memory_free,
    g.taken.accelerators_free, g.taken.least_cpus, g.taken.least_memory, g.cpus_each, g.nodes_when_empty,
    coalesce(g.failed_test = 'certain', true) as has_room
from sized as g;
