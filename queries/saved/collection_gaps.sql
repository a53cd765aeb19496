-- When nothing was collected, and each snapshot in which a command failed.
-- @history
select
    cluster,
    captured_at + to_seconds(weight_seconds) as began_at,
    round(gap_seconds / 60) as minutes,
    'not collected' as detail
from snapshot_spans
where gap_seconds > 0
union all
select
    s.cluster,
    s.captured_at as began_at,
    round(s.weight_seconds / 60) as minutes,
    min(g.detail) as detail
from gaps as g
inner join snapshot_spans as s on g.snapshot_id = s.snapshot_id
where g.cause in ('failed', 'damaged')
group by s.cluster, s.captured_at, s.weight_seconds
order by began_at;
