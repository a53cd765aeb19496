-- Each spell that a node spent out of service, longest first. Time that no snapshot covers is not counted.
-- @history
-- @param least_hours=0 The shortest spell to show.
with seen as (
    select
        s.*,
        row_number() over (partition by s.cluster order by s.captured_at) as place,
        s.captured_at = max(s.captured_at) over (partition by s.cluster) as is_last
    from snapshot_spans as s
    semi join cluster_capacity as c on s.snapshot_id = c.snapshot_id
),

spells as (
    select
        s.*,
        n.node,
        n.reason,
        s.place - row_number() over (partition by s.cluster, n.node order by s.place) as spell
    from nodes as n
    inner join seen as s on n.snapshot_id = s.snapshot_id
    where n.out_cause is not null
)

select
    cluster,
    node,
    min(captured_at) as first_seen_at,
    round(sum(weight_seconds) / 3600, 1) as hours,
    bool_or(is_last) as is_still_out,
    arg_max(reason, place) as reason
from spells
group by cluster, node, spell
having sum(weight_seconds) >= $least_hours::double * 3600
order by hours desc, node asc, first_seen_at asc;
