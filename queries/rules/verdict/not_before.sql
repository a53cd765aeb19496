-- One row per best candidate that a reservation or a closed period keeps from starting, whatever else ends: the first
-- instant at which it could start. Null if that has no known end.
create view _not_before as
with by_node as (
    select
        b.candidate_id, b.snapshot_id, r.queue, r.reservation, s.captured_at, g.walltime_seconds, g.node_count,
        unnest(n.nodes) as node
    from _best as b
    inner join _requests as r on b.row_id = r.row_id
    inner join snapshots as s on b.snapshot_id = s.snapshot_id
    inner join _grants as g on b.placement_id = g.placement_id
    inner join _best_nodes as n on b.candidate_id = n.candidate_id
    where b.outcome = 'waits' and n.is_suited
),

-- A window that it would run into now, it would also run into later. Plans for other jobs move, so they do not count.
cleared as (
    select
        n.candidate_id, n.node_count,
        greatest(n.captured_at, max(coalesce(w.ends_at, 'infinity')) filter (where w.node is not null)) as clear_at
    from by_node as n
    left join _windows as w
        on
            n.snapshot_id = w.snapshot_id and n.node = w.node and w.job_id is null and w.cpus is null
            and coalesce(n.reservation != w.reservation, true) and coalesce(n.queue = w.queue, true)
            and _runs_into(w.starts_at, w.holds_back, n.captured_at, n.walltime_seconds)
    group by n.candidate_id, n.node, n.node_count, n.captured_at
),

bounds as (
    select candidate_id, list_sort(list(clear_at))[node_count::int] as starts_at from cleared
    group by candidate_id, node_count
    union all
    select b.candidate_id, v.starts_at from _best as b
    inner join _requests as r on b.row_id = r.row_id
    inner join reservations as v on b.snapshot_id = v.snapshot_id and r.reservation = v.reservation
    union all
    select b.candidate_id, coalesce(c.ends_at, 'infinity') as opens_at from _best as b
    inner join snapshots as s on b.snapshot_id = s.snapshot_id
    inner join closed_periods as c on b.snapshot_id = c.snapshot_id and coalesce(b.queue = c.queue, true)
    where c.node is null and coalesce(c.starts_at <= s.captured_at, true)
)

select candidate_id, nullif(max(starts_at), 'infinity') as starts_at from bounds
where starts_at is not null
group by candidate_id;
