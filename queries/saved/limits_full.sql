-- Which instances of which limits were full, and for how long.
-- @history
select
    s.cluster,
    u.name,
    u.resource,
    nullif(concat_ws(' ', u.user_name, u.group_name, u.account, u.queue, u.host), '') as instance,
    round(sum(s.weight_seconds) / 3600, 1) as hours_full,
    max(s.captured_at) as last_full_at
from limit_usage as u
inner join snapshot_spans as s on u.snapshot_id = s.snapshot_id
where u.used >= u.capacity and u.used > 0
group by all
order by hours_full desc, u.name asc, instance asc;
