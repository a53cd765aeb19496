-- Where the scheduler's passes are known (`scheduling`), analyze/queue plays them to see who gets the free room.

-- Whether the request `r`, or its queue `q`, has something that only a dry run can judge.
create macro _is_unmodelled(r, q) as len(list_concat(r.unmodelled, q.unmodelled)) > 0;

-- The snapshots in which they are played: those where a job waits for one, seen or not, or a request can be in its own way
-- or rests on its dry run.
create view _played as
select g.snapshot_id from scheduling as g
where
    g.marked_plans is not null or g.snapshot_id in (
        select j.snapshot_id from jobs as j
        where j.state = 'pending' and j.turn is not null
        union all
        select r.snapshot_id from _requests as r
        left join queues as q on r.snapshot_id = q.snapshot_id and r.queue = q.queue
        where len(r.queues) > 1 or r.tries > 1 or _is_unmodelled(r, q)
    );

-- One row per candidate that has room now, in a snapshot that is played.
-- @stage
create view _arrivals as
select
    c.candidate_id, c.snapshot_id, k.placement_id, r.job_id, c.queue, me.user_name, c.account, c.qos, r.reservation,
    k.preempts, k.walltime_seconds, r.min_walltime_seconds, r.demands, l.jobs_before, r.is_altered,
    coalesce(c.account = me.default_account, false) as is_default_account,
    r.needs_backfill or r.part_count > 1 or c.candidate_id in (select u.candidate_id from _cut_short as u) as needs_backfill,
    len(r.queues) > 1 as has_other_queues, r.tries, r.earlier_tries, r.part_count,
    _is_unmodelled(r, q) as is_unmodelled, s.is_sole_user
from _candidates as c
inner join _played as p on c.snapshot_id = p.snapshot_id
inner join _placement_keys as k on c.candidate_id = k.candidate_id
inner join _grants as g on k.placement_id = g.placement_id
inner join _requests as r on c.row_id = r.row_id
inner join _shapes as s on c.row_id = s.row_id
inner join _me as me on c.snapshot_id = me.snapshot_id
inner join _places_in_line as l on c.candidate_id = l.candidate_id
left join queues as q on c.snapshot_id = q.snapshot_id and r.queue = q.queue
where g.has_room;

-- One row per placement of an arrival: its shape, and the nodes with room, by the tasks and accelerators that each takes.
create view _arrival_room as
with alike as (
    select
        t.placement_id, t.tasks_in_time as tasks, greatest(least(t.accelerators, f.cards_now), 0) as cards, f.is_required,
        flatten(list(k.nodes)) as nodes, max(f.need) as need
    from _timed_fits as t
    inner join _fits as f on t.fit_id = f.fit_id and t.class_id = f.class_id
    inner join _node_classes as k on t.class_id = k.class_id
    where t.tasks_in_time >= f.least_tasks and t.placement_id in (select a.placement_id from _arrivals as a)
    group by all
)

select
    a.placement_id, s.min_nodes, s.max_nodes, s.task_count, s.least_tasks, s.accelerators_per_job,
    s.sharing = 'node' as is_exclusive, max(a.need) as need,
    list({ tasks: a.tasks, cards: a.cards, is_required: a.is_required, nodes: a.nodes }) as classes
from alike as a
inner join _distinct_placements as p on a.placement_id = p.placement_id
inner join _shapes as s on p.row_id = s.row_id
group by all;

-- One row per arrival that the next pass does not start.
-- @reads _arrivals _earlier_queues
create table _turns (
    candidate_id integer, -- The candidate.
    finding varchar, -- Why not, as in findings.csv.
    job_ids varchar[], -- The waiting jobs that are in its way, in their order.
    setting varchar, -- The limit on backfill's depth that it meets, or its other queues that are in the way.
    amount integer, -- That limit's value.
    nodes varchar[] -- If given, the finding holds only where the dry run names one of these.
);

-- One row per best candidate and job ahead that gets some of the nodes that have room for it.
-- @reads _turns _best
create table _kept_nodes (
    candidate_id integer, -- The candidate.
    job_id varchar, -- The job ahead.
    nodes varchar[], -- The nodes. Each stands in one row, that of its earliest plan.
    starts_at timestamptz, -- When that job starts.
    ends_at timestamptz, -- When its time runs out.
    is_deciding boolean -- Whether the candidate would start if it ended before this.
);
