-- One row per best candidate and thing that caps how many copies of it run at once, when nothing else runs.
-- `limit_name` is null for the nodes themselves.
create view _array_caps as
with suited as (
    select b.candidate_id, b.snapshot_id, b.placement_id, unnest(n.nodes) as node from _best as b
    inner join _best_nodes as n on b.candidate_id = n.candidate_id
    where n.is_suited
),

shares as (
    select
        s.candidate_id, g.node_count,
        floor(g.node_count * least(
            n.cpus_total / nullif(g.cpus_given, 0),
            if(n.is_memory_enforced, n.memory_total_bytes / nullif(g.memory_given, 0), null),
            n.accelerators_total / nullif(g.accelerators_given, 0)
        ) + 0.000001) as parts
    from suited as s
    inner join _grants as g on s.placement_id = g.placement_id
    inner join nodes as n on s.snapshot_id = n.snapshot_id and s.node = n.node
)

select candidate_id, null as limit_name, floor(sum(greatest(parts, 1)) / node_count)::bigint as at_once from shares
group by candidate_id, node_count
union all
select c.candidate_id, c.name, floor(c.capacity / c.given + 0.000001)::bigint as tasks from _candidate_limits as c
semi join _best as b on c.candidate_id = b.candidate_id
where c.measure = 'running' and c.given > 0 and c.capacity is not null;
