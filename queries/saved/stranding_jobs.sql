-- Jobs on nodes where cores are idle for want of memory, or GPUs for want of cores.
select
    c.node,
    c.stranded_cause as cause,
    c.cpus_free_advertised as idle_cpus,
    c.accelerators_free_advertised as idle_gpus,
    j.job_id,
    j.user_name,
    a.cpus,
    a.memory_bytes
from node_capacity as c
inner join allocations as a on c.snapshot_id = a.snapshot_id and c.node = a.node
inner join jobs as j on a.snapshot_id = j.snapshot_id and a.job_id = j.job_id
where c.stranded_cause in ('no memory', 'no cores')
order by idle_gpus desc, idle_cpus desc, c.node asc, a.memory_bytes desc;
