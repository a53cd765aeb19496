-- A node takes no jobs.
-- @param nodes=1 The fewest nodes that are out at once.
-- @for 10m
-- @needs nodes
select
    snapshot_id,
    node as subject,
    concat_ws(': ', out_cause, reason) as detail
from nodes
where out_cause is not null and out_cause != 'overloaded'
qualify count(*) over (partition by snapshot_id) >= $nodes::int;
