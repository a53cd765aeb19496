-- CPU-hours and GPU-hours that each user held under each account, as the snapshots saw them.
-- @history
-- @param top=20 How many rows to show.
select
    s.cluster,
    j.user_name,
    j.account,
    round(sum(j.cpus * s.weight_seconds) / 3600, 1) as cpu_hours,
    round(sum(j.accelerators * s.weight_seconds) / 3600, 1) as gpu_hours
from jobs as j
inner join snapshot_spans as s on j.snapshot_id = s.snapshot_id
where j.state = 'running'
group by all
order by cpu_hours desc, j.user_name asc, j.account asc
limit $top::int;
