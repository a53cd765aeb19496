-- One row per reason that a queue can start nobody's job.
-- @stable snapshot_id queue code detail
-- @column snapshot_id The capture.
-- @column queue The queue.
-- @column code The kind of blocker.
-- @column detail The same in words.
-- @column outcome What happens to a job that is submitted anyway.
-- @column position The order in which to show them.
-- @stage
create view queue_blockers as
select
    snapshot_id,
    queue,
    'QUEUE_DISABLED' as code,
    concat('state ' || state || ': ', 'accepts no jobs') as detail,
    'rejected' as outcome,
    1 as position
from queues
where not accepts_jobs
union all
select
    snapshot_id,
    queue,
    if(is_down, 'QUEUE_DISABLED', 'QUEUE_NOT_STARTED') as code,
    if(accepts_jobs, concat('state ' || state || ': ', 'accepts jobs and starts none'), 'starts no jobs') as detail,
    'stuck' as outcome,
    2 as position
from queues
where not starts_jobs
union all
select
    snapshot_id,
    queue,
    case when accounts is not null then 'NO_ACCOUNTS' when qos is not null then 'NO_QOS' else 'NO_USERS' end as code,
    concat(detail || ': ', 'admits nobody') as detail,
    outcome,
    if(accounts is not null, 3, 4) as position
from access_rules
where
    effect = 'allow'
    and queue is not null
    and coalesce(for_account, for_trait, hosts[1]) is null
    and traits is null
    and len(list_concat(users, groups, accounts, qos)) = 0
union all
select
    p.snapshot_id,
    p.queue,
    'ALL_NODES_UNSCHEDULABLE' as code,
    if(count(*) = 1, 'its only node is out', format('all {} nodes are out', count(*))) as detail,
    'stuck' as outcome,
    5 as position
from queue_nodes as p
inner join nodes as n on p.snapshot_id = n.snapshot_id and p.node = n.node
group by p.snapshot_id, p.queue
having bool_and(coalesce(n.out_cause, p.out_cause) is not null);

-- Whether a queue can start anything: null if its state is not known.
create view _queue_state as
select
    q.snapshot_id, q.queue, q.nodes_declared, q.cpus_declared, q.is_node_list_partial, q.needs_reservation, q.sharing,
    case when b.queue is not null then false when q.accepts_jobs and q.starts_jobs then true end as usable
from queues as q
left join (
    select distinct
        snapshot_id,
        queue
    from queue_blockers
) as b on q.snapshot_id = b.snapshot_id and q.queue = b.queue;

-- One row per reservation that has not ended, and node in it.
create view _reserved_nodes as
select
    r.snapshot_id, r.reservation, r.starts_at, r.ends_at, r.cpus_per_node, r.queue,
    r.starts_at <= s.captured_at as is_active,
    unnest(r.nodes) as node
from reservations as r
inner join snapshots as s on r.snapshot_id = s.snapshot_id
where coalesce(r.ends_at > s.captured_at, true);

-- Whether a node is in any of these queues. With none named, every node is.
create macro _is_in_queues(machine, named) as
len(named::varchar[]) = 0
or machine in (
    select node from queue_nodes
    where list_contains(named::varchar[], queue)
);
