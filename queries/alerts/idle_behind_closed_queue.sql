-- Nodes are idle because every queue that leads to them is closed.
-- @param nodes=1 The fewest idle nodes.
-- @for 30m
-- @needs nodes queues
select
    snapshot_id,
    queue as subject,
    format('idle nodes that no open queue reaches: {}, with {:g} CPUs and {} GPUs', idle_nodes, cpus, accelerators)
        as detail
from queue_stranded_capacity
where cause = 'closed queue' and idle_nodes >= $nodes::int;
