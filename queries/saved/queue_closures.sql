-- How long each queue could start nothing, for the queues that were also seen open.
-- @history
select
    s.cluster,
    q.queue,
    round(sum(s.weight_seconds) filter (where not q.usable) / 3600, 1) as hours_closed,
    min(s.captured_at) filter (where not q.usable) as first_closed_at,
    max(s.captured_at) filter (where not q.usable) as last_closed_at
from queue_capacity as q
inner join snapshot_spans as s on q.snapshot_id = s.snapshot_id
group by s.cluster, q.queue
having bool_or(q.usable) and bool_or(not q.usable)
order by hours_closed desc, q.queue asc;
