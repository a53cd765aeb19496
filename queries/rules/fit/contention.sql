-- One row per candidate that fits now, but only in room that jobs ahead of it, which also fit, would take first;
-- or that fits in a queue where no job may pass another.
create view _contested as
with shapes as (
    select
        snapshot_id,
        queue,
        tier,
        priority,
        greatest(node_count, 1) as node_count,
        coalesce(cpus, 1) as cpus,
        coalesce(memory_bytes, 0) as memory,
        coalesce(accelerators, 0) as accelerators,
        walltime_seconds,
        if(job_id in (select _requests.job_id from _requests), job_id, null) as job_id,
        min(submitted_at) as submitted_at,
        sum(job_count) as job_count
    from _waiting
    where is_contending and reservation is null
    group by all
),

room as (
    select
        p.snapshot_id,
        p.queue,
        p.cpus_usable,
        p.memory_free_bytes,
        p.accelerators_usable,
        count(*) as node_count
    from _pair_capacity as p
    where p.cpus_usable > 0 and p.queue in (select shapes.queue from shapes)
    group by all
),

fitting as (
    select s.* from shapes as s
    inner join room as r on s.snapshot_id = r.snapshot_id and s.queue = r.queue
    where
        r.cpus_usable >= s.cpus / s.node_count
        and coalesce(r.memory_free_bytes >= s.memory / s.node_count, true)
        and coalesce(r.accelerators_usable, 0) >= s.accelerators / s.node_count
    group by all
    having sum(r.node_count) >= s.node_count
),

neighbours as (
    select distinct
        theirs.snapshot_id,
        theirs.queue as their_queue,
        ours.queue
    from _pair_capacity as theirs
    inner join queue_nodes as ours on theirs.snapshot_id = ours.snapshot_id and theirs.node = ours.node
    where theirs.cpus_usable > 0 and theirs.queue in (select fitting.queue from fitting)
)

select
    c.way_id,
    sum(f.job_count) as jobs_ahead
from _candidates as c
inner join _grants as g on c.way_id = g.way_id
inner join neighbours as n on c.snapshot_id = n.snapshot_id and c.queue = n.queue
inner join fitting as f on n.snapshot_id = f.snapshot_id and n.their_queue = f.queue
where
    g.stage >= 6 and c.reservation is null and _is_ahead(
        { job_id: f.job_id, tier: f.tier, priority: f.priority, submitted_at: f.submitted_at }, c.standing
    )
group by c.way_id, g.at_best, g.cpus_given, g.memory_given, g.accelerators_given
having
    g.at_best.cpus_free - sum(f.job_count * f.cpus) < g.cpus_given
    or (g.memory_given > 0 and g.at_best.memory_free - sum(f.job_count * f.memory) < g.memory_given)
    or (g.accelerators_given > 0 and g.at_best.accelerators_free - sum(f.job_count * f.accelerators) < g.accelerators_given)
union all
select
    c.way_id,
    sum(j.job_count) as jobs_ahead
from _candidates as c
inner join _grants as g on c.way_id = g.way_id
inner join _waiting as j on c.snapshot_id = j.snapshot_id and c.queue = j.queue
where c.keeps_order and g.stage >= 6 and j.is_contending and _is_ahead(j.standing, c.standing)
group by c.way_id;
