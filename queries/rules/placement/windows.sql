-- One row per node and stretch of time for which it is kept: by a reservation, for the planned start of a waiting job,
-- or because a queue closes there. A window with `cpus` takes only that part of the node.
-- `holds_back` says which jobs wait if they would run into it: all, timed (those with a time limit) or none.
-- @stage
create view _windows as
with planned as (
    select
        j.snapshot_id, j.job_id, l.position, j.expected_start_at as starts_at,
        j.expected_start_at + to_seconds(j.walltime_seconds) as ends_at,
        unnest(j.planned_nodes) as node
    from jobs as j
    inner join _line as l on j.snapshot_id = l.snapshot_id and j.job_id = l.job_id
    where j.expected_start_at is not null and j.snapshot_id not in (select g.snapshot_id from scheduling as g)
),

kept as (
    select snapshot_id, node, starts_at, ends_at, reservation, cpus_per_node as cpus, 'reserved for ' || reservation as reason
    from _reserved_nodes
    union all by name
    select snapshot_id, node, starts_at, ends_at, job_id, position, 'kept for job ' || job_id as reason from planned
    union all by name
    select c.snapshot_id, n.node, c.starts_at, c.ends_at, c.queue, c.holds_back, 'closed by ' || c.name as reason
    from closed_periods as c
    inner join snapshots as s on c.snapshot_id = s.snapshot_id
    inner join nodes as n on c.snapshot_id = n.snapshot_id and coalesce(c.node = n.node, true)
    -- A whole queue that is closed now is in _queue_findings.
    where if(c.starts_at > s.captured_at, c.holds_back != 'none', c.node is not null)
)

select
    k.snapshot_id, k.node, k.queue, k.starts_at, k.ends_at, k.reason, k.reservation, k.job_id, k.position,
    coalesce(k.holds_back, 'all') as holds_back,
    coalesce(b.cpus, k.cpus) as cpus, b.memory_bytes, b.accelerators
from kept as k
left join booked_shares as b
    on
        k.snapshot_id = b.snapshot_id and k.node = b.node
        and k.reservation is not distinct from b.reservation and k.job_id is not distinct from b.job_id;

-- Whether the window `w` is closed to a job: it is not its own reservation, nor the plan of a job behind it.
create macro _keeps_out(w, own_queue, own_reservation, may_overlap, jobs_ahead) as
(w.reservation is not null and (w.reservation = own_reservation or may_overlap)) is not true
and coalesce(w.queue = own_queue, true) and coalesce(w.position <= jobs_ahead, true);

-- A job that starts after this instant, in seconds since 1970, is still running when a window opens. There is a
-- minute's margin: the job is submitted a little later, and planners round to the minute.
create macro _kept_from(starts_at, holds_back, walltime_seconds) as
coalesce(if(walltime_seconds is null and holds_back != 'all', epoch(starts_at), epoch(starts_at) - walltime_seconds - 60), '-infinity');

create macro _runs_into(starts_at, holds_back, captured_at, walltime_seconds) as
coalesce(starts_at <= captured_at, true) or _kept_from(starts_at, holds_back, walltime_seconds) < epoch(captured_at);

-- One row per placement and class of nodes with room for it: how many tasks a node takes for the job's whole time.
-- @stage
create view _timed_fits as
with roomy as (
    select
        p.placement_id, p.snapshot_id, p.jobs_before,
        -- Backfill starts a job with --time-min if its shortest time fits.
        if(g.has_backfill, least(p.walltime_seconds, r.min_walltime_seconds), p.walltime_seconds) as walltime_seconds,
        r.queue, r.reservation, s.captured_at, f.fit_id,
        f.class_id, f.node, f.need, f.takes_node, f.cpus_now, f.memory_now, f.accelerators_now, f.tasks_beside, f.is_asleep
    from _distinct_placements as p
    inner join _requests as r on p.row_id = r.row_id
    inner join snapshots as s on p.snapshot_id = s.snapshot_id
    inner join _fits as f on p.fit_id = f.fit_id
    left join scheduling as g on p.snapshot_id = g.snapshot_id
    where f.tasks_beside >= f.least_tasks
),

crossed as (
    select
        f.placement_id, f.class_id,
        bool_or(w.cpus is null or (f.takes_node and w.cpus > 0)) as takes_node,
        sum(w.cpus) as cpus, sum(w.memory_bytes) as memory, sum(w.accelerators) as accelerators,
        min({ starts_at: w.starts_at, ends_at: w.ends_at, reason: w.reason, reservation: w.reservation, job_id: w.job_id })
            as first_window
    from roomy as f
    inner join _windows as w on f.snapshot_id = w.snapshot_id and f.node = w.node
    left join reservations as own on f.snapshot_id = own.snapshot_id and f.reservation = own.reservation
    where
        _keeps_out(w, f.queue, f.reservation, own.overlaps_others, f.jobs_before)
        and _runs_into(w.starts_at, w.holds_back, f.captured_at, f.walltime_seconds)
    group by f.placement_id, f.class_id
),

left_over as (
    select
        f.placement_id, f.fit_id, f.class_id, f.need, f.tasks_beside, f.is_asleep, c.first_window, c.takes_node,
        f.cpus_now - coalesce(c.cpus, 0) as cpus,
        f.memory_now - coalesce(c.memory, 0) as memory,
        f.accelerators_now - coalesce(c.accelerators, 0) as accelerators
    from roomy as f
    left join crossed as c on f.placement_id = c.placement_id and f.class_id = c.class_id
)

select
    placement_id, fit_id, class_id, accelerators, first_window,
    case
        when is_asleep or takes_node then 0
        when first_window is null then tasks_beside
        else least(tasks_beside, _by_all(need, cpus, memory, accelerators))
    end as tasks_in_time
from left_over;
