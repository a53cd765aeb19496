-- For each snapshot, the fullest instance of these limits, in a queue or anywhere.
-- DuckDB tests list_position as it scans, but `in` only afterwards.
select
    snapshot_id,
    limit_id,
    max(used / u.capacity) as fraction,
    arg_max(greatest(u.capacity - used, 0), used / u.capacity) as headroom,
    arg_max(u.capacity, used / u.capacity) as capacity,
    (fraction >= 1)::int as full_share
from limit_usage as u
where used is not null and u.capacity > 0 and coalesce(queue = $1, true) and list_position($2, limit_id) > 0
group by snapshot_id, limit_id
