-- One row per best candidate and class of its nodes: why they do not take it, if they do not.
create view _best_classes as
select
    b.candidate_id, k.nodes, f.node_count, f.out_cause, f.cpus_now, f.memory_now, f.accelerators_now, f.can_preempt,
    f.has_weak_card, f.is_unverified, f.unfit_reason is not null as is_lasting, f.tasks_up >= f.least_tasks as is_suited,
    f.tasks_free > 0 as has_room, f.has_slices,
    if(t.tasks_in_time < f.tasks_beside, t.first_window, null) as window_ahead,
    coalesce(t.tasks_in_time >= f.least_tasks and f.doubt is null, false) as is_free,
    case
        when is_free then null
        else coalesce(f.unfit_reason, f.busy_reason, t.first_window.reason, if(f.is_asleep, 'powered down', f.doubt))
    end as reason
from _best as b
inner join _fits as f on b.fit_id = f.fit_id
inner join _node_classes as k on f.class_id = k.class_id
left join _timed_fits as t on b.placement_id = t.placement_id and f.class_id = t.class_id;

-- The same, with the nodes that a job ahead gets first in rows of their own.
-- @stage
create view _best_nodes as
with kept as (
    select
        candidate_id, is_deciding, unnest(nodes) as node,
        { starts_at: starts_at, ends_at: ends_at, reason: 'kept for job ' || job_id, reservation: null::varchar, job_id: job_id } as plan
    from _kept_nodes
)

select
    c.candidate_id, c.out_cause, c.cpus_now, c.memory_now, c.accelerators_now, c.can_preempt, c.has_weak_card, c.is_unverified,
    c.is_lasting, c.is_suited, c.has_room, c.has_slices, coalesce(k.is_deciding, false) as is_deciding,
    c.is_free and k.plan is null as is_free,
    coalesce(k.plan, c.window_ahead) as window_ahead, coalesce(k.plan.reason, c.reason) as reason,
    list(c.node) as nodes, count(*) as node_count
from (select *, unnest(nodes) as node from _best_classes) as c
left join kept as k on c.candidate_id = k.candidate_id and c.node = k.node
group by all;

-- One row per best candidate that may be given slices of GPUs: a free node has them or, with none free, every suited one.
create view _on_slices as
select candidate_id from _best_nodes
group by candidate_id
having coalesce(bool_or(has_slices) filter (where is_free), bool_and(has_slices) filter (where not is_lasting));

-- One row per best candidate: the whole answer. The free sizes and the window ahead are for proposing fixes.
create view _judgements as
with reasons as (
    select candidate_id, list({ reason: reason, nodes: nodes, is_lasting: is_lasting } order by nodes desc, reason asc) as reasons
    from (
        select candidate_id, is_lasting, reason, sum(node_count)::bigint as nodes from _best_nodes
        where reason is not null
        group by all
    ) as counted
    group by candidate_id
),

notes as (
    select
        candidate_id,
        sum(node_count)::bigint as nodes_considered, sum(if(is_free, node_count, 0))::bigint as nodes_free,
        bool_or(is_deciding) as is_planned_over,
        flatten(list(nodes) filter (where is_unverified)) as unverified_nodes,
        flatten(list(nodes) filter (where has_weak_card)) as weak_nodes,
        list_sort(flatten(list(nodes) filter (where is_free)))[1:8] as some_free_nodes,
        bool_or(can_preempt and is_free) as may_preempt,
        arg_max(window_ahead, (is_deciding, window_ahead.starts_at)) filter (where window_ahead is not null) as window_ahead,
        list_distinct(list(cpus_now) filter (where out_cause is null and cpus_now > 0)) as free_cpu_sizes,
        list_distinct(list(memory_now) filter (where out_cause is null and cpus_now > 0)) as free_memory_sizes
    from _best_nodes
    group by candidate_id
)

select
    b.candidate_id, b.request_id, b.row_id, b.entry, b.queue, b.is_routed, b.account, b.asked_qos, b.default_qos, b.qos,
    b.access, b.outcome, b.verdict, a.age_seconds as access_age_seconds, a.predicted_start, g.tests_passed,
    if(n.is_planned_over, 'time', g.failed_test) as failed_test, least(g.nodes_free, n.nodes_free) as nodes_free,
    g.nodes_capable, g.nodes_up, g.node_count, g.cpus_given, g.memory_given, g.accelerators_given, g.walltime_seconds,
    g.wastes_accelerators, n.window_ahead, n.weak_nodes, b.candidate_id in (select s.candidate_id from _on_slices as s) as on_slices,
    coalesce(x.blockers, []) as blockers, coalesce(r.reasons, []) as reasons, coalesce(g.cpus_free, 0) as cpus_free,
    coalesce(n.nodes_considered, 0) as nodes_considered, coalesce(n.may_preempt, false) as may_preempt,
    coalesce(n.unverified_nodes, []) as unverified_nodes, coalesce(n.some_free_nodes, []) as some_free_nodes,
    coalesce(n.free_cpu_sizes, []) as free_cpu_sizes, coalesce(n.free_memory_sizes, []) as free_memory_sizes
from _best as b
inner join _answers as a on b.candidate_id = a.candidate_id
inner join _grants as g on b.placement_id = g.placement_id
left join _best_blockers as x on b.candidate_id = x.candidate_id
left join reasons as r on b.candidate_id = r.candidate_id
left join notes as n on b.candidate_id = n.candidate_id;
