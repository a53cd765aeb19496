-- One row per snapshot with any node: the whole cluster, each node counted once.
-- @stable snapshot_id nodes nodes_schedulable cpus_total cpus_allocated cpus_free_advertised effective_free_cpus
-- @stable accelerators_total accelerators_allocated accelerators_free_advertised effective_free_accelerators
-- @column snapshot_id The capture.
-- @column nodes Nodes.
-- @column nodes_schedulable Those that take jobs.
-- @column cpus_total CPUs installed.
-- @column cpus_allocated CPUs that jobs hold.
-- @column cpus_free_advertised CPUs that no job holds.
-- @column effective_free_cpus Those that a new job could be given; null if unknown.
-- @column accelerators_total Accelerators installed.
-- @column accelerators_allocated Accelerators that jobs hold.
-- @column accelerators_free_advertised Accelerators that no job holds.
-- @column effective_free_accelerators Those that a new job could be given; null if unknown.
-- @column slices_total How many of the accelerators are slices of cards: MIG instances, virtual GPUs, time slices.
-- @column slices_allocated Slices that jobs hold.
-- @column slices_free_advertised Slices that no job holds.
-- @column effective_free_slices Those that a new job could be given.
create view cluster_capacity as
select
    snapshot_id,
    count(*) as nodes,
    count(*) filter (where is_schedulable) as nodes_schedulable,
    round(sum(cpus_total), 3) as cpus_total,
    round(sum(cpus_allocated), 3) as cpus_allocated,
    round(sum(cpus_free_advertised), 3) as cpus_free_advertised,
    round(sum(effective_free_cpus), 3) as effective_free_cpus,
    sum(accelerators_total)::bigint as accelerators_total,
    sum(accelerators_allocated)::bigint as accelerators_allocated,
    sum(accelerators_free_advertised)::bigint as accelerators_free_advertised,
    sum(effective_free_accelerators)::bigint as effective_free_accelerators,
    sum(slices_total)::bigint as slices_total,
    sum(slices_allocated)::bigint as slices_allocated,
    sum(slices_free_advertised)::bigint as slices_free_advertised,
    sum(effective_free_slices)::bigint as effective_free_slices
from node_capacity
group by snapshot_id;

-- One row per queue with pending jobs: what they ask for. A job that names several counts in its first.
-- @column snapshot_id The capture.
-- @column queue The queue.
-- @column jobs Pending jobs, with each task of an array counted. Held jobs are left out.
-- @column cpus CPUs that they ask for.
-- @column accelerators Accelerators that they ask for.
create view pending_demand as
select
    snapshot_id,
    split_part(queue, ',', 1) as queue,
    sum(job_count)::bigint as jobs,
    sum(job_count * cpus) as cpus,
    sum(job_count::bigint * accelerators)::bigint as accelerators
from jobs
where state = 'pending'
group by snapshot_id, split_part(queue, ',', 1);
