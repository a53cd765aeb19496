-- A job that takes whole nodes gets all their GPUs, and they count by their type even if it names none.

-- Each of them then needs its --cpus-per-gpu. `s` is the job's shape and `n` the node.
create macro _cpus_for_every_card(s, n) as
if(s.sharing = 'node' and s.wants_accelerators, s.accelerator_cpus * n.accelerators_total, 0);

-- One row per such placement with room, and type that it could get: how many, at most.
-- @only_if from _shapes where sharing = 'node' and accelerator_kind is null
-- @else placement_id bigint, kind text, given double
create view _kinds_held as
select g.placement_id, a.kind, least(max(a.total) * g.node_count, sum(a.total * f.node_count)) as given
from _grants as g
inner join _shapes as s on g.row_id = s.row_id
inner join _distinct_placements as p on g.placement_id = p.placement_id
inner join _fits as f on p.fit_id = f.fit_id
inner join node_accelerators as a on g.snapshot_id = a.snapshot_id and f.node = a.node
where g.has_room and s.sharing = 'node' and s.accelerator_kind is null and f.tasks_beside >= f.least_tasks and a.kind is not null
group by g.placement_id, g.node_count, a.kind;
