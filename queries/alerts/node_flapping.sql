-- A node keeps going out of service and coming back.
-- @param times=3 The fewest times that it went out within the window.
-- @window 6h
-- @for 0s
-- @needs nodes
with states as (
    select
        n.snapshot_id,
        n.node,
        epoch(s.captured_at) as seconds,
        n.out_cause is not null and lag(n.out_cause is null) over (partition by n.node order by s.captured_at)
            as went_out
    from nodes as n
    inner join snapshots as s on n.snapshot_id = s.snapshot_id
    where n.node in (
        select o.node from nodes as o
        where o.out_cause is not null
    )
),

counted as (
    select
        snapshot_id,
        node,
        count(*) filter (where went_out) over (
            partition by node order by seconds range between $window_seconds::double preceding and current row
        ) as times_out
    from states
)

select
    snapshot_id,
    node as subject,
    format('went out {} times within {:g} h', times_out, $window_seconds::double / 3600) as detail
from counted
where times_out >= $times::int;
