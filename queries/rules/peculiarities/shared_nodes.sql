-- Slurm's GrpTRES, MaxTRESPerUser and MaxTRESPerAccount count a node once, however many of their jobs run on it.

-- One row per instance of such a limit and node that it counts.
create view _counted_nodes as
with instances as (
    select l.snapshot_id, l.instance_id, l.limit_id, l.counted_user, l.counted_account from _limit_room as l
    semi join scheduling as g on l.snapshot_id = g.snapshot_id
    where l.resource = 'nodes' and l.measure = 'running' and l.used > 0
)

select distinct i.snapshot_id, i.instance_id, a.node from instances as i
inner join _holders(false, (select list(distinct n.limit_id) from instances as n)) as h
    on
        i.snapshot_id = h.snapshot_id and i.limit_id = h.limit_id
        and coalesce(i.counted_user = h.user_name, true) and coalesce(i.counted_account = h.account, true)
inner join allocations as a on h.snapshot_id = a.snapshot_id and h.job_id = a.job_id;

-- One row per placement that has room and instance of a limit that it would overrun: the most nodes that it could add
-- to the count, and the counted nodes with room that no waiting job is planned on before it would end.
-- @only_if from _limit_room semi join scheduling using (snapshot_id) where resource = 'nodes' and measure = 'running' and used > 0
-- @else placement_id bigint, instance_id ubigint, most bigint, open_nodes varchar[]
create view _nodes_added as
with roomy as (
    select g.placement_id, l.instance_id, g.snapshot_id, g.walltime_seconds, unnest(k.nodes) as node
    from _grants as g
    inner join _limit_room as l on g.snapshot_id = l.snapshot_id and g.node_count + l.used > l.capacity
    inner join _requests as r on g.row_id = r.row_id
    inner join _timed_fits as t on g.placement_id = t.placement_id
    inner join _fits as f on t.fit_id = f.fit_id and t.class_id = f.class_id
    inner join _node_classes as k on t.class_id = k.class_id
    where
        g.has_room and t.tasks_in_time >= f.least_tasks and (f.is_required or r.required_count < g.node_count)
        and l.resource = 'nodes' and l.measure = 'running' and l.used between 1 and l.capacity
),

plans as (
    select snapshot_id, node, min(expected_start_at) as starts_at
    from (select j.snapshot_id, j.expected_start_at, unnest(j.planned_nodes) as node from jobs as j) as planned
    group by snapshot_id, node
)

select
    r.placement_id, r.instance_id, count(*) - count(c.node) as most,
    list(c.node) filter (where p.node is null or not _runs_into(p.starts_at, 'all', s.captured_at, r.walltime_seconds)) as open_nodes
from roomy as r
inner join snapshots as s on r.snapshot_id = s.snapshot_id
left join _counted_nodes as c on r.snapshot_id = c.snapshot_id and r.instance_id = c.instance_id and r.node = c.node
left join plans as p on r.snapshot_id = p.snapshot_id and r.node = p.node
group by r.placement_id, r.instance_id;

-- One row per candidate and such an instance where the dry run puts the whole job on one of those nodes.
-- Backfill picks nodes as the dry run does, and the main scheduler prefers those that are counted. In a
-- reservation, a real job prefers that reservation's nodes.
-- @only_if from _nodes_added
-- @else candidate_id bigint, instance_id ubigint
create view _on_counted_node as
select k.candidate_id, n.instance_id from _nodes_added as n
inner join _placement_keys as k on n.placement_id = k.placement_id
inner join _answers as a on k.candidate_id = a.candidate_id
inner join _requests as r on k.row_id = r.row_id
where len(a.predicted_nodes) = 1 and list_has_all(n.open_nodes, a.predicted_nodes) and r.reservation is null;
