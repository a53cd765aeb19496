-- Nodes that went out of service again and again, most often first.
-- @history
-- @param least=2 The fewest times that a node went out.
with states as (
    select
        s.cluster,
        n.node,
        s.captured_at,
        n.reason,
        n.out_cause is not null as is_out,
        lag(n.out_cause is not null) over (partition by s.cluster, n.node order by s.captured_at) as was_out
    from nodes as n
    inner join snapshots as s on n.snapshot_id = s.snapshot_id
    where n.node in (
        select o.node from nodes as o
        where o.out_cause is not null
    )
)

select
    cluster,
    node,
    count(*) as times_out,
    max(captured_at) as last_out_at,
    arg_max(reason, captured_at) as last_reason
from states
where is_out and not was_out
group by cluster, node
having count(*) >= $least::int
order by times_out desc, node asc;
