-- Jobs ahead, where the scheduler's passes are not played: see ../queue/turns.sql for where they are.

-- One row per waiting job that could start on its queue's free nodes, with running totals for that queue in the
-- scheduler's order. Where no job may pass another, every job that waits for its turn is `unpassable`.
-- @stage
create view _contenders as
with waiting as (
    select
        l.snapshot_id, l.queue, l.position, j.job_count, j.reservation, greatest(j.node_count, 1) as node_count,
        coalesce(j.cpus, 1) as cpus, coalesce(j.memory_bytes, 0) as memory, coalesce(j.accelerators, 0) as accelerators
    from _line as l
    inner join jobs as j on l.snapshot_id = j.snapshot_id and l.job_id = j.job_id
    where j.is_contending and l.snapshot_id not in (select g.snapshot_id from scheduling as g)
),

room as (
    select snapshot_id, queue, cpus_usable, memory_free_bytes, accelerators_usable from _pair_capacity
    where cpus_usable > 0 and queue in (select waiting.queue from waiting)
),

fitting as (
    select s.snapshot_id, s.queue, s.node_count, s.cpus, s.memory, s.accelerators
    from (select distinct snapshot_id, queue, node_count, cpus, memory, accelerators from waiting) as s
    inner join room as r on s.snapshot_id = r.snapshot_id and s.queue = r.queue
    where
        r.cpus_usable >= s.cpus / s.node_count and coalesce(r.memory_free_bytes >= s.memory / s.node_count, true)
        and coalesce(r.accelerators_usable, 0) >= s.accelerators / s.node_count
    group by all
    having count(*) >= s.node_count
),

counted as (
    select w.snapshot_id, w.queue, w.position, w.job_count, w.cpus, w.memory, w.accelerators from waiting as w
    inner join fitting using (snapshot_id, queue, node_count, cpus, memory, accelerators)
    where w.reservation is null
    union all by name
    select w.snapshot_id, w.queue, w.position, w.job_count as unpassable from waiting as w
    inner join queues as q on w.snapshot_id = q.snapshot_id and w.queue = q.queue
    where q.keeps_order
)

select
    snapshot_id, queue, position, sum(job_count) over so_far as jobs, sum(unpassable) over so_far as unpassable,
    sum(job_count * cpus) over so_far as cpus, sum(job_count * memory::double) over so_far as memory,
    sum(job_count::double * accelerators) over so_far as accelerators
from counted
window so_far as (partition by snapshot_id, queue order by position);

-- One row per queue and queue whose waiting jobs could take its free nodes, itself included.
-- @stage
create view _neighbours as
select ours.snapshot_id, ours.queue, theirs.queue as their_queue from _pair_capacity as theirs
inner join queue_nodes as ours on theirs.snapshot_id = ours.snapshot_id and theirs.node = ours.node
where theirs.cpus_usable > 0 and theirs.queue in (select c.queue from _contenders as c)
union
select snapshot_id, queue, queue as their_queue from queues;

-- One row per placement that has room now, but only room that jobs ahead of it would take first.
-- @only_if from jobs where is_contending and snapshot_id not in (select snapshot_id from scheduling)
-- @else placement_id bigint, jobs_ahead hugeint
create view _contested as
with asked as (
    select distinct g.snapshot_id, g.queue, g.jobs_before, n.their_queue from _grants as g
    inner join _neighbours as n on g.snapshot_id = n.snapshot_id and g.queue = n.queue
    where g.has_room
),

ahead as (
    select
        a.snapshot_id, a.queue, a.jobs_before, sum(c.unpassable) filter (where a.queue = a.their_queue) as unpassable,
        sum(c.jobs) as jobs, sum(c.cpus) as cpus, sum(c.memory) as memory, sum(c.accelerators) as accelerators
    from asked as a
    asof join _contenders as c on a.snapshot_id = c.snapshot_id and a.their_queue = c.queue and a.jobs_before >= c.position
    group by a.snapshot_id, a.queue, a.jobs_before
)

select g.placement_id, coalesce(a.unpassable, a.jobs) as jobs_ahead
from _grants as g
inner join ahead as a on g.snapshot_id = a.snapshot_id and g.queue = a.queue and g.jobs_before = a.jobs_before
inner join _requests as r on g.row_id = r.row_id
where
    g.has_room and (
        a.unpassable > 0
        or r.reservation is null and (
            g.cpus_free - a.cpus < g.cpus_given
            or (g.memory_given > 0 and g.memory_free - a.memory < g.memory_given)
            or (g.accelerators_given > 0 and g.accelerators_free - a.accelerators < g.accelerators_given)
        )
    );
