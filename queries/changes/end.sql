-- The jobs end now, and give back their room and their usage of limits. What they spent of a budget stays spent.
create or replace temp table freed as
select a.snapshot_id, a.node, s.captured_at, sum(a.cpus) as cpus, sum(a.memory_bytes) as memory, sum(a.accelerators) as cards
from allocations as a
inner join snapshots as s on a.snapshot_id = s.snapshot_id
where a.job_id in (select unnest(getvariable('jobs')))
group by all;

update reported_usage set used = greatest(used - h.amount, 0)
from (
    select h.snapshot_id, h.limit_id, h.user_name, h.group_name, h.account, h.queue, h.host, sum(h.amount) as amount
    from limit_holders as h
    inner join limits as l on h.snapshot_id = l.snapshot_id and h.limit_id = l.limit_id
    where h.job_id in (select unnest(getvariable('jobs'))) and l.measure != 'budget_minutes'
    group by all
) as h
where
    reported_usage.snapshot_id = h.snapshot_id and reported_usage.limit_id = h.limit_id and reported_usage.used is not null
    and (reported_usage.user_name, reported_usage.group_name, reported_usage.account, reported_usage.queue, reported_usage.host)
    is not distinct from (h.user_name, h.group_name, h.account, h.queue, h.host);

update queue_nodes set cpus_used = greatest(cpus_used - a.cpus, 0)
from (
    select a.snapshot_id, a.node, j.queue, sum(a.cpus) as cpus from allocations as a
    inner join jobs as j on a.snapshot_id = j.snapshot_id and a.job_id = j.job_id
    where a.job_id in (select unnest(getvariable('jobs')))
    group by all
) as a
where queue_nodes.snapshot_id = a.snapshot_id and queue_nodes.node = a.node and queue_nodes.queue = a.queue and cpus_used is not null;

update queue_nodes set
    cpus_free = if(cpus_free < 0, 0, cpus_free) + f.cpus, cpus_free_if_shared = if(cpus_free_if_shared < 0, 0, cpus_free_if_shared) + f.cpus
from freed as f
where queue_nodes.snapshot_id = f.snapshot_id and queue_nodes.node = f.node and f.cpus is not null;

insert into ended_jobs by name
select snapshot_id, job_id, true as has_succeeded from jobs
where job_id in (select unnest(getvariable('jobs')));

delete from jobs where job_id in (select unnest(getvariable('jobs')));

delete from allocations where job_id in (select unnest(getvariable('jobs')));

delete from reported_holders where job_id in (select unnest(getvariable('jobs')));

-- A share that is not known comes back only with the node's last job.
update nodes set
    freed_at = f.captured_at, socket_cpus_free = null, socket_cpus_preemptible = null,
    socket_accelerators_free = if(f.is_last, socket_accelerators, null),
    cpus_allocated = if(f.is_last and f.cpus is null, 0, _free(cpus_allocated, coalesce(f.cpus, 0))),
    memory_allocated_bytes = if(f.is_last and f.memory is null, 0, _free(memory_allocated_bytes, coalesce(f.memory, 0))),
    accelerators_allocated = if(f.is_last and f.cards is null, 0, _free(accelerators_allocated, coalesce(f.cards, 0))),
    is_held_whole = is_held_whole and not f.is_last, owner_name = if(f.is_last, null, owner_name)
from (
    select f.*, (f.snapshot_id, f.node) not in (select (a.snapshot_id, a.node) from allocations as a) as is_last from freed as f
) as f
where nodes.snapshot_id = f.snapshot_id and nodes.node = f.node;

-- No listing says which kind a job holds, so on a node with several a kind is freed only as far as is certain.
update accelerators set allocated = least(allocated, n.accelerators_allocated)
from nodes as n
inner join freed as f on n.snapshot_id = f.snapshot_id and n.node = f.node
where accelerators.snapshot_id = n.snapshot_id and accelerators.node = n.node and allocated is not null;
