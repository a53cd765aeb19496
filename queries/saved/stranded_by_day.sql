-- CPU-hours and GPU-hours that were advertised as free and that no job could have, by day (UTC) and cause.
-- @history
select
    s.cluster,
    s.captured_at::date as date,
    c.cause,
    round(sum(c.cpus * s.weight_seconds) / 3600, 1) as cpu_hours,
    round(sum(c.accelerators * s.weight_seconds) / 3600, 1) as gpu_hours
from stranded_capacity as c
inner join snapshot_spans as s on c.snapshot_id = s.snapshot_id
group by all
order by s.cluster asc, date asc, cpu_hours desc, c.cause asc;
