-- One row per candidate: the priority that it would get on submission.
-- A held job has priority 0, so no other has less than 1. Where no term is known, a new job goes last.
create view _new_priorities as
with own as (
    select t.snapshot_id, t.factor, t.account, t.queue, t.qos, t.resource, t.points from priority_terms as t
    inner join _me as me on t.snapshot_id = me.snapshot_id
    where t.user_name is null or t.user_name = me.user_name
),

asked as (
    select
        c.candidate_id, c.snapshot_id, c.account, c.queue, c.qos, r.nice, r.nodes, r.demands, s.min_nodes, s.accelerator_kind,
        -- The CPUs that memory or accelerators bring with them are added after the priority is set.
        h.task_count * coalesce(r.written_task_cpus, r.cpus_per_task, 1) * h.cpu_factor as cpus_asked,
        s.memory_asked, s.accelerators_asked, coalesce(r.walltime_seconds, q.default_walltime_seconds) as seconds
    from _candidates as c
    inner join _requests as r on c.row_id = r.row_id
    inner join _shapes as h on c.row_id = h.row_id
    inner join _totals_asked as s on c.row_id = s.row_id
    left join queues as q on c.snapshot_id = q.snapshot_id and c.queue = q.queue
),

terms as (
    select
        a.candidate_id, a.nice,
        arg_max(t.points, t.queue is not null) * coalesce(any_value(case
            when t.resource is null then 1
            when t.resource = 'nodes' then coalesce(a.nodes, 1)
            when t.resource in ('cpus', 'billing') then a.cpus_asked
            when t.resource = 'cpus_per_minute' then a.cpus_asked * 60 / greatest(a.seconds, 60)
            when t.resource = 'memory_bytes' then a.memory_asked
            when t.resource in ('accelerators', 'accelerators:' || a.accelerator_kind) then a.accelerators_asked
            else list_sum(list_transform(a.demands, lambda d: if(d.resource = t.resource, d.per_job + d.per_node * a.min_nodes, 0)))
        end), 0) as points
    from asked as a
    left join own as t
        on
            a.snapshot_id = t.snapshot_id and (t.account is null or a.account = t.account)
            and (t.queue is null or a.queue = t.queue) and (t.qos is null or a.qos = t.qos)
    group by a.candidate_id, a.nice, t.factor, t.resource
)

select candidate_id, if(count(points) = 0, 0, greatest(floor(sum(points) - nice), 1)) as priority
from terms
group by candidate_id, nice;
