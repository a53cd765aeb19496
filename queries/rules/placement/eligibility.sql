-- Whether labels satisfy a selector: any one term, with all of its clauses.
create macro _selects(selector, labels) as
len(list_filter(
    selector, lambda term: len(list_filter(term, lambda clause: list_has_any(labels, clause.any_of) = clause.negated)) = 0
)) > 0;

-- One row per fit and class of nodes in its pool, with what rules those nodes out whatever their size.
-- @stage
create view _eligibility as
with closed as (
    select policy_id, node, bool_or(outcome is distinct from 'waits') as is_lasting, min(detail) as detail
    from (select policy_id, outcome, detail, unnest(hosts) as node from _failed_rules) as failed
    group by policy_id, node
)

select
    f.fit_id, f.row_id, f.snapshot_id, k.class_id, k.node, named.tasks_ever, named.tasks_now, named.accelerators_now,
    coalesce(named.held_by, closed.detail) as held_by,
    coalesce(named.is_required, false) as is_required,
    case
        when named.barred_by is not null then named.barred_by
        when named.tasks_ever = 0 then 'no part of it is large enough'
        when r.has_only_nodes and named.is_allowed is not true then 'not asked for'
        when v.reservation is not null and v.allows_other_nodes is not true and list_contains(n.reservations, r.reservation) is not true
            then 'outside the reservation'
        when closed.is_lasting then 'closed to you by an access list'
        when len(r.selector) > 0 and not _selects(r.selector, k.asked_labels) then 'wrong features'
        when len(n.taints) > 0 or len(k.taints) > 0
            then 'taint ' || list_filter(
                list_concat(n.taints, k.taints), lambda taint: len(list_filter(r.tolerates, lambda t: taint glob t)) = 0
            )[1]
    end as barred_by
from _distinct_fits as f
inner join _requests as r on f.row_id = r.row_id
inner join _shapes as s on f.row_id = s.row_id
inner join _node_classes as k on f.snapshot_id = k.snapshot_id and s.pool = k.pool
inner join _node_facts as n on k.snapshot_id = n.snapshot_id and k.node = n.node
left join reservations as v on r.snapshot_id = v.snapshot_id and r.reservation = v.reservation
left join _request_nodes as named on r.node_list_id = named.node_list_id and k.node = named.node
left join closed on f.host_policy_id = closed.policy_id and k.node = closed.node
where
    not r.only_if_starts or n.has_preemptible_jobs
    or (
        n.out_cause is null and greatest(n.cpus_free, k.cpus_free, k.cpus_free_if_shared, 0) >= s.task_cpus * s.least_tasks
        and coalesce(n.accelerators_free, 0) >= s.node_accelerators + s.accelerators_per_task
    );
