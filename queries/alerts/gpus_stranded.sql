-- GPUs in a queue's nodes are idle and cannot be used, while its jobs wait for GPUs.
-- @param gpus=1 The fewest stranded GPUs.
-- @for 30m
-- @needs nodes queues jobs
with wanted as (
    select
        snapshot_id,
        queue,
        sum(accelerators) as accelerators
    from waiting_demand
    where cause in ('room', 'priority') and accelerators > 0
    group by snapshot_id, queue
)

select
    s.snapshot_id,
    s.queue as subject,
    format(
        'stranded GPUs: {} ({}); waiting jobs ask for {}',
        sum(s.accelerators), string_agg(s.cause, ', ' order by s.accelerators desc, s.cause asc), w.accelerators
    ) as detail
from queue_stranded_capacity as s
inner join wanted as w on s.snapshot_id = w.snapshot_id and s.queue = w.queue
where s.accelerators > 0
group by s.snapshot_id, s.queue, w.accelerators
having sum(s.accelerators) >= $gpus::int;
