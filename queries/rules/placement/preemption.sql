-- One row per fit, class of nodes and row of _preemptible there that it may displace.
create view _victims as
select
    e.fit_id, e.class_id, e.snapshot_id, e.row_id, e.node, e.barred_by, p.victim_rank, p.has_grace, p.cpus, p.memory, p.accelerators,
    if(p.accelerator_kind = r.accelerator_kind, p.accelerators, null) as of_its_kind
from _distinct_fits as f
inner join _requests as r on f.row_id = r.row_id and r.may_preempt
inner join queues as q on r.snapshot_id = q.snapshot_id and r.queue = q.queue
inner join _eligibility as e on f.fit_id = e.fit_id
inner join _preemptible as p on e.snapshot_id = p.snapshot_id and e.node = p.node
where
    (q.preempts_lower_tiers and p.tier < q.priority_tier)
    -- By QOS, a job suspends only those of its own queue.
    or (list_contains(f.preempts, p.qos) and coalesce(p.suspended_within = r.queue, true));

-- One row per fit and class of nodes where it may preempt: the room that this would free at once.
-- @only_if from _preemptible
-- @else fit_id bigint, class_id bigint, cpus double, memory hugeint, accelerators hugeint, of_its_kind hugeint
create view _preempted_room as
select
    v.fit_id, v.class_id, sum(v.cpus) as cpus, sum(v.memory) as memory, sum(v.accelerators) as accelerators,
    sum(v.of_its_kind) as of_its_kind
from _victims as v
left join _graceful_ranks as g on v.fit_id = g.fit_id
where not v.has_grace and coalesce(v.victim_rank < g.victim_rank, true)
group by v.fit_id, v.class_id;
