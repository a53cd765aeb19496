-- Slurm's dry run takes no notice of who has a node to themselves, by ExclusiveUser, --exclusive=user or an MCS label.

-- One row per candidate whose dry run names a node that the job cannot have now, and so does not show that those which
-- it can have are not reserved. Nor is one reserved, if it holds the whole job beside another that ends later.
-- @only_if from _dry_runs where len(predicted_nodes) > 0 and 'reservations' in (select fact from gaps)
-- @else candidate_id bigint
create view _tested_on_closed_nodes as
with tested as (
    select
        a.candidate_id, k.snapshot_id, k.walltime_seconds, c.nodes,
        f.tasks_free = 0 and a.preempts is not true and list_has_any(c.nodes, a.predicted_nodes) as is_closed,
        s.min_nodes = 1 and f.tasks_free >= s.task_count and f.cards_now >= s.accelerators_per_job as holds_job
    from _answers as a
    inner join _placement_keys as k on a.candidate_id = k.candidate_id
    inner join _shapes as s on k.row_id = s.row_id
    inner join _fits as f on k.fit_id = f.fit_id
    inner join _node_classes as c on f.class_id = c.class_id
)

select candidate_id from tested where is_closed
except
select t.candidate_id from (select candidate_id, snapshot_id, walltime_seconds, unnest(nodes) as node from tested where holds_job) as t
inner join snapshots as s on t.snapshot_id = s.snapshot_id
inner join allocations as a on t.snapshot_id = a.snapshot_id and t.node = a.node
inner join jobs as j on a.snapshot_id = j.snapshot_id and a.job_id = j.job_id
where
    j.reservation is null and not _runs_into(j.ends_at, 'all', s.captured_at, t.walltime_seconds)
    and t.node not in (select unnest(w.planned_nodes) from jobs as w);
