-- Idle copies of a node, in its queues and host groups, and under the limits and access lists that name it.
create or replace temp table added as
select n.snapshot_id, n.node as model, s.captured_at, unnest(getvariable('nodes')) as name from nodes as n
inner join snapshots as s on n.snapshot_id = s.snapshot_id
where n.node = getvariable('model');

insert into nodes by name
select
    n.snapshot_id, a.name as node, 'added' as state, a.captured_at as freed_at, n.cpus_total, n.memory_total_bytes,
    n.accelerators_total, n.is_memory_enforced, n.cpu_step, n.sockets, n.cores_per_socket, n.threads_per_core,
    n.socket_accelerators, n.socket_accelerators as socket_accelerators_free, n.topology, n.cpus_kept_per_accelerator,
    n.cpus_kept_per_accelerator * n.accelerators_total as cpus_kept_free, n.scratch_bytes, n.labels_after_reboot, n.taints, n.weight,
    list_transform(n.labels, lambda label: if(ends_with(label, '=' || n.node), replace(label, n.node, a.name), label)) as labels,
    0 as cpus_allocated, 0 as memory_allocated_bytes, 0 as accelerators_allocated, false as is_changing_power,
    false as is_held_whole, false as is_asleep, false as is_planned, false as is_reserved
from nodes as n
inner join added as a on n.snapshot_id = a.snapshot_id and n.node = a.model;

insert into accelerators
select t.* replace (a.name as node, 0 as allocated) from accelerators as t
inner join added as a on t.snapshot_id = a.snapshot_id and t.node = a.model;

insert into node_resources
select t.* replace (a.name as node, 0 as allocated) from node_resources as t
inner join added as a on t.snapshot_id = a.snapshot_id and t.node = a.model;

insert into node_parts
select t.* replace (a.name as node, true as is_idle, 0 as cpus_allocated, 0 as memory_allocated_bytes, 0 as accelerators_allocated)
from node_parts as t
inner join added as a on t.snapshot_id = a.snapshot_id and t.node = a.model;

insert into node_groups
select t.* replace (a.name as node) from node_groups as t
inner join added as a on t.snapshot_id = a.snapshot_id and t.node = a.model;

update queues set
    nodes_declared = nodes_declared + len(getvariable('nodes')),
    cpus_declared = cpus_declared + len(getvariable('nodes')) * n.cpus_total
from queue_nodes as p
inner join nodes as n on p.snapshot_id = n.snapshot_id and p.node = n.node
where queues.snapshot_id = p.snapshot_id and queues.queue = p.queue and p.node = getvariable('model');

insert into queue_nodes
select t.* replace (a.name as node, null as out_cause, t.cpus_used * 0 as cpus_used, null as cpus_free, null as cpus_free_if_shared)
from queue_nodes as t
inner join added as a on t.snapshot_id = a.snapshot_id and t.node = a.model;

update limits set hosts = hosts || getvariable('nodes') where list_contains(hosts, getvariable('model'));

update access_rules set hosts = hosts || getvariable('nodes') where list_contains(hosts, getvariable('model'));
