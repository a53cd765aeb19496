-- When a job that waits would start if every job used all its time. Each node's room is followed through time, as
-- running jobs end, and as reservations and the plans of jobs ahead begin and end.

-- One row per candidate that waits for nodes or for a time. It counts for the best of its request, `best_id`; the others
-- are the rest of a list of queues, or other choices of nodes.
-- @stage
create view _awaiting as
select
    b.candidate_id as best_id, k.candidate_id, k.snapshot_id, k.row_id, k.fit_id, l.jobs_before,
    least(k.walltime_seconds, k.shortest_seconds) as walltime_seconds, epoch(s.captured_at) as now,
    nullif(epoch(greatest(s.captured_at, r.begins_at, if(v.allows_other_times, null, v.starts_at))), now) as not_before
from _best as b
inner join _ranked as o on b.snapshot_id = o.snapshot_id and b.request_id = o.request_id
inner join _placement_keys as k on o.candidate_id = k.candidate_id
inner join _places_in_line as l on k.candidate_id = l.candidate_id
inner join _grants as g on k.placement_id = g.placement_id
inner join _requests as r on k.row_id = r.row_id
inner join snapshots as s on k.snapshot_id = s.snapshot_id
left join reservations as v on r.snapshot_id = v.snapshot_id and r.reservation = v.reservation
where
    b.outcome = 'waits' and b.verdict = 'QUEUE'
    and (o.outcome, o.verdict, o.account, o.asked_qos) is not distinct from (b.outcome, b.verdict, b.account, b.asked_qos)
    and (
        g.failed_test in ('free', 'time') or not_before is not null
        or k.candidate_id in (select p.candidate_id from _kept_nodes as p where p.is_deciding)
    );

-- One row per such candidate and node that would suit it. One that `needs_emptying` gains no room until its last job ends.
-- @stage
create view _awaited_nodes as
select
    a.candidate_id, a.snapshot_id, a.row_id, a.jobs_before, a.walltime_seconds, unnest(c.nodes) as node,
    f.need, f.takes_node, f.is_required, f.can_preempt, f.tasks_up, f.cards_ever,
    if(f.out_cause is null, f.tasks_free, f.tasks_up) as tasks_free,
    f.cpus_now, f.memory_now, f.accelerators_now, n.cpus_total - n.cpus_free as cpus_held,
    f.takes_node or n.held_by is not null or (s.is_sole_user and n.has_other_users)
    or coalesce(d.tasks_now < f.least_tasks, false) as needs_emptying
from _awaiting as a
inner join _shapes as s on a.row_id = s.row_id
inner join _fits as f on a.fit_id = f.fit_id
inner join _node_classes as c on f.class_id = c.class_id
inner join _node_facts as n on a.snapshot_id = n.snapshot_id and f.node = n.node
left join _demanded_room as d on f.fit_id = d.fit_id and f.class_id = d.class_id
-- Of the outages, only maintenance has a known end.
where f.tasks_up >= f.least_tasks and (f.out_cause is null or (f.out_cause = 'maintenance' and n.reservations is not null));

-- One row per such node and instant at which running jobs leave it. A share that is not known is the whole node.
-- What a job that may be preempted holds is free already.
create view _leaving_jobs as
with leaving as (
    select
        n.candidate_id, n.node, n.cpus_held, coalesce(a.cpus, 'infinity') as cpus_left,
        n.can_preempt and j.is_preemptible and coalesce(j.grace_seconds, 0) = 0 as yields,
        if(yields, '-infinity', coalesce(epoch(j.ends_at), 'infinity')) as instant,
        if(yields, 0, cpus_left) as cpus, if(yields, 0, coalesce(a.memory_bytes::double, 'infinity')) as memory,
        if(yields or a.accelerator_kind != r.accelerator_kind, 0, coalesce(a.accelerators::double, 'infinity')) as accelerators
    from _awaited_nodes as n
    inner join _requests as r on n.row_id = r.row_id
    inner join allocations as a on n.snapshot_id = a.snapshot_id and n.node = a.node
    inner join jobs as j on a.snapshot_id = j.snapshot_id and a.job_id = j.job_id
)

select
    candidate_id, node, instant, cpus, memory, accelerators, instant > '-infinity' as has_ended,
    -- Some of its jobs may be hidden.
    instant = max(instant) over on_node and sum(cpus_left) over on_node >= cpus_held and instant > '-infinity' as is_last
from leaving
window on_node as (partition by candidate_id, node);

-- One row per snapshot whose passes are played: how far down the queue they must go.
create view _awaited_places as
select snapshot_id, max(jobs_before) as jobs_before from _awaiting
where snapshot_id in (select p.snapshot_id from _played as p)
group by snapshot_id;

-- One row per plan that backfill makes up to there, whether or not the scheduler lists it.
-- @reads _awaited_places
create table _played_plans (
    snapshot_id varchar, -- The capture.
    position bigint, -- The job's row of _line.
    job_id varchar, -- The job.
    nodes varchar[], -- The nodes that are kept for it.
    starts_at timestamptz, -- When it starts.
    ends_at timestamptz -- When its time runs out.
);

-- One row per awaited node and window on it: the starts from `kept_from` to `ends` would run into it.
create view _closing_windows as
with windows as (
    select n.candidate_id, n.node, w.starts_at, w.ends_at, w.holds_back, w.cpus, w.memory_bytes, w.accelerators
    from _awaited_nodes as n
    inner join _requests as r on n.row_id = r.row_id
    inner join _windows as w on n.snapshot_id = w.snapshot_id and n.node = w.node
    left join reservations as own on n.snapshot_id = own.snapshot_id and r.reservation = own.reservation
    where _keeps_out(w, r.queue, r.reservation, own.overlaps_others, n.jobs_before)
    union all by name
    select n.candidate_id, n.node, p.starts_at, p.ends_at from _awaited_nodes as n
    inner join _requests as r on n.row_id = r.row_id
    inner join (select *, unnest(nodes) as node from _played_plans) as p on n.snapshot_id = p.snapshot_id and n.node = p.node
    where p.position <= n.jobs_before and p.job_id is distinct from r.job_id
    union all by name
    select candidate_id, unnest(nodes) as node, starts_at, ends_at from _kept_nodes
)

select
    w.candidate_id, w.node, _kept_from(w.starts_at, coalesce(w.holds_back, 'all'), n.walltime_seconds) as kept_from,
    coalesce(epoch(w.ends_at), 'infinity') as ends, (w.cpus is null or (n.takes_node and w.cpus > 0))::integer as closes,
    coalesce(w.cpus, 0) as cpus, coalesce(w.memory_bytes, 0) as memory, coalesce(w.accelerators, 0) as accelerators
from windows as w
inner join _awaited_nodes as n on w.candidate_id = n.candidate_id and w.node = n.node;

-- One row per such node and instant at which it changes: how many tasks and accelerators it takes from then on.
-- There is one such course that `heeds_windows`, and one with the running jobs alone.
create view _room_in_time as
with changes as (
    select candidate_id, node, '-infinity'::double as instant, 0 as cpus, 0 as memory, 0 as accelerators, false as is_window
    from _awaited_nodes
    union all by name
    select candidate_id, node, instant, cpus, memory, accelerators, has_ended, is_last, false as is_window from _leaving_jobs
    union all by name
    select
        w.candidate_id, w.node, if(edge.sign < 0, w.kept_from, w.ends) as instant, edge.sign * w.cpus as cpus, true as is_window,
        edge.sign * w.memory as memory, edge.sign * w.accelerators as accelerators, -edge.sign * w.closes as closed, -edge.sign as met
    from _closing_windows as w
    cross join (values (-1), (1)) as edge (sign)
),

states as (
    select distinct
        c.candidate_id, c.node, course.heeds_windows, c.instant, sum(c.cpus) over so_far as cpus, sum(c.memory) over so_far as memory,
        sum(c.accelerators) over so_far as accelerators, sum(c.closed) over so_far > 0 as is_closed, sum(c.met) over so_far > 0 as is_met,
        bool_or(c.has_ended) over so_far as has_ended, bool_or(c.is_last) over so_far as is_empty
    from changes as c
    inner join (values (false), (true)) as course (heeds_windows) on c.is_window <= course.heeds_windows
    where c.instant < 'infinity'
    window so_far as (partition by c.candidate_id, c.node, course.heeds_windows order by c.instant)
)

select
    n.candidate_id, n.row_id, n.node, n.is_required, n.tasks_up, t.heeds_windows, t.instant,
    if(t.is_empty or (t.has_ended and not n.needs_emptying), n.tasks_up, n.tasks_free) as most_tasks,
    n.cpus_now + t.cpus as cpus_then, n.memory_now + t.memory as memory_then, n.accelerators_now + t.accelerators as accelerators_then,
    case
        when t.is_closed then 0
        when t.is_empty and t.is_met is not true then most_tasks
        else least(most_tasks, _by_all(n.need, cpus_then, memory_then, accelerators_then))
    end as tasks,
    if(t.is_empty, n.cards_ever, least(n.cards_ever, _usable_cards(n.need, accelerators_then, cpus_then, memory_then))) as cards
from states as t
inner join _awaited_nodes as n on t.candidate_id = n.candidate_id and t.node = n.node;

-- One row per best candidate: its start, and `room_at`, when the running jobs alone would leave it room. Each is null
-- if it is already so, or never. A job with a bound on its nodes is taken to need an even share of each.
-- @stage
create view _estimates as
with counted as (
    select
        t.candidate_id, t.node, t.heeds_windows, t.instant, t.is_required,
        t.tasks >= greatest(s.least_tasks, least(ceil(s.task_count / s.max_nodes), t.tasks_up)) as is_usable,
        if(is_usable, [1, t.tasks, t.cards], [0, 0, 0]) as room
    from _room_in_time as t
    inner join _shapes as s on t.row_id = s.row_id
),

gains as (
    select
        c.candidate_id, c.heeds_windows, c.instant, c.is_required, c.room,
        lag(c.room, 1, [0, 0, 0]) over (partition by c.candidate_id, c.node, c.heeds_windows order by c.instant) as before
    from counted as c
),

totals as (
    select
        a.best_id, g.heeds_windows, g.instant, a.not_before,
        lead(g.instant, 1, 'infinity') over so_far > greatest(a.now, a.not_before) as is_to_come,
        sum(sum(g.room[1] - g.before[1])) over so_far >= s.min_nodes and sum(sum(g.room[2] - g.before[2])) over so_far >= s.task_count
        and sum(sum(g.room[3] - g.before[3])) over so_far >= s.accelerators_per_job
        and sum(sum(if(g.is_required, g.room[1] - g.before[1], 0))) over so_far = r.required_count as is_enough
    from gains as g
    inner join _awaiting as a on g.candidate_id = a.candidate_id
    inner join _shapes as s on a.row_id = s.row_id
    inner join _requests as r on a.row_id = r.row_id
    group by
        a.best_id, g.candidate_id, g.heeds_windows, g.instant, a.not_before, a.now, s.min_nodes, s.task_count, s.accelerators_per_job,
        r.required_count
    window so_far as (partition by g.candidate_id, g.heeds_windows order by g.instant)
)

select
    best_id as candidate_id,
    to_timestamp(nullif(min(greatest(instant, not_before)) filter (where heeds_windows and is_to_come), '-infinity')) as earliest_start,
    to_timestamp(nullif(min(instant) filter (where not heeds_windows), '-infinity')) as room_at
from totals
where is_enough
group by best_id;
