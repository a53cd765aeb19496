-- One row per node and kind of preemptible job there: what those would give up.
-- A job that is suspended keeps all but its CPUs.
-- @stage
create view _preemptible as
select
    a.snapshot_id, a.node, q.priority_tier as tier, j.qos, a.accelerator_kind, j.victim_rank,
    coalesce(j.grace_seconds, 0) > 0 as has_grace, if(j.yields_only_cpus, j.queue, null) as suspended_within,
    sum(a.cpus) as cpus, sum(if(j.yields_only_cpus, 0, a.memory_bytes)) as memory,
    sum(if(j.yields_only_cpus, 0, a.accelerators)) as accelerators
from allocations as a
inner join jobs as j on a.snapshot_id = j.snapshot_id and a.job_id = j.job_id
inner join queues as q on j.snapshot_id = q.snapshot_id and j.queue = q.queue
where j.is_preemptible
group by all;

-- One row per node: a digest of what other tables say of it, and the windows that it has.
create view _node_details as
with details as (
    select snapshot_id, node, hash(kind, model, memory_bytes, is_generic, total, allocated) as digest from node_accelerators
    union all by name
    select
        snapshot_id, node, true as is_preemptible,
        hash(tier, qos, accelerator_kind, victim_rank, has_grace, suspended_within, cpus, memory, accelerators) as digest
    from _preemptible
    union all by name
    select
        snapshot_id, node, reservation,
        hash(queue, starts_at, ends_at, reason, position, holds_back, cpus, memory_bytes, accelerators) as digest
    from _windows
    union all by name
    select a.snapshot_id, a.node, a.cpus as own_cpus from allocations as a
    inner join jobs as j on a.snapshot_id = j.snapshot_id and a.job_id = j.job_id
    inner join _viewer as v on j.user_name = v.user_name
)

select
    snapshot_id, node, sum(digest) as digest, sum(own_cpus) as own_cpus, bool_or(is_preemptible) as has_preemptible_jobs,
    list(reservation) filter (where reservation is not null) as reservations
from details
group by snapshot_id, node;

-- One row per node: what placement needs to know of it. Nodes with one `signature` look the same to any request
-- that names no node, label or other resource.
-- @stage
create view _node_facts as
with facts as (
    select
        n.snapshot_id, n.node, n.out_cause, n.labels, n.taints, n.cpu_step, n.is_asleep, d.reservations, d.digest,
        n.cpus_total, n.memory_total_bytes as memory_total, n.accelerators_total, r.cpus_free, r.accelerators_free,
        r.memory_free, n.is_memory_enforced,
        n.threads_per_core, n.cpus_kept_per_accelerator, n.cpus_kept_free,
        n.cpus_allocated > coalesce(d.own_cpus, 0) as has_other_users,
        coalesce(d.has_preemptible_jobs, false) as has_preemptible_jobs,
        case
            when n.is_held_whole then 'takes no more jobs'
            when n.owner_name != v.user_name then 'held by another user'
            when n.is_reserved and d.reservations is null then 'reserved'
        end as held_by,
        if(u.node is not null, 'kept for a job that is not visible', n.doubt) as doubt
    from nodes as n
    inner join _node_room as r on n.snapshot_id = r.snapshot_id and n.node = r.node
    cross join _viewer as v
    left join _node_details as d on n.snapshot_id = d.snapshot_id and n.node = d.node
    left join _unexplained_plans as u on n.snapshot_id = u.snapshot_id and n.node = u.node
)

select
    snapshot_id, node, out_cause, labels, taints, cpu_step, is_asleep, reservations, cpus_total, memory_total,
    accelerators_total, cpus_free, memory_free, accelerators_free, has_other_users, has_preemptible_jobs, held_by, doubt,
    threads_per_core, cpus_kept_per_accelerator, cpus_kept_free, is_memory_enforced,
    hash(*columns(* exclude (snapshot_id, node, labels))) as signature
from facts;

-- One row per node and resource that a request can demand by name.
create view _named_resources as
select snapshot_id, node, resource, total, _free(total, allocated) as free, free_with_accelerator from node_resources
union all
select snapshot_id, node, 'accelerators:' || kind as resource, total, _free(total, allocated) as free, null as free_with_accelerator
from accelerators;

-- One row per class of nodes in a pool that these requests cannot tell apart, so that fitting does not grow with nodes.
-- `node` is the one that stands for the class.
-- @stage
create view _node_classes as
with pools as (
    select
        snapshot_id, queue as pool, node, out_cause, cpus_limit, cpus_used, max_walltime_seconds, labels, taints, cpus_free,
        cpus_free_if_shared, cpu_step, is_memory_enforced
    from queue_nodes
    where queue in (select s.pool from _shapes as s)
    union all by name
    select snapshot_id, '' as pool, node from nodes
    where '' in (select s.pool from _shapes as s)
),

asked as (
    select
        list_distinct(flatten(flatten(list(list_transform(flatten(selector), lambda clause: clause.any_of))))) as labels,
        (select bool_or(b.has_host_rules) from _policy_bounds as b) as has_host_rules
    from _requests
),

named as (
    select
        node,
        sum(hash(
            node_list_id, is_required, is_allowed, barred_by, held_by, tasks_ever, tasks_now, accelerators_now, if(is_required, node, null)
        )) as digest
    from _request_nodes
    group by node
),

demanded as (
    select snapshot_id, node, sum(hash(resource, total, free)) as digest from _named_resources
    where resource in (select unnest(r.demands).resource from _requests as r)
    group by snapshot_id, node
)

select
    row_number() over () as class_id,
    p.snapshot_id, p.pool, min(p.node) as node, count(*) as node_count, list(p.node) as nodes,
    p.out_cause, p.cpus_limit, p.cpus_used, p.max_walltime_seconds, p.taints,
    p.cpus_free, p.cpus_free_if_shared, p.cpu_step, p.is_memory_enforced,
    list_filter(list_concat(n.labels, p.labels), lambda label: list_contains(a.labels, label)) as asked_labels
from pools as p
inner join _node_facts as n on p.snapshot_id = n.snapshot_id and p.node = n.node
cross join asked as a
left join named as m on p.node = m.node
left join demanded as d on p.snapshot_id = d.snapshot_id and p.node = d.node
group by
    p.snapshot_id, p.pool, p.out_cause, p.cpus_limit, p.cpus_used, p.max_walltime_seconds, p.taints, asked_labels,
    p.cpus_free, p.cpus_free_if_shared, p.cpu_step, p.is_memory_enforced, n.signature, m.digest, d.digest,
    if(a.has_host_rules, p.node, null);
