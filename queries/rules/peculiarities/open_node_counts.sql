-- Slurm spreads a job with no fixed -N over no more nodes than its limits allow, and refuses one that those could never hold.
-- `sbatch --test-only` leaves that out. This is the fewest nodes of such a job, if `l` is such a limit.
-- MaxNodes is one for a job with no -N in a single partition.
create macro _nodes_found_later(l, r, g) as
if(
    (r.counted_nodes is not null or r.max_nodes > r.nodes) and l.resource = 'nodes' and l.measure in ('job', 'running')
    and (not l.is_queues_own or (r.nodes is null and len(r.queues) < 2)),
    coalesce(g.nodes_when_empty, g.node_count), null
);
