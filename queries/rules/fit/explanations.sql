-- One row per best candidate that waits: the earliest that enough machines could be free, if no job ran
-- past its time and none went first. It is a lower bound.
create view _estimates as
with waiting as (
    select
        b.way_id,
        b.snapshot_id,
        b.node_count,
        b.cpus_given / b.node_count as cpus,
        b.memory_given / b.node_count as memory,
        b.accelerators_given / b.node_count as accelerators,
        c.captured_at
    from _best as b
    inner join _candidates as c on b.way_id = c.way_id
    where b.outcome = 'waits' and b.verdict = 'QUEUE' and b.stage in (3, 5)
),

machines as (
    select
        w.*,
        f.cpus_now,
        f.memory_now,
        f.accelerators_now,
        f.window_ahead.ends_at as clear_at,
        f.tasks_free > 0 as has_room,
        unnest(k.nodes) as node
    from waiting as w
    inner join _fits as f on w.way_id = f.way_id
    inner join _classes as k on f.class_id = k.class_id
    where f.tasks_up > 0 and f.out_cause is null and f.unfit_reason is null
),

releases as (
    select
        a.snapshot_id,
        a.node,
        j.ends_at,
        sum(coalesce(a.cpus, 1e9)) over by_end as cpus,
        sum(coalesce(a.memory_bytes, 1e18)) over by_end as memory,
        sum(coalesce(a.accelerators, 1e6)) over by_end as accelerators
    from allocations as a
    inner join jobs as j on a.snapshot_id = j.snapshot_id and a.job_id = j.job_id
    where
        j.ends_at is not null and a.node in (
            select machines.node from machines
            where not machines.has_room
        )
    window by_end as (partition by a.snapshot_id, a.node order by j.ends_at)
),

freed as (
    select
        m.way_id,
        m.node,
        m.node_count,
        if(any_value(m.has_room), any_value(m.clear_at), min(r.ends_at) filter (
            where m.cpus_now + r.cpus >= m.cpus
            and coalesce(m.memory_now + r.memory >= m.memory, true)
            and coalesce(m.accelerators_now + r.accelerators >= m.accelerators, true)
        )) as free_at,
        any_value(m.has_room and m.clear_at is null) as is_free
    from machines as m
    left join releases as r on m.snapshot_id = r.snapshot_id and m.node = r.node
    group by m.way_id, m.node, m.node_count
)

select
    way_id,
    list_sort(list(free_at) filter (where free_at is not null))[
        greatest(node_count - count(*) filter (where is_free), 1)::int
    ] as earliest_start
from freed
group by way_id, node_count;

-- One row per best candidate: why its machines will not do, and the sizes that would, for proposing fixes.
create view _machine_notes as
with best as (
    select
        f.*,
        k.nodes
    from _fits as f
    inner join _best as b on f.way_id = b.way_id
    inner join _classes as k on f.class_id = k.class_id
),

reasons as (
    select
        way_id,
        unfit_reason is not null as is_lasting,
        coalesce(unfit_reason, busy_reason) as reason,
        sum(node_count)::bigint as nodes
    from best
    where coalesce(unfit_reason, busy_reason) is not null
    group by all
),

histograms as (
    select
        way_id,
        list({ reason: reason, nodes: nodes, is_lasting: is_lasting } order by nodes desc, reason asc) as reasons
    from reasons
    group by way_id
)

select
    b.way_id,
    coalesce(any_value(h.reasons), []) as reasons,
    sum(b.node_count)::bigint as nodes_considered,
    coalesce(flatten(list(b.nodes) filter (where b.is_unverified)), []) as unverified_nodes,
    coalesce(flatten(list(b.nodes) filter (where b.has_weak_card)), []) as weak_nodes,
    coalesce(list_sort(flatten(list(list_sort(b.nodes)[1:8]) filter (where b.tasks_now > 0)))[1:8], []) as some_free_nodes,
    bool_or(b.can_preempt and b.tasks_now > 0) as may_preempt,
    arg_max(b.window_ahead, b.window_ahead.starts_at) filter (where b.tasks_unlimited > 0) as window_ahead,
    list(distinct b.cpus_now) filter (where b.out_cause is null and b.cpus_now > 0) as cpus_on_offer,
    list(distinct b.memory_now) filter (where b.out_cause is null and b.cpus_now > 0) as memory_on_offer
from best as b
left join histograms as h on b.way_id = h.way_id
group by b.way_id;

-- One row per best candidate and waiting job of its queue that goes before it.
create view _jobs_ahead as
select
    c.way_id,
    j.*
from _best as b
inner join _candidates as c on b.way_id = c.way_id
inner join _waiting as j on c.snapshot_id = j.snapshot_id and c.queue = j.queue
where (j.is_contending or j.expected_start_at is not null) and _is_ahead(j.standing, c.standing);
