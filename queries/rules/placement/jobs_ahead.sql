-- One row per queue and waiting job that could start on that queue's free nodes, with running totals in the
-- scheduler's order. Where no job may pass another, every job that waits for its turn in the queue counts.
-- @stage
create view _contenders as
with waiting as (
    select
        l.snapshot_id, l.queue, l.position, j.job_count, j.reservation, greatest(j.node_count, 1) as node_count,
        coalesce(j.cpus, 1) as cpus, coalesce(j.memory_bytes, 0) as memory, coalesce(j.accelerators, 0) as accelerators
    from _line as l
    inner join jobs as j on l.snapshot_id = j.snapshot_id and l.job_id = j.job_id
    where j.is_contending
),

room as (
    select snapshot_id, queue, node, cpus_usable, memory_free_bytes, accelerators_usable from _pair_capacity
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

neighbours as (
    select distinct r.snapshot_id, r.queue as their_queue, ours.queue from room as r
    inner join queue_nodes as ours on r.snapshot_id = ours.snapshot_id and r.node = ours.node
),

counted as (
    select w.snapshot_id, n.queue, w.position, w.job_count, w.cpus, w.memory, w.accelerators from waiting as w
    inner join fitting using (snapshot_id, queue, node_count, cpus, memory, accelerators)
    inner join neighbours as n on w.snapshot_id = n.snapshot_id and w.queue = n.their_queue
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

-- One row per placement that has room now, but only room that jobs ahead of it would take first.
create view _contested as
select g.placement_id, coalesce(c.unpassable, c.jobs) as jobs_ahead
from (select * from _grants where has_room) as g
asof inner join _contenders as c on g.snapshot_id = c.snapshot_id and g.queue = c.queue and g.jobs_before >= c.position
inner join _requests as r on g.row_id = r.row_id
where
    c.unpassable > 0
    or r.reservation is null and (
        g.cpus_free - c.cpus < g.cpus_given
        or (g.memory_given > 0 and g.memory_free - c.memory < g.memory_given)
        or (g.accelerators_given > 0 and g.accelerators_free - c.accelerators < g.accelerators_given)
    );

-- One row per best candidate and waiting job of its queue that goes before it.
create view _jobs_ahead as
select
    b.candidate_id, l.position, j.job_id, j.user_name, l.queue, j.priority, j.node_count, j.cpus, j.accelerators,
    j.expected_start_at
from _best as b
inner join _grants as g on b.placement_id = g.placement_id
inner join _line as l on b.snapshot_id = l.snapshot_id and b.queue = l.queue and g.jobs_before >= l.position
inner join jobs as j on l.snapshot_id = j.snapshot_id and l.job_id = j.job_id
where j.is_contending or j.expected_start_at is not null;
