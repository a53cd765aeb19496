-- One row per node that is out, or that takes jobs while its reason speaks of a fault.
-- @stable snapshot_id node condition cause reason
-- @column snapshot_id The capture.
-- @column node The node.
-- @column condition unschedulable or degraded.
-- @column cause Why it is out, as in nodes.out_cause; degraded otherwise.
-- @column state The scheduler's own word.
-- @column reason The operator's text, without its stamp.
-- @column reason_set_by Who wrote it.
-- @column reason_set_at When.
create view node_health as
select
    n.snapshot_id,
    n.node,
    if(c.is_schedulable, 'degraded', 'unschedulable') as condition,
    if(c.is_schedulable, 'degraded', coalesce(n.out_cause, c.stranded_cause, 'drained')) as cause,
    n.state,
    n.reason,
    n.reason_set_by,
    n.reason_set_at
from nodes as n
inner join node_capacity as c on n.snapshot_id = c.snapshot_id and n.node = c.node
where
    not c.is_schedulable
    or regexp_matches(
        lower(n.reason),
        '\b(throttl|therm|overheat|temperature|degrad|slow|clock|fans?\b|ecc\b|xid\b|power.?cap|flak|unstable'
        || '|nvlink|pcie\b|dimm|fell off|pressure|fault|errors?\b|fail)'
    );
