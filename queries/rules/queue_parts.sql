-- One row per queue and cause: capacity in its nodes that is advertised as free and that its jobs cannot be given.
-- @column snapshot_id The capture.
-- @column queue The queue.
-- @column cause As in node_capacity.stranded_cause, or `other queues only` where just this queue cannot use it.
-- @column idle_nodes Nodes among them that hold no job.
-- @column cpus Stranded CPUs.
-- @column accelerators Stranded accelerators.
-- @column slices How many of those are slices of cards.
create view queue_stranded_capacity as
select
    snapshot_id, queue, coalesce(stranded_cause, 'other queues only') as cause, count(*) filter (where is_idle) as idle_nodes,
    round(coalesce(sum(cpus_free_advertised - cpus_usable), 0), 3) as cpus,
    coalesce(sum(accelerators_free_advertised - accelerators_usable), 0)::bigint as accelerators,
    coalesce(sum(slices_free_advertised - least(effective_free_slices, accelerators_usable)), 0)::bigint as slices
from _pair_capacity
where cpus_free_advertised > cpus_usable or accelerators_free_advertised > accelerators_usable
group by all;

-- One row per queue and accelerator model in its nodes.
-- @column snapshot_id The capture.
-- @column queue The queue.
-- @column model As in model_capacity.
-- @column accelerators_total How many are installed.
-- @column accelerators_allocated How many jobs of any queue hold.
-- @column accelerators_free_advertised How many no job holds.
-- @column effective_free_accelerators How many a job could be given through this queue.
create view queue_model_capacity as
select
    p.snapshot_id, p.queue, if(a.is_slice, _model_name(a.model, a.is_slice), a.model) as model,
    sum(a.total)::bigint as accelerators_total, sum(a.allocated)::bigint as accelerators_allocated,
    sum(a.free_advertised)::bigint as accelerators_free_advertised,
    sum(if(a.effective_free > p.accelerators_usable, p.accelerators_usable, a.effective_free))::bigint as effective_free_accelerators
from _pair_capacity as p
inner join _accelerator_room as a on p.snapshot_id = a.snapshot_id and p.node = a.node
group by all;
