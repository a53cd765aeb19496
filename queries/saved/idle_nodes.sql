-- Nodes that took jobs and held none for most of the time.
-- @history
-- @param percent=90 The least part of the time that a node was idle.
select
    s.cluster,
    n.node,
    max(n.cpus_total) as cpus,
    max(n.accelerators_total) as gpus,
    round(100 * sum(if(n.cpus_allocated = 0, s.weight_seconds, 0)) / sum(s.weight_seconds), 1) as idle_percent
from nodes as n
inner join snapshot_spans as s on n.snapshot_id = s.snapshot_id
where n.out_cause is null and n.cpus_allocated is not null
group by s.cluster, n.node
having idle_percent >= $percent::double
order by idle_percent desc, gpus desc, n.node asc;
