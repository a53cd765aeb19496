-- One row per node that is marked as planned, though no visible job explains it. An array lists one task's nodes only.
create view _unexplained_plans as
with plans as (
    select snapshot_id, planned_nodes, job_count from jobs
    where state = 'pending' and len(planned_nodes) > 0
)

select n.snapshot_id, n.node from nodes as n
anti join (select snapshot_id, unnest(planned_nodes) as node from plans) as p on n.snapshot_id = p.snapshot_id and n.node = p.node
where
    n.is_planned
    -- The mark outlasts its job until the next pass.
    and n.snapshot_id in (
        select j.snapshot_id from jobs as j
        where j.state = 'pending'
        union
        select h.snapshot_id from gaps as h
        where h.fact in ('jobs', 'config')
    )
    and n.snapshot_id not in (
        select a.snapshot_id from plans as a
        inner join scheduling as g on a.snapshot_id = g.snapshot_id
        where a.job_count > 1
    );

-- The job that an array task or a heterogeneous job's part belongs to.
create macro _whole_job(job_id) as regexp_replace(job_id, '[_+\[].*', '');

-- One row per best candidate and waiting job before it that wants any of the same nodes. Left out are those that are
-- held, deferred, stopped by a limit or unable ever to start, and other parts of the same job.
create view _jobs_ahead as
with before as (
    select
        b.candidate_id, b.snapshot_id, l.position, l.queue, l.priority, j.job_id, j.user_name, j.node_count, j.cpus,
        j.accelerators, j.expected_start_at, j.selector, j.required_nodes,
        coalesce(j.node_cpus, 0) as least_cpus, coalesce(j.node_memory_bytes, 0) as least_memory,
        if(j.accelerators > 0, greatest(j.node_accelerators, 1), 0) as least_cards,
        hash(l.queue, j.selector, j.required_nodes, least_cpus, least_memory, least_cards) as wish
    from _best as b
    inner join _requests as r on b.row_id = r.row_id
    inner join _places_in_line as p on b.candidate_id = p.candidate_id
    inner join _line as l on b.snapshot_id = l.snapshot_id and p.jobs_before >= l.position
    inner join jobs as j on l.snapshot_id = j.snapshot_id and l.job_id = j.job_id
    where
        (j.is_contending or len(j.planned_nodes) > 0 or j.turn = 'room') and l.reservation is not distinct from r.reservation
        and _whole_job(j.job_id) is distinct from _whole_job(r.job_id)
),

suited as (
    select distinct
        s.candidate_id, q.queue, n.labels, n.cpus_total, n.memory_total_bytes, n.accelerators_total,
        if(n.node in (select unnest(w.required_nodes) from before as w), n.node, null) as node
    from (select candidate_id, unnest(nodes) as node from _best_nodes where is_suited) as s
    inner join _best as b on s.candidate_id = b.candidate_id
    inner join nodes as n on b.snapshot_id = n.snapshot_id and s.node = n.node
    inner join queue_nodes as q on n.snapshot_id = q.snapshot_id and n.node = q.node
),

competing as (
    select distinct w.candidate_id, w.wish
    from (select distinct on (candidate_id, wish) * from before) as w
    inner join suited as s on w.candidate_id = s.candidate_id and w.queue = s.queue
    where
        coalesce(s.cpus_total >= w.least_cpus, true) and coalesce(s.memory_total_bytes >= w.least_memory, true)
        and coalesce(s.accelerators_total >= w.least_cards, true) and coalesce(_selects(w.selector, s.labels), true)
        and (coalesce(len(w.required_nodes), 0) < w.node_count or list_contains(w.required_nodes, s.node))
)

select distinct on (w.candidate_id, w.job_id)
    w.candidate_id, w.position, w.job_id, w.user_name, w.queue, w.priority, w.node_count, w.cpus, w.accelerators, w.expected_start_at
from before as w
inner join competing as c on w.candidate_id = c.candidate_id and w.wish = c.wish
order by w.candidate_id, w.job_id, w.position;
